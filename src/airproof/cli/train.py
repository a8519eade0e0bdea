"""The `airproof train` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from airproof.cli import options
from airproof.cli.options import OutputFormat
from airproof.cli.output import print_note, write_rows

_METRIC_COLUMNS = ("hits", "error", "kappa", "auc", "station_auc", "calibration_error", "decided", "decided_error")


def run_train(
    out: Annotated[
        Path, Option("--out", metavar="DIR", help="The model's directory. One there is replaced, unless it is better.")
    ],
    input_paths: Annotated[
        list[Path] | None,
        Argument(metavar="[INPUT]...", help="Transcripts, directories or recordings tables.", show_default=False),
    ] = None,
    labels: options.LabelsFile = None,
    watchlist: Annotated[Path | None, Option(help="The watchlist that the labels were made with.")] = None,
    recipe: Annotated[str, Option(metavar="NAME|FILE", help="A shipped recipe, or a TOML file.")] = "default",
    reviews: Annotated[
        bool, Option("--reviews", help="Learn from the reviews in --db too. Implied by no INPUT.")
    ] = False,
    db: options.Database = options.DEFAULT_DB,
    run: options.Run = "live",
    model: Annotated[
        str | None,
        Option(metavar="DIR", help="The model in use, to compare with.", show_default="the one in --out, or starter"),
    ] = None,
    threads: Annotated[int, Option(min=1, help="Processor threads for boosting.")] = 2,
    station: options.Station = None,
    started_at: options.StartedAt = None,
    stations: options.Stations = None,
    timezone: options.Timezone = None,
    output_format: options.Format = OutputFormat.TABLE,
) -> None:
    """Train a model on labelled hits, or on the reviews in the database."""
    from airproof.ingest.watchlists import read_watchlist
    from airproof.services.transcripts import InputOptions
    from airproof.training.workflows.train import TrainOptions, train_model

    train_options = TrainOptions(
        output_directory=out,
        inputs=InputOptions(input_paths or (), station, started_at, timezone, stations),
        matcher=read_watchlist(watchlist, timezone) if watchlist and input_paths else None,
        labels=labels,
        recipe=recipe,
        include_reviews=reviews,
        db=db,
        run=run,
        baseline_model=model,
        thread_count=threads,
    )
    outcome = train_model(train_options, print_note)
    rows = ({**metrics, "model": name} for name, metrics in outcome.metrics)
    write_rows(rows, ("model", *_METRIC_COLUMNS), output_format)
    basis = ", building on the starter model" if outcome.is_built_on_starter else ""
    examples = f"{outcome.example_count:,} labelled hits"
    print_note(f"Saved {outcome.model_name} in {outcome.directory}, from {examples}{basis}.")
    print_note(outcome.conclusion)
    if outcome.retained_model_conclusion:
        print_note(f"Beside the model in {out}: {outcome.retained_model_conclusion}")
    if outcome.decided_error > options.DEFAULT_ACCEPTED_ERROR:
        print_note(
            f"{outcome.decided_error:.1%} of the held-out verdicts that needed no review were wrong, against the "
            f"{options.DEFAULT_ACCEPTED_ERROR:.0%} aimed for. If that holds in service, lower --accepted-error."
        )
    outcome.raise_if_worse()
