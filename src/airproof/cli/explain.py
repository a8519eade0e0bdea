"""The `airproof explain` command."""

from typing import Annotated, Any

from typer import Option

from airproof.cli import options
from airproof.cli.options import OutputFormat
from airproof.cli.output import print_note, write_rows
from airproof.text.escaping import format_printable

_COLUMNS = ("station", "aired_at", "keyword", "verdict", "probability", "needs_review", "context", "reasons", "model")


def run_explain(
    db: options.Database = options.DEFAULT_DB,
    model: options.ModelDirectory = None,
    station: options.StationFilter = None,
    keyword: options.KeywordFilter = None,
    label: options.LabelFilter = None,
    since: options.Since = None,
    until: options.Until = None,
    timezone: options.Timezone = None,
    run: options.Run = "live",
    accepted_error: options.AcceptedError = options.DEFAULT_ACCEPTED_ERROR,
    limit: Annotated[int, Option(min=1, help="The most verdicts to explain.")] = 20,
    output_format: options.Format = OutputFormat.TABLE,
) -> None:
    """Give a model's reasons for stored hits, in plain words. A doubtful word is marked (?)."""
    from airproof.schemas.airtime import format_iso
    from airproof.services.explanations import ExplainOptions, explain_verdicts
    from airproof.services.verdict_queries import VerdictQueryOptions, format_verdict

    query = VerdictQueryOptions(
        run=run, station=station, keyword=keyword, label=label, since=since, until=until, timezone=timezone
    )
    result = explain_verdicts(
        ExplainOptions(db=db, query=query, model=model, accepted_error=accepted_error, limit=limit), print_note
    )
    rows: list[dict[str, Any]] = []
    for verdict, context, reasons in result.explanations:
        mention = (verdict.window.station, format_iso(verdict.window.aired_at), verdict.window.keyword)
        decision = (format_verdict(verdict.genuine), verdict.probability, verdict.needs_review)
        rows.append(dict(zip(_COLUMNS, (*mention, *decision, context, reasons, verdict.model), strict=True)))
    if output_format is OutputFormat.TABLE:
        for row in rows:
            _print_explanation(row)
    elif output_format is OutputFormat.CSV:
        write_rows(({**row, "reasons": " ".join(row["reasons"])} for row in rows), _COLUMNS, output_format)
    else:
        write_rows(rows, _COLUMNS, output_format)
    if not rows:
        print_note(f"no verdicts match{result.hint}")
    elif result.is_truncated:
        print_note(f"More verdicts match: these are the first {limit}. Raise --limit, or narrow the search.")


def _print_explanation(row: dict[str, Any]) -> None:
    heading = "{station}  {aired_at}  {keyword}: {verdict} ({probability:.2f})".format(**row)
    print(format_printable(heading + (", needs review" if row["needs_review"] else "")))
    for line in (row["context"], *row["reasons"]):
        print(f"  {format_printable(line)}")
