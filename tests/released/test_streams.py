"""The monitor and the alert application resume from the state that the released commit left in Postgres and Kafka."""

import json
import os
from collections import Counter
from datetime import datetime, timedelta

import psycopg
import pytest
from confluent_kafka import Consumer, TopicPartition

from tests.released import topics
from tests.released.processes import start_command, wait_until


def test_the_monitor_resumes_in_mid_window_with_the_same_mentions(
    airproof, read_rows, kafka, topic, released_postgres, released_model, data_directory, expected
):
    records = topics.read_records(data_directory / "words-topic.jsonl.gz")
    consumed = [record for record in records if record["before_checkpoint"]]
    unread = [record for record in records if not record["before_checkpoint"]]
    topic_id = topics.create_topic(kafka, topic)
    # The producer sends its last message again: only the checkpoint shows that it is a repeat.
    topics.produce_records(kafka, topic, [*consumed, consumed[-1], *unread])
    with psycopg.connect(released_postgres) as connection:
        connection.execute(
            "UPDATE checkpoints SET consumer_group = %s, topic = %s, topic_id = %s", [topic, topic, topic_id]
        )
    assert any(verdict["provisional"] for verdict in expected["postgres"]["verdicts"]), "no window is open"

    source = ["--kafka", kafka, "--topic", topic, "--group", topic, "--db", released_postgres]
    scoring = ["--watchlist", data_directory / "watchlist.csv", "--model", released_model]
    log = airproof("monitor", *source, *scoring, "--until-idle", 1).stderr

    totals = json.loads(log.splitlines()[-1])
    assert (totals["messages"], totals["repeats"]) == (len(unread) + 1, 1)
    names = ("station", "aired_at", "keyword", "context", "provisional", "watchlist", "audio_offset", "review")
    verdicts = read_rows("verdicts", "--db", released_postgres)
    for actual, released in zip(verdicts, expected["postgres"]["resumed_verdicts"], strict=True):
        assert [actual[name] for name in names] == [released[name] for name in names]
        assert actual["scores"] == pytest.approx(released["scores"], abs=2e-4)


def test_the_alert_application_resumes_with_its_alerts_offsets_and_hit_counts(
    kafka, topic, released_postgres, data_directory, tmp_path
):
    pytest.importorskip("faust")
    group, changelog_topic = f"{topic}-alerts", f"{topic}-alerts-hits-{topics.PARTITION_COUNT}-changelog"
    records = topics.read_records(data_directory / "verdict-topic.jsonl.gz")
    # Every released message comes again, except the baseline of Harbour FM, which only the changelog then holds.
    repeats = [record for record in records if record["key"] != "Harbour FM"]
    template = next(record for record in records if record["key"] == "Harbour FM")
    false_hits = []
    for index in range(20):
        aired_at = datetime.fromisoformat("2026-11-02T07:00:00Z") + timedelta(seconds=index)
        changes = {"id": f"false-{index}", "aired_at": aired_at.isoformat(), "verdict": "false"}
        false_hits.append(template | {"value": json.dumps(json.loads(template["value"]) | changes)})
    published = [*records, *repeats, *false_hits]
    changelog = topics.read_records(data_directory / "alerts-changelog.jsonl.gz")
    for name, content in [(topic, published), (changelog_topic, changelog)]:
        topics.create_topic(kafka, name)
        topics.produce_records(kafka, name, content)
    consumer = Consumer({"bootstrap.servers": kafka, "group.id": group})
    end_offsets = Counter(record["partition"] for record in records)
    consumer.commit(offsets=[TopicPartition(topic, *item) for item in end_offsets.items()], asynchronous=False)
    consumer.close()

    arguments = [
        "alerts",
        "--kafka",
        kafka,
        "--db",
        released_postgres,
        "--verdict-topic",
        topic,
        "--alerts-group",
        group,
    ]
    with psycopg.connect(released_postgres, autocommit=True) as connection:
        connection.execute("UPDATE alert_offsets SET consumer_group = %s", [group])
        mention_query = "SELECT id, raised_at, text FROM alerts WHERE kind = 'mention' ORDER BY id"
        stored_mentions = connection.execute(mention_query).fetchall()
        assert stored_mentions

        with start_command(arguments, tmp_path, os.environ):
            offset_query = "SELECT sum(next_offset) FROM alert_offsets"
            wait_until(lambda: connection.execute(offset_query).fetchone() == (len(published),), "the last offset")

        assert connection.execute(mention_query).fetchall() == stored_mentions
        assert connection.execute("SELECT reason FROM rejects").fetchall() == []
        jumps = connection.execute("SELECT station, details FROM alerts WHERE kind = 'false_hits'").fetchall()
        assert jumps == [("Harbour FM", {"hits": 20, "rate": 1.0, "usual_rate": 0.0})]
