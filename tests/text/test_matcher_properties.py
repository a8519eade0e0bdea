"""Compare the matcher with brute-force reference implementations."""

import random
from itertools import product

import pytest

from airproof.text.matcher import Matcher
from airproof.text.phrases import PhraseIndex
from airproof.text.spellings import get_spellings
from airproof.text.tokens import SYMBOLS, split_pieces, split_tokens

PLAIN = ["red", "Red,", "fox", "fox's", "hill", "red-fox", "Fox-Hill", "-", "lane", "the"]
NAMES = ["Nedbank", "ned bank", "5FM", "BMW", "AT&T", "ISA", "Bank of A", "McDonalds", "Canal+", "1.5", "الجزيرة",
         "Takealot", "A1", "fm", "McDonald's Bank", "Tanks", "ats", "Itsa", "taps", "The Bank",
         "ابن الجزيرة"]  # fmt: skip
SPEECH = """ned bank Ned-bank nedbank's five
5 5FM f m fm F.M. b w B.M.W. a t at and & AT&T is of mc donald's
McDonald's canal + plus 1.5 one point 1 - take lot الجزيرة والجزيرة وابن the it's tank's a's p's ta"""


def generate_speech(rng, vocabulary, length):
    words = rng.choices(vocabulary, k=length)
    return words, [index * 4000 + rng.choice([0, 0, -2000]) for index in range(length)]


def find_occurrences(phrase, words):
    """Return the start and stop word indexes of each occurrence of the tokens of `phrase`."""
    recognised = [(token, index) for index, word in enumerate(words) for token in split_tokens(word)]
    expected = phrase.split()
    return [
        (recognised[position][1], recognised[position + len(expected) - 1][1] + 1)
        for position in range(len(recognised))
        if [token for token, _ in recognised[position : position + len(expected)]] == expected
    ]


def search_brute_force(anchor, required, excluded, words, starts):
    def find_nearby(phrase, position):
        return [span for span in find_occurrences(phrase, words) if abs(starts[span[0]] - starts[position]) <= 30_000]

    def is_excluded(phrase, position):
        if f" {anchor} " in f" {phrase} ":
            return any(first <= position < last for first, last in find_nearby(phrase, position))
        return bool(find_nearby(phrase, position))

    return {
        first
        for first, _ in find_occurrences(anchor, words)
        if all(find_nearby(phrase, first) for phrase in required)
        and not any(is_excluded(phrase, first) for phrase in excluded)
    }


@pytest.mark.parametrize("seed", range(10))
def test_queries_find_what_a_brute_force_search_finds(seed):
    rng = random.Random(seed)

    def generate_phrases(count):
        return [" ".join(rng.choices(["red", "fox", "hill", "lane"], k=rng.randint(1, 3))) for _ in range(count)]

    total = 0
    for _ in range(20):
        queries = {
            anchor: (generate_phrases(rng.randint(0, 2)), generate_phrases(rng.randint(0, 2)))
            for anchor in generate_phrases(5)
        }
        matcher = Matcher(
            " ".join([f'+"{phrase}"' for phrase in (anchor, *required)] + [f'-"{phrase}"' for phrase in excluded])
            for anchor, (required, excluded) in queries.items()
        )
        words, starts = generate_speech(rng, PLAIN, 60)
        expected = [
            (position, name)
            for name, terms in queries.items()
            for position in search_brute_force(name, *terms, words, starts)
        ]
        assert sorted((first, hit.keyword) for first, hit in matcher.find_hits("X", words, starts)) == sorted(expected)
        total += len(expected)
    assert total > 50


@pytest.mark.parametrize("seed", range(10))
def test_any_chunking_gives_the_same_candidates_once_each_in_order(seed):
    rng = random.Random(seed)
    words, _ = generate_speech(rng, SPEECH.split(), 2000)
    whole = Matcher(NAMES).append_words([], words)
    matcher, recognised, chunked = Matcher(NAMES), [], []
    while (offset := len(recognised)) < len(words):
        chunked += matcher.append_words(recognised, words[offset : offset + rng.choice([0, 1, 1, 1, 2, 7])])
    assert recognised == words
    assert chunked == whole == sorted(set(whole))
    assert len(whole) > 100


@pytest.mark.parametrize("seed", range(5))
def test_candidates_miss_nothing_that_trying_every_position_finds(seed):
    words, _ = generate_speech(random.Random(seed), SPEECH.split(), 10_000)
    starts = list(range(len(words)))
    index = PhraseIndex(NAMES)
    expected = {position for position in starts if index.find_phrases(words, starts, position, 0, len(words))}
    assert expected <= set(index.find_candidates(words))
    assert len(expected) > 500


@pytest.mark.parametrize("seed", range(3))
def test_a_name_is_found_alike_alone_or_among_others_and_only_where_its_letters_are(seed):
    words, _ = generate_speech(random.Random(seed), [word for word in SPEECH.split() if word.isascii()], 3000)
    starts = list(range(len(words)))
    together = list(Matcher(NAMES).find_hits("X", words, starts))
    for name in NAMES:
        alone = list(Matcher([name]).find_hits("X", words, starts))
        assert alone == [(first, hit) for first, hit in together if hit.keyword == name.casefold()]
        for first, hit in alone:
            recognised = [piece for word in words[first : hit.last] for piece in split_pieces(word)]
            forms = [{part.text, "" if part.text in SYMBOLS else part.text + part.suffix} for part in recognised]
            assert any(
                spelling.text in "".join(letters) for letters in product(*forms) for spelling in get_spellings(name)
            )
