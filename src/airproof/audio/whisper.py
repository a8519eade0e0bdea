"""Whisper, run by CTranslate2."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from faster_whisper import WhisperModel
from faster_whisper.transcribe import Word as Fragment

from airproof.audio.engine import SAMPLE_RATE, Samples
from airproof.audio.session_options import get_base_language
from airproof.audio.voice_activity import detect_speech
from airproof.audio.whisper_conversion import prepare_model
from airproof.errors import ConfigurationError, ModelError
from airproof.schemas.messages import MAX_WORD_LENGTH, Word
from airproof.text.hallucination import is_suspect_segment, mark_loops
from airproof.text.tokens import UNSPACED

_TAIL_SECONDS = 1.5
"""Whisper decodes again after its last word. A remainder shorter than this is skipped: it would be hallucinated."""


class WhisperEngine:
    """An `SpeechEngine`. If `language` is None, it is detected for each chunk, because stations mix languages."""

    chunk_seconds = 29.0
    can_loop = True

    def __init__(self, model: str, language: str | None = None, threads: int = 1, device: str = "cpu") -> None:
        directory = prepare_model(model)
        try:
            self._model = WhisperModel(str(directory), device, compute_type="int8", cpu_threads=threads)
        except (RuntimeError, ValueError) as error:
            raise ModelError(f"{model}: cannot be run on {device}: {error}") from None
        self.language = self._requested_language = get_base_language(language) if language else None
        if self._requested_language and self._requested_language not in self._model.supported_languages:
            supported = " ".join(sorted(self._model.supported_languages))
            raise ConfigurationError(f"{model} does not support the language {language!r}; it supports {supported}")

    def recognise_words(self, samples: Samples) -> list[Word]:
        speech_ranges = detect_speech(samples)
        if not speech_ranges:
            return []
        # The ranges are concatenated, because Whisper takes as long for 1 s of audio as for 30 s.
        positions = np.concatenate([np.arange(speech_range.start, speech_range.stop) for speech_range in speech_ranges])
        segments, info = self._model.transcribe(
            samples[positions],
            self._requested_language,
            beam_size=1,
            best_of=1,
            temperature=[0.0, 0.3, 0.6],
            condition_on_previous_text=False,
            without_timestamps=True,
            word_timestamps=True,
        )
        self.language = info.language
        words = []
        for segment in segments:
            suspect = is_suspect_segment(
                segment.text, segment.no_speech_prob, segment.compression_ratio, segment.avg_logprob
            )
            for word in join_fragments(segment.words or ()):
                # A word's boundaries may fall in an adjacent range, which aired at another time. Its middle does not.
                half_duration = float(word.end - word.start) / 2
                middle = (
                    int(positions[min(round((word.start + half_duration) * SAMPLE_RATE), len(positions) - 1)])
                    / SAMPLE_RATE
                )
                if text := word.word.replace("\0", "").strip()[:MAX_WORD_LENGTH]:
                    words.append(
                        Word(
                            text,
                            max(middle - half_duration, 0.0),
                            2 * half_duration,
                            float(word.probability),
                            suspect=suspect,
                        )
                    )
            if len(positions) / SAMPLE_RATE - segment.end < _TAIL_SECONDS:
                break
        mark_loops(words)
        return words


def join_fragments(fragments: Iterable[Fragment]) -> list[Fragment]:
    """Append each fragment with no leading space to the previous one, so that ` $49` and `.99` are one word.

    Whisper splits at punctuation as well as at spaces. A joined word has the lowest probability of its fragments.
    Scripts that are written without spaces keep one word, with its own timestamp, per fragment.
    """
    words: list[Fragment] = []
    for fragment in fragments:
        if not words or fragment.word[:1].isspace() or UNSPACED.search(words[-1].word + fragment.word):
            words.append(fragment)
        else:
            previous = words[-1]
            probability = min(previous.probability, fragment.probability)
            words[-1] = replace(previous, word=previous.word + fragment.word, end=fragment.end, probability=probability)
    return words
