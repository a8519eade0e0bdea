"""Protect stored results from a scan of part of a feed, such as a file that `record --from --to` saved.

A complete recording has its first message and its `end`. Any other may be cut, and near a cut a scan sees less than
the monitor did: windows lack words, and mentions lack the previous hour's history. So the output near each possible
cut is held back until the input ends. If the database then has words beyond the cut, the stored verdicts stand.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from sqlalchemy import Connection

from airproof.schemas.airtime import MINUTE, SECOND, AirTime, from_datetime
from airproof.schemas.coverage import SPAN_GAP, Passage
from airproof.schemas.messages import Message, get_air_span
from airproof.schemas.output import OutputBatch
from airproof.schemas.verdicts import LIVE, Calibration, ReviewOffset, Verdict
from airproof.schemas.windows import WINDOW_SPAN, Mention, Window
from airproof.store.evidence import StationPeriod, read_overlapping_spans, read_passages, read_watchlists
from airproof.store.verdicts import VerdictFilter
from airproof.store.windows import read_windows
from airproof.stream.mention_history import HISTORY_SPAN
from airproof.stream.monitor import Monitor
from airproof.stream.station import MAX_FEEDS
from airproof.text.mention_matching import MAX_SHIFT

T = TypeVar("T")

_MAX_RECORDING_OVERLAP = 2 * SECOND
_CUT_RADIUS = WINDOW_SPAN + 5 * SECOND
"""A mention this near a cut may lack words. The extra seconds allow for words that step back in time."""


@dataclass
class _Segment:
    """The messages of one recording, and of the later recordings that continue its feed."""

    station: str
    started_at: AirTime
    has_first_message: bool
    reached: AirTime
    first_word_at: AirTime | None = None
    last_word_at: AirTime | None = None
    last_seq: int = -1
    is_continued: bool = False
    has_end: bool = False

    @property
    def is_complete(self) -> bool:
        return self.has_first_message and self.has_end and not self.is_continued

    def get_cuts(self) -> Iterator[tuple[AirTime, int]]:
        """Yield the time of each outermost word at which it may be cut, with -1 for its start and 1 for its end."""
        if self.first_word_at is not None and not self.is_complete:
            yield self.first_word_at, -1
        if self.last_word_at is not None and not self.has_end:
            yield self.last_word_at, 1


class PartialRecordingFilter:
    """Call `track_message` for each message of a scan, and `filter_output` on each batch before it is stored."""

    def __init__(self, monitor: Monitor) -> None:
        self.recordings: dict[tuple[str, AirTime], _Segment] = {}
        """By station and `started_at`."""
        self.partial_stations: set[str] = set()
        self.protected: set[Mention] = set()
        """The stored verdicts whose windows the input cuts."""
        self._monitor = monitor
        self._segments: defaultdict[str, list[_Segment]] = defaultdict(list)
        self._held = OutputBatch()

    def track_message(self, message: Message) -> None:
        started_at, (first_at, last_at) = from_datetime(message.started_at), get_air_span(message)
        segment = self.recordings.get((message.station, started_at))
        if segment is None:
            segment = self.recordings[message.station, started_at] = self._select_segment(message, started_at, first_at)
        elif message.seq is not None and message.seq <= segment.last_seq and last_at <= segment.reached:
            return  # A repeat.
        segment.has_end, segment.last_seq = message.end, message.seq or 0
        segment.reached = max(last_at, started_at + round((message.until or 0) * SECOND))
        if message.words:
            segment.last_word_at = last_at
            if segment.first_word_at is None:
                segment.first_word_at = first_at

    def filter_output(self, connection: Connection, output: OutputBatch, is_last: bool) -> None:
        """Remove what would replace stored data by a cut version. The last `output` gets all that was held back."""
        segments = [
            segment for station_items in self._segments.values() for segment in station_items if not segment.is_complete
        ]
        partial = [each for each in segments if is_last or each.is_continued or not each.has_first_message]
        self.partial_stations.update(segment.station for segment in partial)
        held, self._held = self._held, OutputBatch()
        output.verdicts[:0], output.passages[:0], output.spans[:0] = held.verdicts, held.passages, held.spans
        if is_last:
            self._drop_cut_verdicts(connection, output, segments)
        else:
            self._hold_near_cuts(output, segments)
        self._restore_history(connection, output.verdicts, partial)
        passages = _group_by(output.passages, lambda passage: passage.station)
        for station in self.partial_stations & passages.keys():
            passages[station] = _drop_stored_passages(connection, station, passages[station])
        output.passages = [passage for station_items in passages.values() for passage in station_items]

    def _select_segment(self, message: Message, started_at: AirTime, first_at: AirTime) -> _Segment:
        segments = self._segments[message.station]
        for segment in reversed(segments[-MAX_FEEDS:]):
            if not segment.has_end and -_MAX_RECORDING_OVERLAP <= started_at - segment.reached <= MINUTE:
                segment.is_continued = True
                return segment
        is_first = first_at - started_at <= SPAN_GAP if message.seq is None else message.seq == 0
        segments.append(_Segment(message.station, started_at, is_first, started_at))
        return segments[-1]

    def _hold_near_cuts(self, output: OutputBatch, segments: Sequence[_Segment]) -> None:
        cut_times = defaultdict(list)
        for station, at in sorted((segment.station, at) for segment in segments for at, _ in segment.get_cuts()):
            cut_times[station].append(at)

        def split_near_cuts(
            items: list[T], get_range: Callable[[T], tuple[str, AirTime, AirTime]]
        ) -> tuple[list[T], list[T]]:
            released: list[T] = []
            held: list[T] = []
            for item in items:
                station, since, until = get_range(item)
                is_near = _has_time_between(cut_times[station], since - _CUT_RADIUS, until + _CUT_RADIUS)
                (held if is_near else released).append(item)
            return released, held

        output.verdicts, self._held.verdicts = split_near_cuts(
            output.verdicts, lambda verdict: (verdict.window.station, verdict.window.aired_at, verdict.window.aired_at)
        )
        output.passages, self._held.passages = split_near_cuts(
            output.passages, lambda passage: (passage.station, passage.started_at, passage.starts[-1])
        )
        output.spans, self._held.spans = split_near_cuts(
            output.spans, lambda span: (span.station, span.started_at, span.ended_at)
        )

    def _drop_cut_verdicts(self, connection: Connection, output: OutputBatch, segments: Sequence[_Segment]) -> None:
        windows = _group_by((verdict.window for verdict in output.verdicts), lambda window: window.station)
        ruled_out: set[Mention] = set()
        for segment in segments:
            station = segment.station
            for at, direction in segment.get_cuts():
                since, until = at - _CUT_RADIUS, at + _CUT_RADIUS + 1
                stored = read_windows(connection, VerdictFilter(LIVE, station, since=since, until=until))
                passages = read_passages(connection, station, [(since - WINDOW_SPAN, until)], LIVE)
                sources: list[Window | Passage] = [*stored, *passages]
                stored_words = {word for source in sources for word in _pair_words(source)}
                if _has_words_beyond(at, direction, stored_words):
                    self.protected.update(window.mention for window in stored)
                    # The same query on the same words gave no verdict, so a word beyond the cut excluded the hit.
                    ruled_out.update(
                        window.mention
                        for window in windows[station]
                        if since <= window.aired_at < until
                        and stored_words.issuperset(_pair_words(window))
                        and self._was_watched(connection, window)
                    )
        dropped = self.protected | ruled_out
        output.verdicts = [verdict for verdict in output.verdicts if verdict.window.mention not in dropped]

    def _was_watched(self, connection: Connection, window: Window) -> bool:
        """Return True if stored coverage at the window's time has the same queries for its keyword as this scan."""
        (spans,) = read_overlapping_spans(
            connection, [StationPeriod(window.station, window.aired_at, window.aired_at)], LIVE
        )
        watchlists = read_watchlists(connection, {span.watchlist for span in spans}).values()
        entries = {entry for entry in self._monitor.matcher.entries if entry.keyword == window.keyword}
        return any(entries.issubset(watchlist) for watchlist in watchlists)

    def _restore_history(self, connection: Connection, verdicts: list[Verdict], segments: Sequence[_Segment]) -> None:
        """Score again, with its stored history, each unchanged window whose history begins before the input."""
        indexes = _group_by(range(len(verdicts)), lambda index: verdicts[index].window.station)
        restored = {}
        for segment in segments:
            if (since := segment.first_word_at) is None:
                continue
            until = since + HISTORY_SPAN + WINDOW_SPAN
            index_by_mention = {
                verdicts[index].window.mention: index
                for index in indexes[segment.station]
                if since <= verdicts[index].window.aired_at <= until
            }
            if not index_by_mention:
                continue
            selection = VerdictFilter(
                LIVE, segment.station, since=min(index_by_mention).aired_at, until=max(index_by_mention).aired_at + 1
            )
            for stored in read_windows(connection, selection):
                if (index := index_by_mention.get(stored.mention)) is not None:
                    window = verdicts[index].window
                    is_unchanged = (window.words, window.starts) == (stored.words, stored.starts)
                    if is_unchanged and (window.history, window.fluency) != (stored.history, stored.fluency):
                        window.history, window.fluency = stored.history, stored.fluency
                        restored[index] = window
        if restored:
            calibrations = (verdicts[index].calibration or Calibration() for index in restored)
            offsets = [ReviewOffset(each.review_offset, each.review_count) for each in calibrations]
            rescored = self._monitor.classifier.score_windows(list(restored.values()), offsets)
            for index, verdict in zip(restored, rescored, strict=True):
                verdicts[index] = verdict


