"""The stored form of a partition's state: a MessagePack map with a version.

Every struct in it gives each field an explicit key and refuses unknown keys, so a Python name can change freely and
no stored value is dropped silently. A new field with a default needs no new version. Any other change to the keys
needs a new `VERSION` and a step in `decode_snapshot`.
"""

from typing import Any, NamedTuple

from msgspec import DecodeError, Raw, Struct, field, msgpack

from airproof.errors import InputError
from airproof.schemas.airtime import AirTime
from airproof.schemas.packing import pack_struct, unpack_struct
from airproof.stream.station import StationState

VERSION = 2


class Removal(NamedTuple):
    """Air time, from `since` up to `until`, that was deleted from the database while a monitor held the station."""

    station: str
    since: AirTime
    until: AirTime


class Snapshot(Struct, forbid_unknown_fields=True):
    watchlist: str = field(default="", name="watchlist")
    """The fingerprint of the watchlist in force."""
    stations: dict[str, StationState] = field(default_factory=dict, name="stations")
    removals: list[Removal] = field(default_factory=list, name="removals")
    """Not yet applied to `stations`."""
    version: int = field(default=VERSION, name="version")


class _Header(Struct):
    version: int = field(name="version")


class _StationNames(Struct):
    stations: dict[str, Raw] = field(name="stations")


def read_station_names(state: bytes) -> set[str]:
    """Return the names of the stations in a snapshot, without decoding their state."""
    snapshot = msgpack.decode(state, type=_StationNames | tuple[str, dict[str, Raw]])
    return set(snapshot[1] if isinstance(snapshot, tuple) else snapshot.stations)


def decode_snapshot(state: bytes) -> Snapshot:
    """Read a snapshot of any version up to `VERSION`, or raise `InputError`."""
    try:
        header = msgpack.decode(state, type=_Header | list[Raw])
        if isinstance(header, list):
            state = _migrate_version_1(state)
        elif header.version > VERSION:
            raise InputError(
                f"a checkpoint has version {header.version}; this airproof reads up to {VERSION}: upgrade it"
            )
        return unpack_struct(state, Snapshot)
    except DecodeError as error:
        raise InputError(f"cannot read a checkpoint: {error}") from None


def append_removal(state: bytes | None, removal: Removal) -> bytes:
    """Return `state` with a request that its owner apply `removal`."""
    snapshot = decode_snapshot(state) if state else Snapshot()
    snapshot.removals.append(removal)
    return pack_struct(snapshot)


def _migrate_version_1(state: bytes) -> bytes:
    """Version 1 is the array `[watchlist, stations]`, with one producer for each recording and no digests."""
    watchlist, stations = msgpack.decode(state, type=tuple[str, dict[str, dict[str, Any]]])
    for station in stations.values():
        for recording in station["takes"].values():
            sequence = recording["sequence"]
            recording["sequence"] = {"next": sequence["next"], "gaps": sequence.pop("gaps"), "undigested": sequence}
        station["takes"] = {started_at: [recording] for started_at, recording in station["takes"].items()}
    return pack_struct({"watchlist": watchlist, "stations": stations})
