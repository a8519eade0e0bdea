"""The `airproof compare` command."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from airproof.cli import options
from airproof.cli.metric_tables import print_metric_caveats, write_tables
from airproof.cli.options import OutputFormat
from airproof.cli.output import print_note, write_rows
from airproof.errors import InputError
from airproof.text.escaping import format_printable

if TYPE_CHECKING:
    from airproof.schemas.windows import GroundTruth
    from airproof.services.run_comparison import RunComparison
    from airproof.store.comparison import StoredVerdict, VerdictPair
    from airproof.training.workflows.compare import PairedEvaluator

_MENTION_COLUMNS = ("station", "aired_at", "keyword", "change")
_VERDICT_COLUMNS = tuple(
    f"{run}_{name}" for run in ("first", "second") for name in ("verdict", "probability", "needs_review")
)
_METRIC_COLUMNS = (
    *("found", "hits", "kappa", "auc", "station_auc", "precision", "recall", "f1", "decided", "decided_error"),
)
_MAX_TABLE_ROWS = 20


def run_compare(
    first: Annotated[str, Argument(metavar="RUN", help="A run, such as live.", show_default=False)],
    second: Annotated[str, Argument(metavar="RUN", help="The run to compare it with.", show_default=False)],
    db: options.Database = options.DEFAULT_DB,
    labels: Annotated[
        Path | None, Option("--labels", help="Labels to measure both runs by.", show_default="the reviews")
    ] = None,
    model_directories: Annotated[
        list[Path] | None,
        Option(
            "--model", metavar="DIR", help="A run's model, to check it for training on these hits; may be repeated."
        ),
    ] = None,
    station: options.StationFilter = None,
    keyword: options.KeywordFilter = None,
    since: options.Since = None,
    until: options.Until = None,
    timezone: options.Timezone = None,
    metrics_only: Annotated[bool, Option("--figures", help="Print only the metrics.")] = False,
    output_format: options.Format = OutputFormat.TABLE,
) -> None:
    """Show two runs side by side: changed verdicts, and metrics against labels or reviews."""
    from airproof.ingest.ground_truth import read_ground_truth
    from airproof.services.connections import open_database
    from airproof.services.run_comparison import RunComparison
    from airproof.services.verdict_queries import VerdictQueryOptions
    from airproof.training.workflows.compare import PairedEvaluator

    query = VerdictQueryOptions(
        run=first, station=station, keyword=keyword, since=since, until=until, timezone=timezone
    )
    verdict_filter = query.parse_filter()
    with open_database(db) as engine:
        comparison = RunComparison(engine, verdict_filter, second, print_note)
        truths = comparison.select_truths(read_ground_truth(labels, timezone) if labels else None)
        truth_source = "label" if labels else "review"
        if not truths and (labels or metrics_only):
            raise InputError(f"no {truth_source} falls in the air time that the two runs share")
        evaluator = PairedEvaluator(comparison.runs, truths, model_directories or ()) if truths else None
        changes = comparison.iter_changes(evaluator.add_pair if evaluator else None)
        rows = (_build_row(pair, change, truths) for pair, change in changes)
        if metrics_only or output_format is OutputFormat.TABLE:
            first_rows = list(islice(rows, _MAX_TABLE_ROWS))
            omitted_count = sum(1 for _ in changes)
            if not metrics_only:
                _write_summary(comparison, first_rows, omitted_count)
        else:
            write_rows(rows, (*_MENTION_COLUMNS, *_VERDICT_COLUMNS, "label", "context"), output_format)
        if evaluator is None:
            print_note("No figures: none of these mentions has a review. Name a labels file with --labels.")
        elif metrics_only or output_format is OutputFormat.TABLE:
            if not metrics_only:
                print()
            _write_metrics(evaluator, f"{truth_source}s", output_format)
        for run, count in zip(comparison.runs, comparison.count_excluded_verdicts(), strict=True):
            if count > 0:
                print_note(f"Left out: {count:,} verdicts of {run}, outside the air time that the runs share.")


def _build_row(pair: "VerdictPair", change: str, truths: "GroundTruth") -> dict[str, Any]:
    from airproof.schemas.airtime import format_iso
    from airproof.services.verdict_queries import format_verdict

    def build_cells(verdict: "StoredVerdict | None") -> tuple[str | float | None, ...]:
        return (format_verdict(verdict.genuine), verdict.probability, verdict.needs_review) if verdict else (None,) * 3

    mention, first, second = pair
    latest = second or first
    assert latest
    return {
        **dict(
            zip(_MENTION_COLUMNS, (mention.station, format_iso(mention.aired_at), mention.keyword, change), strict=True)
        ),
        **dict(zip(_VERDICT_COLUMNS, (*build_cells(first), *build_cells(second)), strict=True)),
        "label": truths.get(mention),
        "context": latest.window.format_excerpt(),
    }


def _write_summary(comparison: "RunComparison", rows: Sequence[dict[str, Any]], omitted_count: int) -> None:
    print(format_printable(f"first: {comparison.runs[0]}, second: {comparison.runs[1]}"))
    counts = ({"change": change, "mentions": count} for change, count in comparison.change_counts.most_common())
    write_rows(counts, ("change", "mentions"), OutputFormat.TABLE)
    if rows:
        print()
        cells = ({**row, "first": row["first_probability"], "second": row["second_probability"]} for row in rows)
        write_rows(cells, (*_MENTION_COLUMNS, "first", "second", "label", "context"), OutputFormat.TABLE)
    if omitted_count:
        print_note(f"{omitted_count:,} more changes; --format csv lists them all.")


def _write_metrics(evaluator: "PairedEvaluator", truth_source: str, output_format: OutputFormat) -> None:
    rows, evaluation = evaluator.compute_metrics()
    write_tables(rows, ("station", "run"), (_METRIC_COLUMNS,), output_format)
    print_metric_caveats(evaluation)
    for warning in evaluator.iter_leakage_warnings(truth_source):
        print_note(warning)
