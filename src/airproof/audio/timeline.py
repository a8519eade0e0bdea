"""Decide whether a jump in a recording's timestamps is missing audio or a change of clock.

Reception loss moves the timestamps forwards, and they never return. An inserted advert, an encoder restart or a join
of two captures changes the clock: the timestamps move by any amount in either direction, and no air time is missing.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, tee
from typing import NamedTuple

from airproof.audio.containers import Warn
from airproof.audio.engine import SAMPLE_RATE, AudioBlock
from airproof.errors import AirproofError

_MAX_BREAK_SAMPLES = 600 * SAMPLE_RATE
"""The longest advert break after which a return to the programme's clock is recognised."""
_TOLERANCE_SAMPLES = 2 * SAMPLE_RATE
_MAX_SLOT_MISMATCH_SAMPLES = 30 * SAMPLE_RATE
"""The most by which inserted adverts are longer or shorter than the audio that they replace."""


class _Break(NamedTuple):
    """The output position at which an advert break ends, and the audio that is missing there, in samples."""

    end: int
    hole: int


def correct_jumps(
    blocks: Iterable[AudioBlock], max_hole_seconds: float, name: str, warn: Warn | None
) -> Iterator[AudioBlock]:
    """Keep a forward jump as a hole unless it exceeds `max_hole_seconds` or is part of an advert break."""
    errors: list[AirproofError] = []
    remaining = _defer_error(blocks, errors)
    advert_break = None
    expected = position = 0
    while (block := next(remaining, None)) is not None:
        if (jump := block.at - expected) and advert_break is None:
            remaining, lookahead = tee(remaining)
            advert_break = _find_break(chain([block], lookahead), expected, position) if position else None
            del lookahead  # An unread `tee` iterator retains every later block.
            if advert_break is None and 0 < jump <= max_hole_seconds * SAMPLE_RATE:
                position += jump
            elif advert_break is None and jump > 0 and warn:
                warn(
                    f"warning: {name}: the timestamps jump at {position / SAMPLE_RATE:.0f} s; "
                    "no audio is taken as missing"
                )
                warn = None
        if advert_break and position == advert_break.end:
            position, advert_break = position + advert_break.hole, None
        yield AudioBlock(position, block.samples)
        expected, position = block.end, position + len(block.samples)
    if errors:
        raise errors[0]


def _find_break(blocks: Iterable[AudioBlock], departure: int, position: int) -> _Break | None:
    """Find the jump in `blocks` that returns to the clock which was left at the timestamp `departure`."""
    elapsed, expected = 0, None
    for block in blocks:
        if expected is not None and block.at != expected:
            if abs(block.at - departure) <= _TOLERANCE_SAMPLES < abs(expected - departure) / 2:
                return _Break(position + elapsed, 0)  # The programme's clock paused during the break.
            previous_offset, offset = expected - departure - elapsed, block.at - departure - elapsed
            if abs(offset) <= min(_MAX_SLOT_MISMATCH_SAMPLES, abs(previous_offset) / 2):
                return _Break(position + elapsed, offset if offset > _TOLERANCE_SAMPLES else 0)
        elapsed, expected = elapsed + len(block.samples), block.end
        if elapsed > _MAX_BREAK_SAMPLES:
            break
    return None


def _defer_error(blocks: Iterable[AudioBlock], errors: list[AirproofError]) -> Iterator[AudioBlock]:
    """An error during the lookahead must not discard the blocks that were read before it."""
    try:
        yield from blocks
    except AirproofError as error:
        errors.append(error)
