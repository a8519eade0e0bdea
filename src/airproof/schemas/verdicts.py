"""A model's verdict on a window, and the interface of a model."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from msgspec import Struct

from airproof.schemas.airtime import AirTime
from airproof.schemas.windows import Window

LIVE = "live"
"""The run that `scan` and `monitor` write, and that every reader shows by default."""

PairScorer: TypeAlias = Callable[[Sequence[str]], Any]
"""Given words, returns an integer array: how well each word after the first fits after the word before it."""


class Calibration(Struct, frozen=True, gc=False):
    """The offsets that were added to a model's log odds to give a verdict's probability."""

    feed_offset: float = 0.0
    """Estimated from the feed's own words, with no labels."""
    review_offset: float = 0.0
    """Fitted on the station's reviews."""
    review_count: int = 0
    """The number of reviews that `review_offset` was fitted on."""


class ReviewOffset(NamedTuple):
    """The offset that a station's reviews add to one model's log odds."""

    offset: float = 0.0
    review_count: int = 0


ReviewOffsetLookup: TypeAlias = Callable[[str, str, AirTime], ReviewOffset]
"""Given a model's name, a station and an air time, returns the offset for a hit there."""


class ReviewedHit(NamedTuple):
    """A hit that the review queue selected, with the model's probability and the reviewer's answer."""

    aired_at: AirTime
    keyword: str
    genuine: bool
    probability: float
    review_offset: float
    """The part of the log odds of `probability` that earlier reviews gave."""


class Verdict(Struct, gc=False):
    """One run's decision on a mention."""

    window: Window
    genuine: bool
    probability: float
    """The probability that the mention is genuine."""
    needs_review: bool
    scores: dict[str, float | None]
    """Each scorer's own score, None where it abstains. `flag` and `tfidf` are always there."""
    model: str
    features: bytes = b""
    """The model's inputs as little-endian float32, in the model's own order."""
    label: str | None = None
    """The passage label of the window's words, such as `advert` or `news`."""
    calibration: Calibration | None = None
    """None when no calibrated model gave the probability."""


class MentionClassifier(Protocol):
    """The interface that the monitor requires of a model."""

    @property
    def name(self) -> str:
        """The model id stored with each verdict. It changes whenever the weights do."""

    @property
    def context_word_count(self) -> int:
        """The number of words that a window needs on each side of its hit."""

    @property
    def pair_scorer(self) -> PairScorer | None:
        """The scorer that measures a feed's fluency, or None if the model does not use fluency."""

    def score_windows(
        self, windows: Sequence[Window], review_offsets: Sequence[ReviewOffset] | None = None
    ) -> list[Verdict]:
        """Return one verdict per window, in order. Each depends only on its own window and review offset."""
