"""Pair the verdicts of two runs over the air time that both cover."""

from collections import Counter
from collections.abc import Callable, Iterator
from enum import StrEnum

from sqlalchemy import Engine

from airproof.errors import NotFoundError
from airproof.schemas.windows import GroundTruth
from airproof.services.verdict_queries import resolve_names
from airproof.store.comparison import (
    VerdictPair,
    count_verdicts,
    find_shared_air_time,
    pair_verdicts,
    read_review_truths,
    select_truths_within,
)
from airproof.store.verdicts import VerdictFilter, require_run


class VerdictChange(StrEnum):
    """How a mention's verdict in the second run differs from the first."""

    SAME = "same"
    ONLY_FIRST = "only_first"
    ONLY_SECOND = "only_second"
    NOW_GENUINE = "now_genuine"
    NOW_FALSE = "now_false"
    NOW_NEEDS_REVIEW = "now_needs_review"
    NOW_DECIDED = "now_decided"


class RunComparison:
    """Compares the run that `verdict_filter` selects with `second_run`."""

    def __init__(
        self, engine: Engine, verdict_filter: VerdictFilter, second_run: str, warn: Callable[[str], None]
    ) -> None:
        self.runs = (verdict_filter.run, second_run)
        self.change_counts: Counter[VerdictChange] = Counter()
        for run in self.runs:
            require_run(engine, run)
        for run in reversed(self.runs):  # A keyword may exist only in the second run.
            verdict_filter, hint = resolve_names(engine, verdict_filter._replace(run=run), warn)
        self._engine, self._filter = engine, verdict_filter
        self._shared_periods = find_shared_air_time(engine, verdict_filter, second_run)
        if not self._shared_periods:
            raise NotFoundError(
                f"the runs {self.runs[0]!r} and {second_run!r} share no air time on any selected station{hint}"
            )

    def select_truths(self, truths: GroundTruth | None) -> GroundTruth:
        """Return the entries of `truths` in the shared air time or, if it is None, the reviews in that time."""
        if truths is not None:
            return select_truths_within(self._shared_periods, truths)
        filters = [period._replace(run=run) for period in self._shared_periods for run in self.runs]
        return read_review_truths(self._engine, filters)

    def iter_changes(
        self, on_pair: Callable[[VerdictPair], None] | None = None
    ) -> Iterator[tuple[VerdictPair, VerdictChange]]:
        """Yield the pairs of verdicts that differ. `change_counts` and `on_pair` also get those that are the same."""
        for period in self._shared_periods:
            for pair in pair_verdicts(self._engine, period, self.runs[1]):
                self.change_counts[change := _classify_change(pair)] += 1
                if on_pair:
                    on_pair(pair)
                if change is not VerdictChange.SAME:
                    yield pair, change

    def count_excluded_verdicts(self) -> list[int]:
        """Return each run's verdict count outside the shared air time. Call it after `iter_changes` is exhausted."""
        counts = self.change_counts
        return [
            count_verdicts(self._engine, self._filter._replace(run=run)) - counts.total() + counts[absent]
            for run, absent in zip(self.runs, (VerdictChange.ONLY_SECOND, VerdictChange.ONLY_FIRST), strict=True)
        ]


def _classify_change(pair: VerdictPair) -> VerdictChange:
    _, first, second = pair
    if first is None or second is None:
        return VerdictChange.ONLY_FIRST if first else VerdictChange.ONLY_SECOND
    if first.genuine != second.genuine:
        return VerdictChange.NOW_GENUINE if second.genuine else VerdictChange.NOW_FALSE
    if first.needs_review != second.needs_review:
        return VerdictChange.NOW_NEEDS_REVIEW if second.needs_review else VerdictChange.NOW_DECIDED
    return VerdictChange.SAME
