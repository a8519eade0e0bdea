from math import exp

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airproof.audio.session_options import LanguageModel, SphinxOptions
from airproof.audio.sphinx import bigrams
from airproof.audio.sphinx.builder import build_spotter, compute_bonus
from airproof.audio.sphinx.keywords import list_inflections, list_phrases, list_readings
from airproof.audio.sphinx.pronunciations import PronunciationDictionary, guess_pronunciations, load_ngram_model
from airproof.errors import AirproofError
from airproof.text.matcher import Matcher
from tests.audio.signals import read_clip

TEXT = [["we", "like", "_acme"], ["we", "like", "tea"], ["shares", "in", "ford", "rose"]]


@pytest.fixture(scope="module")
def dictionary():
    return PronunciationDictionary()


@pytest.fixture(scope="module")
def clip(shared):
    """In fourteen sixty-five Sweynheim and Pannartz began printing in the monastery of Subiaco near Rome."""
    return read_clip(shared / "audio" / "ljspeech" / "wavs" / "LJ001-0031.wav")


def test_unknown_words_are_pronounced():
    assert guess_pronunciations("shoprite")[0] == "SH AA P R AY T"
    assert "SH EH F ER" in guess_pronunciations("schoeffer")
    assert guess_pronunciations("ديزني") == []


@pytest.mark.parametrize(
    ("phrase", "words", "pronunciation"),
    [
        ("5FM", ("five", "fm"), "F AY V EH F EH M"),
        ("Marks & Spencer", ("marks", "and", "spencer"), "M AA R K S AH N D S P EH N S ER"),
        ("SABC", ("sabc",), "EH S EY B IY S IY"),
        ("Nestlé", ("nestle",), "N EH S L IY"),
        ("McDonald's", ("mc", "donald's"), "M AH K D AA N AH L D Z"),
        ("Ross's", ("ross's",), "R AA S IH Z"),
    ],
)
def test_a_phrase_has_its_spoken_pronunciation_and_a_matching_spelling(dictionary, phrase, words, pronunciation):
    keywords = list_readings(phrase, dictionary)
    assert pronunciation in [candidate for keyword in keywords for candidate in keyword.pronunciations]
    assert "".join(words) in ["".join(keyword.words) for keyword in keywords]
    for keyword in keywords:
        assert list(Matcher([phrase]).find_hits("A", keyword.words, [0] * len(keyword.words)))


def test_all_query_phrases_and_their_inflections_are_boosted(dictionary):
    assert list_phrases(Matcher(['Coke OR "Coca-Cola" +cold -diet']).entries) == ["Coke", "Coca-Cola", "cold"]
    (printing,) = list_readings("printing", dictionary)
    assert {("printed",), ("printer",)} <= {
        inflection.words for inflection in list_inflections(printing, dictionary, dictionary.known)
    }


def test_the_users_pronunciations_replace_the_rest(tmp_path):
    path = tmp_path / "say.txt"
    path.write_text("\ufeffBasle\tb aa1 l\r\n\r\nBasle(2) B AA Z AH L\r\n")
    assert PronunciationDictionary(path).pronounce_phrase(["basle"]) == ["B AA L", "B AA Z AH L"]
    path.write_text("basle B AA L\nbasle bahl\n")
    with pytest.raises(AirproofError, match="line 2: expected a word, then some of AA AE"):
        PronunciationDictionary(path)


def test_a_corpus_is_cut_into_sentences_with_each_phrase_as_one_word(tmp_path):
    (tmp_path / "a.txt").write_text("Buy Great Day Oats. It's a GREAT day!\nGreat")
    keywords = bigrams.read_sentences([tmp_path / "a.txt"], {("great", "day"): "_gd", ("great", "day", "oats"): "_gdo"})
    assert list(keywords) == [["buy", "_gdo"], ["it's", "a", "_gd"], ["great"]]


