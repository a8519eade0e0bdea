"""The `airproof reconcile` command."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from airproof.cli import options
from airproof.cli.contract_options import add_contract_options
from airproof.cli.options import OutputFormat
from airproof.cli.output import print_note, print_warnings, write_rows
from airproof.errors import ConfigurationError
from airproof.services.contract_options import ContractOptions

_TABLE_COLUMNS = ("booking", "station", "keyword", "status", "aired_at", "booked", "decided_by", "remarks")


@add_contract_options
def run_reconcile(
    contract: ContractOptions,
    bookings: options.OptionalBookingsFile = None,
    db: options.Database = options.DEFAULT_DB,
    output_format: options.Format = OutputFormat.TABLE,
    excel: Annotated[Path | None, Option(metavar="FILE", help="Write a workbook in place of the table.")] = None,
    run: options.Run = "live",
    as_of: options.AsOf = None,
) -> None:
    """List which booked spots aired: one row for each spot, and for each extra airing."""
    from airproof.reconciliation.local_time import format_local_iso
    from airproof.reports.finding_rows import COLUMNS, build_finding_row
    from airproof.reports.totals import sum_findings
    from airproof.reports.workbooks import build_findings_workbook
    from airproof.services.contracts import ReconcileOptions, run_reconciliation

    if excel and bookings and excel.resolve() == bookings.resolve():
        raise ConfigurationError(f"--excel would overwrite the bookings in {bookings}; name another file")
    reconciliation = run_reconciliation(
        ReconcileOptions(db=db, bookings=bookings, contract=contract, run=run, as_of=as_of)
    )
    print_warnings(reconciliation.warnings)
    if excel:
        excel.write_bytes(build_findings_workbook(reconciliation))
    findings = reconciliation.findings
    if output_format is not OutputFormat.TABLE:
        write_rows(map(build_finding_row, findings), COLUMNS, output_format)
    elif not excel:
        rows = (
            build_finding_row(finding, lambda at, zone: format_local_iso(at, zone, " ", "seconds"))
            for finding in findings
        )
        write_rows(map(_add_booked_times, rows), _TABLE_COLUMNS, output_format)
    print_note(sum_findings(findings).format_summary())


def _add_booked_times(cells: dict[str, Any]) -> dict[str, Any]:
    cells["booked"] = cells["from"] and f"{cells['date']} {cells['from']}-{cells['to']}"
    return cells
