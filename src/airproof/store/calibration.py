"""Read the reviews that calibrate each station, and the review offsets that live verdicts recorded."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from sqlalchemy import Connection, func, select

from airproof.schemas.airtime import AirTime
from airproof.schemas.verdicts import LIVE, ReviewedHit, ReviewOffset
from airproof.store.reviews import match_mention, select_latest
from airproof.store.tables import judgements, reviews
from airproof.store.verdicts import VerdictFilter

MAX_REVIEWS_PER_STATION = 500
"""Only the newest reviews are used, so that the offset follows a change of recogniser."""

_OFFSET = judgements.c.calibration["review_offset"].as_float()
_REVIEW_COUNT = judgements.c.calibration["review_count"].as_integer()


def find_reviewed_stations(connection: Connection, after_id: int) -> dict[str, int]:
    """Return the stations that have a review with an id above `after_id`, each with its highest id."""
    query = select(reviews.c.station, func.max(reviews.c.id)).where(reviews.c.id > after_id)
    return dict(connection.execute(query.group_by(reviews.c.station)).all())


def read_reviewed_hits(connection: Connection, stations: Collection[str]) -> dict[tuple[str, str], list[ReviewedHit]]:
    """Return the standing reviews of doubtful hits and spot checks, by model and station.

    Other reviews are excluded: reviewers choose to correct errors, so those are a biased sample.
    """
    rank = func.row_number().over(partition_by=reviews.c.station, order_by=reviews.c.id.desc()).label("rank")
    newest = select(*reviews.c["id", "station", "aired_at", "keyword", "genuine"], rank)
    selected = reviews.c.was_doubtful | reviews.c.checked_model.is_not(None)
    rows = newest.where(reviews.c.station.in_(stations), selected).subquery()
    query = select(
        judgements.c.model, *rows.c["station", "aired_at", "keyword", "genuine"], judgements.c.probability, _OFFSET
    )
    query = query.join_from(rows, judgements, (judgements.c.run == LIVE) & match_mention(judgements, rows.c))
    query = query.where(rows.c.rank <= MAX_REVIEWS_PER_STATION, rows.c.id == select_latest(reviews, "id", rows.c))
    hits = defaultdict(list)
    for model, station, *hit in connection.execute(query.where(_OFFSET.is_not(None)).order_by(rows.c.id)):
        hits[model, station].append(ReviewedHit(*hit))
    return hits


def read_offset_changes(
    connection: Connection, model: str, since: AirTime | None, until: AirTime | None
) -> Iterator[tuple[str, AirTime, ReviewOffset]]:
    """Yield each live verdict of `model` whose review offset differs from its station's previous one, in time order."""
    table = judgements.c
    order = {"partition_by": table.station, "order_by": table.aired_at}
    previous = [func.lag(column, 1, 0).over(**order).label(None) for column in (_OFFSET, _REVIEW_COUNT)]  # type: ignore[arg-type]
    verdicts = select(table.station, table.aired_at, _OFFSET.label(None), _REVIEW_COUNT.label(None), *previous)
    verdicts = verdicts.where(*VerdictFilter(since=since, until=until).build_conditions(table), table.model == model)
    station, aired_at, offset, count, previous_offset, previous_count = (
        verdicts.where(_OFFSET.is_not(None)).subquery().c
    )
    query = select(station, aired_at, offset, count).where((offset != previous_offset) | (count != previous_count))
    for name, at, *recorded in connection.execute(query.order_by(aired_at)):
        yield name, at, ReviewOffset(*recorded)
