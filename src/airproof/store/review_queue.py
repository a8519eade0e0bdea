"""The review queue, which selects each reviewer's next hit.

A hit waits while it has no standing review and is either doubtful or sampled for a spot check. A reviewer claims the
displayed hit, so that no other reviewer gets it, and the claim expires after `CLAIM_DURATION`. Reviews and skips are
recorded in the table `turns` for `SHIFT_DURATION`, so that a skipped hit is not offered again and each action can be
undone.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Engine, delete, exists, func, insert, or_, select, tuple_

from airproof.schemas.airtime import HOUR, MINUTE, AirTime
from airproof.schemas.verdicts import LIVE
from airproof.schemas.windows import Mention
from airproof.store.reviews import add_review, match_mention, select_latest
from airproof.store.tables import QUEUEABLE, claims, judgements, reviews, turns
from airproof.store.upsert import upsert_rows

CLAIM_DURATION = 5 * MINUTE
SHIFT_DURATION = 12 * HOUR

_BATCH_SIZE = 25
_MENTION = judgements.c[Mention._fields]
_ORDER = judgements.c["aired_at", "station", "keyword"]
_UNREVIEWED = select_latest(reviews, "genuine", judgements.c).is_(None)


class ReviewAction(NamedTuple):
    id: int
    mention: Mention
    review: int | None
    """None for a skip."""
    genuine: bool | None


def _build_waiting_conditions(checked_buckets: int) -> list[Any]:
    return [QUEUEABLE, _match_reviewable(checked_buckets), _UNREVIEWED]


def _match_reviewable(checked_buckets: int) -> ColumnElement[bool]:
    return judgements.c.needs_review | (judgements.c.lot < checked_buckets)


class ReviewBacklog(NamedTuple):
    doubtful: int = 0
    spot_checks: int = 0


def count_backlog(
    connection: Connection, checked_buckets: int, stations: Collection[str] | None
) -> dict[str, ReviewBacklog]:
    """Return the number of waiting hits on each of `stations`, or on every station if it is None."""
    table = judgements.c
    query = select(table.station, func.count().filter(table.needs_review), func.count().filter(~table.needs_review))
    query = query.where(*_build_waiting_conditions(checked_buckets), *_build_station_conditions(stations)).group_by(
        table.station
    )
    return {station: ReviewBacklog(*counts) for station, *counts in connection.execute(query)}


def _build_station_conditions(stations: Collection[str] | None) -> list[ColumnElement[bool]]:
    return [] if stations is None else [judgements.c.station.in_(stations)]


def filter_waiting(
    connection: Connection, mentions: Iterable[Mention], checked_buckets: int, *conditions: Any
) -> Iterator[Mention]:
    """Yield the `mentions` that are still waiting, in the same order."""
    remaining = iter(mentions)
    while batch := list(islice(remaining, _BATCH_SIZE)):
        query = select(*_MENTION).where(judgements.c.run == LIVE, tuple_(*_MENTION).in_(batch))
        waiting = set(
            map(tuple, connection.execute(query.where(_match_reviewable(checked_buckets), _UNREVIEWED, *conditions)))
        )
        yield from (mention for mention in batch if mention in waiting)


def read_newest_waiting(
    connection: Connection, checked_buckets: int, stations: Collection[str] | None, limit: int, *conditions: Any
) -> list[Mention]:
    """Return up to `limit` waiting hits, latest air time first."""
    query = select(*_MENTION).where(
        *_build_waiting_conditions(checked_buckets), *_build_station_conditions(stations), *conditions
    )
    query = query.order_by(*(column.desc() for column in _ORDER))
    return [Mention(*row) for row in connection.execute(query.limit(limit))]


@dataclass(frozen=True)
class ReviewerQueue:
    """The queue operations of one reviewer at the wall time `now`."""

    engine: Engine
    reviewer: str
    now: AirTime
    checked_buckets: int

    def claim_next(self, preferred: Iterable[Mention], stations: Collection[str] | None = None) -> Mention | None:
        """Claim and return a hit: the one already claimed, else the first available in `preferred`, else the newest."""
        with self.engine.connect() as connection:
            for mention in self._iterate_candidates(connection, preferred, stations):
                is_claimed = self._claim_mention(connection, mention)
                connection.commit()
                # Another reviewer may have claimed and reviewed it since it was offered.
                if is_claimed and any(filter_waiting(connection, [mention], self.checked_buckets)):
                    return mention
        return None

    def _iterate_candidates(
        self, connection: Connection, preferred: Iterable[Mention], stations: Collection[str] | None
    ) -> Iterator[Mention]:
        claimed_by_other = (claims.c.reviewer != self.reviewer) & (claims.c.expires_at > self.now)
        is_available = [~exists().where(match_mention(claims, judgements.c), claimed_by_other)]
        is_available.append(
            ~exists().where(match_mention(turns, judgements.c), self._match_own_actions(), turns.c.review.is_(None))
        )
        claimed = connection.execute(select(*claims.c[Mention._fields]).where(claims.c.reviewer == self.reviewer))
        for mentions in ([Mention(*row) for row in claimed], preferred):
            on_stations = (mention for mention in mentions if stations is None or mention.station in stations)
            yield from filter_waiting(connection, on_stations, self.checked_buckets, *is_available)
        while batch := read_newest_waiting(connection, self.checked_buckets, stations, 3, *is_available):
            yield from batch

    def _claim_mention(self, connection: Connection, mention: Mention) -> bool:
        is_own = claims.c.reviewer == self.reviewer
        row = (*mention, self.reviewer, self.now + CLAIM_DURATION)
        upsert_rows(connection, claims, claims.c.keys(), [row], lambda _: is_own | (claims.c.expires_at <= self.now))
        connection.execute(delete(claims).where(is_own, ~match_mention(claims, mention)))
        return bool(connection.scalar(select(exists().where(is_own))))

    def record_decision(self, mention: Mention, genuine: bool | None) -> None:
        """Review a hit that has no standing review, or skip it if `genuine` is None."""
        with self.engine.begin() as connection:
            review = None
            if genuine is not None:
                review = add_review(
                    connection, mention, genuine, self.reviewer, self.now, checked_buckets=self.checked_buckets
                ).id
            is_own = turns.c.reviewer == self.reviewer
            connection.execute(
                delete(turns).where(is_own, or_(~self._match_own_actions(), match_mention(turns, mention)))
            )
            action = {**mention._asdict(), "reviewer": self.reviewer, "review": review, "taken_at": self.now}
            connection.execute(insert(turns), action)
            connection.execute(delete(claims).where(claims.c.reviewer == self.reviewer))

    def get_last_action(self) -> ReviewAction | None:
        query = select(turns.c.id, turns.c.review, reviews.c.genuine, *turns.c[Mention._fields])
        query = query.outerjoin_from(turns, reviews, reviews.c.id == turns.c.review).where(self._match_own_actions())
        with self.engine.connect() as connection:
            row = connection.execute(query.order_by(turns.c.id.desc()).limit(1)).first()
        return ReviewAction(row.id, Mention(*row[3:]), row.review, row.genuine) if row else None

    def undo_action(self, action: ReviewAction) -> None:
        """Revert `action` and claim its hit again. A later review by another reviewer is not withdrawn."""
        with self.engine.begin() as connection:
            connection.execute(delete(turns).where(turns.c.id == action.id))
        with self.engine.begin() as connection:
            if action.review is not None:
                add_review(connection, action.mention, None, self.reviewer, self.now, replaces=action.review)
            self._claim_mention(connection, action.mention)

    def count_actions(self) -> tuple[int, int]:
        """Return the number of hits reviewed in this shift, and of skipped hits that are still unreviewed."""
        skipped = turns.c.review.is_(None) & select_latest(reviews, "genuine", turns.c).is_(None)
        query = select(func.count(turns.c.review), func.count().filter(skipped)).where(self._match_own_actions())
        with self.engine.connect() as connection:
            review_count, skip_count = connection.execute(query).one()
        return review_count, skip_count

    def restore_skipped(self) -> None:
        with self.engine.begin() as connection:
            connection.execute(delete(turns).where(turns.c.reviewer == self.reviewer, turns.c.review.is_(None)))

    def _match_own_actions(self) -> ColumnElement[bool]:
        return (turns.c.reviewer == self.reviewer) & (turns.c.taken_at > self.now - SHIFT_DURATION)
