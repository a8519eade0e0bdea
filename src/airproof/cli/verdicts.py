"""The `airproof verdicts` command."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from airproof.cli import options
from airproof.cli.options import OutputFormat
from airproof.cli.output import print_note, write_rows

_TABLE_COLUMNS = ("station", "aired_at", "keyword", "verdict", "probability", "review", "label", "context")
_LABEL_SAMPLE_ROW_COUNT = 500
"""The table has a `label` column only if one of its first rows has a label."""


def run_verdicts(
    db: options.Database = options.DEFAULT_DB,
    station: options.StationFilter = None,
    keyword: options.KeywordFilter = None,
    label: options.LabelFilter = None,
    since: options.Since = None,
    until: options.Until = None,
    timezone: options.Timezone = None,
    run: options.Run = "live",
    output_format: options.Format = OutputFormat.TABLE,
) -> None:
    """List stored verdicts, by station and air time."""
    from airproof.services.connections import open_run
    from airproof.services.verdict_queries import VerdictQueryOptions, export_verdicts, resolve_names
    from airproof.store.verdicts import COLUMNS, read_excerpts

    query = VerdictQueryOptions(
        run=run, station=station, keyword=keyword, label=label, since=since, until=until, timezone=timezone
    )
    verdict_filter = query.parse_filter()
    with open_run(db, run) as engine:
        verdict_filter, hint = resolve_names(engine, verdict_filter, print_note)
        if output_format is OutputFormat.TABLE:
            row_count = _write_table(read_excerpts(engine, verdict_filter))
        else:
            row_count = write_rows(export_verdicts(engine, verdict_filter), COLUMNS, output_format)
    if not row_count:
        print_note(f"no verdicts match{hint}")


def _write_table(verdicts: Iterator[dict[str, Any]]) -> int:
    rows = ({**row, "review": row["reviewer"] or ("needed" if row["needs_review"] else "")} for row in verdicts)
    first_rows = list(islice(rows, _LABEL_SAMPLE_ROW_COUNT))
    columns = [name for name in _TABLE_COLUMNS if name != "label" or any(row["label"] for row in first_rows)]
    return write_rows(chain(first_rows, rows), columns, OutputFormat.TABLE)
