"""Split audio into chunks at pauses, so that a chunk boundary is seldom inside a word."""

from collections.abc import Iterable, Iterator

import numpy as np

from airproof.audio.engine import SAMPLE_RATE, AudioBlock, Samples

_FRAME_SAMPLES = SAMPLE_RATE // 100
_PAUSE_FRAMES = 25


def split_at_pauses(blocks: Iterable[AudioBlock], seconds: float) -> Iterator[AudioBlock]:
    """Yield chunks of at most `seconds`. Each sample is in exactly one chunk, and no chunk spans a hole."""
    max_samples = round(seconds * SAMPLE_RATE)
    pending: list[Samples] = []
    start = end = 0
    for block in blocks:
        if block.at != end:
            if end > start:
                yield AudioBlock(start, np.concatenate(pending))
            pending, start = [], block.at
        pending.append(block.samples)
        end = block.end
        while end - start > max_samples:
            samples = np.concatenate(pending)
            pause = max_samples // 2 + _find_quietest_point(samples[max_samples // 2 : max_samples])
            yield AudioBlock(start, samples[:pause])
            pending, start = [samples[pause:]], start + pause
    if end > start:
        yield AudioBlock(start, np.concatenate(pending))


def _find_quietest_point(samples: Samples) -> int:
    """Return the sample index of the middle of the quietest 0.25 s. Ties go to the latest."""
    energy = (
        np.square(samples[: len(samples) // _FRAME_SAMPLES * _FRAME_SAMPLES]).reshape(-1, _FRAME_SAMPLES).sum(axis=1)
    )
    pauses = np.convolve(energy, np.ones(_PAUSE_FRAMES), "valid")
    return (len(pauses) - 1 - int(pauses[::-1].argmin()) + _PAUSE_FRAMES // 2) * _FRAME_SAMPLES
