"""Find the words that a caption cue redisplays because it rolls up, is resent, or corrects the previous cue."""

from bisect import bisect_right
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import accumulate

from airproof.ingest.transcripts.cues import Cue
from airproof.text.filler import SILENCE_MARKER

ROLL_GAP_SECONDS = 5.0

_MAX_LINES = 4
_MAX_RESEND_GAP_SECONDS = 0.1
_MIN_RESENT_WORDS = 4
"""People repeat a shorter phrase, so that is dropped only where the captions are seen to roll or resend."""
_MIN_CORRECTED_WORDS = 3
_MIN_SPELLING_SIMILARITY = 0.7
_MAX_COMPARED_CHARACTERS = 40


class RedisplayDetector:
    """Finds redisplayed words in a whole file, or in a live feed a few cues at a time."""

    def __init__(self) -> None:
        self._previous = Cue(0.0, 0.0, [], {})
        self._cue_count = self._evidence = 0

    def find_new_words(self, cues: list[Cue]) -> Iterator[tuple[Cue, int]]:
        """Yield each cue that is not a mere resend, with the index of its first new word."""
        corrected_indexes = _apply_corrections(cues)
        overlaps = []
        for index, cue in enumerate(cues):
            previous = self._previous
            if len(cue.lines) > 1 and not cue.timestamps:
                cue = _order_lines(previous, cue, is_rolling=self._evidence >= 2)
            repeated_count, evidence = _find_overlap(previous, cue)
            is_resent = is_certain = False
            if repeated_count and cue.start - previous.end <= _MAX_RESEND_GAP_SECONDS and not cue.opens:
                is_resent = cue.lines == previous.lines
                is_simultaneous = cue.start < previous.end - _MAX_RESEND_GAP_SECONDS or cue[:2] == previous[:2]
                is_certain = repeated_count >= _MIN_RESENT_WORDS or is_simultaneous or index in corrected_indexes
                evidence = max(evidence, is_resent and is_certain)
            overlaps.append((cue, repeated_count, is_certain, is_resent))
            self._evidence += evidence
            self._previous = cue
        self._cue_count += len(cues)
        is_rolling = self._evidence >= max(2, self._cue_count / 10)
        for cue, repeated_count, is_certain, is_resent in overlaps:
            if not (is_rolling or is_certain) or cue.lines == [[SILENCE_MARKER]]:
                yield cue, 0
            elif not is_resent:
                yield cue, repeated_count


def _apply_corrections(cues: list[Cue]) -> set[int]:
    """Rewrite each line that the next cue corrects, in place, and return the indexes of the correcting cues."""
    indexes = set()
    for index in range(len(cues) - 1, 0, -1):
        previous, cue = cues[index - 1], cues[index]
        if cue.start - previous.end > _MAX_RESEND_GAP_SECONDS or cue.opens:
            continue
        for number, line in enumerate(previous.lines[:_MAX_LINES]):
            if len(line) < _MIN_CORRECTED_WORDS or line in cue.lines:
                continue
            for later in cue.lines[:_MAX_LINES]:
                is_candidate = len(later) >= len(line) and (later[0] == line[0] or later[1] == line[1])
                if is_candidate and _is_correction(line, later, is_same_time=cue.start == previous.start):
                    previous.lines[number] = later[: len(line)]
                    indexes.add(index)
                    break
    return indexes


def _is_correction(line: list[str], later: list[str], is_same_time: bool) -> bool:
    """Return True if `later` begins with `line`, but for one word that is respelt or is replaced at the same time."""
    changes = [(old, new) for old, new in zip(line, later, strict=False) if old != new]
    if len(changes) != 1:
        return False
    old, new = (text.lower()[:_MAX_COMPARED_CHARACTERS] for text in changes[0])
    if is_same_time:
        return True
    has_digit = any(map(str.isdigit, old + new))
    return not has_digit and SequenceMatcher(None, old, new).ratio() >= _MIN_SPELLING_SIMILARITY


def _order_lines(previous: Cue, cue: Cue, is_rolling: bool) -> Cue:
    """Return the cue with its oldest line first. Some decoders write each new line over the oldest, wherever it is."""
    last = previous.lines[-1] if previous.lines else None
    if last is None or len(cue.lines) > _MAX_LINES or not any(line[0] == last[0] for line in cue.lines[1:]):
        return cue
    recent = previous.lines[-_MAX_LINES:]

    def get_age_rank(line: list[str]) -> int:
        return recent.index(line) if line in recent else len(recent) + (line[: len(last)] != last)

    ordered = cue._replace(lines=sorted(cue.lines, key=get_age_rank))
    repeated_count, _ = _find_overlap(previous, ordered)
    return ordered if repeated_count >= (1 if is_rolling else _MIN_CORRECTED_WORDS) else cue


def _find_overlap(previous: Cue, cue: Cue) -> tuple[int, int]:
    """Return how many of the cue's first words the previous cue ended with, and how strongly that suggests rolling.

    Letters are compared, since only the times inside a Japanese line part its words, and its repeat has none.
    """
    if cue.lines and cue.start - previous.end <= ROLL_GAP_SECONDS:
        for top, line in enumerate(previous.lines[-_MAX_LINES:], max(0, len(previous.lines) - _MAX_LINES)):
            if line[0][0] != cue.lines[0][0][0]:
                continue
            shown = "".join([word for line in previous.lines[top:] for word in line])
            words = [word for line in cue.lines for word in line]
            if "".join(words).startswith(shown) and (count := bisect_right([*accumulate(map(len, words))], len(shown))):
                if count == len(words):
                    return count, 2 * (cue.end - cue.start < 0.1 or top > 0)
                return count, 1 + (count in accumulate(map(len, cue.lines)))
    return 0, 0
