"""Faults that must not turn lost air time into coverage."""

import json
import shutil
import subprocess
from datetime import timedelta

import pytest
from aiokafka.partitioner import murmur2
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, NewPartitions, ResourceType

from airproof.kafka.reader import TopicReader
from airproof.schemas.announcements import Heartbeat
from airproof.schemas.messages import encode_json
from airproof.store.database import connect_database
from airproof.store.evidence import StationPeriod, read_overlapping_spans
from tests.broadcasts import STARTED_AT, T0, build_message
from tests.recovery.deployment import build_message_parts, wait_until
from tests.recovery.test_feeds import read_notice_types


def build_messages(start, end):
    return [build_message("la disney la", at, until=at + 10) for at in range(start, end, 10)]


def read_periods(engine, run="live"):
    with engine.connect() as connection:
        [spans] = read_overlapping_spans(connection, [StationPeriod("5FM", 0, 2 * T0)], run)
    return sorted(((span.started_at - T0) // 1000, (span.ended_at - T0) // 1000, span.after_loss) for span in spans)


@pytest.mark.skipif(not shutil.which("pg_dump"), reason="pg_dump is not installed")
def test_the_database_is_restored_from_an_older_dump(deployment, tmp_path):
    first, second, third = build_message_parts(3, 300)
    worker, dump = deployment.start_worker(), tmp_path / "dump"
    deployment.send_messages(first)
    deployment.wait_for_checkpoints()
    subprocess.run(["pg_dump", "--format=custom", "--file", dump, deployment.db], check=True)
    deployment.send_messages(second)
    deployment.wait_for_checkpoints()
    restore = ["pg_restore", "--clean", "--single-transaction", "--dbname", deployment.db, dump]
    wait_until(lambda: subprocess.run(restore).returncode == 0)  # It can lose a deadlock with the worker.
    deployment.send_messages(third)
    deployment.wait_for_checkpoints()
    deployment.assert_equals_scan()
    assert worker.wait_for_event("database_restored")["level"] == "warning"


def test_a_worker_waits_while_its_tables_are_missing(deployment):
    worker = deployment.start_worker()
    worker.wait_for_event("assigned")
    for old, new in (("checkpoints", "moved"), ("moved", "checkpoints")):
        with deployment.engine.begin() as connection:
            connection.exec_driver_sql(f"ALTER TABLE {old} RENAME TO {new}")
        assert "database is incomplete" in worker.wait_for_event("waiting")["reason"]
    deployment.send_messages([build_message("visit Disney", end=True)])
    deployment.wait_for_checkpoints()
    deployment.assert_equals_scan()


@pytest.mark.parametrize("running", [True, False])
def test_forget_on_a_monitored_station_leaves_a_gap(deployment, airproof, running):
    worker = deployment.start_worker()
    deployment.send_messages(build_messages(0, 300))
    deployment.wait_for_checkpoints()
    if not running:
        worker.stop()
    since, stop = ((STARTED_AT + timedelta(seconds=at)).isoformat() for at in (100, 200))
    airproof("forget", "--station", "5FM", "--from", since, "--to", stop, "--yes", "--db", deployment.db)
    deployment.send_messages([*build_messages(300, 400), build_message("", end=True)])
    worker = worker if running else deployment.start_worker()
    deployment.wait_for_checkpoints()
    assert read_periods(deployment.engine) == [(0, 100, False), (200, 400, True)]
    assert deployment.query_rows("SELECT count(*) FROM verdicts") == [(30,)]
    assert not worker.read_events("rejoining")


def test_a_rejected_message_with_no_key_is_a_gap_live_replayed_and_recorded(
    kafka, postgres_url, create_deployment, airproof
):
    deployment = create_deployment(kafka, postgres_url, partitions=1)
    payloads = list(map(encode_json, [*build_messages(0, 100), build_message("", end=True)]))
    payloads[5] = payloads[5].replace(b"50.5", b'"soon"')
    deployment.send_raw(*((0, None, payload) for payload in payloads))
    source = ["--kafka", kafka, "--topic", deployment.topic, "-X", "message.max.bytes=10485760"]
    options = ["--watchlist", deployment.watchlist, "--model", "none"]
    deployment.drain_topic(*source)
    airproof("replay", *source, *options, "--db", deployment.db, "--run", "trial")
    airproof("record", *source, "--out", "words.jsonl.gz")
    airproof("scan", "words.jsonl.gz", *options, "--db", "scan.db")
    scanned = connect_database(str(deployment.directory / "scan.db"))
    expected = [(0, 50, False), (60, 100, True)]
    assert (
        read_periods(deployment.engine) == read_periods(deployment.engine, "trial") == read_periods(scanned) == expected
    )
    scanned.dispose()


def test_offsets_skipped_in_a_compacted_topic_are_a_gap(kafka, postgres_url, create_deployment):
    deployment = create_deployment(kafka, postgres_url, partitions=1)
    # An aborted transaction skips offsets as compaction does, without a wait for the broker's log cleaner.
    producer = deployment.cluster.create_producer({"transactional.id": deployment.topic})
    producer.init_transactions()
    deployment.send_messages(build_messages(0, 50))
    producer.begin_transaction()
    producer.produce(deployment.topic, encode_json(build_message("la", 50)), "5FM")
    producer.flush()
    producer.abort_transaction()
    deployment.send_messages([*build_messages(60, 100), build_message("", end=True)])
    assert not any(message.after_loss for _, message in TopicReader(deployment.cluster, deployment.topic))

    policy = ConfigEntry("cleanup.policy", "compact", incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource(ResourceType.TOPIC, deployment.topic, incremental_configs=[policy])
    deployment.admin.incremental_alter_configs([resource])[resource].result()
    assert "may be compacted" in deployment.drain_topic().read_events("offsets_lost")[0]["detail"]
    assert read_periods(deployment.engine) == [(0, 50, False), (60, 100, True)]


def test_a_station_goes_to_the_partition_that_java_producers_choose(kafka, postgres_url, create_deployment):
    deployment = create_deployment(kafka, postgres_url, partitions=12)
    deployment.send_messages([build_message("la", station=f"station {number}") for number in range(20)])
    records = [record for record, _ in TopicReader(deployment.cluster, deployment.topic)]
    assert [record.partition() for record in records] == [(murmur2(each.key()) & 0x7FFFFFFF) % 12 for each in records]
    assert len(records) == 20


@pytest.mark.parametrize("worker_count", [1, 2])
def test_a_station_on_two_partitions_gets_a_notice(kafka, postgres_url, create_deployment, worker_count):
    deployment = create_deployment(kafka, postgres_url, partitions=2)
    for _ in range(worker_count):
        deployment.start_worker()
    wait_until(
        lambda: deployment.query_rows("SELECT count(DISTINCT nullif(owner, '')) FROM checkpoints") == [(worker_count,)]
    )
    other = (0, "702", encode_json(build_message("la", station="702")))
    deployment.send_raw(
        other, (0, "5FM", encode_json(build_message("a great"))), (1, "5FM", encode_json(build_message("day", 1)))
    )
    assert wait_until(lambda: deployment.query_rows("SELECT trouble, subject FROM notices")) == [
        ("station_split", "5FM")
    ]


def test_partitions_added_while_stopped_and_a_future_start_get_notices(deployment):
    deployment.drain_topic()
    assert read_notice_types(deployment) == set()
    deployment.admin.create_partitions([NewPartitions(deployment.topic, 5)])[deployment.topic].result()
    wait_until(lambda: len(deployment.cluster.require_topic(deployment.topic).end_offsets) == 5)
    deployment.send_messages([build_message("la", started_at=STARTED_AT.replace(year=2090))])
    assert "from 4 to 5" in deployment.drain_topic().read_events("partitions_added")[0]["detail"]
    assert read_notice_types(deployment) == {"partitions_added", "clock_jumped"}


def test_a_dead_receiver_shows_in_heartbeats_and_status(deployment, airproof):
    deployment.send_messages(
        [build_message("la", until=10), *(build_message("", until=at, no_signal=True) for at in range(20, 100, 10))]
    )
    deployment.drain_topic("--verdict-topic", deployment.verdict_topic)
    heartbeat = [each for each in deployment.read_announcements() if isinstance(each, Heartbeat)][-1]
    assert heartbeat.no_signal_since == STARTED_AT + timedelta(seconds=10)
    station = json.loads(airproof("status", "--db", deployment.db, "--format", "jsonl").stdout.splitlines()[0])
    assert (station["state"], station["listened_until"]) == ("no_signal", "2026-11-02T08:00:10.000+00:00")
    assert read_notice_types(deployment) == {"no_signal"}
