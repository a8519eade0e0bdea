"""A trained passage model, and its directory."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct

from airproof.models.model_directory import PASSAGE_MODEL_FORMAT, pack_arrays, read_arrays
from airproof.models.passages.ngrams import Passages
from airproof.models.passages.recipe import PassageRecipe
from airproof.models.passages.scorers import build_passage_scorer
from airproof.models.text.arrays import Arrays, Floats
from airproof.models.text.spec import PositiveInt

_MAX_BATCH_WORDS = 150_000
_MAX_BATCH_PASSAGES = 4000


class PassageModel:
    """A passage classifier. Its probabilities are the softmax of the scores multiplied by `inverse_temperature`.

    Representations have unit length regardless of word count, so `inverse_temperature` is reduced for passages shorter
    than `typical_word_count`. Otherwise one rare word would count as much evidence as a whole advert.
    """

    def __init__(self, recipe: PassageRecipe, passage_labels: Sequence[str], arrays: Arrays) -> None:
        self.recipe, self.passage_labels, self.arrays = recipe, list(passage_labels), arrays
        self.inverse_temperature, self.typical_word_count = 1.0, 1
        self._scorer = build_passage_scorer(recipe, arrays)

    def score_passages(self, passages: Passages) -> Floats:
        """Return a matrix with one row per passage and one column per passage label."""
        return np.concatenate([np.empty((0, len(self.passage_labels))), *map(self._scorer, _split_batches(passages))])

    def predict_with_probabilities(self, passages: Iterable[Sequence[str]]) -> Iterator[tuple[str, float]]:
        """Return the most probable label of each passage, and its probability."""
        for batch in _split_batches(passages):
            scores, word_count = self._scorer(batch), np.array(list(map(len, batch)))[:, None]
            inverse_temperature = self.inverse_temperature * np.sqrt(
                np.clip(word_count, 1, self.typical_word_count) / self.typical_word_count
            )
            odds = np.exp(inverse_temperature * (scores - scores.max(axis=1, keepdims=True)))
            passage_labels = map(self.passage_labels.__getitem__, scores.argmax(axis=1).tolist())
            yield from zip(passage_labels, (1 / odds.sum(axis=1)).round(4).tolist(), strict=True)

    def predict_labels(self, passages: Iterable[Sequence[str]]) -> list[str]:
        return [passage_label for passage_label, _ in self.predict_with_probabilities(passages)]


def _split_batches(passages: Iterable[Sequence[str]]) -> Iterator[Passages]:
    batch, word_count = [], 0
    for passage in passages:
        batch.append(passage)
        word_count += len(passage)
        if word_count >= _MAX_BATCH_WORDS or len(batch) == _MAX_BATCH_PASSAGES:
            yield batch
            batch, word_count = [], 0
    if batch:
        yield batch


class _PassageModelSettings(Struct):
    format: int
    recipe: PassageRecipe
    labels: list[str]
    sharpness: float
    figures: dict[str, float | None]
    file: str
    usual_words: PositiveInt = 1


def save_passage_model(model: PassageModel, directory: Path, metrics: dict[str, float | None] | None = None) -> None:
    """Save `model` in `directory`, with its `metrics` on held-out training passages."""
    names, files = pack_arrays({"passages": model.arrays})
    settings = _PassageModelSettings(
        PASSAGE_MODEL_FORMAT.version,
        model.recipe,
        model.passage_labels,
        model.inverse_temperature,
        metrics or {},
        names["passages"],
        model.typical_word_count,
    )
    PASSAGE_MODEL_FORMAT.write_directory(
        directory, msgspec.json.format(msgspec.json.encode(settings), indent=1) + b"\n", files
    )


def load_passage_model(directory: Path) -> PassageModel:
    directory = directory.expanduser()

    def deserialise_model(text: bytes) -> PassageModel:
        settings = msgspec.json.decode(text, type=_PassageModelSettings)
        arrays = read_arrays(directory / Path(settings.file).name)
        model = PassageModel(settings.recipe, settings.labels, arrays)
        model.inverse_temperature, model.typical_word_count = settings.sharpness, settings.usual_words
        model.score_passages([["trial"]])  # Detect a mismatch of settings and arrays at load time.
        return model

    return PASSAGE_MODEL_FORMAT.read_directory(directory, deserialise_model)
