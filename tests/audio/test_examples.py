import json
import random
import shutil
import subprocess
from functools import cache

import numpy as np
import pytest
import soundfile

from airproof.audio.engine import SAMPLE_RATE
from airproof.audio.examples import discovery, load_examples
from airproof.audio.examples.features import compute_mel_bands, compute_mfcc, compute_rasta_plp_gain
from airproof.audio.examples.segments import Segmenter
from airproof.audio.examples.spotter import ExampleSpotter
from airproof.audio.examples.topics import TopicClassifier, learn_topics
from airproof.audio.session_options import MatchMethod
from airproof.errors import AirproofError
from tests.audio.signals import read_clip

VOICES = ("m1", "m2", "m3", "m4")
NEW_VOICE = "m6"
TOPICS = {"sport": ("football", "cricket"), "weather": ("sunshine", "umbrella")}
HISS = np.random.default_rng(0).normal(0, 0.05, 3 * SAMPLE_RATE).astype(np.float32)


@pytest.fixture(scope="module")
def synthesise_word(tmp_path_factory):
    if not shutil.which("espeak-ng"):
        pytest.skip("espeak-ng is not installed")
    path = tmp_path_factory.mktemp("speech") / "word.wav"

    @cache
    def synthesise_cached(word, voice):
        subprocess.run(["espeak-ng", "-z", "-v", f"en+{voice}", "-w", path, word], check=True)
        return read_clip(path)

    return synthesise_cached


