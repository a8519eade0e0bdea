"""Build the lexicon from public packages: wordfreq, spaCy's lookups, and PocketSphinx's words and trigrams."""

from importlib.resources import files
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from airproof.models.lexicon import (
    PAIR_FLOOR,
    PAIR_STEP,
    PROPERTY_STEP,
    WORD_PROPERTIES,
    Lexicon,
    compute_trigram_keys,
    pack_word_pairs,
)
from airproof.models.lookup import Array, LookupTable
from airproof.progress import track_progress
from airproof.text.tokens import split_tokens
from airproof.training.spacy_data import load_lookup_table

MAX_WORD_COUNT = 65_535
MAX_BIGRAM_COUNT = 800_000
MAX_TRIGRAM_COUNT = 500_000
SOUND_ALIKE_COUNT = 3
SOUND_ALIKE_BIGRAM_COUNT = 40_000
"""The number of most frequent bigrams that are candidate sound-alikes of a single word."""
PHONE_EDIT_COST = 0.75
"""The log10 odds penalty per unit of phone edit distance. A similar phone costs one unit, any other two."""
MAX_PHONE_DISTANCE = 4

_SIMILAR_PHONES = "AA AO AW OW|AE EH AH ER|IH IY EY Y|AY OY|UH UW W|P B|T D|K G|F V TH DH|S Z|SH ZH CH JH|M N NG|L R|HH"
_MIN_ZIPF = 1.0


class _BackoffLanguageModel(NamedTuple):
    """A back-off language model, in log10."""

    words: list[str]
    unigram_scores: Array
    backoff: Array
    left: Array
    right: Array
    bigram_scores: Array
    trigram_first_words: Array
    """The first word of each triple."""
    trigram_suffixes: Array
    """The pair that each triple ends with."""
    trigram_scores: Array


def build_lexicon() -> Lexicon:
    import wordfreq

    sphinx = Path(str(files("pocketsphinx"))) / "model" / "en-us"
    model = _read_sphinx_model(sphinx / "en-us.lm.bin")
    spoken = dict(zip(model.words, model.unigram_scores + 9, strict=True))
    written = {word: np.log10(share) + 9 for word, share in wordfreq.get_frequency_dict("en", "large").items()}
    max_frequency = {word: max(written.get(word, 0), spoken.get(word, 0)) for word in written | spoken}
    ranked = sorted(max_frequency, key=lambda word: (-max_frequency[word], word))
    plain = (
        token
        for token in ranked
        if split_tokens(token) == (token,) or (token.endswith("'s") and max_frequency[token] > 4.8)
    )
    words = ["", *islice((word for word in plain if not any(map(str.isdigit, word))), MAX_WORD_COUNT)]

    properties = {
        "written": np.array([written.get(word, _MIN_ZIPF) for word in words]),
        "spoken": np.array([spoken.get(word, _MIN_ZIPF) for word in words]),
    }
    word_ids = {word: index for index, word in enumerate(words)}
    id_map = np.array([word_ids.get(word, 0) for word in model.words], np.uint32)
    properties["backoff"] = np.zeros(len(words))
    properties["backoff"][id_map[id_map > 0]] = model.backoff[id_map > 0]
    left, right = id_map[model.left], id_map[model.right]
    joint = np.where((left > 0) & (right > 0), model.unigram_scores[model.left] + model.bigram_scores + 9, -np.inf)
    fit = model.bigram_scores - model.unigram_scores[model.right]

    # Rank bigrams by frequency times their squared difference from the back-off estimate.
    selected = np.argsort(-(10**joint) * (fit - model.backoff[model.left]) ** 2, kind="stable")[:MAX_BIGRAM_COUNT]
    keys = pack_word_pairs(left[selected], right[selected])
    codes = np.clip(np.round((fit[selected] - PAIR_FLOOR) / PAIR_STEP), 1, 255).astype(np.uint8)
    arrays = LookupTable(np.sort(keys), codes[keys.argsort()]).to_arrays("pairs") | _build_trigram_table(
        model, id_map
    ).to_arrays("triples")

    properties["name"], properties["acronym"], arrays["classes"] = _compute_case_statistics(words)
    pronunciations = _read_pronunciations(sphinx / "cmudict-en-us.dict", words)
    properties["phones"] = np.array([min(len(pronunciation) / 2, 15) for pronunciation in pronunciations])
    common = np.argsort(-joint, kind="stable")[:SOUND_ALIKE_BIGRAM_COUNT]
    frequency = (
        properties["written"] + np.where(properties["spoken"] > _MIN_ZIPF, properties["spoken"], properties["written"])
    ) / 2
    sound_alikes = _find_sound_alikes(pronunciations, frequency, left[common], right[common], joint[common])
    properties["rivals"], properties["homophones"] = sound_alikes.pop("all"), sound_alikes.pop("same")
    arrays["facts"] = np.clip(
        np.round([properties[name] / PROPERTY_STEP for name in WORD_PROPERTIES]), -127, 127
    ).astype(np.int8)
    arrays["words"] = np.frombuffer("\n".join(words).encode(), np.uint8)
    return Lexicon(arrays | sound_alikes)


