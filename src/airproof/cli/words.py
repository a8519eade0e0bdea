"""The `airproof words` command."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from airproof.cli import options
from airproof.cli.options import OutputFormat
from airproof.cli.output import write_rows

_COLUMNS = ("word", "start", "duration", "confidence", "approximate")


def run_words(
    source: Annotated[
        Path, Argument(metavar="INPUT", help="A transcript, directory or recordings table; - for standard input.")
    ],
    output_format: options.Format = OutputFormat.TABLE,
    station: options.Station = None,
    started_at: options.StartedAt = None,
    stations: options.Stations = None,
    timezone: options.Timezone = None,
) -> None:
    """Show a transcript as it is read: each word with its start, duration and confidence."""
    from airproof.services.transcripts import InputOptions, open_inputs

    input_paths = [Path("/dev/stdin") if source == Path("-") else source]
    inputs = open_inputs(InputOptions(input_paths, station, started_at, timezone, stations))
    transcripts = inputs.iter_transcripts()
    first_transcripts = list(islice(transcripts, 2))
    columns = list(_COLUMNS)
    if len(first_transcripts) > 1:
        columns += ["recording", "channel", "echo"]
    elif first_transcripts and len(first_transcripts[0][1].channels) > 1:
        columns += ["channel", "echo"]
    if any(word.suspect for _, transcript in first_transcripts for word in transcript.words):
        columns.append("suspect")

    def iter_rows() -> Iterator[dict[str, Any]]:
        for name, transcript in chain(first_transcripts, transcripts):
            for word, channel, echo in transcript.list_words():
                yield {
                    "word": word.word,
                    "start": word.start,
                    "duration": word.duration,
                    "confidence": word.confidence,
                    "approximate": word.approximate,
                    "suspect": word.suspect,
                    "recording": name,
                    "channel": channel,
                    "echo": echo,
                }

    if first_transcripts or not inputs.failures:
        write_rows(iter_rows(), columns, output_format)
    inputs.raise_failures()
