"""The `airproof try` command."""

from collections.abc import Iterator
from typing import Annotated

from typer import Argument, Option

from airproof.cli import options
from airproof.cli.options import OutputFormat
from airproof.cli.output import print_note, write_rows

_COLUMNS = ("station", "aired_at", "keyword", "match", "context")


def run_try(
    query: Annotated[str, Argument(help="""A line of a watchlist, as in 'apple -"apple pie"'.""", show_default=False)],
    input_paths: options.InputPaths,
    station: options.Station = None,
    started_at: options.StartedAt = None,
    stations: options.Stations = None,
    timezone: options.Timezone = None,
    context: Annotated[int, Option("--context", min=0, max=200, help="Words to show on each side of a hit.")] = 6,
    output_format: options.Format = OutputFormat.TABLE,
) -> None:
    """Show what a query would match in recorded transcripts, before it goes live."""
    from airproof.schemas.airtime import format_iso
    from airproof.services.transcripts import InputOptions, QueryPreview

    preview = QueryPreview(query, InputOptions(input_paths, station, started_at, timezone, stations))

    def iter_rows() -> Iterator[dict[str, str]]:
        for window in preview.iter_windows(context):
            match = "loose" if window.loose else "exact"
            cells = (window.station, format_iso(window.aired_at), window.keyword, match, window.format_excerpt(context))
            yield dict(zip(_COLUMNS, cells, strict=True))

    hit_count = write_rows(iter_rows(), _COLUMNS, output_format)
    if preview.word_count or not preview.inputs.failures:
        hits = f"{hit_count:,} hit{'s' * (hit_count != 1)}"
        print_note(f"{hits} ({preview.loose_hit_count:,} loose) in {preview.word_count:,} words")
    preview.inputs.raise_failures()
