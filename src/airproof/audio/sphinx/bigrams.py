"""Language models from a user's text, after Haznedaroğlu (2007), *Domain-specific keyword spotting*, chapter 3.

Each is a table of bigram counts over a small lexicon: the most frequent words of its text, and the keywords.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from math import log10
from pathlib import Path
from typing import TypeAlias

import regex

from airproof.audio.session_options import LanguageModel
from airproof.errors import InputError
from airproof.ingest.files import read_text
from airproof.text.tokens import SYMBOLS, split_pieces

Counts: TypeAlias = dict[tuple[str, str], float]
Phrase: TypeAlias = tuple[str, ...]

START, END = "<s>", "</s>"
MIN_KEYWORD_SENTENCES = 5
"""A keyword that is in fewer sentences than this also uses the sentences of its category."""

_SENTENCE_END = regex.compile(r"(?<=[.?!])\s+|\n")


def read_sentences(paths: Iterable[Path], names: Mapping[Phrase, str]) -> Iterator[list[str]]:
    """Yield the words of each sentence, with each phrase in `names` replaced by its value, longest first."""
    lengths: dict[str, set[int]] = defaultdict(set)
    for phrase in names:
        lengths[phrase[0]].add(len(phrase))
    for path in paths:
        for text in _SENTENCE_END.splititer(read_text(path)):
            parts = [piece for word in text.split() for piece in split_pieces(word) if piece.text not in SYMBOLS]
            words = [piece.text for piece in parts]
            sentence, index = [], 0
            while index < len(words):
                matching_lengths = (
                    n for n in lengths.get(words[index], ()) if tuple(words[index : index + n]) in names
                )
                size = max(matching_lengths, default=0)
                full_word = "'".join(filter(None, (parts[index].text, parts[index].suffix)))
                sentence.append(names[tuple(words[index : index + size])] if size else full_word)
                index += size or 1
            if sentence:
                yield sentence


def count_bigrams(
    text: Iterable[list[str]],
    model: LanguageModel,
    keywords: Sequence[str],
    categories: Mapping[str, Sequence[str]],
    general_weight: float,
) -> Counts:
    """Return the bigram counts for `model`. `categories` maps a keyword to words that occur in similar contexts."""
    keyword_set, indicators = set(keywords), {word for words in categories.values() for word in words}
    general: Counter[tuple[str, str]] = Counter()
    adapted: Counter[tuple[str, str]] = Counter()
    sentence_counts: Counter[str] = Counter()
    examples: dict[str, list[list[str]]] = defaultdict(list)
    for sentence in text:
        pairs = _list_bigrams(sentence)
        general.update(pairs)
        if sentence_keywords := keyword_set.intersection(sentence):
            adapted.update(pairs)
            sentence_counts.update(sentence_keywords)
        for indicator in indicators.intersection(sentence):
            examples[indicator].append(sentence)
    if absent := sorted(indicators - examples.keys()):
        raise InputError(f"--like: no sentence of the corpus has {absent[0]!r}")
    for keyword, words in categories.items():
        for indicator in words if sentence_counts[keyword] < MIN_KEYWORD_SENTENCES else ():
            for sentence in examples[indicator]:
                adapted.update(_list_bigrams([keyword if word == indicator else word for word in sentence]))
    if model is LanguageModel.ADAPTED:
        return dict(adapted)
    if model is LanguageModel.INTERPOLATED:
        return {pair: adapted[pair] + general_weight * general[pair] for pair in [*general, *adapted]}
    return dict(general)


def count_words(counts: Counts) -> dict[str, float]:
    """Return the count of each word, most frequent first."""
    totals: dict[str, float] = defaultdict(float)
    for (_, word), frequency in counts.items():
        totals[word] += frequency
    return dict(sorted(totals.items(), key=lambda item: (-item[1], item[0])))


def format_arpa(counts: Counts, lexicon: Sequence[str], bonuses: Mapping[str, float]) -> str:
    """Return a Witten-Bell back-off model in ARPA format. With empty `counts`, the distribution is uniform.

    A word's value in `bonuses` is added to each of its log10 probabilities, as a per-word insertion penalty.
    """
    word_counts = count_words(counts)
    weights = {word: word_counts.get(word, 0) + 1 for word in (END, *lexicon)}
    total = sum(weights.values())
    following: dict[str, dict[str, float]] = defaultdict(dict)
    for (previous, word), frequency in counts.items():
        if frequency and word in weights and (previous in weights or previous == START):
            following[previous][word] = frequency

    def format_score(word: str, probability: float) -> str:
        return f"{min(log10(probability) + bonuses.get(word, 0), 0):.4f}"

    unigrams, bigrams = [], []
    for previous in (START, *weights):
        successors = following.get(previous, {})
        type_count = sum(min(frequency, 1) for frequency in successors.values())
        backoff = type_count / (type_count + sum(successors.values())) if successors else 1.0
        unigram_score = "-99" if previous == START else format_score(previous, weights[previous] / total)
        unigrams.append(f"{unigram_score} {previous} {log10(backoff):.4f}")
        for word, frequency in successors.items():
            bigrams.append(
                f"{format_score(word, backoff * (frequency / type_count + weights[word] / total))} {previous} {word}"
            )
    bigrams = bigrams or [f"{format_score(END, weights[END] / total)} {START} {END}"]  # PocketSphinx requires one.
    header = ["\\data\\", f"ngram 1={len(unigrams)}", f"ngram 2={len(bigrams)}"]
    return "\n".join([*header, "", "\\1-grams:", *unigrams, "", "\\2-grams:", *bigrams, "", "\\end\\", ""])


def _list_bigrams(sentence: Sequence[str]) -> list[tuple[str, str]]:
    return list(pairwise((START, *sentence, END)))
