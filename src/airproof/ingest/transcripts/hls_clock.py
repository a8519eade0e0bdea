"""Put the cues of joined HLS segments on one timeline, across wraps and discontinuities of their timestamps."""

import logging
from collections import deque

MAX_JUMP_SECONDS = 600.0
"""A timestamp map that moves further between segments is a discontinuity. A shorter jump is missing segments."""

_TICKS_PER_SECOND, _TICK_MODULUS = 90_000, 2**33
_MAX_SEGMENT_SECONDS = 30.0
_MAX_CUE_JUMP_SECONDS = 12 * 3600.0
"""The limit under an unchanged map, where a jump is more likely a time with no captions."""
_MAX_TIMELINES = 8


class HlsClock:
    """The first segment begins the recording. `name` is the source, for warnings."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._map_ticks: int | None = None
        self._local_seconds = self._map_seconds = self._segment_seconds = 0.0
        """`_map_seconds` is the map's movement since the first segment, and `_segment_seconds` its usual step."""
        self._previous_shift = 0.0
        self._corrections = deque([0.0], maxlen=_MAX_TIMELINES)
        """The seconds to add to the map on each timeline seen. The current one is last."""
        self._segment_count = 0
        """Since the last cue."""
        self._last_cue: tuple[float, float] | None = None

    def start_segment(self, mpegts: int, local_seconds: float) -> None:
        ticks = mpegts - round(local_seconds * _TICKS_PER_SECOND)
        if self._map_ticks is not None:
            step_ticks = (ticks - self._map_ticks + _TICK_MODULUS // 2) % _TICK_MODULUS - _TICK_MODULUS // 2
            step = step_ticks / _TICKS_PER_SECOND
            if 0 < step <= _MAX_SEGMENT_SECONDS:
                self._segment_seconds = step
            self._map_seconds += step
        if self._map_ticks is None:
            self._local_seconds = local_seconds
        self._map_ticks = ticks
        self._segment_count += 1

    def get_shift(self, start: float, end: float) -> float:
        """Return the seconds to add to a cue of the current segment, given the times that it states."""
        if self._segment_count:
            self._select_timeline(start)
        shift = self._previous_shift = self._map_seconds + self._corrections[-1]
        self._last_cue, self._segment_count = (start + shift, end + shift), 0
        return shift

    def _select_timeline(self, start: float) -> None:
        """Choose the correction under which the segment's first cue follows the cues before it."""
        mapped_start = start + self._map_seconds
        max_jump = MAX_JUMP_SECONDS + _MAX_SEGMENT_SECONDS * (self._segment_count - 1)
        if self._last_cue is None:
            if not 0 <= mapped_start <= max_jump:
                offset = mapped_start - self._local_seconds
                self._start_timeline(mapped_start, offset if 0 <= offset <= max_jump else 0.0)
            return
        last_start, last_end = self._last_cue
        earliest, latest = max(last_start - _MAX_SEGMENT_SECONDS, 0.0), last_start + max_jump
        is_map_unchanged = self._map_seconds + self._corrections[-1] == self._previous_shift
        if is_map_unchanged and earliest <= start + self._previous_shift <= latest + _MAX_CUE_JUMP_SECONDS:
            return
        for correction in reversed(self._corrections):
            if earliest <= mapped_start + correction <= latest:
                self._corrections.remove(correction)
                self._corrections.append(correction)
                return
        expected = start + self._previous_shift + self._segment_seconds * self._segment_count
        previous_end = min(max(last_start, last_end), last_start + _MAX_SEGMENT_SECONDS)
        is_plausible = last_start < expected <= previous_end + _MAX_SEGMENT_SECONDS * self._segment_count
        self._start_timeline(mapped_start, expected if is_plausible else previous_end)

    def _start_timeline(self, mapped_start: float, corrected_start: float) -> None:
        logging.getLogger(__name__).warning(
            "%s: X-TIMESTAMP-MAP puts a cue at %.0f s, which does not follow the %s; it is read as %.0f s",
            self._name,
            mapped_start + self._corrections[-1],
            "previous cue" if self._last_cue else "start of the recording",
            corrected_start,
        )
        if self._last_cue is None:
            self._corrections.clear()
        self._corrections.append(corrected_start - mapped_start)
