"""Read and write uploaded bookings."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple, TypeAlias

import msgspec
from sqlalchemy import Connection, delete, false, insert, select, text

from airproof.schemas.airtime import AirTime
from airproof.schemas.bookings import Booking
from airproof.store.changes import Change, record_change
from airproof.store.tables import bookings

StationKeyword: TypeAlias = tuple[str, str]
"""A station and a keyword, folded. Bookings of different pairs never compete for an airing."""

_ID_BATCH_SIZE = 10_000
_PAIR = bookings.c["station", "keyword"]


class BookingKey(NamedTuple):
    """The folded values by which a booking line is indexed."""

    campaign: str
    booking: str
    station: str
    keyword: str

    @property
    def pair(self) -> StationKeyword:
        return self.station, self.keyword


def read_all_bookings(connection: Connection) -> list[Booking]:
    """Return every booking, in upload order."""
    return msgspec.convert(connection.scalars(select(bookings.c.line).order_by(bookings.c.id)).all(), list[Booking])


def read_booked_pairs(connection: Connection) -> list[StationKeyword]:
    return [(station, keyword) for station, keyword in connection.execute(select(*_PAIR).distinct())]


def read_pair_bookings(connection: Connection, pairs: Collection[StationKeyword]) -> dict[int, Booking]:
    """Return the bookings of `pairs` by ID, in upload order."""
    query = select(*bookings.c["id", "station", "keyword", "line"]).order_by(bookings.c.id)
    query = query.where(bookings.c.keyword.in_({keyword for _, keyword in pairs}))
    query = query.where(bookings.c.station.in_({station for station, _ in pairs}))
    rows = (row for row in connection.execute(query) if (row.station, row.keyword) in pairs)
    return {row.id: msgspec.convert(row.line, Booking) for row in rows}


def save_bookings(
    connection: Connection,
    lines: Sequence[Booking],
    get_key: Callable[[Booking], BookingKey],
    uploader: str,
    at: AirTime,
) -> list[Booking]:
    """Store `lines`, replacing the bookings with the same name and campaign or pair. Return the replaced lines."""
    # The lock prevents duplicates from concurrent uploads. In SQLite, any write acquires it.
    is_postgres = connection.dialect.name == "postgresql"
    connection.execute(
        text("LOCK TABLE bookings IN EXCLUSIVE MODE") if is_postgres else delete(bookings).where(false())
    )
    keys = list(map(get_key, lines))
    stored = connection.execute(select(bookings.c.id, *bookings.c[BookingKey._fields])).all()
    # A corrected sheet may name an advertiser that the first left out, or spell it another way.
    keys_without_campaign = {key[1:] for key in keys}
    names = {key[:2] for key in keys} | {row[1:3] for row in stored if row[2:] in keys_without_campaign}
    replaced = remove_bookings(connection, [row.id for row in stored if row[1:3] in names])
    rows = [
        {**key._asdict(), "line": msgspec.to_builtins(line), "uploader": uploader, "uploaded_at": at}
        for key, line in zip(keys, lines, strict=True)
    ]
    connection.execute(insert(bookings), rows)
    record_change(connection, Change(booked=tuple({key.pair for key in keys})))
    return replaced


def remove_bookings(connection: Connection, ids: Sequence[int]) -> list[Booking]:
    removed: list[Any] = []
    for start in range(0, len(ids), _ID_BATCH_SIZE):
        statement = delete(bookings).where(bookings.c.id.in_(ids[start : start + _ID_BATCH_SIZE]))
        removed += connection.execute(statement.returning(*_PAIR, bookings.c.line)).all()
    record_change(connection, Change(booked=tuple({(row.station, row.keyword) for row in removed})))
    return msgspec.convert([row.line for row in removed], list[Booking])
