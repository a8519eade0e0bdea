"""The configuration and output that all word buffers of a monitor share."""

from airproof.schemas.airtime import SECOND
from airproof.schemas.output import OutputBatch
from airproof.schemas.verdicts import PairScorer
from airproof.schemas.windows import MAX_CONTEXT_WORD_COUNT, Window
from airproof.text.matcher import Matcher

_YEAR_2100 = 4_102_444_800 * SECOND


class PipelineContext:
    """What to match, and where to put the results."""

    def __init__(self, matcher: Matcher, context_word_count: int, pair_scorer: PairScorer | None) -> None:
        self.matcher = matcher
        self.context_word_count = context_word_count
        self.pair_scorer = pair_scorer
        self.earlier_matchers: dict[str, Matcher] = {}
        """Replaced watchlists, by fingerprint, kept for the windows that opened under them."""
        self.windows: list[Window] = []
        self.output = OutputBatch()
        self.max_started_at = _YEAR_2100
        """A later `started_at` gets a notice."""

    @property
    def lookback_word_count(self) -> int:
        """The maximum number of words that are needed before the word that opens a window."""
        return MAX_CONTEXT_WORD_COUNT if self.earlier_matchers or self.matcher.has_spans else self.context_word_count
