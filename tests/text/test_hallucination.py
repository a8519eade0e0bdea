import random

import pytest

from airproof.schemas.messages import Word
from airproof.text.hallucination import is_suspect_segment, mark_loops


def build_words(text, start=0.0, word_seconds=0.35):
    return [Word(token, start + index * word_seconds, word_seconds) for index, token in enumerate(text.split())]


def count_suspect(words):
    mark_loops(words)
    return sum(word.suspect for word in words)


@pytest.mark.parametrize(
    ("no_speech_prob", "compression_ratio", "avg_logprob", "expected"),
    [
        (0.02, 1.4, -0.2, False),
        (None, None, None, False),
        (0.7, 1.4, -0.2, False),
        (0.7, 1.4, -0.7, True),
        (0.9, 1.4, -0.2, True),
        (0.02, 3.1, -0.2, True),
        (0.02, 1.4, -1.3, True),
    ],
)
def test_segment_diagnostics(no_speech_prob, compression_ratio, avg_logprob, expected):
    assert is_suspect_segment("Shop at Harlow today.", no_speech_prob, compression_ratio, avg_logprob) is expected


def test_long_confident_segment_is_trusted_despite_no_speech_prob():
    assert not is_suspect_segment(" ".join(f"word{index}" for index in range(30)), 0.95, 1.35, -0.17)


def test_multibyte_script_has_a_higher_compression_limit():
    assert not is_suspect_segment("आज मौसम साफ रहेगा", 0.1, 2.8, -0.3)
    assert is_suspect_segment("आज मौसम साफ रहेगा", 0.1, 6.0, -0.3)


@pytest.mark.parametrize(
    "text",
    ["Call 1 800 555 0199. " * 4, "We will dance all night, " * 8, "No, no, no, no, no."],
)
def test_spoken_repetition_is_not_marked(text):
    assert count_suspect(build_words(text)) == 0


def test_repetition_faster_than_speech_is_marked():
    assert count_suspect(build_words("It is a good car. " * 3, word_seconds=0.02)) == 10


@pytest.mark.parametrize(("interval", "expected"), [(30, 12), (600, 0)])
def test_sentence_in_consecutive_decoding_windows_is_marked(interval, expected):
    words = [word for index in range(4) for word in build_words("Shop at Harlow today.", index * interval)]
    assert count_suspect(words) == expected


def test_loop_of_any_period_at_any_offset_keeps_only_its_first_repetition():
    generator = random.Random(1)
    for _ in range(200):
        period, offset = generator.randint(1, 40), generator.randint(0, 20)
        phrase = [f"p{index}" for index in range(period)]
        tokens = [*(f"a{index}" for index in range(offset)), *phrase * 12, "and", "then", "the", "news"]
        words = build_words(" ".join(tokens))
        mark_loops(words)
        assert [i for i, word in enumerate(words) if word.suspect] == [*range(offset + period, offset + 12 * period)]


@pytest.mark.parametrize("seed", range(5))
def test_a_loop_with_small_changes_is_suspect_and_its_neighbours_are_not(seed):
    generator, sentence = random.Random(seed), "visit Brindle Motors today for the best deals"
    loop = " ".join(f"{generator.choice(['And', 'So', 'Now', ''])} {sentence}" for _ in range(36)).split()
    before, after = ([f"{side}{index}" for index in range(50 + seed)] for side in ("before", "after"))
    words = [Word(text, 0.4 * index) for index, text in enumerate([*before, *loop, *after])]
    mark_loops(words)
    assert sum(word.word == "Brindle" and not word.suspect for word in words) == 1
    assert not any(word.suspect for word in words if word.word in before + after)


def test_speech_that_keeps_naming_one_brand_is_not_suspect():
    text = " ".join(f"at Brindle Motors today a{index} b{index} c{index}" for index in range(30))
    words = [Word(word, 0.4 * index) for index, word in enumerate(text.split())]
    mark_loops(words)
    assert not any(word.suspect for word in words)
