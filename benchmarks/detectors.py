"""The published word-level error detectors against ours, on the two Kaldi stations: python -m benchmarks.detectors

Each learns from three folds of train/, takes its threshold from a fourth, and is measured on every word of the fifth,
numbers apart. The published classifiers are fitted for each station; ours is one network for all five.
"""

import numpy as np
from sklearn.metrics import f1_score, precision_recall_curve

from airproof.text.documents import hash_token
from airproof.training.detectors import fit_detector
from airproof.training.fitting import PipelineTrainer
from airproof.training.metrics import compute_auc
from airproof.training.recipes import load_recipe
from airproof.training.starter import read_corpus_examples
from benchmarks.rig import CORPUS, print_header, print_row

STATIONS = ("kaldi-rev", "kaldi-libri")


def score_word_errors(detector, rows):
    return rows.targets[:, 0] == 0, -detector.compute_log_odds(rows.inputs.T.astype(np.float32), rows.classes.T)[0]


def compute_metrics(detector, rows):
    precision, recall, thresholds = precision_recall_curve(
        *score_word_errors(detector, rows.select_rows(rows.folds == 1))
    )
    threshold = thresholds[(precision * recall / (precision + recall + 1e-12))[:-1].argmax()]
    is_error, error_scores = score_word_errors(detector, rows.select_rows(rows.folds == 0))
    return f"{f1_score(is_error, error_scores >= threshold):.3f}", f"{compute_auc(is_error, error_scores):.3f}"


examples = read_corpus_examples(CORPUS)
print_header("Detector", *(f"{station} {figure}" for station in STATIONS for figure in ("error F1", "AUC")))
for name in ("words-bayes", "words-network", "words-cart", "words-context", "default"):
    recipe = load_recipe(name)
    learner = PipelineTrainer(recipe, examples)
    words, lexicon, cells = learner.build_word_examples(every_word=True), learner.encoder.lexicon, []
    if recipe.words.classifier == "context":
        detector = fit_detector(
            recipe.words, learner.word_examples.select_rows(learner.word_examples.folds > 1), lexicon
        )
    for station in STATIONS:
        rows = words.select_rows(words.stations == hash_token(station))
        if recipe.words.classifier != "context":
            detector = fit_detector(recipe.words, rows.select_rows(rows.folds > 1), lexicon)
        cells += compute_metrics(detector, rows)
    print_row(name, *cells)
