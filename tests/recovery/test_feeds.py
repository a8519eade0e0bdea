"""Faults of producers and topics."""

import base64
import json
import time
from datetime import timedelta

from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewPartitions

from airproof.schemas.messages import encode_json
from tests.broadcasts import STARTED_AT, build_message
from tests.recovery.deployment import build_message_parts, wait_until

FILLER = "la " * 30


def read_notice_types(deployment):
    return {notice_type for (notice_type,) in deployment.query_rows("SELECT trouble FROM notices")}


def read_verdicts(deployment):
    return deployment.query_rows("SELECT keyword, provisional FROM verdicts ORDER BY aired_at")


def test_a_producer_sends_messages_again(deployment):
    first, second = build_message_parts(2)
    deployment.send_messages(first + first[-100:] + second + first + second)
    deployment.sent = first + second
    assert deployment.drain_topic().read_events("stopped")[0]["repeats"] == len(deployment.sent) + 100
    deployment.assert_equals_scan()


def test_a_feed_stalls_with_windows_open_and_then_resumes(deployment):
    worker = deployment.start_worker("--stall-wait", "0.3")
    deployment.send_messages([build_message("visit Disney for an apple")])
    wait_until(lambda: read_verdicts(deployment) == [("disney", True), ("apple", True)])
    worker.kill()
    deployment.send_messages([build_message(f"pie {FILLER}", 2.5, end=True)])
    deployment.drain_topic()
    assert read_verdicts(deployment) == [("disney", False)]
    deployment.assert_equals_scan()


def test_clock_jumps_and_second_feeds_match_a_scan(deployment):
    deployment.send_messages(
        [
            build_message("one Disney", 0, seq=0),
            build_message("far ahead", started_at=STARTED_AT + timedelta(days=3650), end=True),
            build_message(f"Disney {FILLER}", 100, seq=2),
            build_message("late Disney", 5, seq=1),
            build_message("a second Disney", 3, started_at=STARTED_AT + timedelta(seconds=1), end=True),
            build_message("restarted with Disney", 0, seq=0, end=True),
        ]
    )
    deployment.drain_topic()
    assert len(read_verdicts(deployment)) == 5
    assert read_notice_types(deployment) == {"clock_jumped", "second_feed", "restarted"}
    deployment.assert_equals_scan()


def test_partitions_are_added(kafka, postgres_url, create_deployment):
    deployment = create_deployment(kafka, postgres_url, partitions=1)
    worker = deployment.start_worker()
    deployment.send_messages([build_message("visit Disney")])
    deployment.wait_for_checkpoints()
    deployment.admin.create_partitions([NewPartitions(deployment.topic, 2)])[deployment.topic].result()
    worker.wait_for_event("assigned", 2)
    deployment.send_raw((1, "5FM", encode_json(build_message(f"a great day {FILLER}", 2))))
    deployment.wait_for_checkpoints()
    assert read_verdicts(deployment) == [("disney", True), ("great day", False)]
    assert "partitions_added" in read_notice_types(deployment)


def test_a_topic_is_deleted_and_recreated(deployment):
    worker = deployment.start_worker()
    deployment.send_raw(
        (0, "5FM", encode_json(build_message("visit Disney"))),
        (3, "702", encode_json(build_message("an apple", 1, station="702"))),
    )
    deployment.wait_for_checkpoints()
    deployment.admin.delete_topics([deployment.topic])[deployment.topic].result()
    worker.wait_for_event("rejoining")
    wait_until(lambda: any("no topic" in event["reason"] for event in worker.read_events("waiting")))
    time.sleep(1.2)  # Two more polls of the topic.
    assert "topic" not in [event["part"] for event in worker.read_events("recovered")]
    deployment.cluster.ensure_topic(deployment.topic, 2)
    deployment.send_raw((0, "5FM", encode_json(build_message(f"for a great day {FILLER}", 2))))
    wait_until(lambda: read_verdicts(deployment) == [("disney", False), ("apple", False), ("great day", False)])
    assert worker.wait_for_event("topic_replaced")["level"] == "warning"
    assert read_notice_types(deployment) == {"topic_replaced"}


def test_offsets_are_lost_to_retention(kafka, postgres_url, create_deployment, airproof):
    deployment = create_deployment(kafka, postgres_url, partitions=1)
    deployment.send_messages([build_message("visit Disney", 0, until=10)])
    deployment.drain_topic()
    deployment.send_messages(
        [
            build_message("unheard apple", 20, until=30),
            build_message("", until=40),
            build_message("a great day", 100, until=110, end=True),
        ]
    )
    for deleted in deployment.admin.delete_records([TopicPartition(deployment.topic, 0, 3)]).values():
        deleted.result()
    assert "offsets 1 to 2 were deleted" in deployment.drain_topic().read_events("offsets_lost")[0]["detail"]
    assert read_verdicts(deployment) == [("disney", False), ("great day", False)]
    spans = deployment.query_rows("SELECT started_at, ended_at FROM spans ORDER BY 1")
    assert [[(aired_at - STARTED_AT).seconds for aired_at in span] for span in spans] == [[0, 10], [100, 110]]
    assert "offsets_lost" in airproof("status", "--db", deployment.db).stdout


def test_a_missing_or_wrong_key(deployment):
    deployment.send_raw(
        (0, None, encode_json(build_message(f"Disney {FILLER}"))),
        (1, "702", encode_json(build_message(f"apple {FILLER}", 20, end=True))),
    )
    deployment.drain_topic()
    assert read_verdicts(deployment) == [("disney", False), ("apple", False)]
    assert deployment.query_rows("SELECT * FROM spans") == []
    assert read_notice_types(deployment) == {"wrong_key"}


def test_bad_messages_are_kept_and_never_stop_a_partition(deployment, airproof):
    good = encode_json(build_message("visit Disney", end=True))
    bad = [b"\xff\x00=cmd", None, good.replace(b"0.5", b"NaN"), good.replace(b"visit", b"\\u0000"), b"[" * 900_000]
    deployment.send_raw(*((2, "5FM", payload) for payload in [*bad, good]))
    deployment.drain_topic()
    assert read_verdicts(deployment) == [("disney", False)]
    kept = list(map(json.loads, airproof("rejects", "--db", deployment.db, "--format", "jsonl").stdout.splitlines()))
    assert [(row["partition"], row["offset"]) for row in kept] == [(2, offset) for offset in range(5)]
    assert [base64.b64decode(row["payload_base64"]) for row in kept] == [payload or b"" for payload in bad]
    assert "NUL" in kept[3]["reason"]
    assert len(airproof("rejects", "--db", deployment.db).stdout.splitlines()) == 6