def _build_trigram_table(model: _BackoffLanguageModel, id_map: Array) -> LookupTable:
    """Return the frequent trigrams whose probability exceeds their bigram estimate."""
    first, second, third = (
        model.trigram_first_words,
        model.left[model.trigram_suffixes],
        model.right[model.trigram_suffixes],
    )
    pairs = model.right * len(model.words) + model.left
    order = pairs.argsort()
    prefixes = order[np.searchsorted(pairs, second * len(model.words) + first, sorter=order).clip(max=len(pairs) - 1)]
    gain = model.trigram_scores - model.bigram_scores[model.trigram_suffixes]
    word_ids = id_map[[first, second, third]]
    importance = (
        10 ** (model.unigram_scores[first] + model.bigram_scores[prefixes] + model.trigram_scores)
        * gain
        * word_ids.all(axis=0)
    )
    selected = np.argsort(-importance, kind="stable")[:MAX_TRIGRAM_COUNT]
    keys, distinct = np.unique(compute_trigram_keys(*word_ids[:, selected]), return_index=True)
    return LookupTable(keys, np.clip(np.round(gain[selected][distinct] / PAIR_STEP), 1, 255).astype(np.uint8))


def _read_sphinx_model(path: Path) -> _BackoffLanguageModel:
    """Parse a bit-packed trigram trie, keyed last word first. PocketSphinx's API returns one n-gram at a time."""
    data = path.read_bytes()
    offset = len(b"Trie Language Model") + 1
    unigrams, bigrams, trigrams = np.frombuffer(data, "<u4", 3, offset).tolist()
    to_log10 = np.log10(1.0001)
    levels = np.frombuffer(data, "<f4", 3 << 16, offset + 16)
    offset += 16 + levels.nbytes
    unigram_records = np.frombuffer(data, [("score", "<f4"), ("backoff", "<f4"), ("next", "<u4")], unigrams + 1, offset)
    offset += unigram_records.nbytes
    unaligned: Array = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))

    def read_bits(start: Array, count: int) -> Array:
        values: Array = unaligned[start >> 3] >> (start & 7).astype(np.uint64) & np.uint64((1 << count) - 1)
        return values.astype(np.int64)

    word_bits, next_bits = unigrams.bit_length(), trigrams.bit_length()
    pair_bits = word_bits + 32 + next_bits
    pairs = offset * 8 + np.arange(unigram_records["next"][-1] + 1) * pair_bits
    next_triple = read_bits(pairs + word_bits + 32, next_bits)
    offset += ((bigrams + 1) * pair_bits + 7) // 8 + 8
    triples = offset * 8 + np.arange(next_triple[-1]) * (word_bits + 16)
    return _BackoffLanguageModel(
        words=[word.decode() for word in data.split(b"\0")[-unigrams - 1 : -1]],
        unigram_scores=unigram_records["score"][:-1] * to_log10,
        backoff=unigram_records["backoff"][:-1] * to_log10,
        left=read_bits(pairs[:-1], word_bits),
        right=np.repeat(np.arange(unigrams), np.diff(unigram_records["next"])),
        bigram_scores=levels[read_bits(pairs[:-1] + word_bits + 16, 16)] * to_log10,
        trigram_first_words=read_bits(triples, word_bits),
        trigram_suffixes=np.repeat(np.arange(len(pairs) - 1), np.diff(next_triple)),
        trigram_scores=levels[(2 << 16) + read_bits(triples + word_bits, 16)] * to_log10,
    )


