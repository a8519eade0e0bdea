"""The worker's consumer loop, in process, on a real database."""

import pytest
from sqlalchemy import select

from airproof.kafka.cluster import KafkaUnavailableError
from airproof.kafka.lifecycle import ProcessState, ShutdownError
from airproof.kafka.sink import TransactionalSink
from airproof.kafka.worker import Worker
from airproof.schemas.messages import encode_json
from airproof.store.checkpoints import CheckpointStore
from airproof.store.database import connect_database
from airproof.store.tables import judgements
from tests.broadcasts import T0, build_message
from tests.kafka.fakes import FakeCluster, FakeConsumer, FakeRecord, build_worker_options

RECORDS = [
    FakeRecord(0, b"5FM", encode_json(build_message("visit disney", 0))),
    FakeRecord(1, b"5FM", encode_json(build_message("today", 1, end=True))),
]


@pytest.fixture
def engine(tmp_path):
    engine = connect_database(str(tmp_path / "live.db"))
    yield engine
    engine.dispose()


def run_worker(engine, records, owner):
    state = ProcessState()
    consumer = FakeConsumer(records, state.shutdown.request_shutdown)
    sink = TransactionalSink(engine, CheckpointStore("group", "topic", owner), None, state)
    Worker(lambda: consumer, sink, build_worker_options(FakeCluster(records)), state).run_until_stopped()
    return consumer


def read_verdict_times(engine):
    with engine.connect() as connection:
        return [at - T0 for at in connection.scalars(select(judgements.c.aired_at))]


def test_shutdown_checkpoints_an_open_window_and_the_next_worker_closes_it(engine):
    first_consumer = run_worker(engine, RECORDS[:1], "first")
    assert (first_consumer.committed_offsets[-1], first_consumer.is_closed) == (1, True)
    assert read_verdict_times(engine) == []

    assert run_worker(engine, RECORDS, "second").start_offset == 1
    assert read_verdict_times(engine) == [500]


def test_an_unavailable_server_is_reported_and_retried_until_it_responds():
    state, seen_problems = ProcessState(), []

    def fail_twice():
        seen_problems.append(state.health.problems.get("kafka"))
        if len(seen_problems) <= 2:
            raise KafkaUnavailableError("down")
        return "result"

    assert state.retry_with_backoff("kafka", fail_twice) == "result"
    assert seen_problems == [None, "down", "down"]
    assert "kafka" not in state.health.problems
    assert state.metrics.counters["retries"] == 2


def test_shutdown_ends_the_retries():
    state = ProcessState()

    def request_shutdown_and_fail():
        state.shutdown.request_shutdown()
        raise KafkaUnavailableError("down")

    with pytest.raises(ShutdownError):
        state.retry_with_backoff("kafka", request_shutdown_and_fail)
