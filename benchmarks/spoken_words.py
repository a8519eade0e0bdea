"""Recorded words for the benchmarks of matching by example, and clips constructed from them.

Settings are chosen on the `dev` part alone: Arabic speakers 1 to 15, recordings 0 to 7 of the digits, and the first
half of LJ Speech. The digits have only six speakers, so each in turn is left out of the enrolment.
"""

import random
import re
from collections import Counter
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pocketsphinx import Decoder

from airproof.audio.engine import SAMPLE_RATE
from airproof.audio.examples.features import FRAME_RATE
from airproof.audio.examples.vocabulary import ExampleVocabulary, extract_variants
from tests.audio.signals import read_clip

AUDIO = Path(__file__).resolve().parents[2] / "shared" / "audio"


class WordRecording(NamedTuple):
    word: str
    speaker: str
    number: int
    path: Path
    first: int = 0
    last: int | None = None

    @property
    def samples(self):
        return read_cached_clip(self.path)[self.first : self.last]


class Clip(NamedTuple):
    samples: np.ndarray
    words: list[tuple[str, float, float]]
    """Each with its start and end in seconds."""


read_cached_clip = cache(read_clip)


@cache
def get_variants(recording):
    return extract_variants(recording.samples)


def build_vocabulary(recordings):
    words = sorted({recording.word for recording in recordings})
    return ExampleVocabulary(
        {
            word: [
                get_variants(recording)
                for recording in recordings
                if recording.word == word and get_variants(recording)
            ]
            for word in words
        }
    )


@cache
def _list_files(pattern):
    return sorted(AUDIO.glob(pattern))


def list_arabic_words(speakers):
    names = ((path, *path.stem.split("_")) for path in _list_files("arabic-words/*/*.wav"))
    return [
        WordRecording(path.parent.name, speaker, int(n), path)
        for path, speaker, _, n in names
        if int(speaker) in speakers
    ]


def list_digit_words(numbers):
    names = ((path, *path.stem.split("_")) for path in _list_files("digits/*.wav"))
    return [WordRecording(word, speaker, int(n), path) for path, word, speaker, n in names if int(n) in numbers]


def list_speakers(recordings):
    return sorted({recording.speaker for recording in recordings})


def concatenate_words(recordings, rng, gaps=(0.2, 0.5)):
    """Concatenate `recordings`, with gaps of faint noise."""
    parts, words, offset = [], [], 0
    for recording in recordings:
        gap = np.random.default_rng(rng.getrandbits(32)).normal(0, 1e-4, round(rng.uniform(*gaps) * SAMPLE_RATE))
        parts += [gap, recording.samples]
        offset += len(gap) + len(recording.samples)
        words.append((recording.word, (offset - len(recording.samples)) / SAMPLE_RATE, offset / SAMPLE_RATE))
    return Clip(np.concatenate(parts).astype(np.float32), words)


def build_speaker_clips(recordings, gaps=(0.2, 0.5), seed=0):
    """Shuffle `recordings` into clips of one speaker and at most ten words."""
    rng, clips = random.Random(seed), []
    for speaker in list_speakers(recordings):
        speaker_words = [recording for recording in recordings if recording.speaker == speaker]
        rng.shuffle(speaker_words)
        clips += [
            concatenate_words(speaker_words[offset : offset + 10], rng, gaps)
            for offset in range(0, len(speaker_words), 10)
        ]
    return clips


@cache
def align_read_speech(part):
    """Return the words of each clip in half of LJ Speech, force-aligned by PocketSphinx."""
    decoder, clips = Decoder(lm=None, loglevel="FATAL"), []
    lines = (AUDIO / "ljspeech" / "metadata.csv").read_text(encoding="utf-8").splitlines()
    for number, line in enumerate(lines[:35] if part == "dev" else lines[35:]):
        name, _, text = line.split("|")
        words, path = re.findall(r"[a-z']+", text.lower()), AUDIO / "ljspeech" / "wavs" / f"{name}.wav"
        if not all(map(decoder.lookup_word, words)):
            continue
        decoder.set_align_text(" ".join(words))
        decoder.start_utt()
        decoder.process_raw((read_cached_clip(path) * 32767).astype("<i2").tobytes(), full_utt=True)
        decoder.end_utt()
        aligned = [
            (segment.word.partition("(")[0], segment.start_frame * 160, segment.end_frame * 160 + 320)
            for segment in decoder.seg() or ()
        ]
        if recordings := [
            WordRecording(word, "lj", number, path, first, last) for word, first, last in aligned if word[0].isalpha()
        ]:
            clips.append(recordings)
    return clips


def build_continuous_trial(part, examples):
    """Return the first utterances of the most frequent long words, and the clips with those utterances masked."""
    clips = align_read_speech(part)
    recordings = [
        recording
        for clip in clips
        for recording in clip
        if recording.last - recording.first > 0.3 * SAMPLE_RATE and len(recording.word) > 3
    ]
    keywords = [word for word, _ in Counter(recording.word for recording in recordings).most_common(6)]
    enrolled = [
        recording
        for word in keywords
        for recording in [recording for recording in recordings if recording.word == word][:examples]
    ]
    return enrolled, [
        Clip(
            read_cached_clip(clip[0].path),
            [
                (
                    "" if recording in enrolled else recording.word,
                    recording.first / SAMPLE_RATE,
                    recording.last / SAMPLE_RATE,
                )
                for recording in clip
            ],
        )
        for clip in clips
    ]


def find_word_index(clip, start, end):
    """Return the index of the word that contains the middle of a match, or None."""
    middle = (start + end) / 2
    return next((index for index, (_, first, last) in enumerate(clip.words) if first <= middle < last), None)


def grade_match(clip, keyword, span, claimed):
    """Return True if a match is correct, or None if it is on an enrolled utterance. A word is `claimed` once."""
    index = find_word_index(clip, span.first / FRAME_RATE, span.last / FRAME_RATE)
    if index is None or clip.words[index][0] != keyword or index in claimed:
        return None if index is not None and not clip.words[index][0] else False
    claimed.add(index)
    return True


def build_topic_clips(recordings, topics, clip_count, seed):
    """Return `clip_count` clips per topic and speaker: three topic words, one of another topic, four distractors."""
    rng, clips = random.Random(seed), {topic: [] for topic in topics}
    for speaker in list_speakers(recordings):
        speaker_words = [recording for recording in recordings if recording.speaker == speaker]
        distractors = [
            recording for recording in speaker_words if not any(recording.word in words for words in topics.values())
        ]
        for topic, words in topics.items():
            topic_words = [recording for recording in speaker_words if recording.word in words]
            other_topic_words = [
                recording
                for recording in speaker_words
                if recording not in topic_words and recording not in distractors
            ]
            for _ in range(clip_count):
                selected = (
                    rng.sample(topic_words * -(-3 // len(topic_words)), 3)
                    + rng.sample(other_topic_words, 1)
                    + rng.sample(distractors, 4)
                )
                clips[topic].append(concatenate_words(rng.sample(selected, len(selected)), rng))
    return clips