def _compute_case_statistics(words: list[str]) -> tuple[Array, Array, Array]:
    """Return the share of each word's uses that are capitalised, the share in capitals, and its Brown cluster."""
    probabilities, clusters = load_lookup_table("lexeme_prob"), load_lookup_table("lexeme_cluster")
    forms = [(word, word.capitalize(), word.upper()) for word in words]
    frequencies = np.exp([[probabilities.get(form, -21.0) for form in variants] for variants in forms])
    shares = frequencies / frequencies.sum(axis=1, keepdims=True)
    cluster = [
        clusters.get(variants[best], 0) for variants, best in zip(forms, frequencies.argmax(axis=1), strict=True)
    ]
    classes = np.unique(cluster, return_inverse=True)[1].astype(np.uint16) + 1
    classes[0] = 0
    return 1 - shares[:, 0], shares[:, 2], classes


def _read_pronunciations(path: Path, words: list[str]) -> list[str]:
    """Return each word's phones as two characters each, family and phone, so similar phones have distance 1."""
    families = [family.split() for family in _SIMILAR_PHONES.split("|")]
    phones = [(phone, family) for family, members in enumerate(families) for phone in members]
    code = {phone: chr(33 + family) + chr(64 + index) for index, (phone, family) in enumerate(phones)}
    entries = (line.split() for line in path.read_text().splitlines())
    known = {word: "".join(code[phone] for phone in pronunciation) for word, *pronunciation in entries}
    return [known.get(word, "") for word in words]


def _find_sound_alikes(
    pronunciations: list[str], frequency: Array, left: Array, right: Array, pair_frequency: Array
) -> dict[str, Array]:
    """Return each word's most probable sound-alikes, their total odds, and the total odds of exact homophones."""
    has_pronunciation = np.array([bool(pronunciation) for pronunciation in pronunciations])
    single, paired = np.flatnonzero(has_pronunciation), has_pronunciation[left] & has_pronunciation[right]
    first, last = np.concatenate([single, left[paired]]), np.concatenate([single, right[paired]])
    reading_frequency = np.concatenate([frequency[single], pair_frequency[paired]])
    readings = [pronunciations[word] for word in single]
    readings += [pronunciations[a] + pronunciations[b] for a, b in zip(left[paired], right[paired], strict=True)]

    ends = np.zeros((2, SOUND_ALIKE_COUNT, len(pronunciations)), np.uint16)
    odds, total, homophone_odds = (
        np.full((SOUND_ALIKE_COUNT, len(pronunciations)), -6.0),
        np.full(len(pronunciations), -4.0),
        np.full(len(pronunciations), -4.0),
    )
    for block in track_progress(np.array_split(single, 50), "Comparing sounds"):
        queries = [pronunciations[word] for word in block]
        distances = cdist(
            queries, readings, scorer=Levenshtein.distance, score_cutoff=MAX_PHONE_DISTANCE, dtype=np.uint8
        )
        for word, distance in zip(block, distances, strict=True):
            near = np.flatnonzero(distance <= min(MAX_PHONE_DISTANCE, len(pronunciations[word]) // 2))
            near = near[(first[near] != word) & (last[near] != word)]
            relative_odds = reading_frequency[near] - PHONE_EDIT_COST * distance[near] - frequency[word]
            best = np.argsort(-relative_odds, kind="stable")[:SOUND_ALIKE_COUNT]
            ends[:, : len(best), word] = first[near[best]], last[near[best]]
            odds[: len(best), word] = relative_odds[best]
            total[word] = np.log10(1e-4 + (10**relative_odds).sum())
            homophone_odds[word] = np.log10(1e-4 + (10 ** relative_odds[distance[near] == 0]).sum())
    rounded = np.round(odds / PAIR_STEP).astype(np.int8)
    return {"rival_first": ends[0], "rival_last": ends[1], "rival_odds": rounded, "all": total, "same": homophone_odds}
