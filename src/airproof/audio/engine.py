"""The interface of a speech engine, and the audio types that it takes."""

from typing import NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from airproof.schemas.messages import Word

SAMPLE_RATE = 16_000

Samples: TypeAlias = NDArray[np.float32]
"""Mono audio at `SAMPLE_RATE`, with values from -1 to 1."""


class AudioBlock(NamedTuple):
    """`at` is the index of the first sample. It exceeds the previous block's `end` where audio is missing."""

    at: int
    samples: Samples

    @property
    def end(self) -> int:
        return self.at + len(self.samples)


class SpeechEngine(Protocol):
    """A recogniser that takes chunks of audio, split at pauses, and needs no state between them.

    A generative engine also sets `can_loop = True`, so that text which it repeats across chunks is marked `suspect`.
    """

    language: str | None
    """The language of the latest result, if it is known."""
    chunk_seconds: float
    """The maximum chunk duration. Most chunks are longer than half of it."""

    def recognise_words(self, samples: Samples) -> list[Word]:
        """Return the words in order, timed from the start of `samples`, which may be silent or very short."""
