"""`airproof alerts` on real Kafka: every kind of alert, and none lost."""

import hmac
import signal
import subprocess
import sys
from base64 import b64encode
from datetime import UTC, datetime, timedelta

import pytest
from confluent_kafka import TopicPartition
from sqlalchemy import func, select

from airproof.kafka.cluster import KafkaCluster
from airproof.kafka.producer import TopicProducer
from airproof.schemas.messages import Message, Word, encode_json
from airproof.store.database import connect_database
from airproof.store.tables import alerts, rejects


@pytest.fixture
def send_messages(kafka, topic):
    return create_send_function(KafkaCluster(kafka), topic)


def create_send_function(cluster, topic):
    producer = TopicProducer(cluster, topic, partitions=2)

    def send_messages(*messages):
        for message in messages:
            raw = isinstance(message, bytes | None)
            producer.send_message("5FM" if raw else message.station, message if raw else encode_json(message))
        producer.flush_messages()

    return send_messages


def count_rows(url, table):
    with connect_database(url).connect() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def test_from_words_to_a_signed_webhook(kafka, topic, postgres_url, tmp_path, start_alerts, receiver):
    """Through a real monitor: an airing, a booking short of a spot, then silence and a return."""
    started_at = datetime.now(UTC).replace(second=0, microsecond=0) - timedelta(minutes=20)
    closes_at = started_at + timedelta(minutes=10)
    (tmp_path / "watchlist.txt").write_text("acme\n")
    (tmp_path / "bookings.csv").write_text(
        f"booking,station,keyword,date,from,to,spots\nB1,5 fm,Acme,{started_at:%Y-%m-%d,%H:%M},{closes_at:%H:%M},2\n"
    )
    words_by_second = {60: "acme", 65: "<!channel>", 80: "acme"}
    send_words = create_send_function(KafkaCluster(kafka), f"{topic}.words")
    send_words(
        Message("5FM", started_at, [Word(words_by_second.get(second, "la"), second) for second in range(0, 900, 5)])
    )
    settings = ("--bookings", "bookings.csv", "--timezone", "UTC", "--silent-after", "2", "--webhook-secret", "s3cret")
    app = start_alerts(kafka, postgres_url, *settings)
    endpoints = ["--kafka", kafka, "--db", postgres_url, "--topic", f"{topic}.words", "--verdict-topic", topic]
    monitor_options = ["--group", topic, "--watchlist", "watchlist.txt", "--model", "none", "--checkpoint-every", "0.5"]
    with subprocess.Popen(
        [sys.executable, "-m", "airproof", "monitor", *endpoints, *monitor_options], cwd=tmp_path
    ) as monitor:
        try:
            (short,), (silent,) = receiver.wait_for(1, "spots_short"), receiver.wait_for(1, "silent")
            send_words(Message("5FM", started_at, [Word("la", 1000)]))
            (returned,) = receiver.wait_for(1, "returned")
        finally:
            monitor.kill()
    assert short["text"].endswith("1 of 2 spots aired; 1 missed")
    assert returned["details"]["silence_id"] == silent["id"]
    (mention,) = receiver.wait_for(1)
    assert "[acme] &lt;!channel&gt;" in mention["text"]
    headers, body = receiver.requests[mention["id"]]
    signature = hmac.digest(b"s3cret", f"{mention['id']}.{headers['Webhook-Timestamp']}.".encode() + body, "sha256")
    assert (headers["Webhook-Id"], headers["Webhook-Signature"]) == (
        mention["id"],
        f"v1,{b64encode(signature).decode()}",
    )
    app.send_signal(signal.SIGTERM)
    assert app.wait() == 0


def test_sigkill_loses_no_alert_and_no_history(
    kafka, postgres_url, start_alerts, receiver, send_messages, build_verdict, build_heartbeat
):
    """Killed with messages read but unstored, alerts stored but unsent, a silence open and a signal lost."""
    app = start_alerts(kafka, postgres_url)
    send_messages(*(build_verdict(second * 100) for second in range(100)), build_heartbeat(200, 0, quiet=150))
    send_messages(build_heartbeat(200, 190, station="Z", no_signal_since=100))
    receiver.wait_for(100), receiver.wait_for(1, "silent"), receiver.wait_for(1, "no_signal")
    receiver.get_status = lambda _: 503
    send_messages(build_verdict(10_000))
    receiver.wait_for_attempts(103)
    with connect_database(postgres_url).begin() as connection:
        connection.exec_driver_sql("LOCK TABLE alert_offsets")
        send_messages(*(build_verdict(second * 100, station=f"S{second % 7}") for second in range(500)))
        receiver.wait_for_attempts(105)  # Two retries on: Faust has had its chance to commit.
        app.kill()
        app.wait()
    send_messages(*(build_verdict(10_800 + second, genuine=False) for second in range(30)), build_heartbeat(300, 290))
    send_messages(build_heartbeat(300, 290, station="Z"))
    receiver.get_status = lambda _: 200

    start_alerts(kafka, postgres_url)
    assert len(receiver.wait_for(601)) == 601
    (jump,) = receiver.wait_for(1, "false_hits")
    assert jump["details"]["usual_rate"] == 0
    receiver.wait_for(1, "returned"), receiver.wait_for(1, "signal_returned")
    assert count_rows(postgres_url, alerts) == 606


