"""Random faults against a real worker and database. Only Kafka is simulated, so that every run is repeatable.

After every transaction, stored coverage holds no lost air time and no mention that lacks a verdict.
"""

import random
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import select

from airproof.cli import forget
from airproof.kafka.lifecycle import Metrics, ProcessState
from airproof.kafka.processor import PartitionProcessor
from airproof.kafka.sink import TransactionalSink
from airproof.schemas.airtime import format_iso
from airproof.schemas.messages import encode_json
from airproof.store.checkpoints import CheckpointStore, DatabaseRestoredError
from airproof.store.database import connect_database
from airproof.store.tables import judgements, spans
from tests.broadcasts import T0, build_message
from tests.kafka.fakes import FakeCluster, FakeRecord, build_worker_options

MESSAGE_COUNT = 50
FAULTS = {"none": 22, "rejected": 1, "keyless": 1, "compacted": 1, "no_signal": 1, "corrupt_until": 1, "resent": 1}


def build_topic(rng, numbered):
    """Return records of 10 s each, and the indexes of those whose air time was lost."""
    records, lost, seq = [], set(), 0

    def append_message(text, start, **fields):
        nonlocal seq
        payload, seq = encode_json(build_message(text, start, seq=seq if numbered else None, **fields)), seq + 1
        records.append((b"5FM", payload))

    for index in range(MESSAGE_COUNT):
        fault = rng.choices(list(FAULTS), FAULTS.values())[0] if 0 < index < MESSAGE_COUNT - 1 else "none"
        text = "" if fault == "no_signal" else "la " * 10 + "disney" + " la" * 8
        append_message(text, 10 * index, until=10 * index + 10, no_signal=not text, end=index == MESSAGE_COUNT - 1)
        if fault == "corrupt_until":
            append_message("", 0, until=9e8)
        elif fault == "resent" and numbered:
            records.append(rng.choice([record for record in records if record]))
        elif fault in ("rejected", "keyless", "compacted", "no_signal"):
            lost.add(index)
            broken = records[-1][1][:-20]
            records[-1] = {"rejected": (b"5FM", broken), "keyless": (None, broken), "compacted": None}.get(
                fault, records[-1]
            )
    return [FakeRecord(offset, *record) for offset, record in enumerate(records) if record], lost


class CheckedSink(TransactionalSink):
    """Calls `check_invariant` after every commit."""

    def __init__(self, engine, owner, check_invariant):
        super().__init__(engine, CheckpointStore("group", "topic", owner), None, ProcessState())
        self._check_invariant = lambda: check_invariant(engine)

    def commit_output(self, *arguments):
        super().commit_output(*arguments)
        self._check_invariant()


class Simulation:
    """Calls the processor in the order that the worker's consumer loop does."""

    def __init__(self, path, records, check_invariant):
        self.engine, self.records, self.check_invariant = connect_database(str(path)), records, check_invariant
        self.worker_count = 0
        self.start_worker()

    def start_worker(self):
        self.worker_count += 1
        cluster = FakeCluster(self.records)
        sink = CheckedSink(self.engine, f"worker {self.worker_count}", self.check_invariant)
        self.processor = PartitionProcessor(build_worker_options(cluster), sink, Metrics(), lambda *_: None)
        self.processor.register_topic(cluster.topic_state)
        offsets = self.processor.restore_partitions(self.processor.claim_partitions([0]), cluster.topic_state)
        self.unread = [record for record in self.records if record.offset() >= offsets[0]]

    def run_step(self, record_count, checkpoint, stall=False):
        batch, self.unread = self.unread[:record_count], self.unread[record_count:]
        try:
            self.processor.process_records(batch)
            if checkpoint:
                self.processor.checkpoint_all(stall)
        except DatabaseRestoredError:
            self.start_worker()


def read_coverage(engine):
    """Return the periods of coverage and the times of verdicts, in seconds."""
    with engine.connect() as connection:
        rows = connection.execute(select(spans.c.started_at, spans.c.ended_at).where(~spans.c.no_signal))
        periods = [((start - T0) / 1000, (end - T0) / 1000) for start, end in rows]
        return periods, {(at - T0) / 1000 for at in connection.scalars(select(judgements.c.aired_at))}


def is_covered(periods, index):
    return any(start <= 10 * index + 5 <= end for start, end in periods)


@pytest.mark.parametrize("seed", range(16))
def test_coverage_never_holds_a_lost_message_or_a_mention_without_a_verdict(seed, tmp_path):
    rng, path = random.Random(seed), tmp_path / "live.db"
    records, lost = build_topic(rng, numbered=seed % 2)

    def check_invariant(engine):
        periods, verdict_times = read_coverage(engine)
        for index in range(MESSAGE_COUNT):
            if is_covered(periods, index):
                assert index not in lost
                assert 10 * index + 5 in verdict_times

    simulation, forgotten = Simulation(path, records, check_invariant), set()
    with closing(sqlite3.connect(":memory:")) as dump, closing(sqlite3.connect(path)) as live:
        live.backup(dump)
        while simulation.unread:
            action = rng.choices(["read", "crash", "dump", "restore", "forget"], [14, 1, 4, 1, 2])[0]
            periods, verdict_times = read_coverage(simulation.engine)
            if action == "crash":
                simulation.start_worker()
            elif action == "dump":
                live.backup(dump)
            elif action == "restore":
                dump.backup(live)
            elif action == "forget" and periods and verdict_times:
                index = max(0, int(max(verdict_times) // 10) - rng.choice([0, 0, 1, 8]))
                forget.run_forget(
                    "5FM", format_iso(T0 + 10_000 * index), format_iso(T0 + 10_000 * (index + 1)), True, str(path)
                )
                forgotten.add(index)
            simulation.run_step(rng.randint(1, 4), checkpoint=rng.random() < 0.3, stall=rng.random() < 0.3)
            if not simulation.unread:
                simulation.run_step(0, checkpoint=True)

    periods, _ = read_coverage(simulation.engine)
    uncovered = {index for index in range(MESSAGE_COUNT) if not is_covered(periods, index)}
    assert uncovered - forgotten - lost == set()
    simulation.engine.dispose()
