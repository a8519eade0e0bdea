"""The search by pronunciation."""

import random

import pytest

from airproof.text.pronunciation import measure_distance
from airproof.text.sound_alikes import SoundIndex, get_min_score, select_matches

ENGLISH = "and now if you want to know more about it you can go to {} today for all that you need this week"
SPANISH = "y ahora si quiere saber más sobre nuestras ofertas puede visitar {} hoy mismo para todo lo que necesita"


def search_text(phrase, text, hours=1):
    words = text.split()
    matches = select_matches(SoundIndex(words).search_phrase(phrase, get_min_score(hours)))
    return [" ".join(words[match.first : match.last]) for match in matches]


@pytest.mark.parametrize(
    ("phrase", "recognised"),
    [
        ("Citi", "city"),
        ("Knight Frank", "night franc"),
        ("Lowe's", "lows"),
        ("Colour Centre", "Color Center"),
        ("Quix Tyres", "Quicks Tires"),
        ("Veltrix", "Beltrex"),
        ("Nuvora", "Novara"),
        ("Kazoola", "Casula"),
        ("Fizzby", "Fisbee's"),
        ("Zyntel", "Sintel.com"),
        ("Carvana", "car vanna"),
        ("Bright Lane", "Brightlain"),
        ("UBS", "you be s"),
        ("4imprint", "for imprint"),
        ("Сбербанк", "Сбирбанк"),
    ],
)
def test_a_misrecognition_is_found_in_a_whole_daypart(phrase, recognised):
    assert search_text(phrase, ENGLISH.format(recognised), hours=4) == [recognised]


@pytest.mark.parametrize(
    ("phrase", "recognised"),
    [("Ford", "for"), ("Tide", "time"), ("Lowe's", "low"), ("Channel 4", "Channel 5"), ("Apex Tyres", "tires")],
)
def test_ordinary_speech_is_not_found(phrase, recognised):
    assert search_text(phrase, ENGLISH.format(recognised)) == []


def test_short_words_of_another_language_count_as_common():
    assert search_text("Puedo", ENGLISH.format("puede")) == ["puede"]
    assert search_text("Puedo", SPANISH.format("Movistar")) == []
    assert search_text("Movistar", SPANISH.format("Mobistar"), hours=4) == ["Mobistar"]


@pytest.mark.parametrize("words", [[], [""], ["…", "-"], ["9" * 200, "1st", "é" * 200, "水"]])
@pytest.mark.parametrize("phrase", ["h", "7", "Acme", "水水", "a" * 300, "1-800-FLOWERS", "AT&T"])
def test_unusual_words_and_phrases_have_no_match(words, phrase):
    assert list(SoundIndex(words).search_phrase(phrase, get_min_score(1))) == []


def test_similar_phones_cost_less_than_different_ones():
    assert 0 == measure_distance("bAt", "bAt") < measure_distance("bAt", "pAt") < measure_distance("bAt", "sAt") == 1


def test_the_score_bound_discards_no_plausible_match():
    generator = random.Random(0)
    syllables = ["an", "gee", "zor", "vex", "a", "the", "lo", "mart", "in", "key", "ro", "see", "tell", "Dan's"]

    def build_word():
        return "".join(generator.choices(syllables, k=generator.randint(1, 3)))

    index, min_score, match_count = SoundIndex([build_word() for _ in range(300)]), get_min_score(0), 0
    for phrase in (build_word() + generator.choice(syllables[:-1]) for _ in range(40)):
        expected = {match for match in index.search_phrase(phrase, -1000) if match.is_plausible(min_score)}
        assert set(index.search_phrase(phrase, min_score)) == expected, phrase
        match_count += len(expected)
    assert match_count > 50
