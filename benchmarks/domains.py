"""The starter model with no labels, on each kind of speech and on recognisers that it was not trained on.

    python -m benchmarks.domains [GENERATED_CORPUS_DIRECTORY]

With the directory that models/generate_corpus.py writes, it also measures the held-out readers, and trains the
starter's recipe once for each recogniser, leaving that one out. That takes about ten minutes.
"""

import sys
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from airproof.ingest.ground_truth import read_ground_truth
from airproof.ingest.inputs import InputReader
from airproof.ingest.watchlists import read_watchlist
from airproof.models.storage import load_model
from airproof.training.evaluation import build_outcomes, get_prediction
from airproof.training.examples import TrainingExamples, collect_examples
from airproof.training.fitting import fit_model
from airproof.training.recipes import load_recipe
from airproof.training.starter import join_examples, read_corpus_examples, read_generated_examples
from benchmarks.rig import CORPUS, print_header, print_row

NEWSHOUR = CORPUS.parent / "newshour"
METRIC_TITLES = {
    "false_share": "Error of accepting all",
    "error": "Error of `verdict`",
    "auc": "AUC",
    "calibration_error": "Calibration error",
    "decided": "Decided",
    "decided_error": "Their error",
}


def select_stations(examples, is_selected):
    mask = np.array([is_selected(window.station) for window in examples.windows])
    windows = [window for window, selected in zip(examples.windows, mask, strict=True) if selected]
    return TrainingExamples.from_windows(
        windows, examples.truths[mask], [t for t in examples.transcripts if is_selected(t.station)]
    )


def print_metrics(name, model, examples):
    metrics = build_outcomes(
        examples.truths, list(map(get_prediction, model.score_windows(examples.windows)))
    ).compute_metrics()
    print_row(
        name,
        f"{len(examples.truths):,}",
        *("" if metrics[key] is None else f"{metrics[key]:.3f}" for key in METRIC_TITLES),
    )


def list_stations(examples):
    return sorted({window.station for window in examples.windows})


def read_newshour():
    recordings = InputReader([NEWSHOUR / "recordings.csv"]).iter_with_references()
    return collect_examples(
        recordings, read_watchlist(NEWSHOUR / "watchlist.txt"), read_ground_truth(NEWSHOUR / "labels.csv")
    )


def measure_held_out_recognisers(generated_corpus, domains):
    """Return the two Whisper models are left out together."""
    recipe = replace(load_recipe("starter"), scorers={}, folds=2)
    training = read_corpus_examples(CORPUS), read_generated_examples(generated_corpus)
    print_header("Left out", "Hits", *METRIC_TITLES.values())
    for examples in (domains["Earnings calls"], domains["Readers"]):
        for name in dict.fromkeys(s.partition("-")[0] if "whisper" in s else s for s in list_stations(examples)):
            others = [select_stations(corpus, lambda s, name=name: not s.startswith(name)) for corpus in training]
            held_out = select_stations(examples, lambda s, name=name: s.startswith(name))
            print_metrics(name, fit_model(recipe, join_examples(*others)).model, held_out)


def main():
    generated_corpus = Path(sys.argv[1]) if sys.argv[1:] else None
    domains = {"Television news": read_newshour(), "Earnings calls": read_corpus_examples(CORPUS, "test")}
    if generated_corpus:
        domains["Readers"] = read_generated_examples(generated_corpus, "test")
    starter = load_model(None)
    print_header("Speech", "Hits", *METRIC_TITLES.values())
    for domain, examples in domains.items():
        print_metrics(domain, starter, examples)
        for station in list_stations(examples):
            print_metrics(f"  {station}", starter, select_stations(examples, station.__eq__))
    if generated_corpus:
        measure_held_out_recognisers(generated_corpus, domains)


if __name__ == "__main__":
    main()
