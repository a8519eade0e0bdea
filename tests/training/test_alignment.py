import random

import pytest
from rapidfuzz.distance import Levenshtein

from airproof.training.alignment import align_words


def generate_words(count, seed):
    rng = random.Random(seed)
    vocabulary = ["".join(rng.choices("abcdefgh", k=5)) for _ in range(300)]
    return rng.choices(vocabulary, weights=[1 / rank for rank in range(1, 301)], k=count)


def test_case_punctuation_and_possessives_are_not_errors():
    alignment = align_words(["THE", "Yeti's", "well-known", "Disney", "mug."], "The Yeti, well known, dis nie mug")
    assert alignment.is_correct.tolist() == [True, True, True, False, True]
    assert alignment.is_scorable.all()


def test_numbers_unclear_audio_and_punctuation_are_not_scorable():
    words = ["up", "twenty", "and", "ron", "said", "-", "sew", "to", "us"]
    alignment = align_words(words, "up 20% and <inaudible> said so [laughter] to us")
    assert alignment.is_scorable.tolist() == [True, False, True, False, True, False, True, True, True]
    assert alignment.is_correct[alignment.is_scorable].tolist() == [True, True, True, False, True, True]


@pytest.mark.parametrize(
    ("reference", "spoken"),
    [
        ("we spoke to Conoco Phillips about it", True),
        ("we spoke to ConocoPhillips about it", True),
        ("we spoke to uh uh Conoco Phillips uh about it", True),
        ("we spoke to Monaco Phillips about it", False),
        ("we spoke to Conoco Phillipson about it", False),
        ("we spoke to [inaudible 00:31] about it", None),
        ("we spoke to some people about it and then, much later, Conoco Phillips", False),
    ],
)
def test_phrase_is_spoken_when_it_matches_near_aligned_position(reference, spoken):
    words = ["we", "spoke", "to", "conoco", "phillips", "about", "it"]
    if "later" in reference:
        words += ["and", "then", "much", "later", "conoco", "phillips"]
    assert align_words(words, reference).was_spoken(3, 5, ["conoco", "phillips"]) is spoken


def test_untranscribed_audio_is_not_scorable():
    words = generate_words(3000, seed=1)
    alignment = align_words(words, " ".join(words[500:1200] + words[2000:2500]))
    assert alignment.is_correct[alignment.is_scorable].all()
    assert 1190 <= alignment.is_scorable.sum() <= 1210


@pytest.mark.parametrize("seed", range(3))
def test_anchored_alignment_preserves_matches(seed):
    rng = random.Random(seed)
    spoken = generate_words(9000, seed)
    recognised = [rng.choice(["x", "y"]) if rng.random() < 0.2 else word for word in spoken if rng.random() > 0.05]
    expected_matches = sum(block.size for block in Levenshtein.editops(recognised, spoken).as_matching_blocks())
    assert align_words(recognised, " ".join(spoken)).is_correct.sum() >= expected_matches - 5


def test_empty_input_or_reference():
    assert align_words([], "some words").is_correct.size == 0
    assert align_words(["some", "words"], "").is_correct.tolist() == [False, False]
