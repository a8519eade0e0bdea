"""A mention, and the window of words around it that a model scores.

Windows are stored, so each field has an explicit key that must not change.
"""

from typing import NamedTuple, TypeAlias

from msgspec import Struct, field

from airproof.schemas.airtime import SECOND, AirTime
from airproof.schemas.packing import Floats, Times

WINDOW_SPAN = 30 * SECOND
"""No word of a window is further than this from its mention."""

DEFAULT_CONTEXT_WORD_COUNT = 30
"""The words kept on each side of a mention's first word, unless a model asks for more."""

MAX_CONTEXT_WORD_COUNT = 200
"""The maximum number of words on each side that a model may request, or that a query with several terms may search."""


class Mention(NamedTuple):
    """The key of a hit. Verdicts, reviews and ground truth all refer to one."""

    station: str
    aired_at: AirTime
    keyword: str


GroundTruth: TypeAlias = dict[Mention, bool]
"""Whether each mention is genuine."""


class HistoryFeatures(Struct, frozen=True, gc=False):
    """Features of the feed's earlier hits of a keyword. The defaults describe a new feed."""

    keyword_hits: int = field(default=0, name="keyword_hits")
    """Earlier hits of this keyword, in the last hour."""
    seconds_since_keyword: float | None = field(default=None, name="seconds_since_keyword")
    same_neighbour: float | None = field(default=None, name="same_neighbour")
    """The fraction of them that had the same word before or after."""
    capitalised: float | None = field(default=None, name="capitalised")


class WatchlistFeatures(Struct, frozen=True, gc=False, array_like=True):
    """Features that compare a hit with the watchlist's other keywords. Similarity is from 0 to 100.

    The field order is stored, and model feature names such as `watchlist.before` are derived from the field names.
    """

    before: int = 0
    """The similarity of the word before to one that precedes this keyword in a longer one."""
    after: int = 0
    instead: int = 0
    """The similarity of this keyword to another word that a watched phrase has beside the same neighbour."""
    continuations: int = 0
    """The number of distinct words that follow this keyword in longer ones."""
    sound_alikes: int = 0


class FluencyFeatures(Struct, frozen=True, gc=False, array_like=True):
    """How well the feed's words fitted English in the minutes before a mention. Stored by field order."""

    word_count: int = 0
    score_sum: int = 0


class Window(Struct, gc=False):
    """A hit with its neighbours, as columns with one entry a word. `words[first:last]` is the hit.

    Words are as the recogniser wrote them. A missing duration or confidence is NaN.
    """

    station: str = field(name="station")
    aired_at: AirTime = field(name="aired_at")
    keyword: str = field(name="keyword")
    words: list[str] = field(name="words")
    starts: Times = field(name="starts")
    """Air times (typecode q)."""
    durations: Floats = field(name="durations")
    """Seconds (typecode f)."""
    confidences: Floats = field(name="confidences")
    """0 to 1 (typecode f)."""
    first: int = field(name="first")
    last: int = field(name="last")
    loose: bool = field(default=False, name="loose")
    """The words are a spoken or split form of the keyword, not its own spelling."""
    approximate: bool = field(default=False, name="approximate")
    """The times were spread over a caption or segment."""
    history: HistoryFeatures = field(default=HistoryFeatures(), name="history")
    language: str | None = field(default=None, name="language")
    audio_url: str | None = field(default=None, name="audio_url")
    audio_offset: float = field(default=0.0, name="audio_offset")
    """Seconds from the start of the recording to the mention."""
    advertiser: str | None = field(default=None, name="advertiser")
    watchlist: str = field(default="", name="watchlist")
    """The fingerprint of the watchlist that matched."""
    watchlist_features: WatchlistFeatures = field(default=WatchlistFeatures(), name="company")
    suspect: bool = field(default=False, name="suspect")
    """A word of the hit is marked `suspect`: the recogniser probably invented it."""
    fluency: FluencyFeatures = field(default=FluencyFeatures(), name="fluency")

    @property
    def mention(self) -> Mention:
        return Mention(self.station, self.aired_at, self.keyword)

    @property
    def context(self) -> str:
        return " ".join(self.words)

    def format_excerpt(self, context_word_count: int = 4) -> str:
        """Return the hit in brackets, with `context_word_count` words on each side."""
        before, after = (
            self.words[max(0, self.first - context_word_count) : self.first],
            self.words[self.last : self.last + context_word_count],
        )
        return " ".join([*before, f"[{' '.join(self.words[self.first : self.last])}]", *after])
