"""A recording's words, split into the messages that `scan` scores and `publish` sends."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import compress, count
from operator import gt
from typing import NamedTuple, TypeAlias

from msgspec import Struct

from airproof.schemas.messages import Message, Word

HEARTBEAT_SECONDS = 10.0
MAX_SILENCE_SECONDS = 600.0
"""A longer silence in a file gets no heartbeats: it is as likely an outage or a wrong timestamp."""

_MessageFields: TypeAlias = tuple[list[Word], float, bool]
"""A message's `words`, `until` and `no_signal`."""


class RecordingGap(NamedTuple):
    """Seconds of a recording that its transcript does not show to have been listened to."""

    start: float
    end: float
    no_signal: bool = False
    """The cause is silence."""


class Recording(Struct):
    """All the words of one station's recording, in the recogniser's order."""

    station: str
    started_at: datetime
    words: Sequence[Word]
    language: str | None = None
    audio_url: str | None = None
    length: float | None = None
    """The seconds of audio that the recogniser reports."""
    gaps: Sequence[RecordingGap] = ()
    """In order of their starts. They may overlap."""

    def iter_messages(self, words_per_message: int = 1000) -> Iterator[Message]:
        """Yield numbered messages, with heartbeats through pauses but not through `gaps`. The last has `end`."""
        previous = None
        for seq, (words, until, no_signal) in enumerate(
            _split_words(self.words, words_per_message, self.length, self.gaps)
        ):
            if previous is not None:
                yield previous
            previous = Message(
                self.station, self.started_at, words, self.language, self.audio_url, seq, until, False, no_signal
            )
        if previous is not None:
            previous.end = True
            yield previous


def needs_heartbeats(seconds: float, is_between_suspect_words: bool) -> bool:
    """Return True if a pause counts as listened to, and is too long to count without heartbeats.

    A recogniser that invents the words on both sides of a pause is no evidence of what aired during it.
    """
    return HEARTBEAT_SECONDS < seconds <= MAX_SILENCE_SECONDS and not is_between_suspect_words


def _split_words(
    words: Sequence[Word], words_per_message: int, length: float | None, gaps: Sequence[RecordingGap]
) -> Iterator[_MessageFields]:
    # Recognisers step back in time, so `until` is the minimum of the later starts: it never passes a word.
    min_later_starts = [word.start for word in words]
    for step in reversed([*compress(count(1), map(gt, min_later_starts, min_later_starts[1:]))]):
        while step and min_later_starts[step - 1] > min_later_starts[step]:
            step -= 1
            min_later_starts[step] = min_later_starts[step + 1]
    first, listened_until = 0, 0.0
    for gap in gaps:
        if (gap_start := max(gap.start, listened_until)) >= gap.end:
            continue
        stop = bisect_left(min_later_starts, gap_start, first)
        yield from _split_section(
            words[first:stop], min_later_starts[first:stop], listened_until, gap_start, words_per_message
        )
        first, listened_until = stop, gap.end
        if gap.no_signal:
            stop = bisect_left(min_later_starts, gap.end, first)
            yield from _split_section(
                words[first:stop], min_later_starts[first:stop], gap_start, gap.end, words_per_message, no_signal=True
            )
            first = stop
    last = words[-1] if words else Word("", 0.0)
    end = last.start + min(max(last.duration or 0.0, 0.0), HEARTBEAT_SECONDS)
    end = max(end, listened_until) if gaps else end
    if length is not None and 0 < length - end <= MAX_SILENCE_SECONDS:
        end = length
    yield from _split_section(words[first:], min_later_starts[first:], listened_until, end, words_per_message)


def _split_section(
    words: Sequence[Word],
    min_later_starts: list[float],
    listened_until: float,
    end: float,
    words_per_message: int,
    no_signal: bool = False,
) -> Iterator[_MessageFields]:
    """Yield the message fields for the time from `listened_until` to `end`."""
    first = 0
    for index, next_start in enumerate(min_later_starts):
        is_pause = next_start - listened_until > HEARTBEAT_SECONDS and needs_heartbeats(
            next_start - listened_until, not no_signal and words[index].suspect and words[max(index - 1, 0)].suspect
        )
        if is_pause or index - first == words_per_message:
            yield list(words[first:index]), listened_until if is_pause else next_start, no_signal
            first = index
        if is_pause:
            yield from _generate_heartbeats(listened_until, next_start, no_signal)
        listened_until = next_start
    if needs_heartbeats(end - listened_until, not no_signal and bool(words) and words[-1].suspect):
        yield list(words[first:]), listened_until, no_signal
        yield from _generate_heartbeats(listened_until, end, no_signal)
        first = len(words)
    yield list(words[first:]), end, no_signal


def _generate_heartbeats(listened_until: float, until: float, no_signal: bool) -> Iterator[_MessageFields]:
    while (listened_until := listened_until + HEARTBEAT_SECONDS) < until:
        yield [], listened_until, no_signal
