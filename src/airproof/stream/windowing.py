"""Extract windows from a feed's buffered words.

Words are kept in arrival order, never sorted, because real recognisers repeat start times and step back. Each word
where a query may start opens a window. It extends `context_word_count` words each way, and is truncated at the first
word more than 30 s from its own. The watchlist is matched only once that bound is known, so a hit is a function of
its window alone, however the words were divided into messages.

Every distance is measured from the word that opened the window, so a word with a corrupt timestamp closes the windows
that are open at that moment and affects no later one.
"""

from array import array
from bisect import bisect_left

from msgspec import Struct, field

from airproof.schemas.airtime import SECOND, AirTime
from airproof.schemas.packing import Floats, Times
from airproof.schemas.windows import MAX_CONTEXT_WORD_COUNT, WINDOW_SPAN, HistoryFeatures, Mention, Window
from airproof.stream.context import PipelineContext
from airproof.stream.fluency import FluencyTracker
from airproof.stream.mention_history import MentionHistory
from airproof.stream.spans import SpanTracker
from airproof.stream.watchlist_index import get_watchlist_index

_NO_HISTORY = HistoryFeatures()


class WordSource(Struct, forbid_unknown_fields=True, gc=False):
    """The recording that the words from `position` onwards belong to."""

    position: int = field(name="position")
    started_at: AirTime = field(name="started_at")
    language: str | None = field(name="language")
    audio_url: str | None = field(name="audio_url")


class OpenWindow(Struct, forbid_unknown_fields=True, gc=False):
    position: int = field(name="position")
    at: AirTime = field(name="at")
    whole_span: bool = field(name="whole_span")
    watchlist: str = field(name="watchlist")
    provisional: tuple[str, ...] = field(default=(), name="provisional")
    """The keywords that were given a provisional verdict here."""


class WindowBuffer(SpanTracker):
    """The words and open windows of a feed's state.

    A position counts words from the feed's first. An index counts them from the first that is still in the buffer.
    """

    dropped_word_count: int = field(default=0, name="dropped")
    words: list[str] = field(default_factory=list, name="words")
    starts: Times = field(default_factory=lambda: array("q"), name="starts")
    durations: Floats = field(default_factory=lambda: array("f"), name="durations")
    confidences: Floats = field(default_factory=lambda: array("f"), name="confidences")
    approximate: list[int] = field(default_factory=list, name="approximate")
    """The positions of words whose times are approximate."""
    suspect: list[int] = field(default_factory=list, name="suspect")
    """The positions of suspect words."""
    in_order_from: int = field(default=0, name="in_order_from")
    """Start times are non-decreasing from this position onwards."""
    sources: list[WordSource] = field(default_factory=list, name="sources")
    open_windows: list[OpenWindow] = field(default_factory=list, name="candidates")
    mention_history: MentionHistory = field(default_factory=MentionHistory, name="memory")
    fluency: FluencyTracker = field(default_factory=FluencyTracker, name="fluency")

    def _close_windows(
        self, context: PipelineContext, current_time: AirTime | None, is_word_time: bool = False
    ) -> None:
        """Close windows in order while they are complete at air time `current_time`, or all if that is None."""
        word_count, closed_count = self.dropped_word_count + len(self.words), 0
        for open_window in self.open_windows:
            context_word_count = MAX_CONTEXT_WORD_COUNT if open_window.whole_span else context.context_word_count
            if current_time is not None and word_count <= open_window.position + context_word_count:
                if abs(current_time - open_window.at) <= WINDOW_SPAN:
                    break
                if is_word_time and self._get_match_bounds(open_window, context_word_count, context)[1] > len(
                    self.words
                ):
                    break  # The far timestamp is inside a phrase, and may be garbled.
            self._close_window(open_window, context_word_count, context)
            closed_count += 1
        del self.open_windows[:closed_count]

    def _get_match_bounds(
        self, open_window: OpenWindow, context_word_count: int, context: PipelineContext
    ) -> tuple[int, int]:
        """Return the window's bounds, widened where a far timestamp cuts a phrase. `high` may be past the buffer."""
        index = open_window.position - self.dropped_word_count
        low, high = self._get_bounds(index, context_word_count)
        matcher = context.earlier_matchers.get(open_window.watchlist, context.matcher)
        limit = matcher.get_phrase_limit(self.words, index, high)
        return (
            (max(0, index - context_word_count), min(limit, index + 1 + context_word_count))
            if limit > high
            else (low, high)
        )

    def _close_window(self, open_window: OpenWindow, context_word_count: int, context: PipelineContext) -> None:
        index, at = open_window.position - self.dropped_word_count, open_window.at
        low, high = self._get_bounds(index, context_word_count)
        first, limit = (
            self._get_match_bounds(open_window, context_word_count, context)
            if high <= index + context_word_count
            else (low, high)
        )
        matcher = context.earlier_matchers.get(open_window.watchlist, context.matcher)
        hits = matcher.match_candidate(self.station, self.words, self.starts, index, first, min(limit, len(self.words)))
        if open_window.provisional:
            withdrawn_keywords = set(open_window.provisional).difference(hit.keyword for hit in hits)
            context.output.withdrawn.extend(Mention(self.station, at, keyword) for keyword in withdrawn_keywords)
        if not hits:
            return
        if limit > high:
            high = max(high, *(hit.last for hit in hits))
        low, high = max(low, index - context.context_word_count), min(high, index + 1 + context.context_word_count)
        source = self.sources[-1]
        if source.position > open_window.position:
            source = next(source for source in reversed(self.sources) if source.position <= open_window.position)
        if context.pair_scorer and not self.fluency.is_summarised(at):
            self.fluency.count_words(self.words, self.starts, self.dropped_word_count, index, context.pair_scorer)
            self.fluency.update_summary(at)
        for hit in hits:
            window = Window(
                self.station,
                at,
                hit.keyword,
                self.words[low:high],
                self.starts[low:high],
                self.durations[low:high],
                self.confidences[low:high],
                index - low,
                min(hit.last, high) - low,
                hit.loose,
                _has_position(self.approximate, open_window.position, open_window.position + 1)
                if self.approximate
                else False,
                _NO_HISTORY,
                source.language,
                source.audio_url,
                (at - source.started_at) / SECOND,
                hit.advertiser,
                matcher.fingerprint,
                fluency=self.fluency.summary,
            )
            if self.suspect:
                window.suspect = _has_position(self.suspect, open_window.position, self.dropped_word_count + hit.last)
            self.mention_history.record_hit(window, get_watchlist_index(matcher))
            context.windows.append(window)

    def _get_bounds(self, index: int, context_word_count: int) -> tuple[int, int]:
        starts = self.starts
        earliest, latest = starts[index] - WINDOW_SPAN, starts[index] + WINDOW_SPAN
        low, high = max(0, index - context_word_count), min(len(starts), index + 1 + context_word_count)
        if self.dropped_word_count + low < self.in_order_from or starts[low] < earliest or starts[high - 1] > latest:
            low = next((i + 1 for i in range(index, low - 1, -1) if not earliest <= starts[i] <= latest), low)
            high = next((i for i in range(index, high) if not earliest <= starts[i] <= latest), high)
        return low, high


def _has_position(positions: list[int], first: int, stop: int) -> bool:
    """Return whether the sorted `positions` has one from `first` up to `stop`."""
    return bisect_left(positions, first) < bisect_left(positions, stop)
