"""The `airproof report` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from airproof.cli import options
from airproof.cli.metric_tables import DECISION_COLUMNS, print_metric_caveats, write_tables
from airproof.cli.options import OutputFormat
from airproof.cli.output import print_note
from airproof.errors import ModelError

if TYPE_CHECKING:
    from airproof.training.report.assessment import ModelAssessment

_TABLE_COLUMNS = (
    "model",
    "kappa",
    "kappa_low",
    "kappa_high",
    "best_kappa",
    "auc",
    "station_auc",
    "unseen_auc",
    "decided",
    "decided_error",
)

_TrainingPaths = Annotated[
    list[Path] | None,
    Option("--train", metavar="INPUT", help="Recordings to train on.", show_default="the inputs' first three quarters"),
]
_TrainingLabels = Annotated[
    Path | None, Option("--train-labels", help="The labels of --train.", show_default="its own labels or references")
]
_Recipes = Annotated[
    list[str] | None, Option("--recipe", metavar="NAME|FILE|all", help="A recipe to train; may be repeated.")
]
_WindowSizes = Annotated[
    list[int] | None,
    Option("--window", metavar="TOKENS", help="A window size to train each recipe at; may be repeated."),
]
_Models = Annotated[
    list[str] | None, Option("--model", metavar="DIR", help="A trained model, starter or none; may be repeated.")
]
_ModelCache = Annotated[
    Path | None,
    Option("--keep", metavar="DIR", help="Where trained models are kept, to be reused.", show_default="beside --out"),
]


def run_report(
    input_paths: options.InputPaths,
    watchlist: options.Watchlist,
    labels: options.LabelsFile = None,
    train: _TrainingPaths = None,
    train_labels: _TrainingLabels = None,
    recipes: _Recipes = None,
    windows: _WindowSizes = None,
    models: _Models = None,
    out: Annotated[Path, Option("--out", metavar="FILE", help="The HTML file to write.")] = Path("report.html"),
    keep: _ModelCache = None,
    accepted_error: options.AcceptedError = options.DEFAULT_ACCEPTED_ERROR,
    station: options.Station = None,
    started_at: options.StartedAt = None,
    stations: options.Stations = None,
    timezone: options.Timezone = None,
    output_format: options.Format = OutputFormat.TABLE,
) -> None:
    """Measure recipes, window sizes and trained models side by side, and write an HTML report."""
    from airproof.services.transcripts import InputOptions
    from airproof.training.workflows.report import ReportOptions, write_report

    report_options = ReportOptions(
        output_path=out,
        inputs=InputOptions(input_paths, station, started_at, timezone, stations),
        watchlist=watchlist,
        labels=labels,
        training_paths=train or (),
        training_labels=train_labels,
        recipes=recipes or (),
        window_sizes=windows or (),
        models=models or (),
        model_cache=keep,
        accepted_error=accepted_error,
    )
    assessments, warnings, failures = write_report(report_options, print_note)
    if assessments:
        rows = [_build_row(assessment) for assessment in assessments]
        write_tables(
            rows, (), [_TABLE_COLUMNS if output_format is OutputFormat.TABLE else list(rows[0])], output_format
        )
        print_metric_caveats(assessments[0].evaluation)
        for line in (*warnings, f"Wrote {out}"):
            print_note(line)
    if failures:
        raise ModelError(failures[0] + (f" (and {len(failures) - 1} more recipes failed)" if failures[1:] else ""))


def _build_row(assessment: "ModelAssessment") -> dict[str, Any]:
    overall, unseen = assessment.overall, assessment.unseen
    row: dict[str, Any] = {"model": assessment.name}
    for name in overall.samples:
        low, high = overall.get_interval(name) or (None, None)
        row |= {name: overall.metrics[name], f"{name}_low": low, f"{name}_high": high}
    row |= {f"unseen_{name}": unseen.metrics[name] if unseen else None for name in ("kappa", "auc")}
    row |= {name: overall.metrics[name] for name in DECISION_COLUMNS}
    directory = assessment.directory and str(assessment.directory)
    return row | {"window": assessment.window, "training_seconds": assessment.training_seconds, "folder": directory}
