"""Delete verdicts: those of a period, or those that a rescan of their recording did not reproduce."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence

from sqlalchemy import Connection, bindparam, delete, exists, or_, select

from airproof.schemas.airtime import HOUR, SECOND, AirTime
from airproof.schemas.coverage import Span, subtract_period
from airproof.schemas.verdicts import LIVE
from airproof.schemas.watchlists import WatchlistEntry
from airproof.schemas.windows import Mention
from airproof.store.changes import Change, record_change
from airproof.store.coverage import write_spans
from airproof.store.evidence import StationPeriod, read_overlapping_spans
from airproof.store.tables import IS_MODEL_VERDICT, judgements, passages, spans, stations
from airproof.store.verdicts import VerdictFilter
from airproof.text.matcher import is_entry_active

_UNBOUNDED = 2**62
_DELETE_VERDICT = delete(judgements).where(*(key == bindparam(key.name) for key in judgements.primary_key))
_DELETE_PASSAGE = delete(passages).where(*(key == bindparam(key.name) for key in passages.primary_key))


def delete_period(
    connection: Connection, run: str, station: str | None, since: AirTime | None, until: AirTime | None
) -> int:
    """Delete the verdicts, passages and coverage from `since` up to `until`. Return the verdict count."""
    selection, station_filter = VerdictFilter(run, station, since=since, until=until), VerdictFilter(run, station)
    verdict_count = connection.execute(delete(judgements).where(*selection.build_conditions(judgements.c))).rowcount
    passage_conditions, span_conditions = (
        station_filter.build_conditions(passages.c),
        station_filter.build_conditions(spans.c),
    )
    if since is not None:
        passage_conditions.append(passages.c.started_at >= since)
        span_conditions.append(spans.c.ended_at > since)
    if until is not None:
        passage_conditions.append(passages.c.started_at < until)
        span_conditions.append(spans.c.started_at < until)
    connection.execute(delete(passages).where(*passage_conditions))
    removed = connection.execute(delete(spans).where(*span_conditions).returning(*spans.c[Span._fields]))
    remaining_spans = [
        part
        for span in map(Span._make, removed.all())
        for part in subtract_period(
            span, -_UNBOUNDED if since is None else since, _UNBOUNDED if until is None else until
        )
    ]
    write_spans(connection, remaining_spans, run)
    if run == LIVE:
        has_rows = (exists().where(table.c.run == LIVE, table.c.station == station) for table in (spans, judgements))
        connection.execute(delete(stations).where(stations.c.station == station, ~or_(*has_rows)))
        record_change(connection, Change(everything=True))
    return verdict_count


def delete_superseded_verdicts(
    connection: Connection,
    scanned_spans: Iterable[Span],
    recordings: Container[tuple[str, AirTime]],
    mentions: Container[Mention],
    entries: Iterable[WatchlistEntry],
    protected: Container[Mention] = (),
) -> int:
    """Delete the live verdicts that a scan searched for and did not find, and return their count.

    `scanned_spans` is the scan's coverage, `recordings` holds the station and start of each recording, and `mentions`
    its results. Verdicts of `protected` mentions are retained, as are sound-alikes, which a scan does not search for.
    """
    entries_by_keyword = defaultdict(list)
    for entry in entries:
        entries_by_keyword[entry.keyword].append(entry)
    table, deleted_counts = judgements.c, Counter[tuple[str, str]]()
    # An hour at a time, since one span may be a month long.
    hours = ((span, since) for span in scanned_spans for since in range(span.started_at, span.ended_at + 1, HOUR))
    for (station, _, until, *_), since in hours:
        query = select(table.aired_at, table.keyword, table.audio_offset).where(IS_MODEL_VERDICT)
        query = query.where(
            *VerdictFilter(LIVE, station, since=since, until=min(since + HOUR, until + 1)).build_conditions(table)
        )
        superseded = [
            {"run": LIVE, "station": station, "aired_at": at, "keyword": keyword}
            for at, keyword, offset in connection.execute(query).all()
            if Mention(station, at, keyword) not in mentions
            and Mention(station, at, keyword) not in protected
            and (station, at - round(offset * SECOND)) in recordings
            and any(is_entry_active(entry, station, at) for entry in entries_by_keyword.get(keyword, ()))
        ]
        if superseded:
            connection.execute(_DELETE_VERDICT, superseded)
            deleted_counts.update((station, key["keyword"]) for key in superseded)
    record_change(connection, Change(judged=tuple(deleted_counts)))
    return deleted_counts.total()


def delete_superseded_passages(
    connection: Connection, scanned: Sequence[Span], written: Container[tuple[str, AirTime]]
) -> None:
    """Remove the live passages that an earlier version of complete recordings left within the spans `scanned`.

    `written` holds the station and start of each new passage. Passages have no recording, so any within another
    recording's span are kept.
    """
    own_starts = {(span.station, span.started_at) for span in scanned}
    for span in scanned:
        station, started_at = span.station, passages.c.started_at
        query = select(started_at).where(*VerdictFilter(LIVE, station).build_conditions(passages.c))
        query = query.where(started_at >= span.started_at, started_at < span.ended_at).order_by(started_at)
        stale = [at for at in connection.scalars(query) if (station, at) not in written]
        if not stale:
            continue
        (stored_spans,) = read_overlapping_spans(connection, [StationPeriod(station, stale[0], stale[-1])], LIVE)
        others = [other for other in stored_spans if (station, other.started_at) not in own_starts]
        for other in others:
            del stale[bisect_left(stale, other.started_at) : bisect_right(stale, other.ended_at)]
        if stale:
            connection.execute(_DELETE_PASSAGE, [{"run": LIVE, "station": station, "started_at": at} for at in stale])
            record_change(connection, Change(passages=[(station, stale[0])]))
