"""The options of a listening session and of its engines. This module imports without the `audio` extra."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from pathlib import Path

DEFAULT_WHISPER_MODEL = "openai/whisper-small"
GENERAL_WEIGHT = 0.1
LENGTH_BONUS = 0.25
EXAMPLE_THRESHOLD = 0.4


class EngineName(StrEnum):
    WHISPER = "whisper"
    SPHINX = "sphinx"
    EXAMPLES = "examples"


class LanguageModel(StrEnum):
    BUNDLED = "bundled"
    """PocketSphinx's own trigram model. The other values need a corpus."""
    NULL = "null"
    GENERAL = "general"
    ADAPTED = "adapted"
    INTERPOLATED = "interpolated"


class MatchMethod(StrEnum):
    """The algorithm that matches audio with examples. `BOTH` averages the two costs."""

    BOTH = "both"
    HMM = "hmm"
    DTW = "dtw"


@dataclass(frozen=True)
class WhisperOptions:
    model: str = DEFAULT_WHISPER_MODEL
    """A directory, or a model name on Hugging Face."""
    thread_count: int = 1
    device: str = "cpu"


@dataclass(frozen=True)
class SphinxOptions:
    language_model: LanguageModel | None = None
    """None selects `INTERPOLATED` if there is a corpus, and `BUNDLED` otherwise."""
    corpus: Sequence[Path] = ()
    lexicon_size: int | None = None
    general_weight: float = GENERAL_WEIGHT
    like: Sequence[str] = ()
    """Each item is `PHRASE=NAME`, where NAME is a well-known name of the same category, or NAME for every phrase."""
    insertion_penalty: float = 0.0
    """Subtracted from the log10 probability of every keyword."""
    length_bonus: float = LENGTH_BONUS
    """Added to the log10 probability of a keyword for each of its phones."""
    pronunciations: Path | None = None
    watchlist: Path | None = None
    timezone: str | None = None
    """The time zone in which the watchlist's dates are read."""

    @property
    def model(self) -> LanguageModel:
        return self.language_model or (LanguageModel.INTERPOLATED if self.corpus else LanguageModel.BUNDLED)


@dataclass(frozen=True)
class ExampleOptions:
    directory: Path | None = None
    """Contains one directory of recordings for each keyword."""
    method: MatchMethod = MatchMethod.BOTH
    threshold: float = EXAMPLE_THRESHOLD


EngineOptions = WhisperOptions | SphinxOptions | ExampleOptions


@dataclass(frozen=True)
class ListenOptions:
    source: str
    """The path of an audio or video file, or a URL."""
    station: str
    started_at: datetime | None = None
    """The air time of a recording's first sample. None means that `source` is a live stream."""
    engine: EngineOptions = WhisperOptions()
    """The type of these options selects the engine."""
    language: str | None = None
    duration_seconds: float | None = None
    audio_directory: Path | None = None
    """If it is set, the audio is archived in this directory."""


def get_base_language(tag: str) -> str:
    """Return the primary subtag of a language tag: `en` for `en-ZA`."""
    return tag.strip().lower().replace("_", "-").partition("-")[0]
