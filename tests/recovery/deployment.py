"""Real workers on a real topic and database, and the reference scan that their verdicts must equal."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.request import ProxyHandler, build_opener

import services
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient
from sqlalchemy import select, text

from airproof.ingest.watchlists import read_watchlist
from airproof.kafka.cluster import KafkaCluster
from airproof.kafka.producer import TopicProducer
from airproof.kafka.publishing import publish_messages
from airproof.models.storage import load_model
from airproof.schemas.announcements import decode_announcement
from airproof.services.run_storage import store_run
from airproof.store import tables
from airproof.store.database import connect_database
from airproof.stream.monitor import Monitor, process_messages
from tests.broadcasts import WATCHLIST, build_recording, interleave_messages

SOAK = bool(os.environ.get("AIRPROOF_TEST_SOAK"))
FAST_OPTIONS = ["--checkpoint-every", "0.5", "-X", "session.timeout.ms=1500", "-X", "heartbeat.interval.ms=200"]


def build_message_parts(parts, words=600):
    """Return eight stations' messages, split into `parts` with windows open at each boundary."""
    messages = interleave_messages([build_recording(f"station {number}", words) for number in range(8)], 5)
    return [messages[len(messages) * part // parts : len(messages) * (part + 1) // parts] for part in range(parts)]


def wait_until(condition, timeout_seconds=120):
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


class WorkerProcess:
    def __init__(self, command, directory, log):
        self.log, self.port = log, services.find_free_port()
        environment = {name: value for name, value in os.environ.items() if not name.startswith("AIRPROOF_")}
        with log.open("w") as output:
            command = [*map(str, command), "--metrics", str(self.port)]
            self.process = subprocess.Popen(command, cwd=directory, env=environment, stderr=output)

    def read_events(self, name):
        """Every line of the log must be JSON: a traceback fails the test here."""
        lines = self.log.read_text().split("\n")[:-1]
        assert all(line.startswith("{") for line in lines), "\n".join(lines)
        return [event for event in map(json.loads, lines) if event["event"] == name]

    def wait_for_event(self, name, count=1):
        wait_until(lambda: len(self.read_events(name)) >= count)
        return self.read_events(name)[count - 1]

    def fetch_path(self, path):
        try:
            with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{self.port}{path}", timeout=30) as response:
                return response.status, response.read().decode()
        except HTTPError as error:
            return error.code, error.read().decode()
        except URLError:
            return None, ""

    def read_metric(self, name):
        lines = self.fetch_path("/metrics")[1].splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith((f"{name} ", f"{name}{{")))

    def stop(self):
        self.process.terminate()
        self.wait_for_exit()

    def wait_for_exit(self):
        assert self.process.wait(120) == 0, self.log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()


class Deployment:
    def __init__(self, directory, kafka, db, topic, partitions):
        self.directory, self.kafka, self.db, self.topic = directory, kafka, db, topic
        self.verdict_topic = f"{topic}.verdicts"
        self.cluster, self.admin = KafkaCluster(kafka), AdminClient({"bootstrap.servers": kafka, "log_level": 0})
        self.cluster.ensure_topic(topic, partitions)
        self.engine = connect_database(db)
        self.watchlist = directory / "watchlist.txt"
        self.watchlist.write_text("\n".join(WATCHLIST))
        self.sent, self.workers = [], []

    def close(self):
        for worker in self.workers:
            worker.kill()
        self.engine.dispose()

    def start_worker(self, *options, fault=(), model="none"):
        """`fault` holds the arguments of fault_injection.py."""
        program = [Path(__file__).with_name("fault_injection.py"), *fault] if fault else ["-m", "airproof"]
        endpoints = ["--kafka", self.kafka, "--topic", self.topic, "--group", self.topic, "--db", self.db]
        monitor_options = ["--watchlist", self.watchlist, "--model", model, *FAST_OPTIONS, *options]
        log = self.directory / f"worker-{len(self.workers)}.log"
        self.workers.append(
            WorkerProcess([sys.executable, *program, "monitor", *endpoints, *monitor_options], self.directory, log)
        )
        return self.workers[-1]

    def drain_topic(self, *options):
        worker = self.start_worker("--until-idle", "0.3", *options)
        worker.wait_for_exit()
        return worker

    def send_messages(self, messages):
        publish_messages(TopicProducer(self.cluster, self.topic), messages)
        self.sent += messages

    def send_raw(self, *records):
        """Send `records`, each a tuple of partition, key and payload."""
        producer = self.cluster.create_producer()
        for partition, key, payload in records:
            producer.produce(self.topic, payload, key, partition=partition)
        assert producer.flush(60) == 0

    def query_rows(self, query):
        with self.engine.connect() as connection:
            return [tuple(row) for row in connection.execute(text(query))]

    def wait_for_checkpoints(self):
        end = sum(self.cluster.require_topic(self.topic).end_offsets.values())
        wait_until(lambda: self.query_rows("SELECT sum(next_offset) FROM checkpoints") == [(end,)])

    def read_announcements(self):
        end_offsets = self.cluster.require_topic(self.verdict_topic).end_offsets
        consumer, records = self.cluster.create_consumer("test"), []
        consumer.assign([TopicPartition(self.verdict_topic, partition, 0) for partition in end_offsets])
        wait_until(lambda: records.extend(consumer.consume(1000, 0.1)) or len(records) >= sum(end_offsets.values()))
        consumer.close()
        announcements = [decode_announcement(record.value()) for record in records]
        assert [record.key().decode() for record in records] == [announcement.station for announcement in announcements]
        return announcements

    def assert_equals_scan(self):
        engine, matcher = connect_database(str(self.directory / "scan.db")), read_watchlist(self.watchlist)
        store_run(engine, process_messages(Monitor(matcher, load_model("none")), self.sent), matcher)
        expected = read_tables(engine)
        engine.dispose()
        assert expected["judgements"]
        for name, rows in read_tables(self.engine).items():
            assert rows == expected[name], name


def read_tables(engine):
    """Return the rows of the verdict, passage and coverage tables."""
    with engine.connect() as connection:
        return {
            table.name: {tuple(map(repr, row)) for row in connection.execute(select(*columns))}
            for table in (tables.judgements, tables.passages, tables.spans)
            if (columns := [column for column in table.c if column.name != "lot"])
        }
