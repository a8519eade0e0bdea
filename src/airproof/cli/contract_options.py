"""The options for a contract's terms and the stations' time zones, shared by every command that reads bookings."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Option

from airproof.cli import options
from airproof.services.contract_options import ContractOptions, TermOptions


def add_contract_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the parameter `contract` of `command` with the options of `_build_contract_options`."""
    added = inspect.signature(_build_contract_options).parameters
    own = [parameter for parameter in inspect.signature(command).parameters.values() if parameter.name != "contract"]

    @wraps(command)
    def run_command(**arguments: Any) -> None:
        contract = _build_contract_options(**{name: arguments.pop(name) for name in added})
        command(contract=contract, **arguments)

    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in (*own, *added.values())]
    run_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run_command


def _build_contract_options(
    stations: options.Stations = None,
    timezone: options.Timezone = None,
    day_starts: Annotated[str, Option(metavar="TIME", help="When the broadcast day begins.")] = TermOptions.day_starts,
    tolerance: Annotated[
        str, Option(metavar="DURATION", help="How far outside its times a spot may air.")
    ] = TermOptions.tolerance,
    spot_length: Annotated[
        str, Option(metavar="DURATION", help="The length where a booking gives none.")
    ] = TermOptions.spot_length,
    wordless_gap: Annotated[
        str, Option(metavar="DURATION", help="On a feed without heartbeats, longer with no word is an outage.")
    ] = TermOptions.wordless_gap,
    make_good_days: Annotated[
        int, Option(min=0, max=366, help="How long after a missed spot it can be made good.")
    ] = TermOptions.make_good_days,
    extra_days: Annotated[
        int, Option(min=0, max=3660, help="List unused airings this far around the bookings.")
    ] = TermOptions.extra_days,
    strict_phrases: Annotated[bool, Option(help="An airing that lacks a must_say phrase fills no spot.")] = False,
    daypart: Annotated[
        list[str] | None, Option(metavar="NAME=FROM-TO", help="Add or change a daypart; may be repeated.")
    ] = None,
) -> ContractOptions:
    terms = TermOptions(
        day_starts=day_starts,
        tolerance=tolerance,
        spot_length=spot_length,
        wordless_gap=wordless_gap,
        make_good_days=make_good_days,
        extra_days=extra_days,
        strict_phrases=strict_phrases,
        dayparts=daypart or (),
    )
    return ContractOptions(terms, stations, timezone)
