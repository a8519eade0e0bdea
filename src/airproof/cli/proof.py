"""The `airproof proof` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from airproof.cli import options
from airproof.cli.contract_options import add_contract_options
from airproof.cli.output import print_note, print_warnings
from airproof.services.contract_options import ContractOptions


@add_contract_options
def run_proof(
    contract: ContractOptions,
    bookings: options.OptionalBookingsFile = None,
    out: Annotated[Path, Option(metavar="DIR", help="The directory for the reports.")] = Path("proof"),
    advertiser: Annotated[str | None, Option(help="Only this advertiser.")] = None,
    db: options.Database = options.DEFAULT_DB,
    run: options.Run = "live",
    as_of: options.AsOf = None,
) -> None:
    """Write a printable proof-of-airing report for each advertiser."""
    from airproof.services.contracts import ReconcileOptions, run_reconciliation
    from airproof.services.proof_files import write_proofs

    reconciliation = run_reconciliation(
        ReconcileOptions(db=db, bookings=bookings, contract=contract, run=run, as_of=as_of)
    )
    print_warnings(reconciliation.warnings)
    for path, totals in write_proofs(reconciliation, out, advertiser, str(bookings or "the desk")):
        print_note(f"{path}: {totals.format_summary()}")
