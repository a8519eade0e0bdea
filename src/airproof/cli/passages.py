"""The `airproof passages` commands."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from airproof.cli import options
from airproof.cli.options import OutputFormat
from airproof.cli.output import print_note, write_rows
from airproof.errors import ConfigurationError

app = Typer(no_args_is_help=True, help="Label passages of recognised speech: advert, news, or what you choose.")

_TABLE_HELP = "A table of text and label, and optionally reference and group."
_MODEL_OPTION_NAMES = ("--passage-model", "--model")
"""A setting uses an option's first name. In settings, `model` is the model that scores hits."""
_CorrectSpelling = Annotated[
    bool, Option("--correct-spelling", help="Replace unknown words by the most similar known ones.")
]
_TunePenalty = Annotated[bool, Option("--tune", help="Choose the classifier's penalty on folds of the training text.")]


@app.command("train")
def train_passages(
    out: Annotated[Path, Option("--out", metavar="DIR", help="The model's directory. A model there is replaced.")],
    table: Annotated[Path | None, Argument(metavar="[TABLE]", help=_TABLE_HELP, show_default=False)] = None,
    recipe: Annotated[str, Option(metavar="NAME|FILE", help="A shipped recipe, or a TOML file.")] = "default",
    correction: _CorrectSpelling = False,
    tune: _TunePenalty = False,
    reviews: Annotated[
        bool, Option("--reviews", help="Learn from the labels that reviewers set in --db too. Implied by no TABLE.")
    ] = False,
    db: options.Database = options.DEFAULT_DB,
    run: options.Run = "live",
) -> None:
    """Train a passage model on labelled passages, or on reviewers' corrections."""
    from airproof.training.workflows.passages import PassageTrainOptions, train_passage_model

    train_options = PassageTrainOptions(
        output_directory=out.expanduser(),
        table=table,
        recipe=recipe,
        correct_spelling=correction,
        tune_penalty=tune,
        include_reviews=reviews,
        db=db,
        run=run,
    )
    counts, accuracy, inverse_penalty = train_passage_model(train_options, print_note)
    by_label = ", ".join(f"{count:,} {label}" for label, count in counts.most_common())
    print_note(f"Saved a passage model in {out.expanduser()}, from {counts.total():,} passages ({by_label}).")
    if accuracy is None:
        print_note(
            "They are too few to hold any out, so its accuracy is unknown and its probabilities are not calibrated."
        )
    else:
        print_note(f"It labelled {accuracy:.1%} of held-out passages correctly, with C = {inverse_penalty}.")


@app.command("classify")
def classify_passages(
    table: Annotated[Path, Argument(metavar="TABLE", help="A table with a text column.", show_default=False)],
    model: Annotated[Path, Option(*_MODEL_OPTION_NAMES, metavar="DIR", help="A passage model's directory.")],
    output_format: options.Format = OutputFormat.TABLE,
) -> None:
    """Give each row of a table its likeliest label, and that label's probability."""
    from airproof.ingest.passages import read_passages
    from airproof.models.passages import load_passage_model
    from airproof.progress import track_progress

    passage_model, passages = load_passage_model(model), read_passages(table)
    word_lists = (row.get_text("text").split() for row in track_progress(passages, "Classifying", len(passages)))
    rows = (
        {"id": row.get_text("id"), "label": label, "probability": probability, "text": row.get_text("text")}
        for row, (label, probability) in zip(
            passages, passage_model.predict_with_probabilities(word_lists), strict=True
        )
    )
    write_rows(rows, [*({"id"} & set(passages.columns)), "label", "probability", "text"], output_format)


@app.command("evaluate")
def evaluate_passages(
    table: Annotated[Path, Argument(metavar="TABLE", help=_TABLE_HELP, show_default=False)],
    model: Annotated[
        Path | None,
        Option(*_MODEL_OPTION_NAMES, metavar="DIR", help="A passage model to try on the whole table."),
    ] = None,
    recipes: Annotated[
        list[str] | None,
        Option(
            "--recipe",
            metavar="NAME|FILE",
            help="A recipe to cross-validate, or all; may be repeated.",
            show_default="default, with no --model",
        ),
    ] = None,
    correction: _CorrectSpelling = False,
    tune: _TunePenalty = False,
    folds: Annotated[int, Option(min=2, max=100, help="Folds of cross-validation.")] = 5,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Write confusion matrices and more as one HTML page.")
    ] = None,
    output_format: options.Format = OutputFormat.TABLE,
) -> None:
    """Measure a trained passage model, or compare recipes by cross-validation."""
    from airproof.training.passages.comparison import METRIC_NAMES
    from airproof.training.passages.report import render_passage_report
    from airproof.training.workflows.passages import PassageEvaluateOptions, evaluate_passage_models

    if report and (report.is_dir() or not report.parent.is_dir()):
        raise ConfigurationError(f"cannot write the report to {report}: name a file in a directory that exists")
    evaluate_options = PassageEvaluateOptions(
        table=table,
        model_directory=model,
        recipes=recipes or (),
        correct_spelling=correction,
        tune_penalty=tune,
        fold_count=folds,
    )
    trials = []
    try:
        for trial in evaluate_passage_models(evaluate_options, print_note):
            trials.append(trial)
    finally:  # If a recipe fails, the results of the earlier ones are still printed.
        if trials:
            write_rows(
                ({"model": trial.name, **trial.metrics} for trial in trials), ("model", *METRIC_NAMES), output_format
            )
        if trials and report:
            report.write_text(render_passage_report(trials, table.name), encoding="utf-8")
