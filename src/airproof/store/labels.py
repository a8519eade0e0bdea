"""Reviewers' corrections of passage labels. Like reviews, they are append-only and persist across rescoring."""

from collections.abc import Iterator

from sqlalchemy import Connection, Engine, and_, func, insert, select

from airproof.schemas.airtime import AirTime
from airproof.schemas.packing import unpack_struct
from airproof.schemas.passages import clean_label
from airproof.schemas.verdicts import LIVE
from airproof.schemas.windows import Mention, Window
from airproof.store.changes import Change, record_change
from airproof.store.tables import judgements, label_reviews
from airproof.store.verdicts import stream_rows


def correct_label(connection: Connection, mention: Mention, label: str | None, reviewer: str, at: AirTime) -> None:
    """Set the passage label of `mention`. A `label` of None restores the model's label."""
    label = None if label is None else clean_label(label)
    connection.execute(
        insert(label_reviews).values(**mention._asdict(), label=label, reviewer=reviewer, reviewed_at=at)
    )
    record_change(connection, Change(judged=[(mention.station, mention.keyword)]))


def read_corrected_windows(engine: Engine, run: str = LIVE) -> Iterator[tuple[Window, str]]:
    """Yield each window whose passage label a reviewer has set, with the latest such label."""
    mention = label_reviews.c[Mention._fields]
    latest_ids = select(func.max(label_reviews.c.id)).group_by(*mention)
    join_condition = and_(judgements.c.run == run, *(judgements.c[column.name] == column for column in mention))
    query = select(judgements.c.packed_window, label_reviews.c.label).join_from(
        label_reviews, judgements, join_condition
    )
    query = query.where(label_reviews.c.id.in_(latest_ids), label_reviews.c.label.is_not(None)).order_by(*mention)
    for packed, label in stream_rows(engine, query):
        yield unpack_struct(packed, Window), label
