"""Assign air times to the blocks of a live connection, from their arrival times.

Audio can arrive late but never early, so of all the start times that recent blocks imply, the earliest is the true
one. That removes the burst of past audio which servers send first, and the network's delays. It also bounds a jump in
the stream's timestamps: a hole is at most the wall time that passed.
"""

from math import inf
from typing import NamedTuple

from airproof.audio.engine import SAMPLE_RATE, AudioBlock

RECORDING_SECONDS = 3600.0

_SETTLING_SECONDS = 5.0
"""Air time is fixed once the server has not been catching up for this long."""
_MAX_BURST_SECONDS = 600.0
_CATCHING_UP_SECONDS = 0.05
_CHECK_SECONDS = 30.0
_TOLERANCE_SECONDS = 2.0


class TimedBlock(NamedTuple):
    """A block of the recording that began at `started_at`, in Unix time."""

    started_at: float
    block: AudioBlock


class _Arrival(NamedTuple):
    block: AudioBlock
    time: float

    @property
    def implied_origin(self) -> float:
        return self.time - self.block.end / SAMPLE_RATE


class AirTimeEstimator:
    """Assigns air times to one connection's blocks from the arrival times that it is given. It reads no clock.

    `trust_holes` is for HLS, whose holes are segments that the playlist lists and that could not be read.
    """

    def __init__(self, heard_until: float = -inf, outage: float = 0.0, trust_holes: bool = False) -> None:
        self.released_until = heard_until
        self._outage = outage
        self._trust_holes = trust_holes
        self._pending: list[_Arrival] = []
        self._origin: float | None = None
        """The air time of the connection's first sample."""
        self._earliest_origin = inf
        self._interval_start = 0.0
        self._recording_start = 0
        """The recording's first sample."""
        self._offset = 0
        """The sum of the corrections for timestamp jumps, in samples."""
        self._previous_end: int | None = None

    def add_block(self, block: AudioBlock, arrival_time: float) -> list[TimedBlock]:
        """Add `block`, and return the blocks whose air times are now known."""
        arrival = self._correct_jump(block, arrival_time)
        self._pending.append(arrival)
        if self._origin is None and arrival.implied_origin < self._earliest_origin - _CATCHING_UP_SECONDS:
            self._interval_start = arrival_time
        self._earliest_origin = min(self._earliest_origin, arrival.implied_origin)
        if self._origin is None:
            burst_seconds = (arrival.block.end - self._pending[0].block.at) / SAMPLE_RATE
            is_settling = arrival_time - self._interval_start < _SETTLING_SECONDS and burst_seconds < _MAX_BURST_SECONDS
            return [] if is_settling else self.flush_blocks()
        if arrival.implied_origin - self._origin > _TOLERANCE_SECONDS:
            # Either the network delayed this block, and the stream will catch up, or the server skipped some audio.
            return self._skip_missing_audio() if arrival_time - self._pending[0].time >= _CHECK_SECONDS else []
        if arrival_time - self._interval_start >= _CHECK_SECONDS:
            if self._origin - self._earliest_origin > _TOLERANCE_SECONDS:  # The station's clock is faster than ours.
                self._origin -= _TOLERANCE_SECONDS / 2  # The monitor joins recordings that overlap this little.
                self._recording_start = self._pending[0].block.at
            self._earliest_origin, self._interval_start = inf, arrival_time
        return self._release_first(len(self._pending))

    def flush_blocks(self) -> list[TimedBlock]:
        """Return all pending blocks, timed with the current estimate."""
        if self._pending and self._origin is None:
            # The initial burst may be longer than the outage. No audio is dropped, and no two blocks overlap.
            self._recording_start = self._pending[0].block.at
            min_origin = self.released_until - self._recording_start / SAMPLE_RATE
            self._origin = self._earliest_origin if self._earliest_origin > min_origin else min_origin + self._outage
        elif self._pending and self._pending[-1].time - self._pending[0].time >= _SETTLING_SECONDS:
            return self._skip_missing_audio() + self.flush_blocks()
        return self._release_first(len(self._pending))

    def _correct_jump(self, block: AudioBlock, arrival_time: float) -> _Arrival:
        """Remove a backward jump, and a forward jump after which `block` would have arrived before it aired."""
        arrival = _Arrival(AudioBlock(block.at + self._offset, block.samples), arrival_time)
        if self._previous_end is not None and (jump := arrival.block.at - self._previous_end):
            origin = self._earliest_origin if self._origin is None else self._origin
            if jump < 0 or (arrival.implied_origin < origin - _TOLERANCE_SECONDS and not self._trust_holes):
                self._offset -= jump
                arrival = _Arrival(AudioBlock(self._previous_end, block.samples), arrival_time)
        self._previous_end = arrival.block.end
        return arrival

    def _skip_missing_audio(self) -> list[TimedBlock]:
        """Start a recording at the first late block, and release the blocks that are on time in it."""
        origin = min(arrival.implied_origin for arrival in self._pending)
        self._origin, self._recording_start = origin, self._pending[0].block.at
        self._earliest_origin, self._interval_start = origin, self._pending[-1].time
        on_time = (
            n for n, arrival in enumerate(self._pending, 1) if arrival.implied_origin - origin <= _TOLERANCE_SECONDS
        )
        return self._release_first(max(on_time))

    def _release_first(self, block_count: int) -> list[TimedBlock]:
        if self._origin is None:
            return []
        released = []
        for block, _ in self._pending[:block_count]:
            if block.at - self._recording_start >= RECORDING_SECONDS * SAMPLE_RATE:
                self._recording_start = block.at
            released.append(
                TimedBlock(
                    self._origin + self._recording_start / SAMPLE_RATE,
                    AudioBlock(block.at - self._recording_start, block.samples),
                )
            )
            self.released_until = self._origin + block.end / SAMPLE_RATE
        del self._pending[:block_count]
        return released
