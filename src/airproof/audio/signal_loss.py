"""Detect a dead receiver: digital silence, a constant level, or faint and stationary hiss or hum.

Level alone cannot separate these from quiet speech or music, but those change from moment to moment, in loudness or
in spectrum. A frame counts as dead only in a run of `MIN_LOSS_SECONDS`, so a pause in a programme does not.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from airproof.audio.engine import SAMPLE_RATE, AudioBlock, Samples

MIN_LOSS_SECONDS = 9.0
"""Up to one frame is lost at each end of a run, so this detects every loss of 10 s, the length of a short spot."""

_FRAME_SAMPLES = SAMPLE_RATE // 2
_SILENCE_POWER = 10 ** (-78 / 10)
"""-78 dBFS, four steps of 16-bit audio. Anything fainter is silence, stationary or not."""
_MAX_NOISE_POWER = 10 ** (-40 / 10)
_MAX_POWER_RATIO = 4.0
"""The largest change, 6 dB, between parts of a stationary frame, or in one frequency bin between two frames."""
_ENVELOPE_SAMPLES = SAMPLE_RATE // 10
_WINDOW = np.hanning(256) / np.linalg.norm(np.hanning(256))


def detect_signal_loss(blocks: Iterable[AudioBlock]) -> Iterator[tuple[bool, AudioBlock]]:
    """Yield all the audio in order, each block with True if it has no signal. Faint audio is delayed until known."""
    pending: list[AudioBlock] = []
    run_samples = 0
    previous_spectrum = None
    for frame in _split_frames(blocks):
        power = float(frame.samples.var(dtype=np.float64))
        if power > _MAX_NOISE_POWER:
            is_dead, spectrum = False, None
        elif power < _SILENCE_POWER or len(frame.samples) < _FRAME_SAMPLES:
            is_dead, spectrum = True, None
        else:
            is_dead = _has_flat_envelope(frame.samples)
            spectrum = _estimate_spectrum(frame.samples) if is_dead else None
        if not is_dead or _has_spectrum_changed(previous_spectrum, spectrum):
            yield from ((False, block) for block in pending)
            pending, run_samples = [], 0
        previous_spectrum = spectrum
        if not is_dead:
            yield False, frame
            continue
        pending.append(frame)
        run_samples += len(frame.samples)
        if run_samples >= MIN_LOSS_SECONDS * SAMPLE_RATE:
            yield from ((True, block) for block in pending)
            pending = []
    yield from ((False, block) for block in pending)


def _split_frames(blocks: Iterable[AudioBlock]) -> Iterator[AudioBlock]:
    """Yield frames of `_FRAME_SAMPLES`. Only a frame before a hole or the end is shorter."""
    rest = AudioBlock(0, np.zeros(0, np.float32))
    for block in blocks:
        if len(rest.samples) and block.at != rest.end:
            yield rest
        elif len(rest.samples):
            block = AudioBlock(rest.at, np.concatenate([rest.samples, block.samples]))
        stop = len(block.samples) - len(block.samples) % _FRAME_SAMPLES
        for start in range(0, stop, _FRAME_SAMPLES):
            yield AudioBlock(block.at + start, block.samples[start : start + _FRAME_SAMPLES])
        rest = AudioBlock(block.at + stop, block.samples[stop:])
    if len(rest.samples):
        yield rest


def _has_flat_envelope(samples: Samples) -> bool:
    """Pre-emphasis removes rumble, whose power varies widely over `_ENVELOPE_SAMPLES`."""
    powers = np.diff(samples, prepend=samples[0]).reshape(-1, _ENVELOPE_SAMPLES).var(axis=1) + _SILENCE_POWER
    return bool(powers.max() < _MAX_POWER_RATIO * powers.min())


def _estimate_spectrum(samples: Samples) -> NDArray[np.float64]:
    """Return Welch's estimate of the power spectrum, with a floor that hides a lossy codec's artefacts."""
    windows = np.lib.stride_tricks.sliding_window_view(samples, len(_WINDOW))[:: len(_WINDOW) // 2]
    centred = windows - windows.mean(axis=1, keepdims=True)
    spectrum: NDArray[np.float64] = np.square(np.abs(np.fft.rfft(centred * _WINDOW))).mean(axis=0)
    return spectrum + max(_SILENCE_POWER, float(spectrum.mean()) / 10)


def _has_spectrum_changed(previous: NDArray[np.float64] | None, current: NDArray[np.float64] | None) -> bool:
    if previous is None or current is None:
        return False
    return bool(np.maximum(previous / current, current / previous).max() > _MAX_POWER_RATIO)
