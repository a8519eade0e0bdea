"""Fit a model on labelled hits or on reviews, compare it with the model in use, and save it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from airproof.errors import AirproofError, ConfigurationError, ModelError
from airproof.ingest.ground_truth import read_ground_truth
from airproof.models.model_directory import MODEL_FORMAT
from airproof.models.recipe import ModelRecipe
from airproof.models.storage import load_model, save_model
from airproof.progress import track_progress
from airproof.schemas.verdicts import LIVE, MentionClassifier
from airproof.schemas.windows import Window
from airproof.services.connections import open_run
from airproof.services.transcripts import InputOptions, open_inputs
from airproof.store.database import describe_database
from airproof.store.verdicts import read_reviewed_windows
from airproof.text.matcher import Matcher
from airproof.training.examples import TrainingExamples, collect_examples
from airproof.training.fitting import fit_model
from airproof.training.metrics import MetricValues
from airproof.training.model_comparison import compare_models
from airproof.training.recipes import load_recipe


@dataclass(frozen=True, kw_only=True)
class TrainOptions:
    output_directory: Path
    inputs: InputOptions
    """With no paths, the model is trained on reviews alone."""
    matcher: Matcher | None
    """The watchlist that finds the labelled hits in `inputs`."""
    labels: Path | None
    """The ground truth of `inputs`, or None to use their own labels or reference transcripts."""
    recipe: str
    include_reviews: bool
    db: str
    run: str = LIVE
    baseline_model: str | None = None
    """The model to compare with. The default is the one in `output_directory`, or else the starter."""
    thread_count: int = 2


@dataclass(frozen=True, kw_only=True)
class TrainingOutcome:
    model_name: str
    directory: Path
    """Where the model was saved: a sibling of the output directory if that holds a better model."""
    example_count: int
    is_built_on_starter: bool
    metrics: list[tuple[str, MetricValues]]
    """The name and held-out metrics of the new model and, if the comparison is fair, of the baseline."""
    decided_error: float
    """The error rate of the held-out verdicts that needed no review."""
    conclusion: str
    retained_model_conclusion: str | None
    """The comparison with the better model in the output directory, if that is not the baseline."""
    output_directory: Path

    def raise_if_worse(self) -> None:
        """Raise `ModelError` if the output directory retained its previous model."""
        if self.directory != self.output_directory:
            raise ModelError(
                f"{self.output_directory} keeps its model, which is better; "
                f"to replace it anyway, copy {self.directory} over it"
            )


def train_model(options: TrainOptions, warn: Callable[[str], None]) -> TrainingOutcome:
    """Train and save a model. It replaces the one in `options.output_directory`, unless that one is better."""
    recipe, directory = load_recipe(options.recipe), options.output_directory
    MODEL_FORMAT.check_destination(directory)
    examples = _collect_examples(options, recipe)
    if examples.unmatched_count:
        warn(f"{examples.unmatched_count:,} labels match no hit of this watchlist in these inputs, and are left out.")

    previous = _load_previous_model(directory)
    has_other_baseline = options.baseline_model and Path(options.baseline_model).resolve() != directory.resolve()
    baseline = load_model(options.baseline_model) if has_other_baseline else previous or load_model(None)

    fitted = fit_model(recipe, examples, options.thread_count)
    comparison = compare_models(fitted, examples, baseline)
    # A running monitor reloads whatever is saved in its directory, so a worse model is saved elsewhere.
    deciding = compare_models(fitted, examples, previous) if previous and previous.name != baseline.name else comparison
    if is_worse := bool(previous and deciding.is_worse):
        directory = directory.resolve().with_name(f"{directory.resolve().name}-worse")
    save_model(fitted.model, directory)
    return TrainingOutcome(
        model_name=fitted.model.name,
        directory=directory,
        example_count=len(examples.windows),
        is_built_on_starter=fitted.built_on_starter,
        metrics=comparison.rows,
        decided_error=fitted.model.metrics["decided_error"] or 0.0,
        conclusion=comparison.conclusion,
        retained_model_conclusion=deciding.conclusion if is_worse and deciding is not comparison else None,
        output_directory=options.output_directory,
    )


def _collect_examples(options: TrainOptions, recipe: ModelRecipe) -> TrainingExamples:
    has_inputs = bool(options.inputs.paths)
    if not has_inputs and options.labels:
        raise ConfigurationError("--labels needs the recordings that were labelled: name them as INPUT")
    reviews = _read_reviews(options.db, options.run) if options.include_reviews or not has_inputs else []
    if not has_inputs:
        return TrainingExamples.from_windows([window for window, _ in reviews], [genuine for _, genuine in reviews])
    if options.matcher is None:
        raise ConfigurationError("training on recordings needs --watchlist, to find the hits that were labelled")
    truths = read_ground_truth(options.labels, options.inputs.timezone) if options.labels else None
    inputs = open_inputs(options.inputs)
    recordings = track_progress(inputs.iter_with_references(), "Reading", len(inputs))
    try:
        return collect_examples(
            recordings,
            options.matcher,
            truths,
            recipe.context_word_count,
            recipe.words is not None,
            reviews,
            inputs.clip_truths,
        )
    finally:
        inputs.raise_failures()


def _read_reviews(db: str, run: str) -> list[tuple[Window, bool]]:
    with open_run(db, run) as engine:
        if not (reviews := list(read_reviewed_windows(engine, run))):
            raise ModelError(
                f"{describe_database(engine.url)} has no reviews to learn from: review some hits, or name INPUT"
            )
    return reviews


def _load_previous_model(directory: Path) -> MentionClassifier | None:
    """Return None if the model is absent, damaged or outdated: training is how a user replaces such a model."""
    try:
        return load_model(directory)
    except AirproofError:
        return None
