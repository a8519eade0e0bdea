"""Remove a station's stored results."""

from dataclasses import dataclass

from airproof.errors import NotFoundError
from airproof.reconciliation.coverage import ALWAYS
from airproof.schemas.airtime import AirTime
from airproof.schemas.verdicts import LIVE
from airproof.services.connections import open_run
from airproof.store.checkpoints import edit_states
from airproof.store.evidence import read_known_stations
from airproof.store.removal import delete_period
from airproof.stream.snapshots import Removal, append_removal
from airproof.text.names import NameIndex


@dataclass(frozen=True, kw_only=True)
class ForgetOptions:
    db: str
    station: str
    """The exact stored name: a removal never uses approximate matching."""
    since: AirTime | None
    until: AirTime | None
    run: str = LIVE
    dry_run: bool = False


def forget_period(options: ForgetOptions) -> int:
    """Remove a station's verdicts, text and coverage in a period, but not its reviews. Return the verdict count."""
    station, since, until = options.station, options.since, options.until
    with open_run(options.db, options.run) as engine, engine.connect() as connection:
        if station not in (stations := read_known_stations(connection, options.run)):
            raise NotFoundError(
                f"no station is stored as {station!r}{NameIndex('station', stations).format_suggestion(station)}"
            )
        # Without this, a running monitor would store its in-memory span again.
        if not options.dry_run and options.run == LIVE:
            removal = Removal(station, ALWAYS[0] if since is None else since, ALWAYS[1] if until is None else until)
            edit_states(connection, lambda state: append_removal(state, removal))
        verdict_count = delete_period(connection, options.run, station, since, until)
        if not options.dry_run:
            connection.commit()
    return verdict_count
