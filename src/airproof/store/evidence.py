"""Read the inputs of reconciliation: genuine and doubtful mentions, passages, spans and watchlists."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, starmap
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

import msgspec
from msgspec.structs import replace
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Executable,
    Integer,
    Select,
    Table,
    Text,
    bindparam,
    cast,
    column,
    exists,
    func,
    literal_column,
    select,
    text,
    true,
    union_all,
)
from sqlalchemy.dialects.postgresql import JSONB

from airproof.schemas.airtime import HOUR, MINUTE, AirTime, format_iso, get_current_time
from airproof.schemas.bookings import SOUND_ALIKE_MODEL, Evidence, get_heard_text
from airproof.schemas.coverage import Passage, Span
from airproof.schemas.packing import unpack_struct
from airproof.schemas.watchlists import WatchlistEntry
from airproof.schemas.windows import WINDOW_SPAN, Window
from airproof.store.coverage import unpack_passage
from airproof.store.reviews import Review, select_latest
from airproof.store.tables import (
    EVIDENCE_BYTES,
    INDEXED_BYTES,
    all_verdicts,
    judgements,
    passages,
    reviews,
    spans,
    stations,
    watchlists,
)
from airproof.store.types import Moment

_JULIAN_EPOCH = 2440587.5
_IS_EVIDENCE = (all_verdicts.c.verdict == "genuine") | all_verdicts.c.needs_review


class StationPeriod(NamedTuple):
    """A period of one station's air time. `since` and `until` are inclusive."""

    station: str
    since: AirTime
    until: AirTime
    keyword: str = ""


_Query: TypeAlias = Callable[[Any, str], Sequence[Select[*tuple[Any, ...]]]]
"""Takes a period's fields as SQL expressions and a dialect, and returns queries whose union is the result."""


def read_evidence(connection: Connection, periods: Sequence[StationPeriod], run: str) -> list[list[Evidence]]:
    """Return, for each period, the mentions of its keyword that are genuine or need review, in any order."""
    results = [list(starmap(Evidence, rows)) for rows in _query_periods(connection, _select_evidence, periods, run)]
    sound_alikes = [
        (hits, index) for hits in results for index, hit in enumerate(hits) if hit.model == SOUND_ALIKE_MODEL
    ]
    mentions = [hits[index].mention for hits, index in sound_alikes]
    instants = [StationPeriod(station, at, at, keyword) for station, at, keyword in mentions]
    for (hits, index), rows in zip(
        sound_alikes, _query_periods(connection, _select_windows, instants, run), strict=True
    ):
        for (packed,) in rows:
            hits[index] = replace(hits[index], heard=get_heard_text(unpack_struct(packed, Window)))
    return results


def read_rejections(connection: Connection, periods: Sequence[StationPeriod], run: str) -> list[list[Evidence]]:
    """Return, for each period, the hits of its keyword that a model or a reviewer has decided are false."""
    return [list(starmap(Evidence, rows)) for rows in _query_periods(connection, _select_rejections, periods, run)]


def read_standing_reviews(connection: Connection, periods: Sequence[StationPeriod]) -> dict[AirTime, Review]:
    """Return the standing reviews in `periods` by air time, whether or not their mentions have a verdict."""
    rows = chain.from_iterable(_query_periods(connection, _select_reviews, periods, ""))
    return {row[0]: Review(*row[1:]) for row in sorted(rows, key=itemgetter(1))}


def read_rejection_times(connection: Connection, periods: Sequence[StationPeriod], run: str) -> dict[AirTime, AirTime]:
    """Map the air time of each hit in `periods` that a reviewer rejected to the time of that review."""
    return dict(
        sorted(tuple(row) for rows in _query_periods(connection, _select_rejection_times, periods, run) for row in rows)
    )


def read_overlapping_spans(connection: Connection, periods: Sequence[StationPeriod], run: str) -> list[list[Span]]:
    return [list(map(Span._make, rows)) for rows in _query_periods(connection, _select_overlapping_spans, periods, run)]


