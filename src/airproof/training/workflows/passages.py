"""Train and evaluate passage models."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from airproof.errors import ConfigurationError, ModelError
from airproof.ingest.passages import read_labelled_passages
from airproof.models.model_directory import PASSAGE_MODEL_FORMAT
from airproof.models.passages import load_passage_model, save_passage_model
from airproof.models.passages.labelling import extract_passage
from airproof.schemas.airtime import HOUR
from airproof.schemas.passages import LabelledPassage, unify_labels
from airproof.services.connections import open_run
from airproof.store.database import describe_database
from airproof.store.labels import read_corrected_windows
from airproof.training.passages.comparison import PassageEvaluation, evaluate_passage_model, evaluate_passage_recipe
from airproof.training.passages.fitting import fit_passage_model
from airproof.training.passages.recipes import list_passage_recipe_names, load_passage_recipe


@dataclass(frozen=True, kw_only=True)
class PassageTrainOptions:
    output_directory: Path
    table: Path | None
    """Labelled passages, or None to train on the reviewers' corrections alone."""
    recipe: str
    correct_spelling: bool
    tune_penalty: bool
    include_reviews: bool
    db: str
    run: str


class PassageTrainingOutcome(NamedTuple):
    passage_counts: Counter[str]
    """By passage label."""
    accuracy: float | None
    """None if there were too few passages to hold any out."""
    inverse_penalty: float


@dataclass(frozen=True, kw_only=True)
class PassageEvaluateOptions:
    table: Path
    model_directory: Path | None
    recipes: Sequence[str]
    """Recipes to cross-validate. `all` stands for every shipped recipe."""
    correct_spelling: bool
    tune_penalty: bool
    fold_count: int


def train_passage_model(options: PassageTrainOptions, warn: Callable[[str], None]) -> PassageTrainingOutcome:
    """Train a passage model, and save it in `options.output_directory`."""
    recipe = load_passage_recipe(options.recipe, options.correct_spelling, options.tune_penalty)
    directory, table = options.output_directory, options.table
    PASSAGE_MODEL_FORMAT.check_destination(directory)
    if table is None and PASSAGE_MODEL_FORMAT.get_signature(directory):
        raise ConfigurationError(
            f"the model in {directory} would forget all but the corrections: "
            "name its TABLE with --reviews, or another --out"
        )
    listed = unify_labels(_read_table(table, warn)) if table else []
    use_corrections = options.include_reviews or not table
    corrected = _read_corrections(options.db, options.run, max(recipe.reaches)) if use_corrections else []
    passages = unify_labels([*listed, *corrected], (passage.label for passage in listed))
    model, held_out = fit_passage_model(recipe, passages)
    correct_count = sum(expected == predicted for expected, predicted in held_out)
    accuracy = round(correct_count / len(held_out), 4) if held_out else None
    save_passage_model(model, directory, {"passages": len(passages), "accuracy": accuracy})
    passage_counts = Counter(passage.label for passage in passages)
    return PassageTrainingOutcome(passage_counts, accuracy, model.recipe.inverse_penalties[0])


def evaluate_passage_models(
    options: PassageEvaluateOptions, warn: Callable[[str], None]
) -> Iterator[PassageEvaluation]:
    """Yield the results of the trained model, if any, and then of each recipe."""
    requested = options.recipes or ([] if options.model_directory else ["default"])
    names = dict.fromkeys(
        name for spec in requested for name in (list_passage_recipe_names() if spec == "all" else [spec])
    )
    recipes = [load_passage_recipe(name, options.correct_spelling, options.tune_penalty) for name in names]
    model = load_passage_model(options.model_directory) if options.model_directory else None
    passages = unify_labels(_read_table(options.table, warn), model.passage_labels if model else ())
    if model:
        yield evaluate_passage_model(str(options.model_directory), model, passages)
        if unknown := sorted({passage.label for passage in passages} - set(model.passage_labels)):
            warn(f"The model has no label {', '.join(unknown[:10])}, so it gets those passages wrong.")
    for recipe in recipes:
        yield evaluate_passage_recipe(recipe, passages, options.fold_count)


def _read_table(table: Path, warn: Callable[[str], None]) -> list[LabelledPassage]:
    passages, unlabelled_count = read_labelled_passages(table)
    if unlabelled_count:
        warn(f"{table}: {unlabelled_count:,} of the rows have no label, and are left out.")
    return passages


def _read_corrections(db: str, run: str, context_word_count: int) -> list[LabelledPassage]:
    with open_run(db, run) as engine:
        # Neighbouring hits share words, so each hour of a station is one cross-validation group.
        passages = [
            LabelledPassage(
                extract_passage(window, context_word_count),
                passage_label,
                group=f"{window.station} {window.aired_at // HOUR}",
            )
            for window, passage_label in read_corrected_windows(engine, run)
        ]
        if not passages:
            raise ModelError(
                f"{describe_database(engine.url)} has no corrected labels to learn from: set some, or name a TABLE"
            )
    return passages