@pytest.mark.parametrize(
    ("model", "expected"), [("general", (2, 1, 0)), ("adapted", (1, 0, 1)), ("interpolated", (1.5, 0.25, 1))]
)
def test_each_model_counts_its_own_sentences(model, expected):
    counts = bigrams.count_bigrams(TEXT, LanguageModel(model), ["_acme", "_new"], {"_new": ["ford"]}, 0.25)
    assert tuple(counts.get(pair, 0) for pair in [("we", "like"), ("like", "tea"), ("in", "_new")]) == expected


@settings(max_examples=25)
@given(st.lists(st.lists(st.sampled_from("abcdz"), min_size=1), max_size=6), st.floats(0.01, 1))
def test_pocketsphinx_reads_a_model_whose_probabilities_sum_to_one(tmp_path_factory, text, weight):
    path = tmp_path_factory.getbasetemp() / "model.arpa"
    path.write_text(
        bigrams.format_arpa(bigrams.count_bigrams(text, LanguageModel.INTERPOLATED, ["a"], {}, weight), "abcde", {})
    )
    model = load_ngram_model(str(path))
    for before in ("<s>", *"abcde"):
        assert sum(exp(model.prob([word, before]) / 1e4) for word in ("</s>", *"abcde")) == pytest.approx(1, abs=0.02)


def test_a_long_keyword_is_penalised_less_than_a_short_one(dictionary):
    short, long = (
        compute_bonus(list_readings(phrase, dictionary)[0], SphinxOptions()) for phrase in ("Oz", "Mississippi")
    )
    assert short < 0 < long


def test_out_of_vocabulary_names_are_recognised_unless_penalised(clip, dictionary):
    phrases = ["Sweynheim", "Pannartz", "Subiaco", "near Rome", "Vodacom", "ديزني"]
    assert not {"sweynheim", "pannartz", "subiaco"} & dictionary.known.keys()
    spotter = build_spotter(phrases, SphinxOptions())
    recognised = {word.word: word for word in spotter.recognise_words(clip)}
    assert recognised.keys() >= {"sweynheim", "pannartz", "subiaco", "near", "rome", "printing"}
    assert "vodacom" not in recognised
    assert recognised["sweynheim"].start == pytest.approx(2.0, abs=0.3)
    assert recognised["near"].start + recognised["near"].duration == pytest.approx(recognised["rome"].start)
    assert spotter.unpronounceable == ["ديزني"]
    strict = build_spotter(phrases, SphinxOptions(insertion_penalty=20, lexicon_size=5000))
    assert "pannartz" not in [word.word for word in strict.recognise_words(clip)]


@pytest.mark.parametrize("model", ["null", "general", "adapted", "interpolated"])
def test_a_corpus_model_recognises_a_brand_absent_from_the_corpus(clip, tmp_path, model):
    corpus = tmp_path / "corpus.txt"
    corpus.write_text("In fourteen sixty five he began printing in the monastery of Cluny near Rome. Tea is hot.")
    like = ["Subiaco=Cluny"] if model in ("adapted", "interpolated") else []
    recognised = build_spotter(["Subiaco"], SphinxOptions(LanguageModel(model), [corpus], like=like)).recognise_words(
        clip
    )
    assert "monastery of subiaco near" in " ".join(word.word for word in recognised)


@pytest.mark.parametrize(
    ("model", "like", "cause"),
    [
        ("bundled", [], "takes no --corpus"),
        ("general", ["tea"], "--like needs"),
        ("adapted", [], "no sentence of the corpus names a keyword"),
        ("adapted", ["Ford"], "no sentence of the corpus has 'ford'"),
        ("adapted", ["Apex=tea"], "'Apex' is not a phrase of the watchlist"),
    ],
)
def test_invalid_options_raise_with_the_cause(tmp_path, model, like, cause):
    (tmp_path / "a.txt").write_text("We like tea.")
    with pytest.raises(AirproofError, match=cause):
        build_spotter(["Acme"], SphinxOptions(LanguageModel(model), [tmp_path / "a.txt"], like=like))