def _has_words_beyond(at: AirTime, direction: int, stored_words: set[tuple[AirTime, str]]) -> bool:
    """Return True if a stored word lies just beyond the input's outermost word, which is at `at`."""
    distances = {(start - at) * direction for start, _ in stored_words}
    # Unless that word's own time is stored, the nearest stored words may be the input's own before a correction.
    min_distance = 0 if 0 in distances else MAX_SHIFT
    return any(min_distance < distance <= _CUT_RADIUS for distance in distances)


def _drop_stored_passages(connection: Connection, station: str, passages: Sequence[Passage]) -> list[Passage]:
    """Return the passages that add or correct a word. The others would duplicate or truncate stored passages."""
    periods: list[tuple[AirTime, AirTime]] = []
    for passage in sorted(passages, key=lambda passage: passage.started_at):
        since = periods.pop()[0] if periods and passage.started_at - periods[-1][1] <= MINUTE else passage.started_at
        periods.append((since, max(passage.starts)))
    stored = {each.started_at: _pair_words(each) for each in read_passages(connection, station, periods, LIVE)}
    stored_words = {word for words in stored.values() for word in words}

    def is_stored(passage: Passage) -> bool:
        words = _pair_words(passage)
        return stored_words.issuperset(words) and stored.get(passage.started_at, words)[: len(words)] == words

    return [passage for passage in passages if not (stored and is_stored(passage))]


def _pair_words(source: Passage | Window) -> list[tuple[AirTime, str]]:
    return list(zip(source.starts, source.words, strict=True))


def _has_time_between(sorted_times: Sequence[AirTime], since: AirTime, until: AirTime) -> bool:
    return bisect_left(sorted_times, since) < bisect_left(sorted_times, until + 1)


def _group_by(items: Iterable[T], get_key: Callable[[T], str]) -> defaultdict[str, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[get_key(item)].append(item)
    return groups
