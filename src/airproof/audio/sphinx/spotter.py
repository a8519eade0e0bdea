"""Run PocketSphinx, and rescore each keyword that it finds.

Boosted keywords cause false alarms, which have too few frames for their phones or a high acoustic cost. Both are
measured relative to the rest of the utterance, so that fast speech and noise are not penalised. The weights are those
of a logistic regression fitted on clips 1 to 35 of LJ Speech.
"""

from collections.abc import Iterator, Mapping, Sequence
from math import exp, log
from sys import float_info
from typing import NamedTuple

import numpy as np
from pocketsphinx import Decoder

from airproof.audio.engine import SAMPLE_RATE, Samples
from airproof.audio.voice_activity import detect_speech
from airproof.schemas.messages import Word

MIN_PLAUSIBILITY = 0.3

_FRAMES_PER_SECOND = 100
_PACE_WEIGHT, _COST_WEIGHT, _LENGTH_WEIGHT, _INTERCEPT = 3.7, -2.2, 2.7, -2.7


class _DecodedWord(NamedTuple):
    name: str
    start: int
    frame_count: int
    phone_count: int
    acoustic_cost: float
    """The negative acoustic log score relative to the best phone, summed over the frames."""
    posterior: float


class SphinxSpotter:
    """An `SpeechEngine`. `keywords` maps each boosted token of the decoder's lexicon to its words."""

    language: str | None = "en"
    chunk_seconds = 14.0

    def __init__(self, decoder: Decoder, keywords: Mapping[str, Sequence[str]], unsayable: Sequence[str] = ()) -> None:
        self._decoder = decoder
        self._keywords = keywords
        self.unpronounceable = unsayable
        """The watchlist's phrases that have no pronunciation."""

    def recognise_words(self, samples: Samples) -> list[Word]:
        return [
            word
            for part in detect_speech(samples)
            for word in self._build_words(self._decode_segments(samples[part]), part.start / SAMPLE_RATE)
        ]

    def _decode_segments(self, samples: Samples) -> list[_DecodedWord]:
        self._decoder.reinit_feat()
        self._decoder.start_utt()
        self._decoder.process_raw((samples * 32767).astype(np.int16).tobytes(), full_utt=True)
        self._decoder.end_utt()
        return sorted(
            (
                _DecodedWord(
                    entry.word.strip().partition("(")[0],  # read(2) is the second pronunciation of read.
                    entry.start_frame,
                    entry.end_frame + 1 - entry.start_frame,
                    len((self._decoder.lookup_word(entry.word) or "?").split()),
                    max(-log(max(entry.ascore, float_info.min)), 1e-3),
                    min(entry.prob, 1.0),
                )
                for entry in self._decoder.seg() or ()
                if entry.word[0] not in "<["  # Silence and noise.
            ),
            key=lambda segment: segment.start,
        )

    def _build_words(self, utterance: list[_DecodedWord], offset: float) -> Iterator[Word]:
        for segment in utterance:
            words, confidence = [segment.name], segment.posterior
            if segment.name in self._keywords:
                words, confidence = list(self._keywords[segment.name]), _compute_plausibility(segment, utterance)
                if confidence < MIN_PLAUSIBILITY:
                    continue
            start = offset + segment.start / _FRAMES_PER_SECOND
            seconds_per_letter = segment.frame_count / _FRAMES_PER_SECOND / len("".join(words))
            for word in words:
                yield Word(word, start, seconds_per_letter * len(word), confidence)
                start += seconds_per_letter * len(word)


def _compute_plausibility(segment: _DecodedWord, utterance: list[_DecodedWord]) -> float:
    frame_count = sum(each.frame_count for each in utterance)
    pace = segment.frame_count / segment.phone_count / (frame_count / sum(each.phone_count for each in utterance))
    acoustic_cost = (
        segment.acoustic_cost / segment.frame_count / (sum(each.acoustic_cost for each in utterance) / frame_count)
    )
    return 1 / (
        1
        + exp(
            -(
                _PACE_WEIGHT * log(pace)
                + _COST_WEIGHT * log(acoustic_cost)
                + _LENGTH_WEIGHT * log(segment.phone_count)
                + _INTERCEPT
            )
        )
    )
