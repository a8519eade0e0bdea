"""Rebuild the built-in starter model and its lexicon.

    python -m airproof.training.starter EARNINGS21_DIRECTORY GENERATED_CORPUS_DIRECTORY

models/generate_corpus.py writes the second directory.
"""

import re
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from airproof.ingest.ground_truth import read_ground_truth
from airproof.ingest.inputs import InputReader
from airproof.ingest.watchlists import read_watchlist
from airproof.models.lexicon import WORD_PROPERTIES
from airproof.models.storage import STARTER_DIRECTORY, load_starter_lexicon, save_model
from airproof.schemas.windows import WatchlistFeatures
from airproof.text.matcher import Matcher
from airproof.training.examples import TrainingExamples, collect_examples
from airproof.training.fitting import fit_model
from airproof.training.lexicon import build_lexicon
from airproof.training.recipes import load_recipe

GENERATED_WEIGHT = 4.0
"""The weight of a generated hit relative to one of Earnings-21, whose rare names are unlike broadcast speech."""
MAX_KEYWORD_ZIPF = 5.3
"""A more frequent word is seldom a brand."""
UNSPOKEN_KEYWORD_INTERVAL = 3
"""People mostly watch for words that do get said, so only every third word that was never said is a keyword."""


def read_corpus_examples(corpus: Path, split: str = "train") -> TrainingExamples:
    files, truths = InputReader([corpus / split / "recordings.csv"]), read_ground_truth(corpus / split / "labels.csv")
    examples = collect_examples(files.iter_with_references(), read_watchlist(corpus / "watchlist.txt"), truths)
    files.raise_failures()
    return examples


def read_generated_examples(corpus: Path, split: str = "train") -> TrainingExamples:
    """Return the hits of the brands, and of ordinary words, as a short watchlist gives them."""
    spoken, recognised = (_read_ordinary_words(corpus.glob(pattern)) for pattern in ("*/*.txt", "*/*.ctm"))
    keywords = spoken.union(sorted(recognised - spoken)[::UNSPOKEN_KEYWORD_INTERVAL])
    keywords.update((corpus / "brands.txt").read_text(encoding="utf-8").lower().splitlines())
    files = InputReader([corpus / split / "recordings.csv"])
    examples = collect_examples(files.iter_with_references(), Matcher(sorted(keywords)), None)
    files.raise_failures()
    for window in examples.windows:
        window.watchlist_features = WatchlistFeatures()
    return examples


def _read_ordinary_words(paths: Iterable[Path]) -> set[str]:
    lexicon = load_starter_lexicon()
    frequencies = lexicon.properties[WORD_PROPERTIES.index("written")]
    words = {word for path in paths for word in re.findall(r"[a-z']{4,}", path.read_text(encoding="utf-8").lower())}
    return {word for word in words if word.isalpha() and frequencies[lexicon.word_ids.get(word, 0)] <= MAX_KEYWORD_ZIPF}


def join_examples(earnings: TrainingExamples, generated: TrainingExamples) -> TrainingExamples:
    """Return the two corpora must not overlap in air time."""
    joined = TrainingExamples.from_windows(
        [*earnings.windows, *generated.windows],
        [*earnings.truths, *generated.truths],
        [*earnings.transcripts, *generated.transcripts],
    )
    return replace(joined, weights=np.repeat([1.0, GENERATED_WEIGHT], [len(earnings.truths), len(generated.truths)]))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    examples = join_examples(read_corpus_examples(Path(sys.argv[1])), read_generated_examples(Path(sys.argv[2])))
    model = fit_model(load_recipe("starter"), examples, lexicon=build_lexicon()).model
    save_model(model, STARTER_DIRECTORY)
    print(model.name, dict(model.metrics))
