"""Store the candidates of short spots, so that they enter the review queue.

A sound-alike is a row of `judgements` whose model is `SOUND_ALIKE_MODEL`: false, and in need of review. A hit that a
model rejected keeps its row, and only gains `needs_review`.
"""

from collections.abc import Sequence

from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, bindparam, false, select, update

from airproof.schemas.airtime import DAY, SECOND
from airproof.schemas.bookings import SOUND_ALIKE_MODEL
from airproof.schemas.packing import pack_struct, unpack_struct
from airproof.schemas.verdicts import LIVE
from airproof.schemas.windows import WINDOW_SPAN, Mention, Window
from airproof.store.changes import Change, record_change
from airproof.store.reviews import select_latest
from airproof.store.tables import QUEUEABLE, judgements, reviews
from airproof.store.upsert import upsert_rows

_NEIGHBOUR_COUNT = 3
_REQUEST_REVIEW = (
    update(judgements)
    .where(judgements.c.run == LIVE, *(judgements.c[name] == bindparam(f"hit_{name}") for name in Mention._fields))
    .values(needs_review=True)
)
_NEXT_SOURCES = (
    select(*judgements.c["aired_at", "audio_url", "audio_offset"])
    .where(judgements.c.run == bindparam("run"), judgements.c.station == bindparam("station"))
    .where(judgements.c.aired_at.between(bindparam("since"), bindparam("until")))
    .order_by(judgements.c.aired_at)
    .limit(_NEIGHBOUR_COUNT)
)


def save_candidates(
    connection: Connection, sound_alikes: Sequence[tuple[Window, float]], rejected_hits: Sequence[Mention]
) -> None:
    """Add each window, with its probability, to the live run, and request a review of each of `rejected_hits`."""
    rows = [_build_row(*each) for each in sorted(sound_alikes, key=lambda each: each[0].mention)]
    if rows:
        upsert_rows(connection, judgements, list(rows[0]), [list(row.values()) for row in rows], _keep_stored_row)
    if rejected_hits:
        keys = [{f"hit_{name}": value for name, value in hit._asdict().items()} for hit in sorted(rejected_hits)]
        connection.execute(_REQUEST_REVIEW, keys)
    mentions = [*(window.mention for window, _ in sound_alikes), *rejected_hits]
    record_change(connection, Change(judged=tuple({(mention.station, mention.keyword) for mention in mentions})))


def _keep_stored_row(_: object) -> ColumnElement[bool]:
    return false()


def _build_row(window: Window, probability: float) -> dict[str, object]:
    copied = ("loose", "approximate", "advertiser", "watchlist", "audio_url", "audio_offset", "context")
    return {
        **{name: getattr(window, name) for name in (*Mention._fields, *copied)},
        **{"run": LIVE, "genuine": False, "probability": probability, "needs_review": True, "provisional": False},
        **{"model": SOUND_ALIKE_MODEL, "scores": {"flag": None, "tfidf": None}, "features": b""},
        "packed_window": pack_struct(window),
    }


def add_audio_source(connection: Connection, window: Window, run: str) -> Window:
    """Return `window` with the recording of a later verdict on its station, if that recording began before it."""
    at = window.aired_at
    bounds = {"run": run, "station": window.station, "since": at - WINDOW_SPAN, "until": at + DAY}
    for aired_at, audio_url, audio_offset in reversed(connection.execute(_NEXT_SOURCES, bounds).all()):
        if audio_url and (offset := audio_offset - (aired_at - at) / SECOND) >= 0:
            return replace(window, audio_url=audio_url, audio_offset=offset)
    return window


def read_unreviewed_sound_alikes(connection: Connection, keyword: str) -> list[Window]:
    """Return the live run's sound-alikes of `keyword` that have no standing review, on every station."""
    table = judgements.c
    query = select(table.packed_window).where(QUEUEABLE, table.keyword == keyword, table.model == SOUND_ALIKE_MODEL)
    query = query.where(select_latest(reviews, "genuine", table).is_(None)).order_by(table.station, table.aired_at)
    return [unpack_struct(packed, Window) for packed in connection.scalars(query)]
