"""The demo broadcast through scan, monitor, replay and record, with the starter model."""

import gzip
import json
from pathlib import Path

import psycopg
import pytest
from confluent_kafka import OFFSET_INVALID, TopicPartition

from airproof.kafka.cluster import KafkaCluster
from airproof.schemas.messages import decode_message, encode_json
from tests.broadcasts import build_message

STREAM = Path(__file__).parents[2] / "stream"
RECORDINGS, WATCHLIST = STREAM / "demo" / "recordings.csv", ("--watchlist", STREAM / "watchlist.csv")


@pytest.fixture
def export_verdicts(airproof):
    def read_rows(*options):
        lines = airproof("verdicts", "--format", "jsonl", *options).stdout.splitlines()
        return [json.loads(line) | {"run": None} for line in lines]

    return read_rows


@pytest.mark.parametrize("size", [1, 200])
def test_scan_monitor_and_replay_agree(airproof, export_verdicts, kafka, topic, postgres_url, size):
    airproof("scan", RECORDINGS, *WATCHLIST)
    scanned, source, db = export_verdicts(), ("--kafka", kafka, "--topic", topic), ("--db", postgres_url)
    assert {row["verdict"] for row in scanned} == {"genuine", "false"}

    airproof("publish", RECORDINGS, *source, "--words-per-message", size)
    airproof("monitor", *source, *WATCHLIST, *db, "--group", topic, "--until-idle", 0.3)
    assert export_verdicts(*db) == scanned
    airproof("replay", *source, *WATCHLIST, *db, "--run", "again")
    assert export_verdicts(*db, "--run", "again") == scanned
    airproof("record", *source, "--out", "topic.jsonl.gz")
    airproof("scan", "topic.jsonl.gz", *WATCHLIST, "--db", "recorded.db")
    assert export_verdicts("--db", "recorded.db") == scanned


def test_a_replay_of_part_of_a_topic_touches_nothing_live(airproof, export_verdicts, kafka, topic, postgres_url):
    source, db = ("--kafka", kafka, "--topic", topic), ("--db", postgres_url)
    airproof("publish", RECORDINGS, *source)
    airproof("scan", RECORDINGS, *WATCHLIST, *db)
    live = export_verdicts(*db)
    times = sorted(row["aired_at"] for row in live)
    since, until = times[len(times) // 2], times[-3]
    labels = ("--labels", STREAM / "demo" / "labels.csv", "--format", "jsonl")
    result = airproof("replay", *source, *WATCHLIST, *db, "--run", "part", "--from", since, "--to", until, *labels)

    assert export_verdicts(*db, "--run", "part") == [row for row in live if since <= row["aired_at"] < until]
    assert json.loads(result.stdout.splitlines()[0])["found"] == 1
    with psycopg.connect(postgres_url) as connection:
        assert connection.execute("SELECT count(*) FROM verdicts").fetchone() == (len(live),)
        assert connection.execute("SELECT count(*) FROM checkpoints").fetchone() == (0,)
    consumer = KafkaCluster(kafka).create_consumer("airproof")
    offsets = consumer.committed([TopicPartition(topic, partition) for partition in range(12)], 60)
    consumer.close()
    assert {partition.offset for partition in offsets} == {OFFSET_INVALID}


def test_standard_input_is_forwarded_and_a_recording_is_never_overwritten(airproof, kafka, topic, tmp_path):
    source, messages = (
        ("--kafka", kafka, "--topic", topic),
        [build_message("één", seq=0), build_message("twee", 1, seq=1, end=True)],
    )
    airproof("publish", "-", *source, input="".join(f"{encode_json(message).decode()}\n" for message in messages))
    airproof("record", *source, "--out", "a.jsonl.gz")
    assert "exists" in airproof("record", *source, "--out", "a.jsonl.gz", check=False).stderr
    assert list(map(decode_message, gzip.decompress((tmp_path / "a.jsonl.gz").read_bytes()).splitlines())) == messages
