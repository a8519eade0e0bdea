"""Parse a contract's terms, and reconcile a file of bookings under them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from airproof.errors import InputError, NotFoundError
from airproof.file_signatures import get_file_signature
from airproof.ingest.bookings import read_bookings
from airproof.ingest.reloading import Reloadable
from airproof.ingest.schedules import DAYPARTS, Dayparts, parse_times, to_milliseconds
from airproof.ingest.stations import read_stations
from airproof.ingest.times import get_zone, parse_clock
from airproof.reconciliation.zones import StationZones
from airproof.schemas.airtime import DAY, HOUR, MINUTE, SECOND
from airproof.schemas.bookings import Reconciliation, Terms
from airproof.schemas.verdicts import LIVE
from airproof.services.campaigns import Contract
from airproof.services.connections import open_run
from airproof.services.contract_options import ContractOptions, TermOptions
from airproof.services.option_values import parse_duration_option, parse_option, parse_time_option
from airproof.services.reconciliation import reconcile_bookings
from airproof.store.bookings import read_all_bookings
from airproof.store.database import describe_database


@dataclass(frozen=True, kw_only=True)
class ReconcileOptions:
    db: str
    bookings: Path | None
    """A CSV file or workbook, or None for the bookings that were uploaded to `db`."""
    contract: ContractOptions
    run: str = LIVE
    as_of: str | None = None


def load_contract(options: ContractOptions) -> Contract:
    """Parse and validate `options`, and read its stations table."""
    terms, dayparts = _parse_terms(options.terms), _parse_dayparts(options.terms.dayparts)
    default_zone = parse_option("--timezone", options.timezone, get_zone) if options.timezone else None
    zones = StationZones(read_stations(options.stations) if options.stations else {}, default_zone)
    return Contract(zones, terms, dayparts, options.timezone)


def watch_stations_table(zones: StationZones, path: Path | None) -> Reloadable[set[str]]:
    """Return a reloader that updates `zones` when `path` changes. Its value is the stations whose zone changed."""
    return Reloadable(
        "stations",
        lambda: path and get_file_signature(path),
        lambda: zones.replace_table(read_stations(path) if path else {}),
    )


def run_reconciliation(options: ReconcileOptions) -> Reconciliation:
    """Reconcile `options.bookings` against the verdicts of `options.run`."""
    contract = load_contract(options.contract)
    as_of = parse_time_option("--as-of", options.as_of or None, contract.timezone)
    bookings = read_bookings(options.bookings, contract.dayparts) if options.bookings else []
    with open_run(options.db, options.run) as engine:
        if options.bookings is None:
            with engine.connect() as connection:
                bookings = read_all_bookings(connection)
            if not bookings:
                raise NotFoundError(
                    f"{describe_database(engine.url)} has no uploaded bookings; name a file of them as BOOKINGS"
                )
        return reconcile_bookings(engine, bookings, contract.zones, contract.terms, run=options.run, as_of=as_of)


def _parse_terms(options: TermOptions) -> Terms:
    return Terms(
        day_starts=to_milliseconds(parse_option("--day-starts", options.day_starts, parse_clock)) % DAY,
        tolerance=parse_duration_option("--tolerance", options.tolerance, MINUTE, 0, HOUR),
        length=parse_duration_option("--spot-length", options.spot_length, SECOND, SECOND, HOUR),
        wordless_gap=parse_duration_option("--wordless-gap", options.wordless_gap, MINUTE, 15 * SECOND, HOUR),
        make_good_days=options.make_good_days,
        extra_days=max(options.extra_days, options.make_good_days),
        strict_phrases=options.strict_phrases,
    )


def _parse_dayparts(definitions: Sequence[str]) -> Dayparts:
    dayparts = dict(DAYPARTS)
    for definition in definitions:
        name, _, times = definition.partition("=")
        if not name.strip() or not times:
            raise InputError(f"--daypart: write {definition!r} as NAME=FROM-TO, as in breakfast=05:30-09:00")
        dayparts[name.strip()] = parse_option("--daypart", times, parse_times)
    return dayparts
