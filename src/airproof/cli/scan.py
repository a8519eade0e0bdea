"""The `airproof scan` command."""

from airproof.cli import options
from airproof.cli.output import print_note


def run_scan(
    input_paths: options.InputPaths,
    watchlist: options.Watchlist,
    model: options.ModelDirectory = None,
    passage_model: options.PassageModelDirectory = None,
    db: options.Database = options.DEFAULT_DB,
    station: options.Station = None,
    started_at: options.StartedAt = None,
    stations: options.Stations = None,
    timezone: options.Timezone = None,
    accepted_error: options.AcceptedError = options.DEFAULT_ACCEPTED_ERROR,
) -> None:
    """Score the keyword hits in recorded transcripts, and store the verdicts."""
    from airproof.ingest.watchlists import read_watchlist
    from airproof.services.classifiers import ClassifierOptions
    from airproof.services.scanning import scan_inputs
    from airproof.services.transcripts import InputOptions, open_inputs

    inputs = open_inputs(InputOptions(input_paths, station, started_at, timezone, stations))
    matcher = read_watchlist(watchlist, timezone)
    classifier = ClassifierOptions(model, accepted_error, passage_model).load_classifier()
    summary, database = scan_inputs(inputs, matcher, classifier, db)
    for line in summary.describe_side_effects():
        print_note(line)
    if summary.word_count or not inputs.failures:
        print_note(f"{summary} in {database}")
    inputs.raise_failures()
