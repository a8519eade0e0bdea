# Kafka, Postgres, the monitor, alerts and the desk on one host. Every port is published on loopback only.
#   export POSTGRES_PASSWORD=...   (choose one, and keep it: the first start stores it in the database)
#   export STREAM_OWNER=$(id -u):$(id -g)   (the services run as the owner of stream/)
#   docker compose -f docker/compose.yaml up --build
name: airproof

x-airproof: &airproof
  build:
    context: ..
    dockerfile: docker/Dockerfile
  environment: &settings
    AIRPROOF_KAFKA: kafka:9092
    AIRPROOF_VERDICT_TOPIC: airproof.verdicts
    AIRPROOF_DB: postgresql://airproof@postgres:5432/airproof
    # Outside the URL, the password may hold any character.
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for Postgres}
  # The directory, not its files: an editor that saves by renaming would otherwise hide its change from the monitor.
  volumes:
    - ../stream:/etc/airproof:ro
  user: ${STREAM_OWNER:?give the user and group ids of the owner of stream/}
  working_dir: /etc/airproof
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true
  restart: unless-stopped

services:
  kafka:
    image: apache/kafka:4.1.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_LISTENERS: INTERNAL://:9092,HOST://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:9092,HOST://127.0.0.1:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LOG_RETENTION_HOURS: 720
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    ports: ["127.0.0.1:19092:19092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "localhost:9092"]
      interval: 15s
      timeout: 15s
      start_period: 60s
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: airproof
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for Postgres}
    ports: ["127.0.0.1:15432:5432"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    shm_size: 256m
    healthcheck:
      # Over TCP: the server that the image runs while it creates the database answers on the socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, airproof]
      interval: 5s
      start_period: 30s
    restart: unless-stopped

  monitor:
    <<: *airproof
    command: [monitor, --metrics, "0.0.0.0:9464"]
    depends_on:
      kafka: { condition: service_healthy }
      postgres: { condition: service_healthy }
    ports: ["127.0.0.1:9464:9464"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:9464/healthz')"]
      interval: 15s
      timeout: 5s
      start_period: 30s
    stop_grace_period: 30s

  alerts:
    <<: *airproof
    command: [alerts]
    environment:
      <<: *settings
      # With no webhook, alerts are only stored for the desk.
      AIRPROOF_WEBHOOK: ${AIRPROOF_WEBHOOK:-}
      AIRPROOF_WEBHOOK_SECRET: ${AIRPROOF_WEBHOOK_SECRET:-}
    depends_on:
      kafka: { condition: service_healthy }
      postgres: { condition: service_healthy }
    stop_grace_period: 30s

  desk:
    <<: *airproof
    command: [serve, --host, 0.0.0.0, --port, "8000"]
    # It saves the watchlist by renaming a new file into place, so it needs the right to write in the directory.
    volumes:
      - ../stream:/etc/airproof
    depends_on:
      postgres: { condition: service_healthy }
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 15s
      timeout: 5s
      start_period: 30s

volumes:
  kafka:
  postgres:
