"""Prices, percentages and phone numbers that are typed in one form and recognised in another."""

import random
import re

import pytest
from num2words import num2words

from airproof.text.matcher import Matcher, find_phrase
from airproof.text.phrases import PhraseIndex

# The forms in one row are the same amount. Forms in different rows are not.
AMOUNTS = [
    "$49.99|$49 .99|$ 49 . 99|49.99 dollars|49 dollars 99|forty nine dollars and ninety nine cents|USD49.99"
    "|forty-nine dollars, ninety-nine cents|49 dollars and 99 cents|forty nine point nine nine dollars",
    "$49|$49.00|forty nine dollars|49 bucks|forty-nine U.S. dollars",
    "$149.99|a hundred and forty nine dollars ninety nine|one forty nine dollars and ninety nine cents",
    "$49.09|forty nine dollars and nine cents|forty nine dollars oh nine",
    "£49.99|forty nine pounds ninety nine|49 pounds and 99 pence|GBP 49.99",
    "€49,99|49,99 €|49€99|49,99 euros|€49.99|forty nine euros ninety nine|49 ,99 €",
    "R49,99|R49.99|R 49.99|forty nine rand ninety nine|49 rand and 99 cents",
    "$0.99|ninety nine cents|99¢|99c|99 cents|$.99",
    "99p|£0.99|ninety nine p|ninety nine pence|99 pence",
    "£9.99|nine pounds ninety nine|9 pounds 99",
    "$1.99|a dollar ninety nine|one dollar and ninety nine cents",
    "$9|nine dollars",
    "$2|two dollars",
    "$2,000|$2 ,000|$2000|two thousand dollars|$2k|2 thousand dollars",
    "$500|five hundred dollars",
    "$1,500|fifteen hundred dollars|one thousand five hundred dollars|one thousand, five hundred dollars",
    "£120|a hundred and twenty pounds|one hundred twenty pounds|120 quid",
    "£20|twenty pounds",
    "€1.299,00|1 299 €|1.299 €|€1,299|one thousand two hundred and ninety nine euros",
    "R1 500|R1,500|fifteen hundred rand",
    "$1.5 million|$1,500,000|$1.5m|one point five million dollars|one and a half million dollars|$1 .5 million"
    "|a million and a half dollars",
    "$5 million|five million dollars",
    "$1.50|a dollar fifty",
    "$500,000|half a million dollars|five hundred thousand dollars",
    "5%|5 %|five percent|5 per cent|5.0%",
    "4.5%|4 .5 %|4,5%|four point five percent|four and a half percent|4 point 5 percent|four comma five percent",
    "25%|twenty five percent|twenty-five per cent",
    "4.25%|four point two five percent|four point twenty five percent|four and a quarter percent",
    "0.5%|nought point five percent|zero point five percent|half a percent",
    "105%|a hundred and five percent",
]


@pytest.fixture(scope="module")
def matcher():
    return Matcher(format_words for row in AMOUNTS for format_words in row.split("|"))


def find_hits(query, speech):
    words = speech.split()
    found = Matcher([query]).find_hits("5FM", words, range(0, 400 * len(words), 400))
    return [" ".join(words[first : hit.last]) for first, hit in found]


@pytest.mark.parametrize("row", AMOUNTS, ids=lambda row: row.split("|")[0])
def test_each_form_of_an_amount_matches_every_form_of_it_and_no_other_amount(row, matcher):
    expected = sorted(format_words.casefold() for format_words in row.split("|"))
    for recognised in row.split("|"):
        words = f"for just {recognised} today".split()
        found = [(first, hit.last, hit.keyword) for first, hit in matcher.find_hits("5FM", words, range(len(words)))]
        assert sorted(found) == [(2, len(words) - 1, keyword) for keyword in expected], recognised
        assert find_phrase(row.split("|")[0], words) == [2], recognised


@pytest.mark.parametrize(
    ("query", "recognised"),
    [
        ("$49.99", "forty nine ninety nine"),
        ("$49.99", "49.99"),
        ("$49.99", "forty-nine, ninety-nine"),
        ("$49.99", "$49. 99"),
        ("$29.99 a month", "29, 99 a month"),
        ("$29.99/month", "twenty nine ninety nine per month"),
        ("$29 a month", "twenty nine a month"),
        ("$149.99", "one forty nine ninety nine"),
        ("$199", "one ninety nine"),
        ("$1,299", "twelve ninety nine"),
        ("$9.05", "nine oh five"),
        ("forty nine ninety nine", "$49.99"),
        ("49.99", "forty nine dollars and ninety nine cents"),
        ("Win 1,000", "win a thousand"),
        ("from $9.99 to $19.99", "from nine ninety nine to nineteen dollars and ninety nine cents"),
        ("2 for $5", "two for five dollars"),
        ("0% APR", "zero percent a p r"),
        ("seulement 49,99 €", "seulement quarante-neuf euros quatre-vingt-dix-neuf"),
        ("20% Rabatt", "zwanzig Prozent Rabatt"),
        ("Audi R8", "audi r eight"),
        ("50 Cent", "fifty cent"),
        ("007", "double oh seven"),
        ("007", "double-O-7"),
        ("double oh seven", "007"),
        ("seven oh two", "702"),
        ("Radio 702", "radio 7 oh 2"),
        ("0800 555 111", "oh eight hundred, triple five, triple one"),
        ("0800 555 111", "zero eight double oh five double five one eleven"),
        ("0800 00 1066", "oh eight hundred double oh ten sixty six"),
        ("oh eight hundred triple five triple one", "0800 555111"),
        ("1-800-555-0199", "one eight hundred five five five oh one double nine"),
        ("1-800-555-0199", "1 -800 -555 -0199"),
        ("1-800-555-0199", "1.800.555.0199"),
        ("call (020) 7946 0000", "call oh two oh seven nine four six double oh double oh"),
        ("1-800-FLOWERS", "one eight hundred flowers"),
    ],
)
def test_a_number_matches_its_spoken_form(query, recognised):
    assert find_hits(query, f"then {recognised} and more") == [recognised]


@pytest.mark.parametrize(
    ("query", "speech"),
    [
        ("$49", "just $49 24 hours a day"),
        ("$49", "just $49 100% guaranteed"),
        ("$49", "forty nine dollars twenty percent off"),
        ("$49", "only $49. Ninety nine shops have it"),
        ("$20", "$10 $20 $30"),
        ("$200", "between one hundred and two hundred dollars"),
        ("20%", "buy one twenty percent off"),
        ("5%", "at this point five percent agree"),
        ("5%", "on channel 4. 5% agree"),
        ("Channel 4", "channel four twenty past six"),
        ("702", "702 702"),
        ("Save 19", "save 19.00 today"),
        ("Capital One", "capital one hundred million"),
    ],
)
def test_a_neighbouring_number_does_not_hide_a_match(query, speech):
    assert find_hits(query, speech)


@pytest.mark.parametrize(
    ("query", "speech"),
    [
        ("$49", "just forty nine ninety nine"),
        ("$49", "just 49, 99 a month"),
        ("$49", "forty nine percent"),
        ("$99", "just forty nine ninety nine"),
        ("$49.99", "one forty nine ninety nine"),
        ("$49.99", "49.99%"),
        ("$4,999", "49.99"),
        ("$2,000", "2,000 homes"),
        ("$2", "two of them"),
        ("$100", "five per cent"),
        ("US$49", "49 Canadian dollars"),
        ("only $19", "only nineteen days left"),
        ("5%", "five dollars"),
        ("5%", "five percentage points"),
        ("5p", "five p m"),
        ("20 €", "cent vingt euros"),
        ("50 Cent", "fifty cents"),
        ("702", "702 ,000 homes"),
        ("702", "seven hundred and two thousand"),
        ("360", "3 .60 a share"),
        ("007", "double oh eight"),
        ("5FM", "94 .5 FM"),
        ("5FM", "ninety-five f m"),
        ("5FM", "ninety four point five fm"),
        ("Channel 4", "channel four hundred"),
        ("Channel 20", "channel twenty-five"),
        ("0800 555 111", "oh eight hundred double five triple one"),
    ],
)
def test_part_of_a_number_or_another_unit_does_not_match(query, speech):
    assert find_hits(query, speech) == []


def test_a_required_phrase_with_amounts_may_have_any_length():
    phrase = "from $49 " + "terms and conditions apply " * 20 + "at 4.5%"
    words = phrase.replace("$49", "forty nine dollars").replace("4.5%", "four point five percent").split()
    assert find_phrase(phrase, words) == [0]


def test_a_pause_separates_two_numbers():
    words = ["forty", "nine", "dollars", "twenty", "people", "called"]
    assert find_phrase("$49", words, [0, 400, 800, 6000, 6400, 6800]) == [0]
    assert find_phrase("$49", words, [0, 400, 800, 1200, 1600, 2000]) == []


@pytest.mark.parametrize("seed", range(5))
def test_a_random_price_matches_only_its_own_value_and_currency(seed):
    rng = random.Random(seed)
    currencies = [("$", "dollars", "cents"), ("£", "pounds", "pence"), ("€", "euros", "cents"), ("R", "rand", "cents")]
    for _ in range(40):
        (sign, major, minor), (other_sign, _, _) = rng.sample(currencies, 2)
        whole, cents = rng.randrange(1, 10 ** rng.randint(1, 8)), rng.choice([0, rng.randrange(1, 100)])
        written = f"{sign}{whole:,}" + f".{cents:02}" * bool(cents)
        spoken = f"{num2words(whole)} {major}" + f" and {num2words(cents)} {minor}" * bool(cents)
        forms = [written, re.sub("(?=[.,])", " ", written), spoken, re.sub("[-,]| and", " ", spoken)]
        others = {
            written.replace(sign, other_sign),
            f"{sign}{whole + 1:,}.{cents:02}",
            f"{sign}{whole:,}.{(cents + 1) % 100:02}",
            *(
                f"{sign}{part}"
                for part in (whole % 100, whole % 1000, whole // 1000, whole, cents)
                if cents or part != whole
            ),
        }
        for recognised in forms:
            words = f"for {recognised} today".split()
            assert find_phrase(written, words) == find_phrase(spoken, words) == [1], (written, recognised)
            assert [other for other in others if find_phrase(other, words)] == [], recognised


@pytest.mark.parametrize("seed", range(5))
def test_a_random_phone_number_matches_however_it_is_read(seed):
    rng = random.Random(seed)

    def spell_out_run(run):
        name = rng.choice(["oh", "zero"]) if run[1] == "0" else num2words(run[1])
        return rng.choice([f"{name} " * len(run[0]), f"{['', 'double', 'triple'][len(run[0]) - 1]} {name} "])

    for _ in range(40):
        digits = "0" + "".join(rng.choices("00155899", k=9))
        words = ["call", *re.sub(r"(\d)\1{0,2}", spell_out_run, digits).split(), "now"]
        assert find_phrase(f"{digits[:4]} {digits[4:7]} {digits[7:]}", words) == [1], words
        assert find_phrase(f"{digits[:4]} {digits[4:6]}7 {digits[7:]}", words) == [], words


@pytest.mark.parametrize("seed", range(3))
def test_candidates_include_every_numeric_match_under_any_chunking(seed):
    rng = random.Random(seed)
    vocabulary = """a hundred half million one five forty nine ninety point oh double seven 5 49 .99 ,000 $ $49 R5 %
        percent dollars cents and only off . 0.5% 007 99p 1e999 ٥ 000000000000000000000000000005"""
    phrases = ["$49.99", "only $49", "5% off", "$100", "007", "99p", "R5", "0.5%", "$1", "$500,000", "5FM", "only five"]
    words = rng.choices(vocabulary.split(), k=500)
    starts, index = range(len(words)), PhraseIndex(phrases)
    expected = {position for position in starts if index.find_phrases(words, starts, position, 0, len(words))}
    recognised, chunked = [], []
    while (offset := len(recognised)) < len(words):
        chunked += index.append_words(recognised, words[offset : offset + rng.choice([1, 1, 2, 7])])
    assert chunked == sorted(set(chunked)) == index.find_candidates(words)
    assert expected <= set(chunked)
    assert len(expected) > 10


def test_a_word_that_begins_thousands_of_keywords_still_matches():
    matcher = Matcher(f"brand{number}x" for number in range(1000, 1300))
    words = ["brand", "twelve", "thirty", "four", "x", "or", "brand1077x"]
    assert [hit.keyword for _, hit in matcher.find_hits("5FM", words, range(len(words)))] == [
        "brand1234x",
        "brand1077x",
    ]
