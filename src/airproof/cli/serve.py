"""The `airproof serve` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from airproof.cli import options
from airproof.cli.contract_options import add_contract_options
from airproof.cli.output import print_note
from airproof.services.contract_options import ContractOptions


@add_contract_options
def run_serve(
    contract: ContractOptions,
    db: options.Database = options.DEFAULT_DB,
    watchlist: Annotated[
        Path | None, Option("--watchlist", help="The monitors' watchlist, for reviewers to edit.")
    ] = None,
    model: options.ModelDirectory = None,
    audio: Annotated[
        list[Path] | None,
        Option(metavar="DIR", exists=True, file_okay=False, help="A directory of recordings to play; may be repeated."),
    ] = None,
    spot_checks: Annotated[
        float, Option(metavar="SHARE", min=0, max=0.05, help="The share of confident verdicts that is also reviewed.")
    ] = 0.02,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="The port to listen on; 0 takes a free one.")] = 8000,
    url: Annotated[str | None, Option(help="Where people reach the desk, if behind a proxy.")] = None,
) -> None:
    """Run the desk: review hits, see what aired against what was booked, and serve the API."""
    from airproof.services.contracts import load_contract, watch_stations_table
    from airproof.web.server import ServerOptions, run_server

    parsed_contract = load_contract(contract)
    server_options = ServerOptions(
        database_url=db,
        contract=parsed_contract,
        station_table=watch_stations_table(parsed_contract.zones, contract.stations),
        watchlist_path=watchlist,
        model=model,
        audio_directories=audio or (),
        spot_check_share=spot_checks,
        host=host,
        port=port,
        public_url=url,
    )
    run_server(server_options, print_note)
