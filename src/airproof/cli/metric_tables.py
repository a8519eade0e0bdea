"""Print evaluation metrics, for `evaluate`, `replay`, `compare` and `report`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from airproof.cli.options import OutputFormat
from airproof.cli.output import OutputRow, print_note, write_rows

if TYPE_CHECKING:
    from airproof.training.evaluation import Evaluation
    from airproof.training.workflows.evaluate import EvaluationOutcome

DECISION_COLUMNS = ("hits", "best_kappa", "false_caught", "calibration_error", "decided", "decided_error")
_AGREEMENT_COLUMNS = (
    *("labels", "found", "false_share", "error", "kappa", "auc", "station_auc", "precision", "recall", "f1"),
)
_SEARCH_COLUMNS = ("spoken", "missed", "rejected", "mention_recall", "twv", "max_twv", "search_twv")
_MIN_FOUND_SHARE = 0.9


def write_evaluation(outcome: "EvaluationOutcome", output_format: OutputFormat) -> None:
    """Print the metrics of all hits, of keywords unseen in training, and of each station."""
    evaluation = outcome.evaluation
    rows: list[dict[str, Any]] = [{"group": "all", "station": None, **evaluation.overall, **outcome.search_metrics}]
    if evaluation.unseen:
        rows.append({"group": "unseen", "station": None, **evaluation.unseen})
    for station in sorted({*evaluation.stations, *outcome.station_search_metrics}):
        metrics = {**evaluation.stations.get(station, {}), **outcome.station_search_metrics.get(station, {})}
        rows.append({"group": "station", "station": station, **metrics})
    scorer_columns = [f"{name}_{metric}" for name in evaluation.scorers for metric in ("auc", "scored")]
    search_columns = _SEARCH_COLUMNS if outcome.station_search_metrics else ()
    column_groups = (_AGREEMENT_COLUMNS, DECISION_COLUMNS, scorer_columns, search_columns)
    write_tables(rows, ("group", "station"), column_groups, output_format)
    print_metric_caveats(evaluation)
    if outcome.leakage_warning:
        print_note(f"This model {outcome.leakage_warning}")


def write_tables(
    rows: Sequence[OutputRow],
    key_columns: Sequence[str],
    column_groups: Sequence[Sequence[str]],
    output_format: OutputFormat,
) -> None:
    """Print one table for each of `column_groups`. CSV and JSON Lines have all the columns in one row."""
    if output_format is not OutputFormat.TABLE:
        columns = [*key_columns, *(column for group in column_groups for column in group)]
        write_rows(({column: row.get(column) for column in columns} for row in rows), columns, output_format)
        return
    for index, group in enumerate(filter(None, column_groups)):
        if index:
            print()
        columns = [*key_columns, *group]
        filled = [row for row in rows if any(column in row for column in group)]
        cells = ({column: "-" if row.get(column) is None else row[column] for column in columns} for row in filled)
        write_rows(cells, columns, output_format)


def print_metric_caveats(evaluation: "Evaluation") -> None:
    """Print why a metric is missing, or covers only part of the labels."""
    overall = evaluation.overall
    if overall["auc"] is None:
        only_class = "false" if overall["false_share"] else "true"
        print_note(f"Every label that was found is {only_class}: kappa and AUC need both true and false hits.")
    elif excluded := [station for station, row in evaluation.stations.items() if row["hits"] and row["auc"] is None]:
        print_note(f"Left out of station_auc, which needs both true and false hits: {', '.join(excluded)}.")
    if absent := [station for station, row in evaluation.stations.items() if not row["hits"]]:
        print_note(f"No label has a hit on {', '.join(map(repr, absent))}: is that how the inputs spell the station?")
    if (found_share := overall["found"] or 0.0) < _MIN_FOUND_SHARE:
        print_note(f"Only {found_share:.0%} of the labels have a verdict; the metrics cover those alone.")
