import re
from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np
import pytest
from faster_whisper.transcribe import Word as Fragment

from airproof.audio.engine import SAMPLE_RATE, AudioBlock
from airproof.audio.listener import Listener
from airproof.audio.whisper import WhisperEngine, join_fragments
from airproof.errors import AirproofError
from airproof.schemas.messages import Word
from airproof.text.tokens import split_tokens
from tests.audio.signals import read_clip

TINY = "openai/whisper-tiny"


@pytest.fixture(scope="module")
def whisper():
    try:
        return WhisperEngine(TINY)
    except AirproofError as error:
        if "could not be fetched" in str(error):
            pytest.skip(str(error))
        raise


def generate_music(seconds):
    time = np.arange(SAMPLE_RATE // 4) / SAMPLE_RATE
    pitches = 220 * 2 ** (np.random.default_rng(0).choice([0, 2, 4, 7, 9], seconds * 4) / 12)
    chords = [sum(np.sin(2 * np.pi * pitch * k * time) / k for k in (1, 1.5, 2, 3)) for pitch in pitches]
    return np.concatenate(chords * np.exp(-8 * time)).astype(np.float32) / 8


def test_words_on_both_sides_of_music_have_their_times_and_confidences(whisper, shared):
    first, second = (read_clip(shared / "audio" / "ljspeech" / "wavs" / f"LJ001-000{n}.wav") for n in (2, 8))
    words = whisper.recognise_words(
        np.concatenate([generate_music(3), first, generate_music(12), second, generate_music(3)])
    )
    recognised = {split_tokens(word.word)[0]: word.start for word in words}
    assert re.fullmatch(r"in being comparatively modern \w+ never been surpassed", " ".join(recognised))
    assert (recognised["comparatively"], recognised["surpassed"]) == pytest.approx((3.4, 17.6), abs=0.3)
    assert all(0 < word.confidence <= 1 and word.duration >= 0 for word in words)
    assert whisper.language == "en"
    assert not any(word.suspect for word in words)


def test_no_words_are_hallucinated(whisper):
    noise = np.random.default_rng(0).normal(0, 0.1, 20 * SAMPLE_RATE).astype(np.float32)
    assert [whisper.recognise_words(signal) for signal in (generate_music(20), noise, noise * 0, noise[:1])] == [[]] * 4


def test_an_unknown_language_and_a_directory_with_no_model_are_rejected(whisper, tmp_path, monkeypatch):
    with pytest.raises(AirproofError, match="does not support the language 'zu-ZA'; it supports af am"):
        WhisperEngine(TINY, "zu-ZA")
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "cache"))
    with pytest.raises(AirproofError, match="is not a complete Whisper model"):
        WhisperEngine(str(tmp_path))


@pytest.mark.parametrize(
    ("fragments", "expected"),
    [
        (" only| $49|.99| today", " only| $49.99| today"),
        (" 4|.5|%| at| Coca|-Cola|.com", " 4.5%| at| Coca-Cola.com"),
        ("1|,000| l|'eau", "1,000| l'eau"),
        ("我|买，|i|Phone|了|4|.|5", "我|买，|iPhone|了|4.5"),
        (" 삼성| 4|.5", " 삼성| 4.5"),
    ],
)
def test_a_fragment_with_no_leading_space_joins_the_previous_word(fragments, expected):
    words = join_fragments(Fragment(0.0, 1.0, text, 1.0) for text in fragments.split("|"))
    assert [word.word for word in words] == expected.split("|")


def test_a_joined_word_spans_its_fragments_and_has_their_lowest_probability():
    fragments = [Fragment(1.0, 1.5, " 4", 0.9), Fragment(1.5, 2.0, ".5", 0.4), Fragment(2.0, 2.5, "%", 0.8)]
    assert join_fragments(fragments) == [Fragment(1.0, 2.5, " 4.5%", 0.4)]


@pytest.mark.parametrize(
    ("no_speech_prob", "compression_ratio", "expected"), [(0.1, 1.2, False), (0.9, 1.2, True), (0.1, 5.0, True)]
)
def test_a_segment_s_diagnostics_mark_its_words(whisper, monkeypatch, no_speech_prob, compression_ratio, expected):
    diagnostics = {"no_speech_prob": no_speech_prob, "compression_ratio": compression_ratio, "avg_logprob": -0.3}
    segment = SimpleNamespace(text=" Acme", end=1.0, words=[Fragment(0.0, 1.0, " Acme", 0.9)], **diagnostics)
    monkeypatch.setattr("airproof.audio.whisper.detect_speech", lambda samples: [slice(0, len(samples))])
    monkeypatch.setattr(whisper._model, "transcribe", lambda *_, **__: ([segment], SimpleNamespace(language="en")))
    assert [(word.word, word.suspect) for word in whisper.recognise_words(generate_music(1))] == [("Acme", expected)]


@pytest.mark.parametrize("can_loop", [WhisperEngine.can_loop, False])
def test_a_sentence_repeated_in_every_chunk_is_suspect_from_a_generative_engine(can_loop):
    def recognise_words(_):
        return [Word(text, index) for index, text in enumerate(["brought", "to", "you", "by", "Acme"])]

    engine = SimpleNamespace(language="en", chunk_seconds=29.0, can_loop=can_loop, recognise_words=recognise_words)
    messages = list(
        Listener(engine, "A").transcribe_recording(datetime.fromtimestamp(0, UTC), [AudioBlock(0, generate_music(240))])
    )
    flags = [word.suspect for message in messages for word in message.words if word.word == "Acme"]
    assert (flags[0], set(flags[4:])) == (False, {can_loop})
