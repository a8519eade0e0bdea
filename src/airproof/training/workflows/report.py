"""Measure recipes, window sizes and trained models on one corpus, and write an HTML report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from airproof.errors import AirproofError, ConfigurationError
from airproof.ingest.watchlists import read_watchlist
from airproof.models.storage import load_model
from airproof.services.transcripts import InputOptions, open_inputs
from airproof.training.report.assessment import ModelAssessment
from airproof.training.report.corpus import LabelledCorpus, check_overlap, read_corpus
from airproof.training.report.evaluator import ModelEvaluator
from airproof.training.report.experiments import ExperimentTrainer, plan_experiments
from airproof.training.report.page import ModelReport, ReportSetup
from airproof.training.workflows.evaluate import read_two_class_truths

_STARTER = "starter"


@dataclass(frozen=True, kw_only=True)
class ReportOptions:
    output_path: Path
    inputs: InputOptions
    watchlist: Path
    labels: Path | None
    training_paths: Sequence[Path]
    """If empty, recipes are trained on the first three quarters of `inputs`."""
    training_labels: Path | None
    recipes: Sequence[str]
    window_sizes: Sequence[int]
    models: Sequence[str]
    model_cache: Path | None
    """The directory in which trained models are saved for reuse. The default is beside `output_path`."""
    accepted_error: float


class ReportOutcome(NamedTuple):
    assessments: Sequence[ModelAssessment]
    warnings: Sequence[str]
    failures: Sequence[str]
    """One message for each recipe that could not be trained."""


def write_report(options: ReportOptions, report_progress: Callable[[str], None]) -> ReportOutcome:
    """Write `options.output_path`, and update it as each model is measured."""
    path, accepted_error = options.output_path, options.accepted_error
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise ConfigurationError(f"--out must name an .html file, not {path}")
    if options.training_labels and not options.training_paths:
        raise ConfigurationError("--train-labels needs --train, the recordings that they are of")
    default_recipes = ["default"] if options.training_paths or options.window_sizes else []
    trials = plan_experiments(options.recipes or default_recipes, options.window_sizes)
    specs = options.models or ([] if trials else [_STARTER])
    classifiers = {spec: load_model(None if spec == _STARTER else spec, accepted_error) for spec in specs}
    training, held_out, warning = _read_corpora(options, needs_training=bool(trials))
    assessor = ModelEvaluator(held_out)
    path.parent.mkdir(parents=True, exist_ok=True)
    setting = ReportSetup(
        len(held_out.recordings), assessor.group_count, str(training) if training else None, accepted_error
    )
    report = ModelReport(path, setting, [warning] if warning else [])

    names = [*(Path(spec).name for spec in classifiers), *(trial.name for trial in trials)]
    for spec, classifier in classifiers.items():
        name = Path(spec).name
        report.add_assessment(
            assessor.assess_model(name if name and names.count(name) == 1 else f"{spec} (given)", classifier)
        )
    failures = []
    if training:
        trainer = ExperimentTrainer(training, options.model_cache or path.with_name(f"{path.stem}-models"))
        for number, trial in enumerate(trials, start=1):
            report_progress(f"[{number}/{len(trials)}] {trial.name}")
            try:
                directory, seconds = trainer.train_experiment(trial)
                assessment = assessor.assess_model(trial.name, load_model(str(directory), accepted_error))
            except AirproofError as error:
                failures.append(f"{trial.name}: {error}")
                report.add_warning(f"{trial.name} is left out: {error}")
            else:
                assessment.recipe, assessment.window = trial.recipe.name, trial.window
                assessment.training_seconds, assessment.directory = seconds, directory
                report.add_assessment(assessment)
    return ReportOutcome(report.models, report.warnings, failures)


def _read_corpora(
    options: ReportOptions, needs_training: bool
) -> tuple[LabelledCorpus | None, LabelledCorpus, str | None]:
    """Return the training corpus, the held-out corpus, and a warning if the two overlap."""
    timezone = options.inputs.timezone
    matcher = read_watchlist(options.watchlist, timezone)
    truths = read_two_class_truths(options.labels, timezone)
    training_truths = read_two_class_truths(options.training_labels, timezone)
    held_out = read_corpus(open_inputs(options.inputs), matcher, truths)
    if options.training_paths:
        inputs = open_inputs(InputOptions(options.training_paths, timezone=timezone, stations=options.inputs.stations))
        training = read_corpus(inputs, matcher, training_truths)
        return training, held_out, check_overlap(training, held_out)
    if needs_training:
        training, held_out = held_out.split_by_time()
        return training, held_out, None
    return None, held_out, None
