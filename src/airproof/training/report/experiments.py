"""Train each recipe of a report once and save the model, so that an interrupted report can resume."""

import re
import time
from collections.abc import Sequence
from functools import cached_property
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from airproof.errors import ConfigurationError
from airproof.ingest.files import read_bytes
from airproof.models.recipe import ModelRecipe
from airproof.models.storage import save_model
from airproof.training.examples import TrainingExamples, collect_examples
from airproof.training.recipes import list_recipe_names, load_recipe
from airproof.training.report.corpus import LabelledCorpus

ALL_RECIPES = "all"
_DURATION_FILE_NAME = "training-seconds.txt"


class Experiment(NamedTuple):
    name: str
    recipe: ModelRecipe

    @property
    def window(self) -> int | None:
        """The window of its text scorers, if they share one."""
        sizes = {spec.window for spec in self.recipe.scorers.values()}
        return sizes.pop() if len(sizes) == 1 else None


def plan_experiments(names: Sequence[str], window_sizes: Sequence[int]) -> list[Experiment]:
    """Return one experiment per recipe and window size. A recipe with no text scorer gives one experiment."""
    experiments: dict[str, ModelRecipe] = {}
    for recipe_spec in (
        expanded_name for name in names for expanded_name in (list_recipe_names() if name == ALL_RECIPES else [name])
    ):
        recipe = load_recipe(recipe_spec)
        variants = {
            f"{recipe.name} at {size}": _resize_windows(recipe, size) for size in window_sizes if recipe.scorers
        }
        for name, variant in (variants or {recipe.name: recipe}).items():
            if experiments.setdefault(name, variant) != variant:
                raise ConfigurationError(
                    f"{recipe_spec}: another recipe is also called {recipe.name}; rename one of the files"
                )
    # Sort by data requirements, so that adjacent experiments share one pass over the recordings.
    return sorted(
        (Experiment(*experiment) for experiment in experiments.items()),
        key=lambda experiment: _get_data_requirements(experiment.recipe),
    )


class ExperimentTrainer:
    """Caches models in `directory` under a digest of their inputs, so that a stale model is never reused."""

    def __init__(self, corpus: LabelledCorpus, directory: Path) -> None:
        self._corpus, self._directory = corpus, directory
        self._examples: dict[tuple[bool, int], TrainingExamples] = {}

    def train_experiment(self, experiment: Experiment) -> tuple[Path, float]:
        """Return the model's directory, and the CPU-seconds that fitting it took, now or on an earlier run."""
        from airproof.training.fitting import fit_model

        digest = sha256(self._corpus_digest + msgspec.json.encode(experiment.recipe)).hexdigest()[:10]
        name = re.sub(r"\W+", "-", experiment.name)
        directory = self._directory / f"{name}-{digest}"
        if not (directory / _DURATION_FILE_NAME).is_file():
            examples = self._collect_examples(experiment.recipe)
            start = time.process_time()
            save_model(fit_model(experiment.recipe, examples).model, directory)
            temporary_path = directory / f"{_DURATION_FILE_NAME}.part"
            temporary_path.write_text(f"{time.process_time() - start:.1f}\n")
            temporary_path.replace(directory / _DURATION_FILE_NAME)
        return directory, float((directory / _DURATION_FILE_NAME).read_text())

    def _collect_examples(self, recipe: ModelRecipe) -> TrainingExamples:
        align, context_word_count = requirements = _get_data_requirements(recipe)
        if requirements not in self._examples:
            corpus = self._corpus
            self._examples = {
                requirements: collect_examples(
                    corpus.recordings, corpus.matcher, corpus.truths, context_word_count=context_word_count, align=align
                )
            }
        return self._examples[requirements]

    @cached_property
    def _corpus_digest(self) -> bytes:
        corpus = self._corpus
        identity = version("airproof"), corpus.matcher.fingerprint, sorted(corpus.truths.items())
        digest = sha256(msgspec.msgpack.encode(identity))
        for recording, reference in corpus.recordings:
            digest.update(msgspec.msgpack.encode((recording, reference and read_bytes(reference))))
        return digest.digest()


def _get_data_requirements(recipe: ModelRecipe) -> tuple[bool, int]:
    return recipe.words is not None, recipe.context_word_count


def _resize_windows(recipe: ModelRecipe, size: int) -> ModelRecipe:
    try:
        scorers = {
            name: msgspec.convert(msgspec.structs.asdict(spec) | {"window": size}, type(spec))
            for name, spec in recipe.scorers.items()
        }
    except msgspec.ValidationError as error:
        raise ConfigurationError(f"--window {size}: {error}") from None
    return replace(recipe, scorers=scorers)
