"""Mentions that were missed, and NIST's term-weighted value (TWV) of a keyword search.

TWV is 1 less the mean, over keywords that were spoken, of P(miss) + BETA x P(false alarm). Each second in which the
keyword was not spoken is one chance of a false alarm. Finding nothing scores 0, and a perfect search 1.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from airproof.training.metrics import MetricValues, divide_or_none

BETA = 999.9


class KeywordDetection(NamedTuple):
    """A hit: whether it was really spoken, and its verdict."""

    keyword: str
    spoken: bool
    accepted: bool
    probability: float


@dataclass
class KeywordSearchResults:
    """The hits in some air time, and by keyword the mentions that gave no hit."""

    seconds: float = 0.0
    detections: list[KeywordDetection] = field(default_factory=list)
    missed_counts: Counter[str] = field(default_factory=Counter)

    @classmethod
    def from_results(cls, searches: Iterable["KeywordSearchResults"]) -> Self:
        combined = cls()
        for search in searches:
            combined.add_results(search)
        return combined

    def add_results(self, other: "KeywordSearchResults") -> None:
        self.seconds += other.seconds
        self.detections += other.detections
        self.missed_counts.update(other.missed_counts)

    def compute_metrics(self) -> MetricValues:
        """Return the search metrics.

        `missed` counts mentions with no hit, `rejected` those with a false verdict; `mention_recall` is the share of
        the rest.

        `twv` is of the verdicts, `max_twv` at the best threshold in hindsight, `search_twv` with every hit accepted.
        """
        spoken = self.missed_counts + Counter(hit.keyword for hit in self.detections if hit.spoken)
        total, missed = spoken.total(), self.missed_counts.total()
        rejected = sum(hit.spoken and not hit.accepted for hit in self.detections)
        hits = sorted((hit for hit in self.detections if hit.keyword in spoken), key=lambda hit: -hit.probability)
        values = np.array([self._compute_hit_value(hit, spoken[hit.keyword]) for hit in hits], dtype=float)
        accepted = np.array([hit.accepted for hit in hits], dtype=bool)
        is_threshold = np.diff([hit.probability for hit in hits], append=-np.inf) != 0
        return {
            "spoken": total,
            "missed": missed,
            "rejected": rejected,
            "mention_recall": divide_or_none(total - missed - rejected, total),
            "twv": divide_or_none(values[accepted].sum(), len(spoken)),
            "max_twv": divide_or_none(np.cumsum(values)[is_threshold].max(initial=0.0), len(spoken)),
            "search_twv": divide_or_none(values.sum(), len(spoken)),
        }

    def _compute_hit_value(self, hit: KeywordDetection, spoken_count: int) -> float:
        """Return the change in the keyword's value if `hit` is accepted."""
        return 1 / spoken_count if hit.spoken else -BETA / max(self.seconds - spoken_count, 1.0)
