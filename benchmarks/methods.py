"""The default model's text scorers, beside the same methods served by gensim and scikit-learn."""

import time

import numpy as np
from gensim.models import Word2Vec
from gensim.models.phrases import Phrases
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from airproof.ingest.ground_truth import read_ground_truth
from airproof.ingest.watchlists import read_watchlist
from airproof.models.text import apply_scorers
from airproof.stream.monitor import extract_windows
from airproof.text.tokens import split_tokens
from airproof.training.recipes import load_recipe
from airproof.training.text import fit_scorers
from airproof.training.text.preprocessing import load_english_tables
from benchmarks import rig


class PeerPreprocessor:
    """One scorer's preprocessing, as lists of text."""

    def __init__(self, spec, windows):
        stop_words, self.lemmas = load_english_tables()
        self.spec, self.stop_words = spec, stop_words if spec.stop_words else ()
        self.phrases = Phrases([side for window in windows for side in self.iter_sides(window)]).freeze()

    def iter_sides(self, window):
        context_word_count, words = self.spec.context_word_count, window.words
        for side in (
            words[max(0, window.first - context_word_count) : window.first],
            words[window.last : window.last + context_word_count],
        ):
            yield [
                self.lemmas.get(token, token)
                for word in side
                for token in split_tokens(word)
                if token not in self.stop_words
            ]

    def __call__(self, window, *middle):
        before, after = (self.phrases[side] for side in self.iter_sides(window))
        return [*before[-(self.spec.window // 2) :], *middle, *after[: self.spec.window // 2]]


def fit_peer_scorers(specs, windows, truths):
    flag_preprocessor, tfidf_preprocessor = (PeerPreprocessor(specs[name], windows) for name in ("flag", "tfidf"))
    flagged = [
        flag_preprocessor(window, f"{window.keyword}.{truth}") for window, truth in zip(windows, truths, strict=True)
    ]
    vectors = Word2Vec(flagged, vector_size=specs["flag"].vector_size, min_count=1).wv
    tfidf = make_pipeline(
        TfidfVectorizer(analyzer=lambda window: tfidf_preprocessor(window, window.keyword)), LogisticRegression()
    )
    tfidf.fit(windows, truths)

    def score_flags(window):
        flags = f"{window.keyword}.True", f"{window.keyword}.False"
        if not all(flag in vectors for flag in flags) or not (
            words := [token for token in flag_preprocessor(window) if token in vectors]
        ):
            return np.nan
        return vectors.get_mean_vector(words) @ vectors.get_mean_vector(flags, np.array([1.0, -1.0]))

    return lambda batch: (list(map(score_flags, batch)), tfidf.predict_proba(batch))


def measure_microseconds(score, windows, batch_size):
    windows, durations = windows[: 300 * batch_size], []
    for _ in range(3):
        start_time = time.process_time()
        for first in range(0, len(windows), batch_size):
            score(windows[first : first + batch_size])
        durations.append(time.process_time() - start_time)
    return f"{1e6 * min(durations) / len(windows):.1f}"


def main():
    matcher, specs = read_watchlist(rig.WATCHLIST), load_recipe("default").scorers
    train, test = (list(extract_windows(rig.read_recordings(part), matcher)) for part in ("train", "test"))
    ground_truth = read_ground_truth(rig.CORPUS / "train/labels.csv")
    train = [window for window in train if window.mention in ground_truth]
    truths = np.array([ground_truth[window.mention] for window in train])
    scorers, peer = fit_scorers(specs, train, truths, np.arange(len(train))), fit_peer_scorers(specs, train, truths)
    rig.print_header("Hits a batch", "airproof, µs a hit", "gensim and scikit-learn, µs a hit")
    for batch_size in (1, 50, 1000):
        rig.print_row(
            batch_size,
            *(
                measure_microseconds(score, test, batch_size)
                for score in (lambda batch: apply_scorers(scorers, batch), peer)
            ),
        )


if __name__ == "__main__":
    main()
