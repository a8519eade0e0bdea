"""Fit and compare searches by pronunciation on the misrecognised names of Earnings-21's training calls.

`python -m benchmarks.sound_alikes` prints the constants of `airproof.text.sound_alikes`. They are fitted on every
second call, and `benchmarks.candidates` reports on the other calls. The current constants select the matches to fit on,
so a refit gives slightly different values.
"""

import random
from collections import Counter
from functools import cache
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from airproof.ingest.inputs import InputReader
from airproof.ingest.watchlists import read_watchlist
from airproof.text.matcher import find_phrase
from airproof.text.pronunciation import pronounce_token
from airproof.text.sound_alikes import SoundFeatures, SoundIndex, select_matches
from airproof.text.tokens import split_tokens
from airproof.training.alignment import POSITION_TOLERANCE, align_words
from benchmarks.rig import CORPUS

MAX_REPEATS = 3
"""Misrecognitions of one name in one transcript, so that a company's own name does not dominate."""
ABSENT_NAME_COUNT = 30
SCORE_FLOOR = -9.0
"""Far below any threshold. Lower matches would only slow the fit."""
FALSE_SHARE = 0.04
"""The share of absent names that may have a match in one hour."""


class Transcript(NamedTuple):
    station: str
    words: list[str]
    hours: float
    misrecognitions: list[tuple[str, int, int]]
    """Each name that was said and not recognised, with the range of words in which it was said."""
    absent_names: list[str]


def read_transcripts(parity):
    """Yield each recogniser's transcript of the even (0) or odd (1) training calls."""
    matcher = read_watchlist(CORPUS / "watchlist.txt")
    names = sorted({entry.query for entry in matcher.entries})
    queries = {entry.keyword: entry.query for entry in matcher.entries}
    references = sorted((CORPUS / "train" / "references").iterdir())[parity::2]
    generator = random.Random(parity)
    for recording, path in InputReader([CORPUS / "train" / "recordings.csv"]).iter_with_references():
        if path not in references:
            continue
        words, reference = [word.word for word in recording.words], path.read_text()
        written, _, positions = zip(*align_words(words, reference).iter_reference_words(), strict=True)
        counts, misrecognitions = Counter(), []
        for index, hit in matcher.find_hits("", written, [0] * len(written)):
            name = queries[hit.keyword]
            first, last = (
                max(positions[index] - POSITION_TOLERANCE, 0),
                min(positions[hit.last - 1] + POSITION_TOLERANCE + 1, len(words)),
            )
            if written[index][:1].isupper() and counts[name] < MAX_REPEATS and not find_phrase(name, words[first:last]):
                counts[name] += 1
                misrecognitions.append((name, first, last))
        text = "".join(split_tokens(" ".join([reference, *words])))
        absent = [
            name for name in generator.sample(names, 4 * ABSENT_NAME_COUNT) if "".join(split_tokens(name)) not in text
        ]
        hours = recording.words[-1].start / 3600
        yield Transcript(recording.station, words, hours, misrecognitions, absent[:ABSENT_NAME_COUNT])


def collect_matches(transcripts):
    """Return the matches for each misrecognition, and the hours and matches for each absent name."""
    present, absent = [], []
    for transcript in transcripts:
        index = SoundIndex(transcript.words)
        present += [
            select_matches(
                SoundIndex(transcript.words[max(first - 15, 0) : last + 15]).search_phrase(name, SCORE_FLOOR, [span])
            )
            for name, first, last in transcript.misrecognitions
            for span in [(min(first, 15), min(first, 15) + last - first)]
        ]
        absent += [
            (transcript.hours, select_matches(index.search_phrase(name, SCORE_FLOOR)))
            for name in transcript.absent_names
        ]
    return present, absent


def fit_weights(present, absent):
    """Return the weights, and the score that `FALSE_SHARE` of absent names reach in an hour."""
    from sklearn.linear_model import LogisticRegression

    positives = [matches[0].features for matches in present if matches]
    negatives = [match.features for _, matches in absent for match in matches]
    labels = [True] * len(positives) + [False] * len(negatives)
    weights = LogisticRegression(C=10, max_iter=1000).fit(np.array(positives + negatives, float), labels).coef_[0]
    weights = weights.round(2)
    best_scores = [
        max((weights @ match.features for match in matches), default=-99) - np.log(hours) for hours, matches in absent
    ]
    return SoundFeatures(*weights.tolist()), round(float(np.quantile(best_scores, 1 - FALSE_SHARE)), 2)


def compare_encodings(transcripts, present, absent):
    """Return the recall of each approach at the threshold where `FALSE_SHARE` of absent names have a match."""
    from jellyfish import metaphone

    from airproof.audio.sphinx.pronunciations import guess_pronunciations

    phone_codes = {}

    def pronounce_with_espeak(token):
        phones = "".join(guess_pronunciations(token)[:1]).split()
        return "".join(phone_codes.setdefault(phone, chr(65 + len(phone_codes))) for phone in phones)

    encoders = {
        "Edit distance over letters": str,
        "Edit distance over Metaphone codes": metaphone,
        "Edit distance over eSpeak NG's phones": pronounce_with_espeak,
        "Edit distance over the dictionary's and the rules' phones": pronounce_token,
    }
    scores = {name: _score_by_encoding(transcripts, cache(encode)) for name, encode in encoders.items()}
    scores["The same phones with weighted edits, spelling and word frequency (shipped)"] = [
        [max((match.score for match in matches), default=-99) for matches in group]
        for group in (present, [matches for _, matches in absent])
    ]
    return {name: _interpolate_recall(*pair) for name, pair in scores.items()}


def _score_by_encoding(transcripts, encode):
    def score_names(names, words):
        codes = ["".join(map(encode, split_tokens(word))) for word in words]
        sequences = {"".join(codes[start : start + length]) for start in range(len(codes)) for length in range(1, 5)}
        expected = ["".join(map(encode, split_tokens(name))) for name in names]
        return cdist(expected, list(sequences), scorer=Levenshtein.normalized_similarity).max(axis=1).tolist()

    present, absent = [], []
    for transcript in transcripts:
        for name, first, last in transcript.misrecognitions:
            present += score_names([name], transcript.words[first:last])
        absent += score_names(transcript.absent_names, transcript.words)
    return present, absent


def _interpolate_recall(present, absent):
    from sklearn.metrics import roc_curve

    false_shares, recalls, _ = roc_curve([True] * len(present) + [False] * len(absent), [*present, *absent])
    return float(np.interp(FALSE_SHARE, false_shares, recalls))


if __name__ == "__main__":
    print("WEIGHTS = {}\nMIN_SCORE = {}".format(*fit_weights(*collect_matches(read_transcripts(0)))))
