"""Read the stored windows of a range of air time."""

from sqlalchemy import Connection, select

from airproof.schemas.packing import unpack_struct
from airproof.schemas.windows import Window
from airproof.store.tables import judgements
from airproof.store.verdicts import VerdictFilter


def read_windows(connection: Connection, selection: VerdictFilter) -> list[Window]:
    query = select(judgements.c.packed_window).where(*selection.build_conditions(judgements.c))
    return [unpack_struct(packed, Window) for packed in connection.scalars(query)]
