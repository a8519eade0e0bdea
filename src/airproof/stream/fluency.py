"""How well a feed's recent words fit English, which shows the quality of its recogniser with no labels.

Each word is scored against the word before it, and the scores are summed by minute of air time. A hit gets the sums of
the minutes before its own. The sums are integers and depend on the word sequence alone, so chunking cannot change them.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct, field

from airproof.schemas.airtime import MINUTE, AirTime
from airproof.schemas.packing import Times
from airproof.schemas.verdicts import PairScorer
from airproof.schemas.windows import FluencyFeatures

HISTORY_MINUTES = 30
_MAX_RUN_COUNT = 40


class FluencyTracker(Struct, forbid_unknown_fields=True, gc=False):
    """One feed's sums. A position counts words from the feed's first."""

    position: int = field(default=0, name="position")
    """The words before this position are counted."""
    previous_word: str = field(default="", name="previous_word")
    runs: list[tuple[int, int, int]] = field(default_factory=list, name="runs")
    """The minute, word count and score sum of each run of consecutive words in one minute, oldest first."""
    summary_minute: int | None = field(default=None, name="summary_minute")
    summary: FluencyFeatures = field(default=FluencyFeatures(), name="summary")
    """The features of the first hit of `summary_minute`. The other hits of that minute reuse it."""

    def count_words(
        self, words: list[str], starts: Times, dropped_word_count: int, stop: int, score_pairs: PairScorer
    ) -> None:
        """Count the buffer's words before index `stop`. The buffer begins at position `dropped_word_count`."""
        first = max(self.position - dropped_word_count, 0)
        if first >= stop:
            return
        scores = score_pairs([self.previous_word, *words[first:stop]])
        self.position, self.previous_word = dropped_word_count + stop, words[stop - 1]
        minutes = np.frombuffer(starts[first:stop], np.int64) // MINUTE
        edges = [0, *((minutes[1:] != minutes[:-1]).nonzero()[0] + 1).tolist()]
        totals: Sequence[int] = np.add.reduceat(scores, edges).tolist()
        for edge, end, total in zip(edges, [*edges[1:], len(minutes)], totals, strict=True):
            minute = int(minutes[edge])
            _, word_count, score_sum = self.runs.pop() if self.runs and self.runs[-1][0] == minute else (minute, 0, 0)
            self.runs.append((minute, word_count + end - edge, score_sum + total))
        del self.runs[:-_MAX_RUN_COUNT]

    def is_summarised(self, aired_at: AirTime) -> bool:
        return aired_at // MINUTE == self.summary_minute

    def update_summary(self, aired_at: AirTime) -> None:
        """Set `summary` for a hit at `aired_at`. The words before the hit must have been counted."""
        self.summary_minute = minute = aired_at // MINUTE
        recent = [run for run in self.runs if minute - HISTORY_MINUTES <= run[0] < minute]
        self.summary = FluencyFeatures(sum(run[1] for run in recent), sum(run[2] for run in recent))
