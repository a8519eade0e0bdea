"""Read station activity: the time of the last message, hit counts, spans and alerts."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, func, select

from airproof.schemas.airtime import AirTime
from airproof.schemas.coverage import Span
from airproof.schemas.verdicts import LIVE
from airproof.store.reviews import match_mention, select_latest
from airproof.store.tables import alerts, judgements, reviews, spans, stations, watchlists


class StationActivity(NamedTuple):
    station: str
    last_word_at: AirTime | None
    heard_at: AirTime | None
    """The wall time of the last message to a monitor, or None for a station that was only scanned."""


def read_station_activity(connection: Connection) -> list[StationActivity]:
    rows = connection.execute(select(*stations.c[StationActivity._fields]))
    return sorted((StationActivity(*row) for row in rows), key=lambda activity: activity.station.casefold())


def count_hits(
    connection: Connection, station_names: Collection[str], since: AirTime, until: AirTime
) -> dict[str, tuple[int, int]]:
    """Return each station's counts of genuine mentions and of all hits, from `since` up to `until`."""

    def build_conditions(columns: Any) -> list[Any]:
        return [columns.station.in_(station_names), columns.aired_at >= since, columns.aired_at < until]

    # Count the model's verdicts, then apply the reviews: the view would look up a review for every row.
    table = judgements.c
    query = select(table.station, func.count().filter(table.genuine), func.count())
    query = query.where(table.run == LIVE, *build_conditions(table)).group_by(table.station)
    counts = {station: (genuine, hits) for station, genuine, hits in connection.execute(query)}
    model_verdict = (
        select(table.genuine).where(table.run == LIVE, match_mention(judgements, reviews.c)).scalar_subquery()
    )
    overrides = select(reviews.c.station, reviews.c.genuine).where(*build_conditions(reviews.c))
    overrides = overrides.where(
        reviews.c.genuine != model_verdict, reviews.c.id == select_latest(reviews, "id", reviews.c)
    )
    for station, genuine in connection.execute(overrides):
        genuine_count, hits = counts.get(station, (0, 0))
        counts[station] = genuine_count + (1 if genuine else -1), hits
    return counts


def read_spans_by_station(
    connection: Connection, station_names: Collection[str], since: AirTime, until: AirTime
) -> dict[str, list[Span]]:
    """Return, by station, the live run's spans that overlap the period from `since` to `until`."""
    query = select(*spans.c[Span._fields]).where(spans.c.run == LIVE, spans.c.station.in_(station_names))
    by_station: dict[str, list[Span]] = {name: [] for name in station_names}
    for row in connection.execute(query.where(spans.c.ended_at >= since, spans.c.started_at <= until)):
        by_station[row.station].append(Span(*row))
    return by_station


def read_alerts_page(
    connection: Connection, after: tuple[AirTime, str] | None, limit: int, include_mentions: bool
) -> Sequence[Row[Any]]:
    """Return up to `limit` alerts, newest first. `after` is the time and ID of the previous page's last."""
    query = select(alerts).order_by(alerts.c.raised_at.desc(), alerts.c.id.desc()).limit(limit)
    if not include_mentions:
        query = query.where(alerts.c.kind != "mention")
    if after:
        query = query.where(alerts.c.raised_at <= after[0], (alerts.c.raised_at < after[0]) | (alerts.c.id < after[1]))
    return connection.execute(query).all()


def read_watchlist_fingerprints(connection: Connection) -> set[str]:
    return set(connection.scalars(select(watchlists.c.fingerprint)))