def read_latest_spans(connection: Connection, station_names: Iterable[str], run: str) -> list[Span]:
    """Return each station's latest span. Spans that start more than an hour in the future are ignored."""
    periods = [StationPeriod(name, 0, get_current_time() + HOUR) for name in station_names]
    return [Span._make(row) for rows in _query_periods(connection, _select_latest_span, periods, run) for row in rows]


def read_latest_span(connection: Connection, spellings: Iterable[str], run: str) -> Span | None:
    return max(read_latest_spans(connection, spellings, run), key=lambda span: span.ended_at, default=None)


def read_passages(
    connection: Connection, station: str, periods: Sequence[tuple[AirTime, AirTime]], run: str
) -> Iterator[Passage]:
    """Return the distinct passages that may contain words of `periods`, earliest first."""
    padded = [StationPeriod(station, since - MINUTE, until + WINDOW_SPAN) for since, until in periods]
    results = dict(row for rows in _query_periods(connection, _select_passages, padded, run) for row in rows)
    return (unpack_passage(station, started_at, results[started_at]) for started_at in sorted(results))


def read_known_stations(connection: Connection, run: str) -> set[str]:
    """Return the stations that have a span in `run` or a row in `stations`."""
    return {
        *connection.scalars(_select_distinct(spans, "station", run)),
        *connection.scalars(select(stations.c.station)),
    }


def read_known_keywords(connection: Connection, run: str) -> set[str]:
    """Return the keywords that have a verdict in `run`."""
    return set(connection.scalars(_select_distinct(judgements, "keyword", run)))


def has_keyword(connection: Connection, keyword: str, run: str) -> bool:
    return bool(connection.scalar(select(exists().where(judgements.c.run == run, judgements.c.keyword == keyword))))


def read_watchlists(connection: Connection, fingerprints: Iterable[str]) -> dict[str, list[WatchlistEntry]]:
    query = select(watchlists).where(watchlists.c.fingerprint.in_(fingerprints))
    return {
        name: msgspec.json.decode(entries, type=list[WatchlistEntry]) for name, entries in connection.execute(query)
    }


def _select_distinct(table: Table, column: str, run: str) -> Select[Any]:
    """Select the distinct values of `column` in `run` by a loose index scan: one lookup for each value."""
    first = select(func.min(table.c[column]).label("name")).where(table.c.run == run)
    values = first.cte(recursive=True)
    next_value = first.where(table.c[column] > values.c.name).scalar_subquery()
    values = values.union_all(select(next_value).where(values.c.name.is_not(None)))
    return select(values.c.name).where(values.c.name.is_not(None))


def _query_periods(
    connection: Connection, query: _Query, periods: Sequence[StationPeriod], run: str
) -> list[Sequence[Any]]:
    """Return the rows of `query` for each period. Postgres gets one statement, as planning dominates the cost."""
    if not periods:
        return []
    statement = _build_statement(query, connection.dialect.name)
    if connection.dialect.name == "sqlite":
        return [connection.execute(statement, {"run": run, **period._asdict()}).all() for period in periods]
    records = [
        {
            "period_index": index,
            "station": station,
            "since": format_iso(since),
            "until": format_iso(until),
            "keyword": keyword,
        }
        for index, (station, since, until, keyword) in enumerate(periods)
    ]
    results: list[Any] = [[] for _ in periods]
    for row in connection.execute(statement, {"run": run, "periods": records}).all():
        results[row[-1]].append(row[:-1])
    return results


@cache
def _build_statement(query: _Query, dialect: str) -> Executable:
    column_types = dict(zip(StationPeriod._fields, (Text, Moment, Moment, Text), strict=True))
    if dialect == "sqlite":
        (statement,) = query(
            StationPeriod._make(bindparam(name, type_=column_type) for name, column_type in column_types.items()),
            dialect,
        )
        return statement
    records = func.jsonb_to_recordset(bindparam("periods", type_=JSONB))
    table = records.table_valued(column("period_index", Integer), *starmap(column, column_types.items()))
    periods = table.render_derived("periods", with_types=True)
    # OFFSET 0 forces a separate index scan for each period, whatever the planner's estimate of their number.
    parts = (part.correlate(periods).offset(literal_column("0")) for part in query(periods.c, dialect))
    rows = union_all(*parts).lateral()
    return select(rows, periods.c.period_index).join_from(periods, rows, true())


