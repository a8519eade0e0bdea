"""The `airproof campaigns` commands."""

from typer import Typer

from airproof.cli import options
from airproof.cli.contract_options import add_contract_options
from airproof.cli.output import print_note, print_warnings
from airproof.services.contract_options import ContractOptions

app = Typer(help="Upload bookings to the desk.", no_args_is_help=True)


@app.command("upload")
@add_contract_options
def upload_bookings(
    bookings: options.BookingsFile, contract: ContractOptions, db: options.Database = options.DEFAULT_DB
) -> None:
    """Store a sheet of bookings, as the desk's Campaigns page does."""
    from airproof.services.campaigns import CampaignService
    from airproof.services.connections import open_database
    from airproof.services.contracts import load_contract

    parsed_contract = load_contract(contract)
    with open_database(db, create=True) as engine:
        summary = CampaignService(engine, parsed_contract).upload_bookings(bookings, "the command line")
    print_warnings(summary.warnings)
    print_note(summary.format_summary())
