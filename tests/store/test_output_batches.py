"""One suite for both databases."""

import sqlite3

import msgspec
import pytest
from sqlalchemy import func, select, text

from airproof.errors import AirproofError
from airproof.models.storage import load_model
from airproof.schemas.output import OutputBatch
from airproof.schemas.packing import pack_struct
from airproof.services.run_storage import store_scan
from airproof.store import tables
from airproof.store.checkpoints import Checkpoint, CheckpointStore, FencedError
from airproof.store.database import connect_database
from airproof.store.evidence import StationPeriod, read_latest_span, read_overlapping_spans, read_passages
from airproof.store.output_batches import write_output_batch
from airproof.store.removal import delete_period
from airproof.store.verdicts import VerdictFilter, read_model_verdicts, read_verdicts
from airproof.stream.monitor import Monitor, process_messages
from airproof.text.matcher import Matcher
from tests.broadcasts import STARTED_AT, T0, WATCHLIST, build_message, build_recording, interleave_messages


def read_spans(connection, station, since, until, run="live"):
    return sorted(read_overlapping_spans(connection, [StationPeriod(station, since, until)], run)[0])


@pytest.fixture
def engine(db_url):
    engine = connect_database(db_url)
    yield engine
    engine.dispose()


def build_batch(messages):
    [batch] = process_messages(Monitor(Matcher(WATCHLIST), load_model("none")), messages)
    return batch


def write_batch(engine, batch, run="live"):
    with engine.begin() as connection:
        write_output_batch(connection, batch, run)


def read_stored_verdicts(batch, **changes):
    return [msgspec.structs.replace(verdict, **changes) for verdict in batch.verdicts]


@pytest.mark.parametrize("count", [100, 3000])
def test_a_batch_round_trips_and_writing_is_idempotent(engine, count):
    recordings = [build_recording(station, count) for station in ("a", "b'; --\t\\")]
    batch = build_batch(interleave_messages(recordings, 20))
    expected = sorted(pack_struct(verdict) for verdict in {v.window.mention: v for v in batch.verdicts}.values())
    for _ in range(2):
        write_batch(engine, batch)
        assert sorted(map(pack_struct, read_model_verdicts(engine, VerdictFilter()))) == expected
        with engine.connect() as connection:
            passages = read_passages(connection, "a", [(T0, T0 + 10**9)], "live")
            assert [word for passage in passages for word in passage.words] == [w.word for w in recordings[0].words]
            assert connection.scalar(text("SELECT count(*) FROM verdicts")) == len(expected)


def test_another_model_replaces_a_run_s_verdicts_and_leaves_other_runs(engine):
    batch = build_batch([build_message("visit Disney")])
    write_batch(engine, batch)
    write_batch(engine, batch, "trial")
    write_batch(engine, OutputBatch(read_stored_verdicts(batch, genuine=False, model="other")))
    [live], [trial] = read_verdicts(engine, VerdictFilter()), read_verdicts(engine, VerdictFilter("trial"))
    assert (live["verdict"], live["model"], trial["verdict"]) == ("false", "other", "genuine")
    assert (live["aired_at"], live["scores"]) == ("2026-11-02T08:00:00.500+00:00", {"flag": None, "tfidf": None})


def test_a_final_verdict_is_never_replaced_by_a_provisional_one_or_withdrawn(engine):
    batch = build_batch([build_message("visit Disney")])
    mention = batch.verdicts[0].window.mention
    write_batch(engine, OutputBatch(provisional=batch.verdicts))
    assert [row["provisional"] for row in read_verdicts(engine, VerdictFilter())] == [True]
    write_batch(engine, OutputBatch(withdrawn=[mention]))
    assert list(read_verdicts(engine, VerdictFilter())) == []
    write_batch(engine, batch)
    write_batch(engine, OutputBatch(provisional=read_stored_verdicts(batch, genuine=False), withdrawn=[mention]))
    assert [(row["verdict"], row["provisional"]) for row in read_verdicts(engine, VerdictFilter())] == [
        ("genuine", False)
    ]