def _to_air_time(timestamp: ColumnElement[Any], dialect: str) -> ColumnElement[int]:
    """Convert `timestamp` to milliseconds in SQL: a `datetime` for each row would double the read time."""
    if dialect == "sqlite":
        return cast(func.round((func.julianday(timestamp) - _JULIAN_EPOCH) * 86_400_000), BigInteger).label(None)
    return cast(func.date_part("epoch", timestamp) * 1000, BigInteger).label(None)


def _select_evidence(period: Any, dialect: str) -> list[Select[*tuple[Any, ...]]]:
    return _select_hits(period, dialect, _IS_EVIDENCE)


def _select_rejections(period: Any, dialect: str) -> list[Select[*tuple[Any, ...]]]:
    return _select_hits(period, dialect, ~_IS_EVIDENCE)


def _select_hits(period: Any, dialect: str, condition: ColumnElement[bool]) -> list[Select[*tuple[Any, ...]]]:
    view = all_verdicts.c
    query = (
        select(
            view.station, _to_air_time(view.aired_at, dialect), *view["keyword", "needs_review", "model_probability"]
        )
        .add_columns(*view["context", "model", "reviewer"], _to_air_time(view.reviewed_at, dialect))
        .add_columns(*view["audio_url", "audio_offset", "label"])
        .where(view.run == bindparam("run"), view.station == period.station, view.keyword == period.keyword)
        .where(view.aired_at.between(period.since, period.until), condition)
    )
    if dialect == "sqlite":
        return [query]
    size = EVIDENCE_BYTES.format(label="model_label")
    return [query.where(text(f"{size} {operator} {INDEXED_BYTES}")) for operator in ("<=", ">")]  # Each has an index.


def _select_windows(period: Any, _: str) -> list[Select[*tuple[Any, ...]]]:
    table = judgements.c
    query = select(table.packed_window).where(table.run == bindparam("run"), table.station == period.station)
    return [query.where(table.aired_at == period.since, table.keyword == period.keyword)]


def _select_reviews(period: Any, dialect: str) -> list[Select[*tuple[Any, ...]]]:
    table = reviews.c
    query = select(_to_air_time(table.aired_at, dialect), *table["id", "genuine", "reviewer"])
    query = query.add_columns(_to_air_time(table.reviewed_at, dialect))
    query = query.where(table.station == period.station, table.aired_at.between(period.since, period.until))
    is_standing = table.genuine.is_not(None) & (table.id == select_latest(reviews, "id", table))
    return [query.where(table.keyword == period.keyword, is_standing)]


def _select_rejection_times(period: Any, dialect: str) -> list[Select[*tuple[Any, ...]]]:
    view = all_verdicts.c
    query = select(_to_air_time(view.aired_at, dialect), _to_air_time(view.reviewed_at, dialect))
    query = query.where(view.run == bindparam("run"), view.station == period.station, view.keyword == period.keyword)
    return [query.where(view.aired_at.between(period.since, period.until), view.review == "false")]


def _select_station_spans(period: Any, dialect: str) -> Select[*tuple[Any, ...]]:
    table = spans.c
    fields = (
        _to_air_time(field, dialect) if isinstance(field.type, Moment) else field for field in table[Span._fields]
    )
    query = select(*fields).where(table.run == bindparam("run"), table.station == period.station)
    return query.where(table.started_at <= period.until)


def _select_overlapping_spans(period: Any, dialect: str) -> list[Select[*tuple[Any, ...]]]:
    return [_select_station_spans(period, dialect).where(spans.c.ended_at >= period.since)]


def _select_latest_span(period: Any, dialect: str) -> list[Select[*tuple[Any, ...]]]:
    return [_select_station_spans(period, dialect).order_by(spans.c.ended_at.desc()).limit(1)]


def _select_passages(period: Any, dialect: str) -> list[Select[*tuple[Any, ...]]]:
    table = passages.c
    query = select(_to_air_time(table.started_at, dialect), table.packed_words)
    query = query.where(table.run == bindparam("run"), table.station == period.station)
    return [query.where(table.started_at.between(period.since, period.until))]
