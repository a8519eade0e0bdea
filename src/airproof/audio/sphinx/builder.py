"""Build a spotter's lexicon and language model.

Each watchlist phrase becomes one word of the lexicon, so that it has its own probability. Short words match more audio
by chance than long ones, so a keyword's boost increases with its length.
"""

from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from pocketsphinx import Config, Decoder, NGramModel

from airproof.audio.session_options import LanguageModel, SphinxOptions
from airproof.audio.sphinx import bigrams
from airproof.audio.sphinx.keywords import LexiconKeyword, list_inflections, list_readings
from airproof.audio.sphinx.pronunciations import PronunciationDictionary, load_ngram_model
from airproof.audio.sphinx.spotter import SphinxSpotter
from airproof.errors import ConfigurationError, InputError
from airproof.text.tokens import split_tokens

BUNDLED_LEXICON = 30_000
CORPUS_LEXICON = 5000

_BUNDLED_WORDS = 72_547
_TYPICAL_PHONES, _MAX_PHONES = 6, 9
_TYPICAL_SCORE = 0.2
"""The score of a keyword of typical length in the bundled model.

It far exceeds the true probability, because a missed keyword is lost, whereas a false alarm can be rejected later.
"""
_TOTAL_SCORE = 10.0
"""The limit on the sum of the keywords' scores, so that a long watchlist does not displace ordinary words."""
_SEARCH = {"maxhmmpf": 3500, "fwdflat": False}


def build_spotter(phrases: Sequence[str], options: SphinxOptions) -> SphinxSpotter:
    if bool(options.corpus) == (options.model is LanguageModel.BUNDLED):
        raise ConfigurationError(
            f"--language-model {options.model} {'takes no' if options.corpus else 'needs a'} --corpus"
        )
    if options.like and options.model not in (LanguageModel.ADAPTED, LanguageModel.INTERPOLATED):
        raise ConfigurationError("--like needs a --corpus, and an adapted or interpolated language model")
    dictionary = PronunciationDictionary(options.pronunciations)
    phrase_readings = {phrase: list_readings(phrase, dictionary) for phrase in phrases}
    keywords = {keyword.token: keyword for phrase_keywords in phrase_readings.values() for keyword in phrase_keywords}
    if not keywords:
        raise InputError("--engine sphinx has no English pronunciation for any phrase of the watchlist")
    config = Config(lm=None, loglevel="FATAL", **_SEARCH)
    with TemporaryDirectory() as directory:
        if options.model is LanguageModel.BUNDLED:
            model, lexicon = dictionary.model, dictionary.words_by_frequency[: options.lexicon_size or BUNDLED_LEXICON]
            common = set(lexicon)
            keywords = {
                r.token: r for k in keywords.values() for r in list_inflections(k, dictionary, common)
            } | keywords
            lexicon += [word for keyword in keywords.values() for word in keyword.words if word in dictionary.known]
            _boost_keywords(model, keywords, options)
        else:
            text, lexicon = _build_corpus_model(
                keywords, _parse_categories(phrase_readings, options), dictionary, options
            )
            Path(directory, "model").write_text(text, encoding="utf-8")
            model = load_ngram_model(str(Path(directory, "model")))
        pronunciations = {word: dictionary.get_pronunciations(word) for word in lexicon} | {
            t: k.pronunciations for t, k in keywords.items()
        }
        lines = (
            f"{word}{f'({n + 1})' * bool(n)} {pronunciation}\n"
            for word in pronunciations
            for n, pronunciation in enumerate(pronunciations[word])
        )
        Path(directory, "lexicon").write_text("".join(lines), encoding="utf-8")
        config["dict"] = str(Path(directory, "lexicon"))
        decoder = Decoder(config)
    decoder.add_lm("spotter", model)
    decoder.activate_search("spotter")
    words = {token: keyword.words for token, keyword in keywords.items()}
    return SphinxSpotter(decoder, words, [phrase for phrase in phrases if not phrase_readings[phrase]])


def compute_bonus(keyword: LexiconKeyword, options: SphinxOptions) -> float:
    """Return the amount that is added to the log10 probability of `keyword`."""
    return options.length_bonus * (min(keyword.phone_count, _MAX_PHONES) - _TYPICAL_PHONES) - options.insertion_penalty


def _boost_keywords(model: NGramModel, keywords: Mapping[str, LexiconKeyword], options: SphinxOptions) -> None:
    """Add each keyword to `model` as a new word. Its component words retain their n-grams."""
    base_score = min(_TYPICAL_SCORE, _TOTAL_SCORE / len(keywords))
    for token, keyword in keywords.items():
        score = min(base_score * 10 ** compute_bonus(keyword, options), 1)
        model.add_word(token, score * _BUNDLED_WORDS)  # The weight multiplies a uniform probability.


def _build_corpus_model(
    keywords: Mapping[str, LexiconKeyword],
    like: Mapping[str, list[bigrams.Phrase]],
    dictionary: PronunciationDictionary,
    options: SphinxOptions,
) -> tuple[str, list[str]]:
    names = {phrase: " ".join(phrase) for phrases in like.values() for phrase in phrases}
    names |= {keyword.words: token for token, keyword in keywords.items()}
    categories = {token: [names[phrase] for phrase in phrases] for token, phrases in like.items()}
    text = bigrams.read_sentences(options.corpus, names)
    counts = bigrams.count_bigrams(text, options.model, list(keywords), categories, options.general_weight)
    pronounceable = (
        word
        for word in bigrams.count_words(counts)
        if word.replace("'", "").isalpha() and dictionary.get_pronunciations(word)
    )
    lexicon = list(islice(pronounceable, options.lexicon_size or CORPUS_LEXICON))
    if not lexicon:
        requirement = "names a keyword; try --like" if options.model is LanguageModel.ADAPTED else "has English words"
        raise InputError(f"no sentence of the corpus {requirement}")
    bonuses = {token: compute_bonus(keyword, options) for token, keyword in keywords.items()}
    return bigrams.format_arpa(
        {} if options.model is LanguageModel.NULL else counts, [*lexicon, *keywords], bonuses
    ), lexicon


def _parse_categories(
    phrase_readings: Mapping[str, list[LexiconKeyword]], options: SphinxOptions
) -> dict[str, list[bigrams.Phrase]]:
    like: dict[bigrams.Phrase, list[bigrams.Phrase]] = {}
    for phrase, _, name in (text.rpartition("=") for text in options.like):
        if phrase and split_tokens(phrase) not in map(split_tokens, phrase_readings):
            raise ConfigurationError(f"--like: {phrase!r} is not a phrase of the watchlist")
        if not split_tokens(name):
            raise ConfigurationError(f"--like: {name!r} is not a name")
        like.setdefault(split_tokens(phrase), []).append(split_tokens(name))
    return {
        k.token: like.get(split_tokens(phrase), like.get((), []))
        for phrase, phrase_keywords in phrase_readings.items()
        for k in phrase_keywords
    }