def test_filter_includes_since_and_excludes_until(engine):
    write_batch(
        engine, build_batch([build_message("disney disney apple disney"), build_message("disney", station="other")])
    )
    rows = read_verdicts(engine, VerdictFilter("live", "5FM", "DISNEY", T0 + 500, T0 + 1500))
    assert [row["aired_at"] for row in rows] == ["2026-11-02T08:00:00.500+00:00"]


def test_a_stored_span_is_only_extended(engine):
    write_batch(engine, build_batch([build_message("one", until=12)]))
    write_batch(engine, build_batch([build_message("one", until=5)]))
    with engine.connect() as connection:
        assert [span.ended_at - T0 for span in read_spans(connection, "5FM", T0, T0 + 1)] == [12_000]


def test_deleting_a_period_deletes_its_coverage(engine):
    write_batch(engine, build_batch([build_message("disney one two disney three four disney")]), "trial")
    with engine.begin() as connection:
        assert delete_period(connection, "trial", "other", None, None) == 0
        assert delete_period(connection, "trial", "5FM", T0 + 1000, T0 + 2000) == 1
        remaining = [
            (span.started_at - T0, span.ended_at - T0) for span in read_spans(connection, "5FM", 0, 2 * T0, "trial")
        ]
    assert remaining == [(0, 1000), (2000, 3000)]
    assert [verdict.window.aired_at - T0 for verdict in read_model_verdicts(engine, VerdictFilter("trial"))] == [
        0,
        3000,
    ]


def test_a_rescan_deletes_hits_that_a_narrower_query_excludes(engine):
    for queries in (["Disney", "apple"], ['Disney -"Disney Plus"']):
        store_scan(engine, Monitor(Matcher(queries), load_model("none")), [build_message("Disney Plus apple Disney")])
    remaining = [
        (verdict.window.keyword, verdict.window.aired_at - T0)
        for verdict in read_model_verdicts(engine, VerdictFilter())
    ]
    assert remaining == [("apple", 1000), ("disney", 1500)]


def test_a_corrected_transcript_replaces_its_own_verdicts_and_not_another_recording_s(engine):
    other = build_message("one apple", started_at=STARTED_AT.replace(microsecond=1000))
    for message in (build_message("one Disney apple two"), other, build_message("one Absa apple two")):
        result = store_scan(engine, Monitor(Matcher(WATCHLIST), load_model("none")), [message])
    remaining = [
        (verdict.window.keyword, verdict.window.aired_at - T0)
        for verdict in read_model_verdicts(engine, VerdictFilter())
    ]
    assert (remaining, result.removed_count) == ([("apple", 501), ("apple", 1000)], 1)


def test_a_far_future_span_is_not_the_latest_span(engine):
    write_batch(
        engine,
        build_batch([build_message("one two"), build_message("far ahead", started_at=STARTED_AT.replace(year=2999))]),
    )
    with engine.connect() as connection:
        assert read_latest_span(connection, ["5FM"], "live").ended_at == T0 + 500


def test_a_claim_takes_over_the_checkpoint_and_fences_its_owner(engine):
    first, second = CheckpointStore("g", "t", "first"), CheckpointStore("g", "t", "second")
    saved = Checkpoint("id", 7, b"state")
    with engine.begin() as connection:
        assert first.claim_partitions(connection, [0, 1]) == {0: Checkpoint(), 1: Checkpoint()}
        first.save_checkpoint(connection, 0, 0, saved)
        first.save_checkpoint(connection, 0, 3, None)
        assert second.claim_partitions(connection, [0]) == {0: saved}
        first.fence_partitions(connection, [1])
        with pytest.raises(FencedError):
            first.fence_partitions(connection, [0, 1])
        with pytest.raises(FencedError):
            first.save_checkpoint(connection, 0, 0, Checkpoint("id", 9, b"stale"))
        assert connection.scalar(select(func.max(tables.checkpoints.c.next_offset))) == 7


@pytest.mark.parametrize("found", ["1", "99"])
def test_a_database_of_an_unknown_format_is_refused_by_name(tmp_path, found):
    connect_database(str(tmp_path / "a.db")).dispose()
    with sqlite3.connect(tmp_path / "a.db") as connection:
        connection.execute("UPDATE airproof_version SET version_num = ?", [found])
    with pytest.raises(AirproofError, match=f"has format {found}"):
        connect_database(str(tmp_path / "a.db"))