def concatenate_words(synthesise_word, words, voice=NEW_VOICE):
    """Return `words` at intervals of 1.5 s, from 0.5 s."""
    signal = np.zeros(len(words) * 3 * SAMPLE_RATE // 2 + SAMPLE_RATE // 2, np.float32)
    for index, word in enumerate(words):
        samples = synthesise_word(word, voice)[: 3 * SAMPLE_RATE // 2]
        signal[(3 * index + 1) * SAMPLE_RATE // 2 :][: len(samples)] = samples
    return signal


def write_clip(path, samples):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, SAMPLE_RATE)
    return path


@pytest.fixture(scope="module")
def examples(synthesise_word, tmp_path_factory):
    directory = tmp_path_factory.mktemp("examples")
    for name, word in {"Night Train": "night train", "umbrella": "umbrella", "_like it": "cinderella"}.items():
        for voice in VOICES[:3]:
            write_clip(directory / name / f"{voice}.wav", synthesise_word(word, voice))
    (directory / "umbrella" / ".DS_Store").write_text("x")
    (directory / "notes.txt").write_text("x")
    return directory


@pytest.fixture(scope="module")
def spotter(examples):
    return load_examples(examples)


@pytest.mark.parametrize("method", MatchMethod)
def test_keywords_are_found_in_a_new_voice_and_other_words_are_not(synthesise_word, spotter, method):
    signal = concatenate_words(
        synthesise_word, ["football", "umbrella", "yesterday", "cinderella", "night train", "cricket"]
    )
    words = ExampleSpotter(spotter.vocabulary, method).recognise_words(signal)
    assert [word.word for word in words] == ["umbrella", "Night Train"]
    assert [word.start for word in words] == pytest.approx([2.0, 6.5], abs=0.12)
    assert all(0.3 < word.duration < 1.1 and 0.4 <= word.confidence <= 1 for word in words)


def test_a_keyword_is_found_in_continuous_speech(synthesise_word, spotter):
    words = spotter.recognise_words(synthesise_word("we took the night train to glasgow", NEW_VOICE))
    assert [word.word for word in words] == ["Night Train"]


@pytest.mark.parametrize("seed", range(4))
def test_matches_are_invariant_to_gain_delay_and_faint_noise(synthesise_word, spotter, seed):
    rng = np.random.default_rng(seed)
    delay = rng.integers(SAMPLE_RATE)
    signal = np.pad(concatenate_words(synthesise_word, ["cricket", "umbrella"]), (delay, 0))
    signal = (signal + rng.normal(0, 0.001, len(signal))) * rng.uniform(0.02, 1)
    (word,) = spotter.recognise_words(signal.astype(np.float32))
    assert (word.word, word.start) == ("umbrella", pytest.approx(2.0 + delay / SAMPLE_RATE, abs=0.12))


@pytest.mark.parametrize(
    "signal",
    [HISS[:0], HISS[:1], HISS[:500], HISS[:2300], HISS, HISS * 0, HISS * 0 + 1, np.sin(np.arange(3 * SAMPLE_RATE) / 5)],
)
def test_silence_noise_and_short_chunks_have_no_words(spotter, signal):
    assert spotter.recognise_words(signal.astype(np.float32)) == []


def test_rasta_plp_ignores_a_steady_sound_and_rises_at_an_onset():
    gain = compute_rasta_plp_gain(compute_mel_bands(HISS * np.where(np.arange(len(HISS)) < 2 * SAMPLE_RATE, 0.01, 1)))
    assert np.ptp(gain[50:190]) < 4
    assert 198 <= gain.argmax() <= 206
    assert gain.max() > 20


def test_mfcc_is_the_same_at_any_volume():
    assert compute_mfcc(compute_mel_bands(HISS)) == pytest.approx(compute_mfcc(compute_mel_bands(HISS * 8)), abs=0.05)


def test_words_are_segmented_at_their_pauses(synthesise_word):
    spans = sorted(
        Segmenter(
            compute_mel_bands(concatenate_words(synthesise_word, ["umbrella", "sunshine", "yesterday"]))
        ).split_words(100)
    )
    assert [span.first for span in spans] == pytest.approx([50, 200, 350], abs=12)


def test_every_bad_example_is_named(synthesise_word, tmp_path):
    write_clip(tmp_path / "word" / "good.wav", synthesise_word("umbrella", "m1"))
    write_clip(tmp_path / "word" / "silent.wav", HISS * 0)
    write_clip(tmp_path / "word" / "long.wav", np.tile(HISS, 4))
    (tmp_path / "word" / "corrupt.wav").write_bytes(b"RIFF" + bytes(range(200)))
    (tmp_path / "word" / "empty.wav").touch()
    with pytest.raises(AirproofError) as caught:
        load_examples(tmp_path)
    for problem in (
        "corrupt.wav: cannot",
        "empty.wav: cannot",
        "long.wav: lasts over 10 s",
        "silent.wav: has no speech",
    ):
        assert problem in str(caught.value)
    assert "good.wav" not in str(caught.value)


@pytest.mark.parametrize(
    ("entry", "problem"),
    [(".hidden", "is empty"), ("word.wav", "put it in a directory named"), ("word/.x", "has no recordings"),
     ("_decoy/1.wav", "no keyword would be reported")],
)  # fmt: skip
def test_a_wrong_layout_is_explained(tmp_path, entry, problem):
    (tmp_path / entry).parent.mkdir(exist_ok=True)
    (tmp_path / entry).touch()
    with pytest.raises(AirproofError, match=problem):
        load_examples(tmp_path)


def test_matches_reach_the_monitor_as_words(airproof, synthesise_word, examples, tmp_path):
    write_clip(tmp_path / "show.flac", concatenate_words(synthesise_word, ["football"] * 8 + ["night train"]))
    start = ("--station", "Gull FM", "--started-at", "2026-11-02T08:00Z")
    airproof("listen", "show.flac", *start, "--engine", "examples", "--examples", examples, "--out", "show.jsonl")
    hit = json.loads(airproof("try", "Night Train", "show.jsonl", "--format", "jsonl").stdout)
    assert (hit["station"], hit["aired_at"][:19]) == ("Gull FM", "2026-11-02T08:00:12")


def write_topic_clips(synthesise_word, topic, voice):
    words = [*TOPICS[topic], "yesterday", "minister"]
    random.Random(voice).shuffle(words)
    return concatenate_words(synthesise_word, words, voice)


def test_topics_are_learnt_and_clips_classified_past_a_bad_file(airproof, synthesise_word, tmp_path):
    for topic in TOPICS:
        for voice in VOICES:
            write_clip(tmp_path / "clips" / topic / f"{voice}.wav", write_topic_clips(synthesise_word, topic, voice))
        write_clip(tmp_path / "new" / f"{topic}.wav", write_topic_clips(synthesise_word, topic, NEW_VOICE))
    write_clip(tmp_path / "new" / "common.wav", concatenate_words(synthesise_word, ["minister", "yesterday"]))
    write_clip(tmp_path / "new" / "silent.wav", HISS * 0)
    (tmp_path / "new" / "bad.wav").write_text("not sound")
    airproof("topics", "learn", "clips", "--out", "model")
    assert {file.suffix for file in (tmp_path / "model").rglob("*.*")} == {".json", ".wav"}
    result = airproof("topics", "classify", "new", "--topics", "model", "--format", "jsonl", check=False)
    assert {row["clip"]: row["topic"] for row in map(json.loads, result.stdout.splitlines())} == {
        "new/common.wav": None,
        "new/silent.wav": None,
        "new/sport.wav": "sport",
        "new/weather.wav": "weather",
    }
    assert result.returncode
    assert "bad.wav: cannot be read" in result.stderr


def test_topics_that_cannot_be_learnt_are_refused_and_nothing_is_written(synthesise_word, tmp_path):
    same = [write_topic_clips(synthesise_word, "sport", voice) for voice in VOICES]
    for signal, problem in [
        ({"a": same}, "at least two topics"),
        ({"a": same, "b": [HISS * 0]}, "no speech was found in the clips of b"),
        ({"a": same, "b": same}, "no word recurs only in the clips of a, b"),
    ]:
        with pytest.raises(AirproofError, match=problem):
            learn_topics(signal, tmp_path / "model", 5)
    assert not any(tmp_path.iterdir())


def test_another_directory_is_not_overwritten(tmp_path):
    (tmp_path / "precious.wav").touch()
    with pytest.raises(AirproofError, match="is not a topic model"):
        learn_topics({"a": [], "b": []}, tmp_path, 5)


@pytest.mark.parametrize(("index", "problem"), [('{"format": 2}', "has format 2"), ("{", "is damaged")])
def test_a_wrong_topic_model_is_refused_by_name(tmp_path, index, problem):
    (tmp_path / "topics.json").write_text(index)
    with pytest.raises(AirproofError, match=problem):
        TopicClassifier(tmp_path)


def test_only_a_sample_of_a_long_topic_is_kept(synthesise_word, monkeypatch):
    monkeypatch.setattr(discovery, "MAX_WORDS_PER_TOPIC", 5)
    sampled = discovery.sample_words("sport", (write_topic_clips(synthesise_word, "sport", "m1") for _ in range(10)))
    assert len(sampled) == 5
    assert all(word.samples.base is None for word in sampled)


def test_real_arabic_words_are_distinguished_for_unseen_speakers(shared, tmp_path):
    words = shared / "audio" / "arabic-words"
    for path in words.glob("*/0000000[1-5]_NO_01.wav"):
        write_clip(tmp_path / path.parent.name / path.name, read_clip(path))
    spotter = load_examples(tmp_path, threshold=0.0)
    test_paths = sorted(words.glob("*/0000001[0-4]_NO_02.wav"))
    best = [
        max(spotter.find_matches(read_clip(path)), key=lambda match: match.confidence).keyword for path in test_paths
    ]
    assert len(test_paths) == 30
    assert sum(keyword == path.parent.name for keyword, path in zip(best, test_paths, strict=True)) >= 27
