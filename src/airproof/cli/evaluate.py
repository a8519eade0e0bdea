"""The `airproof evaluate` command."""

from airproof.cli import options
from airproof.cli.metric_tables import write_evaluation
from airproof.cli.options import OutputFormat


def run_evaluate(
    input_paths: options.InputPaths,
    watchlist: options.Watchlist,
    labels: options.LabelsFile = None,
    model: options.ModelDirectory = None,
    accepted_error: options.AcceptedError = options.DEFAULT_ACCEPTED_ERROR,
    station: options.Station = None,
    started_at: options.StartedAt = None,
    stations: options.Stations = None,
    timezone: options.Timezone = None,
    output_format: options.Format = OutputFormat.TABLE,
) -> None:
    """Measure a model against labels: kappa, AUC, calibration, review load and missed mentions."""
    from airproof.ingest.watchlists import read_watchlist
    from airproof.models.storage import load_model
    from airproof.services.transcripts import InputOptions, open_inputs
    from airproof.training.workflows.evaluate import evaluate_model, read_two_class_truths

    truths = read_two_class_truths(labels, timezone)
    matcher = read_watchlist(watchlist, timezone)
    classifier = load_model(model, accepted_error)
    inputs = open_inputs(InputOptions(input_paths, station, started_at, timezone, stations))
    try:
        write_evaluation(evaluate_model(inputs, matcher, classifier, truths), output_format)
    finally:
        inputs.raise_failures()
