"""The `airproof label` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from airproof.cli import options
from airproof.cli.options import OutputFormat
from airproof.cli.output import print_note, write_rows

_COLUMNS = ("station", "aired_at", "keyword", "label", "context")


def run_label(
    input_paths: options.InputPaths,
    watchlist: options.Watchlist,
    reference: Annotated[Path | None, Option("--reference", help="A person's transcript of a single input.")] = None,
    station: options.Station = None,
    started_at: options.StartedAt = None,
    stations: options.Stations = None,
    timezone: options.Timezone = None,
    output_format: options.Format = OutputFormat.CSV,
) -> None:
    """Label each hit true or false by a person's transcript: --reference, or a recordings table's reference column."""
    from airproof.ingest.watchlists import read_watchlist
    from airproof.schemas.airtime import format_iso
    from airproof.services.transcripts import InputOptions, open_inputs
    from airproof.training.workflows.label import LabellingJob

    matcher = read_watchlist(watchlist, timezone)
    inputs = open_inputs(InputOptions(input_paths, station, started_at, timezone, stations))
    job = LabellingJob(inputs, matcher, reference)
    rows = (
        dict(
            zip(_COLUMNS, (mention.station, format_iso(mention.aired_at), mention.keyword, truth, context), strict=True)
        )
        for mention, truth, context in job.iter_mentions()
    )
    write_rows(rows, _COLUMNS, output_format)
    if job.recording_count:
        counts = job.hit_counts
        print_note(
            f"{counts[True]:,} true and {counts[False]:,} false hits in {job.recording_count:,} recordings. "
            f"Left out: {counts[None]:,} hits in unclear audio, {job.unreferenced_count:,} recordings with no "
            f"reference. The recogniser missed {job.missed_mention_count:,} mentions."
        )
    job.raise_failures()