BREAK_RULES = """
from airproof.alerts import detection, rules
original, matches, failed = detection.build_mention_alert, rules.AlertRule.matches_alert, []
def mention_alert(verdict, length):
    if verdict.keyword == "always" or (verdict.keyword == "once" and not failed):
        failed.append(1)
        raise KeyError(verdict.keyword)
    return original(verdict, length)
detection.build_mention_alert = mention_alert
rules.AlertRule.matches_alert = lambda rule, alert: 1 / (alert.keyword != "rule") and matches(rule, alert)
"""


def test_bad_messages_broken_rules_and_a_failing_receiver_lose_no_alert(
    kafka, postgres_url, start_alerts, receiver, send_messages, build_verdict
):
    bad = [
        b"{",
        b"\xff",
        None,
        b'{"type":"weather"}',
        encode_json(build_verdict(0, "a\0")),
        encode_json(build_verdict(0)).replace(b'Z"', b'"'),
    ]
    send_messages(
        build_verdict(0, "refused"),
        *bad,
        *(build_verdict(0, keyword) for keyword in ("always", "once", "rule", "after")),
    )
    error_statuses = [500, None, 429, 302, 404]
    receiver.get_status = lambda alert: (
        400 if alert["keyword"] == "refused" else error_statuses.pop() if error_statuses else 200
    )
    app = start_alerts(kafka, postgres_url, setup_code=BREAK_RULES)

    assert {alert["keyword"] for alert in receiver.wait_for(3)} == {"once", "rule", "after"}
    assert any("KeyError('always')" in fault["text"] for fault in receiver.wait_for(2, "fault"))
    assert count_rows(postgres_url, rejects) == len(bad) + 1
    receiver.get_status = lambda _: 200
    receiver.wait_for(4)
    assert "t0ken" not in app.log.read_text()


def test_messages_that_faust_committed_unseen_are_fetched(
    kafka, topic, tmp_path, start_alerts, receiver, send_messages, build_verdict
):
    send_messages(*(build_verdict(second * 100) for second in range(5)))
    cluster = KafkaCluster(kafka)
    consumer = cluster.create_consumer(f"airproof-alerts-{topic}")
    end_offsets = cluster.describe_topic(topic).end_offsets
    consumer.commit(offsets=[TopicPartition(topic, *end) for end in end_offsets.items()], asynchronous=False)
    consumer.close()
    app = start_alerts(kafka, str(tmp_path / "alerts.db"))
    send_messages(build_verdict(500))
    assert len(receiver.wait_for(6)) == 6
    app.wait_for("fetching skipped messages")


def test_a_stopped_monitor_and_a_broken_edit_to_the_rules_are_faults(
    kafka, tmp_path, start_alerts, receiver, send_messages, build_verdict, build_heartbeat
):
    (tmp_path / "rules.toml").write_text('[[rule]]\nkeywords = "acme"')
    zero_timeout_code = "from airproof.alerts import app\napp._MONITOR_SILENT_AFTER = 0"
    send_messages(build_heartbeat(10, 10))
    start_alerts(
        kafka, str(tmp_path / "alerts.db"), "--rules", "rules.toml", "--silent-after", "1", setup_code=zero_timeout_code
    )
    (tmp_path / "rules.toml").write_text("[[rule]")
    monitor, rules = sorted(fault["text"] for fault in receiver.wait_for(2, "fault"))
    assert monitor.startswith("No heartbeat has come from the monitor")
    assert rules.startswith("rules.toml: ")
    send_messages(build_verdict(0, "other"), build_verdict(1))
    assert [alert["keyword"] for alert in receiver.wait_for(1)] == ["acme"]
    assert count_rows(str(tmp_path / "alerts.db"), alerts) == 3


def test_sasl_over_tls_through_a_broker_restart(kafka_server, topic, tmp_path, start_alerts, receiver, build_verdict):
    send_messages = create_send_function(KafkaCluster(kafka_server.address), topic)
    settings = [f"-X{name}={value}" for name, value in kafka_server.sasl_settings.items()]
    app = start_alerts(kafka_server.sasl_address, str(tmp_path / "alerts.db"), *settings)
    send_messages(build_verdict(0))
    receiver.wait_for(1)
    kafka_server.stop()
    kafka_server.start()
    send_messages(build_verdict(100))
    receiver.wait_for(2)
    assert app.poll() is None
