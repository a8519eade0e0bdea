"""Write the monitor's output batches. Writing a batch is idempotent."""

from collections.abc import Iterable
from typing import Any

import msgspec
from sqlalchemy import Connection, delete, func, select

from airproof.schemas.airtime import HOUR, AirTime, get_current_time
from airproof.schemas.notices import Notice
from airproof.schemas.output import OutputBatch
from airproof.schemas.packing import pack_struct
from airproof.schemas.verdicts import LIVE, Verdict
from airproof.store import tables
from airproof.store.changes import record_batch_change
from airproof.store.coverage import write_passages, write_spans
from airproof.store.tables import judgements, stations
from airproof.store.upsert import upsert_mostly_new, upsert_rows
from airproof.text.matcher import Matcher

_JUDGEMENT_COLUMNS = (
    *("run", "station", "aired_at", "keyword", "genuine", "probability", "needs_review", "provisional", "loose"),
    *("approximate", "advertiser", "model", "watchlist", "audio_url", "audio_offset", "scores", "context"),
    *("packed_window", "features", "label", "calibration"),
)


def write_output_batch(
    connection: Connection, batch: OutputBatch, run: str = LIVE, heard_at: AirTime | None = None
) -> None:
    """Write `batch` to `run`. Only the live run updates stations, notices and the change log.

    `heard_at` is the wall time at which a live monitor received the words, and None for a scan.
    """
    for station, aired_at, keyword in batch.withdrawn:
        key_conditions = (
            judgements.c.station == station,
            judgements.c.aired_at == aired_at,
            judgements.c.keyword == keyword,
        )
        connection.execute(delete(judgements).where(judgements.c.run == run, judgements.c.provisional, *key_conditions))
    final, provisional = (
        _build_verdict_rows(batch.verdicts, run, False),
        _build_verdict_rows(batch.provisional, run, True),
    )
    upsert_mostly_new(connection, judgements, _JUDGEMENT_COLUMNS, final)
    upsert_rows(connection, judgements, _JUDGEMENT_COLUMNS, provisional, lambda _: judgements.c.provisional)
    write_passages(connection, batch.passages, run)
    write_spans(connection, batch.spans, run)
    if run == LIVE:
        _write_stations(connection, batch.last_words, heard_at)
        write_notices(connection, batch.notices)
        record_batch_change(connection, batch)


def write_watchlist(connection: Connection, matcher: Matcher) -> None:
    """Store the watchlist's entries under its fingerprint, from which reconciliation derives coverage."""
    table = tables.watchlists
    if not connection.scalar(select(func.count()).where(table.c.fingerprint == matcher.fingerprint)):
        upsert_rows(
            connection, table, ("fingerprint", "entries"), [(matcher.fingerprint, msgspec.json.encode(matcher.entries))]
        )


def write_notices(connection: Connection, notices: Iterable[Notice]) -> None:
    noticed_at = get_current_time()
    details = {(notice.notice_type.value, notice.subject): notice.detail for notice in notices}
    rows = [(*key, noticed_at - noticed_at % HOUR, noticed_at, detail) for key, detail in sorted(details.items())]
    upsert_rows(connection, tables.notices, ("trouble", "subject", "hour", "noticed_at", "detail"), rows)


def _write_stations(connection: Connection, last_words: dict[str, AirTime | None], heard_at: AirTime | None) -> None:
    rows = sorted(last_words.items())
    if heard_at is None:  # Scanning an old file must not make a station's last word older.
        stored = stations.c.last_word_at
        upsert_rows(
            connection,
            stations,
            ("station", "last_word_at"),
            rows,
            lambda new: stored.is_(None) | (new.last_word_at > stored),
        )
    else:
        upsert_rows(connection, stations, ("station", "last_word_at", "heard_at"), [(*row, heard_at) for row in rows])


def _build_verdict_rows(verdicts: Iterable[Verdict], run: str, provisional: bool) -> list[tuple[Any, ...]]:
    rows = {}
    for verdict in verdicts:
        window = verdict.window
        rows[window.station, window.aired_at, window.keyword] = (
            run, window.station, window.aired_at, window.keyword, verdict.genuine, verdict.probability,
            verdict.needs_review, provisional, window.loose, window.approximate, window.advertiser, verdict.model,
            window.watchlist, window.audio_url, window.audio_offset, verdict.scores, window.context,
            pack_struct(window), verdict.features, verdict.label, verdict.calibration,
        )  # fmt: skip
    return list(rows.values())
