"""Learn the preprocessing tables from training text: spaCy's stop words and lemmas, and gensim's phrases."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from gensim.models.phrases import Phrases

from airproof.models.text.spec import TextSpec
from airproof.schemas.windows import Window
from airproof.text.documents import Keys, hash_pairs, hash_token
from airproof.text.preprocessing import Preprocessor
from airproof.text.tokens import split_tokens
from airproof.training import spacy_data

PHRASE_MIN_COUNT = 5
PHRASE_THRESHOLD = 10.0


class FittedPreprocessor(NamedTuple):
    preprocessor: Preprocessor
    spellings: dict[int, str]
    """The text of every key that the training text gave, lemmas and phrases included. Never saved."""


@cache
def load_english_tables() -> tuple[frozenset[str], dict[str, str]]:
    """Return spaCy's stop words and its single-token lemmas."""
    stop_words, table = spacy_data.load_stop_words(), spacy_data.load_lookup_table("lemma_lookup")
    lemmas = {form: lemma.casefold() for form, lemma in table.items() if form.islower() and lemma.isalpha()}
    # spaCy's tokeniser would split "we're" and "don't" into two stop words each.
    endings = [word for word in stop_words if "'" in word]
    single_tokens = {word for word in stop_words if split_tokens(word) == (word,)}
    contractions = {word + ending for word in single_tokens | {"wo"} for ending in endings}
    return frozenset(single_tokens | contractions), lemmas


def extract_distinct_passages(
    windows: Sequence[Window], context_word_count: int
) -> tuple[list[list[str]], list[str | None]]:
    """Return the context words and language of each hit, excluding words of an earlier overlapping window."""
    ordered = sorted(windows, key=lambda window: (window.station, window.aired_at))
    passages: list[list[str]] = []
    last_start_by_station: dict[str, int] = {}
    for window in ordered:
        low, high = max(0, window.first - context_word_count), min(len(window.words), window.last + context_word_count)
        until = last_start_by_station.get(window.station, window.starts[low] - 1)
        passages.append(window.words[bisect_right(window.starts, until, low, high) : high])
        last_start_by_station[window.station] = max(until, window.starts[high - 1])
    return passages, [window.language for window in ordered]


def fit_preprocessor(
    spec: TextSpec, passages: Sequence[Sequence[str]], languages: Sequence[str | None]
) -> FittedPreprocessor:
    """Fit the preprocessing tables. Lemmas with no form in `passages` are dropped: no scorer has weights for them."""
    stop_words, lemmas = load_english_tables() if spec.stop_words or spec.lemmas else (frozenset(), {})
    stop_words, lemmas = stop_words if spec.stop_words else frozenset(), lemmas if spec.lemmas else {}
    recognised = {token for word in set().union(*passages) for token in split_tokens(word)}
    roots = {lemmas.get(token, token) for token in recognised}
    forms = sorted(form for form, lemma in lemmas.items() if lemma in roots or form in roots)
    spellings = {hash_token(token): token for token in sorted(recognised | roots | {lemmas[form] for form in forms})}
    tables = {
        "stop_words": np.unique(_hash_texts(list(stop_words))),
        "forms": _hash_texts(forms),
        "lemmas": _hash_texts([lemmas[form] for form in forms]),
        "phrases": _hash_texts([]),
    }
    if spec.phrases:
        sentences = Preprocessor(tables).encode_passages(passages, languages).to_lists()
        pairs = _find_phrases([[spellings[token_key] for token_key in sentence] for sentence in sentences])
        joined = hash_pairs(_hash_texts([first for first, _ in pairs]), _hash_texts([second for _, second in pairs]))
        spellings |= dict(zip(joined.tolist(), map("_".join, pairs), strict=True))
        tables["phrases"] = np.unique(joined)
    return FittedPreprocessor(Preprocessor(tables), spellings)


def _find_phrases(sentences: list[list[str]]) -> list[list[str]]:
    phrase_model = Phrases(sentences, min_count=PHRASE_MIN_COUNT, threshold=PHRASE_THRESHOLD, delimiter=" ")
    # gensim scores every pair that it has counted, but only pairs above `min_count` can pass the threshold.
    common = (
        phrase.split(" ") for phrase, count in phrase_model.vocab.items() if count > PHRASE_MIN_COUNT and " " in phrase
    )
    return [pair for pair in common if phrase_model.score_candidate(*pair, [])[1] is not None]


def _hash_texts(texts: Sequence[str]) -> Keys:
    return np.array([hash_token(text) for text in texts], np.uint32)
