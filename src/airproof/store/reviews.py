"""Reviews. The table is append-only, and a mention's latest review is its standing review."""

from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, and_, func, insert, select, update

from airproof.errors import ConflictError
from airproof.schemas.airtime import AirTime
from airproof.schemas.verdicts import LIVE
from airproof.schemas.windows import Mention
from airproof.store.changes import Change, record_change
from airproof.store.tables import judgements, reviews


class Review(NamedTuple):
    id: int
    genuine: bool | None
    """None withdraws the reviews before it."""
    reviewer: str
    reviewed_at: AirTime


class SpotCheckCounts(NamedTuple):
    """The outcomes of the spot checks of one model on one station."""

    model: str
    station: str
    correct: int
    wrongly_accepted: int
    wrongly_rejected: int
    last_reviewed_at: AirTime


class ReviewConflictError(ConflictError):
    """The mention's standing review is not the one that the reviewer intended to replace."""


def match_mention(table: Any, mention: Any) -> ColumnElement[bool]:
    """Return the condition that a row of `table` has the key of `mention`, a value or a set of columns."""
    return and_(*(table.c[name] == getattr(mention, name) for name in Mention._fields))


def select_latest(table: Table, column: str, mention: Any) -> ColumnElement[Any]:
    """Select `column` from the latest row of `mention` in the append-only `table`.

    Unlike the views' join, this costs one index probe for each row, whatever the planner's estimates.
    """
    rows = table.alias()
    query = select(rows.c[column]).where(match_mention(rows, mention)).order_by(rows.c.id.desc()).limit(1)
    return query.correlate_except(rows).scalar_subquery()


def read_review_history(connection: Connection, mention: Mention) -> list[Review]:
    """Return the reviews of `mention`, oldest first."""
    query = select(*reviews.c[Review._fields]).where(match_mention(reviews, mention)).order_by(reviews.c.id)
    return [Review(*row) for row in connection.execute(query)]


def get_standing_review(review_history: list[Review]) -> Review | None:
    return review_history[-1] if review_history and review_history[-1].genuine is not None else None


def add_review(
    connection: Connection,
    mention: Mention,
    genuine: bool | None,
    reviewer: str,
    at: AirTime,
    *,
    replaces: int | None = None,
    checked_buckets: int = 0,
) -> Review:
    """Add a review, provided that `replaces` is the id of the standing one, or None where there is none."""
    # The update also locks the mention, so of two reviewers at once the second sees the first.
    statement = update(judgements).where(judgements.c.run == LIVE, match_mention(judgements, mention))
    statement = statement.values(reviewed=genuine is not None)
    verdict = connection.execute(statement.returning(*judgements.c["model", "genuine", "needs_review", "lot"])).first()
    current = get_standing_review(read_review_history(connection, mention))
    if current and current.id != replaces:
        decision = "genuine" if current.genuine else "false"
        raise ReviewConflictError(f"{current.reviewer} has already marked that hit {decision} (review {current.id})")
    if not current and (replaces is not None or genuine is None):
        raise ReviewConflictError("that hit has no standing review: it may have been withdrawn")
    row = {**mention._asdict(), "genuine": genuine, "reviewer": reviewer, "reviewed_at": at}
    row["was_doubtful"] = bool(verdict and verdict.needs_review and genuine is not None)
    if verdict and genuine is not None and not verdict.needs_review and verdict.lot < checked_buckets:
        row |= {"checked_model": verdict.model, "checked_genuine": verdict.genuine}
    review_id = connection.execute(insert(reviews).returning(reviews.c.id), row).scalar_one()
    record_change(connection, Change(reviewed=[(mention.station, mention.keyword)]))
    return Review(review_id, genuine, reviewer, at)


def read_spot_checks(connection: Connection, stations: Collection[str] | None) -> dict[str, list[SpotCheckCounts]]:
    """Count the standing reviews of randomly sampled verdicts, by station. Other reviews are a biased sample."""
    predicted, truth = reviews.c.checked_genuine, reviews.c.genuine
    counts = (func.count().filter(outcome) for outcome in (predicted == truth, predicted & ~truth, ~predicted & truth))
    group = reviews.c["checked_model", "station"]
    query = select(*group, *counts, func.max(reviews.c.reviewed_at)).group_by(*group).order_by(*group)
    query = query.where(reviews.c.checked_model.is_not(None), reviews.c.id == select_latest(reviews, "id", reviews.c))
    by_station: dict[str, list[SpotCheckCounts]] = {}
    for row in connection.execute(query if stations is None else query.where(reviews.c.station.in_(stations))):
        by_station.setdefault(row.station, []).append(SpotCheckCounts._make(row))
    return by_station
