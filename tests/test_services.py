import os
import socket
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest
import services
from confluent_kafka import Consumer, KafkaException, Producer
from confluent_kafka.admin import AdminClient, NewTopic


def test_kafka_keeps_messages_across_a_restart_and_serves_them_over_sasl(kafka_server, topic):
    admin = AdminClient({"bootstrap.servers": kafka_server.address, "log_level": 0})
    admin.create_topics([NewTopic(topic, 1)])[topic].result(60)
    producer = Producer({"bootstrap.servers": kafka_server.address, "log_level": 0})
    producer.produce(topic, b"kept")
    assert producer.flush(60) == 0

    kafka_server.stop()
    stopped = not kafka_server.is_running
    kafka_server.start()
    kafka_server.start()

    assert stopped
    group = {"group.id": topic, "auto.offset.reset": "earliest"}
    consumer = Consumer({"bootstrap.servers": kafka_server.sasl_address, **group, **kafka_server.sasl_settings})
    consumer.subscribe([topic])
    assert consumer.poll(60).value() == b"kept"
    consumer.close()


def test_kafka_refuses_a_wrong_password(kafka_server):
    errors = []
    wrong = kafka_server.sasl_settings | {"sasl.password": "wrong", "log_level": 0, "error_cb": errors.append}
    producer = Producer({"bootstrap.servers": kafka_server.sasl_address, **wrong})
    for _ in range(300):
        if not errors:
            producer.poll(0.1)
    assert "Invalid username or password" in errors[0].str()
    with pytest.raises(KafkaException):
        producer.list_topics(timeout=0.2)


def test_postgres_keeps_rows_across_a_restart(postgres_server):
    with psycopg.connect(postgres_server.url) as connection:
        connection.execute("CREATE TABLE kept AS SELECT lower('ÉTÉ') AS word")

    postgres_server.stop()
    stopped = not postgres_server.is_running
    postgres_server.start()
    postgres_server.start()

    assert stopped
    with psycopg.connect(postgres_server.url) as connection:
        assert connection.execute("SELECT word FROM kept").fetchall() == [("été",)]
        connection.execute("DROP TABLE kept")


def test_postgres_is_on_loopback_and_refuses_superusers(postgres_server):
    with psycopg.connect(postgres_server.url) as connection:
        settings = "SELECT current_setting('listen_addresses'), current_setting('is_superuser')"
        assert connection.execute(settings).fetchone() == ("127.0.0.1", "off")
    with pytest.raises(psycopg.OperationalError, match="pg_hba"):
        psycopg.connect(postgres_server.url, user="postgres")


def test_a_port_in_use_gives_a_one_line_error(tmp_path, capsys):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        assert services.main(["start", "--folder", str(tmp_path), "--postgres-port", str(port)]) == 1
    assert capsys.readouterr().err == f"Postgres cannot start: another program is using 127.0.0.1:{port}\n"


def test_missing_java_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(services.NotInstalledError, match=r"Java 17.*apt install"):
        services.Kafka(tmp_path, services.find_free_port()).start()


def test_a_stale_pid_is_never_signalled(tmp_path):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as unrelated_process:
        (tmp_path / "kafka.pid").write_text(str(unrelated_process.pid))
        services.Kafka(tmp_path, services.find_free_port()).stop()
        unrelated_process.communicate(b"\n")
    assert unrelated_process.returncode == 0


def test_stop_and_status_before_any_start(tmp_path, capsys):
    assert services.main(["stop", "--folder", str(tmp_path)]) == 0
    assert services.main(["status", "--folder", str(tmp_path)]) == 1
    assert capsys.readouterr().out.count("stopped") == 4


@pytest.mark.parametrize(("ci", "outcome"), [("true", "1 failed, 1 error"), ("", "2 skipped")])
def test_a_skip_fails_in_ci_only(tmp_path, ci, outcome):
    (tmp_path / "conftest.py").write_text(Path(__file__).with_name("conftest.py").read_text())
    (tmp_path / "test_one.py").write_text("import pytest\ndef test(): pytest.skip('no Java')")
    (tmp_path / "test_all.py").write_text("import pytest\npytest.importorskip('absent')")
    env = {"CI": ci, "PYTHONPATH": str(services.POM.parent), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "--continue-on-collection-errors"]
    result = subprocess.run(command, cwd=tmp_path, env=os.environ | env, capture_output=True, text=True)
    assert outcome in result.stdout
