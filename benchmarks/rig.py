"""Shared benchmark fixtures: the corpus, temporary topics and databases, and a process's CPU and memory."""

import os
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import psycopg
from confluent_kafka.admin import AdminClient

from airproof.ingest.inputs import InputReader
from airproof.kafka.cluster import KafkaCluster
from airproof.kafka.producer import TopicProducer
from airproof.kafka.publishing import publish_messages

ROOT = Path(__file__).resolve().parents[1]
KAFKA = os.environ.get("AIRPROOF_BENCH_KAFKA", "127.0.0.1:19092")
POSTGRES = os.environ.get("AIRPROOF_BENCH_POSTGRES", "postgresql://airproof@127.0.0.1:15432/airproof")
CORPUS = ROOT.parent / "shared" / "earnings21"
WATCHLIST = CORPUS / "watchlist.txt"
AIRPROOF = [sys.executable, "-m", "airproof"]


class ResourceUsage(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def read_recordings(*parts):
    if not CORPUS.is_dir():
        sys.exit(f"this benchmark needs Earnings-21 at {CORPUS}")
    return list(InputReader([CORPUS / part / "recordings.csv" for part in parts]))


@contextmanager
def temporary_topic(messages=()):
    name = f"bench.{uuid.uuid4().hex[:12]}"
    publish_messages(TopicProducer(KafkaCluster(KAFKA), name), messages)
    try:
        yield name
    finally:
        admin = AdminClient({"bootstrap.servers": KAFKA})
        admin.delete_topics([name])[name].result()


@contextmanager
def temporary_database():
    name = f"bench_{uuid.uuid4().hex[:12]}"
    with psycopg.connect(POSTGRES, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
        try:
            yield urlsplit(POSTGRES)._replace(path=f"/{name}").geturl()
        finally:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")


def query_scalar(db, query):
    with psycopg.connect(db) as connection:
        return connection.execute(query).fetchone()[0]


def build_monitor_command(name, db, model, watchlist=WATCHLIST):
    command = [*AIRPROOF, "monitor", "--kafka", KAFKA, "--topic", name, "--group", name + uuid.uuid4().hex[:4]]
    return [*command, "--db", db, "--watchlist", watchlist, *(["--model", model] if model else [])]


def measure_command(command):
    """Run a command to its end, in a temporary directory. Its CPU time counts every thread."""
    with tempfile.TemporaryDirectory() as directory, tempfile.TemporaryFile() as errors:
        started_at, peak = time.monotonic(), 0.0
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        process = subprocess.Popen(command, cwd=directory, env=environment, stdout=subprocess.DEVNULL, stderr=errors)
        # Sampled, because a child's own ru_maxrss starts at the size of the process that forked it.
        while not (wait_result := os.wait4(process.pid, os.WNOHANG))[0]:
            peak = max(peak, read_memory_megabytes(process.pid, "VmHWM"))
            time.sleep(0.01)
        _, process.returncode, usage = wait_result
        if process.returncode:
            errors.seek(0)
            sys.exit(f"{command} failed:\n{errors.read().decode()[-3000:]}")
        return ResourceUsage(usage.ru_utime + usage.ru_stime, time.monotonic() - started_at, peak)


def read_memory_megabytes(pid, field="VmRSS"):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) / 1024 for line in lines if line.startswith(field)), 0.0)


def read_cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def wait_for_checkpoints(db, name):
    """Block until a monitor has read and saved all of a topic."""
    end = sum(KafkaCluster(KAFKA).require_topic(name).end_offsets.values())
    while query_scalar(db, "SELECT coalesce(sum(next_offset), 0) FROM checkpoints") < end:
        time.sleep(0.5)


def print_header(*cells):
    print_row(*cells)
    print_row(*["---"] * len(cells))


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
