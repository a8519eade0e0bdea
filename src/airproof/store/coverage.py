"""Write coverage spans, and the passages that were recognised in them."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, case

from airproof.schemas.airtime import AirTime
from airproof.schemas.coverage import AudioSource, Passage, Span
from airproof.schemas.packing import Times, pack_struct, unpack_struct
from airproof.store.tables import passages, spans
from airproof.store.upsert import upsert_mostly_new, upsert_rows


class _PackedPassage(Struct, array_like=True, gc=False):
    """The value of `passages.packed_words`. Format 2 has no `sources`."""

    words: list[str]
    starts: Times
    sources: tuple[AudioSource, ...] = ()


def write_spans(connection: Connection, new_spans: Iterable[Span], run: str) -> None:
    """Upsert spans. A stored span is only extended, and one with a signal replaces one with `no_signal`."""
    rows = [(run, *span) for span in sorted(new_spans)]
    upsert_rows(connection, spans, ("run", *Span._fields), rows, _replaces_stored_span)


def _replaces_stored_span(new: Any) -> ColumnElement[bool]:
    return case((new.no_signal == spans.c.no_signal, new.ended_at > spans.c.ended_at), else_=spans.c.no_signal)


def write_passages(connection: Connection, new_passages: Iterable[Passage], run: str) -> None:
    rows = [
        (
            run,
            passage.station,
            passage.started_at,
            pack_struct(_PackedPassage(passage.words, passage.starts, passage.sources)),
        )
        for passage in new_passages
    ]
    upsert_mostly_new(connection, passages, ("run", "station", "started_at", "packed_words"), rows)


def unpack_passage(station: str, started_at: AirTime, packed_words: bytes) -> Passage:
    packed = unpack_struct(packed_words, _PackedPassage)
    return Passage(station, started_at, packed.words, packed.starts, packed.sources)
