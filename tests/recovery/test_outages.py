"""Server outages."""

import time

from tests.recovery.deployment import SOAK, build_message_parts, wait_until

OUTAGE_SECONDS = 60 if SOAK else 2


def assert_waits_in_bounded_memory(worker, reason):
    wait_until(lambda: reason in worker.fetch_path("/readyz")[1])
    before = worker.read_metric("process_resident_memory_bytes")
    time.sleep(OUTAGE_SECONDS)
    assert (worker.fetch_path("/readyz")[0], worker.fetch_path("/healthz")[0]) == (503, 200)
    assert worker.read_metric("process_resident_memory_bytes") - before < 20e6


def test_worker_recovers_from_a_postgres_restart(kafka, postgres_server, create_deployment):
    deployment, (first, second) = create_deployment(kafka, postgres_server.url), build_message_parts(2)
    worker = deployment.start_worker()
    deployment.send_messages(first)
    deployment.wait_for_checkpoints()
    postgres_server.stop()
    try:
        deployment.send_messages(second)
        assert_waits_in_bounded_memory(worker, "cannot use the database")
        assert worker.read_metric("airproof_retries_total") < 12 + OUTAGE_SECONDS
    finally:
        postgres_server.start()
    deployment.wait_for_checkpoints()
    wait_until(lambda: worker.fetch_path("/readyz")[0] == 200)
    deployment.assert_equals_scan()


def test_worker_recovers_from_a_kafka_restart(kafka_server, postgres_url, create_deployment):
    deployment, (first, second) = create_deployment(kafka_server.address, postgres_url), build_message_parts(2)
    worker = deployment.start_worker("--verdict-topic", deployment.verdict_topic)
    deployment.send_messages(first)
    deployment.wait_for_checkpoints()
    kafka_server.stop()
    try:
        assert_waits_in_bounded_memory(worker, "cannot use Kafka")
    finally:
        kafka_server.start()
    deployment.send_messages(second)
    deployment.wait_for_checkpoints()
    wait_until(lambda: worker.fetch_path("/readyz")[0] == 200)
    deployment.assert_equals_scan()
