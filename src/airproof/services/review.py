"""Review hits: the queue, decisions and their undoing, passage labels, and the accuracy that spot checks measure."""

from collections.abc import Callable
from itertools import chain, islice
from typing import Literal, NamedTuple, TypeAlias

from sqlalchemy import Engine

from airproof.errors import NotFoundError
from airproof.schemas.airtime import AirTime
from airproof.schemas.windows import Mention
from airproof.services.accuracy import ModelAccuracy, estimate_accuracy
from airproof.services.findings_cache import FindingsCache
from airproof.services.station_cache import StationCache
from airproof.services.stations import StationService
from airproof.services.verdict_search import VerdictSearchService
from airproof.store import labels, review_queue, reviews, search
from airproof.store.reviews import Review, ReviewConflictError
from airproof.store.search import VerdictRow

QueueReason: TypeAlias = Literal["booking", "doubtful", "spot_check"]


class ReviewerProgress(NamedTuple):
    """One reviewer's state in the queue. The counts cover the current shift."""

    claimed_verdict: VerdictRow | None
    station: str
    """The canonical spelling of the station filter, or empty for every station."""
    backlog_by_station: dict[str, int]
    """Only the stations with queued hits."""
    reviewed_count: int
    skipped_count: int
    last_decision: review_queue.ReviewAction | None


class ReviewService:
    """A confident verdict is queued as a spot check if its sample bucket is below `spot_check_buckets`."""

    def __init__(
        self,
        engine: Engine,
        findings: FindingsCache,
        stations: StationService,
        verdict_search: VerdictSearchService,
        spot_check_buckets: int,
        clock: Callable[[], AirTime],
    ) -> None:
        self._engine, self._findings, self._stations, self._verdict_search = engine, findings, stations, verdict_search
        self._spot_check_buckets, self._clock = spot_check_buckets, clock
        self._spot_checks = StationCache(engine, reviews.read_spot_checks, reviews_only=True)

    def get_verdict(self, mention: Mention) -> VerdictRow:
        """Return the live run's verdict on `mention`, or raise `NotFoundError`."""
        if verdict := self._find_verdict(mention):
            return verdict
        raise NotFoundError("there is no such verdict")

    def list_reviews(self, mention: Mention) -> list[Review]:
        """Return the reviews of `mention`, oldest first."""
        with self._engine.connect() as connection:
            return reviews.read_review_history(connection, mention)

    def add_review(self, mention: Mention, genuine: bool | None, reviewer: str, replaces: int | None) -> Review:
        """Add a review, or withdraw one if `genuine` is None. `replaces` must be the current review's id, if any."""
        self.get_verdict(mention)
        with self._engine.begin() as connection:
            return reviews.add_review(
                connection,
                mention,
                genuine,
                reviewer,
                self._clock(),
                replaces=replaces,
                checked_buckets=self._spot_check_buckets,
            )

    def set_passage_label(self, mention: Mention, passage_label: str | None, reviewer: str) -> None:
        """Correct the label of the passage of `mention`. None restores the model's label."""
        self.get_verdict(mention)
        passage_label = passage_label and self._verdict_search.resolve_passage_label(passage_label)
        with self._engine.begin() as connection:
            labels.correct_label(connection, mention, passage_label, reviewer, self._clock())

    def list_queue(self, station: str, limit: int) -> list[tuple[VerdictRow, QueueReason]]:
        """Return the first `limit` queued hits of `station`, or of every station if it is empty. Claim none."""
        spellings, buckets = self._stations.resolve_spellings(station), self._spot_check_buckets
        pending = (hit for hit in self._findings.iter_pending_mentions() if not spellings or hit.station in spellings)
        with self._engine.connect() as connection:
            for_bookings = list(islice(review_queue.filter_waiting(connection, pending, buckets), limit))
            mentions = dict.fromkeys(
                [*for_bookings, *review_queue.read_newest_waiting(connection, buckets, spellings, limit)]
            )
            verdicts = search.find_verdicts(connection, list(mentions)[:limit])
        return [(verdict, _get_queue_reason(verdict, for_bookings)) for verdict in verdicts]

    def claim_next_hit(self, reviewer: str, station: str) -> ReviewerProgress:
        """Claim the next hit for `reviewer` on `station`, or on every station if it is empty."""
        session, spellings = self._open_session(reviewer), self._stations.resolve_spellings(station)
        mention = session.claim_next(self._findings.iter_pending_mentions(), spellings)
        backlog = {name: sum(counts) for name, counts in self._stations.get_backlog().items() if any(counts)}
        verdict = self._find_verdict(mention) if mention else None
        return ReviewerProgress(
            verdict, spellings[0] if spellings else "", backlog, *session.count_actions(), session.get_last_action()
        )

    def decide_hit(self, mention: Mention, genuine: bool | None, reviewer: str) -> None:
        """Review a queued hit, or skip it if `genuine` is None. Raise `ReviewConflictError` if it has a review."""
        self.get_verdict(mention)
        self._open_session(reviewer).record_decision(mention, genuine)

    def undo_decision(self, decision_id: int, reviewer: str) -> Mention:
        """Undo the last decision of `reviewer`, which must have `decision_id`, and return its mention."""
        session = self._open_session(reviewer)
        decision = session.get_last_action()
        if decision is None or decision.id != decision_id:
            raise ReviewConflictError("that is no longer your last decision")
        session.undo_action(decision)
        return decision.mention

    def restore_skipped_hits(self, reviewer: str) -> None:
        self._open_session(reviewer).restore_skipped()

    def get_accuracy(self) -> list[ModelAccuracy]:
        return estimate_accuracy(chain.from_iterable(self._spot_checks.get_values().values()))

    def _find_verdict(self, mention: Mention) -> VerdictRow | None:
        with self._engine.connect() as connection:
            return next(iter(search.find_verdicts(connection, [mention])), None)

    def _open_session(self, reviewer: str) -> review_queue.ReviewerQueue:
        return review_queue.ReviewerQueue(self._engine, reviewer, self._clock(), self._spot_check_buckets)


def _get_queue_reason(verdict: VerdictRow, for_bookings: list[Mention]) -> QueueReason:
    if verdict.mention in for_bookings:
        return "booking"
    return "doubtful" if verdict.row.needs_review else "spot_check"
