"""A small synthetic corpus with learnable false hits: they have low confidence, and follow "ek"."""

import random
from datetime import timedelta

from airproof.ingest.inputs import InputReader
from airproof.models.recipe import ModelRecipe, StackSpec, WordsSpec
from airproof.models.text import TextSpec
from airproof.text.matcher import Matcher
from airproof.training.examples import collect_examples
from tests.broadcasts import STARTED_AT

KEYWORDS = ["disney", "great day", "toyota"]
SPEECH = "the news and weather will follow after this short break so stay with us for more music on air".split()  # noqa: SIM905
FULL_RECIPE = ModelRecipe(
    "full",
    folds=2,
    scorers={"tfidf": TextSpec(window=5, stop_words=False, lemmas=False, phrases=False)},
    words=WordsSpec(features=("spelling", "confidence", "english", "corpus", "heard"), width=16),
    stack=StackSpec(
        ("words", "scorers", "metadata", "history", "confidence", "case", "timing", "english", "memory", "watchlist"),
        trees=60,
        depth=3,
        learning_rate=0.2,
        hidden_copies=1,
    ),
)


def write_corpus(directory, days=6, hits=25, seed=0, start_time=STARTED_AT):
    """Write a corpus in which two stations carry each day's programme, and return its recordings table path."""
    directory.mkdir(parents=True, exist_ok=True)
    generator, rows = random.Random(seed), ["path,station,started_at,reference"]
    for day in range(days):
        spoken, recognised = [], []
        for _ in range(hits):
            before = [generator.choice(SPEECH) for _ in range(8)]
            keyword, genuine = generator.choice(KEYWORDS).split(), generator.random() < 0.7
            spoken += [*before, *(["visit", *keyword] if genuine else ["ek", *["nie"] * len(keyword)])]
            recognised += [(word, generator.uniform(0.8, 1)) for word in (*before, "visit" if genuine else "ek")]
            recognised += [
                (word, generator.uniform(0.8, 1) if genuine else generator.uniform(0.1, 0.5)) for word in keyword
            ]
        (directory / f"{day}.txt").write_text(" ".join(spoken))
        (directory / f"{day}.ctm").write_text(
            "".join(
                f"r A {index * 0.4:.2f} 0.3 {word} {confidence:.2f}\n"
                for index, (word, confidence) in enumerate(recognised)
            )
        )
        started_at = (start_time + timedelta(days=day)).isoformat()
        rows += [f"{day}.ctm,{station},{started_at},{day}.txt" for station in ("North", "South")]
    (directory / "watchlist.txt").write_text("\n".join(KEYWORDS))
    (directory / "recordings.csv").write_text("\n".join(rows))
    return directory / "recordings.csv"


def generate_examples(directory, **corpus):
    return collect_examples(
        InputReader([write_corpus(directory, **corpus)]).iter_with_references(), Matcher(KEYWORDS), None
    )
