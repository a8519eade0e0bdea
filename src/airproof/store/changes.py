"""A bounded log of each transaction's changes to the live run, from which readers invalidate their caches.

Writers only append, so they never block each other. In Postgres an entry can therefore commit after one with a higher
ID, or never, so a reader queries the IDs that it skipped again.
"""

from collections.abc import Sequence

from msgspec import Struct
from sqlalchemy import Connection, bindparam, delete, insert, select

from airproof.schemas.airtime import AirTime
from airproof.schemas.coverage import Span
from airproof.schemas.output import OutputBatch
from airproof.schemas.packing import pack_struct, unpack_struct
from airproof.store.tables import changes

RETAINED_CHANGE_COUNT = 6000
_PRUNE_INTERVAL = 100

_APPEND = insert(changes).returning(changes.c.id)
_SELECT_SINCE = (
    select(changes).where(changes.c.id >= bindparam("last")).order_by(changes.c.id).limit(bindparam("limit"))
)


class Change(Struct, omit_defaults=True):
    judged: Sequence[tuple[str, str]] = ()
    """Each station and keyword with a verdict or label that was added, changed or deleted."""
    reviewed: Sequence[tuple[str, str]] = ()
    booked: Sequence[tuple[str, str]] = ()
    spans: Sequence[Span] = ()
    passages: Sequence[tuple[str, AirTime]] = ()
    """Each station with new passages, and the start of the earliest."""
    everything: bool = False
    """Anything may have changed."""


def record_change(connection: Connection, change: Change) -> None:
    """Append `change` to the log. Call this as the last step of the transaction that makes the change."""
    if change != Change():
        change_id = connection.execute(_APPEND, {"packed": pack_struct(change)}).scalar_one()
        if change_id % _PRUNE_INTERVAL == 0:
            connection.execute(delete(changes).where(changes.c.id <= change_id - RETAINED_CHANGE_COUNT))


def record_batch_change(connection: Connection, batch: OutputBatch) -> None:
    judged = {(verdict.window.station, verdict.window.keyword) for verdict in (*batch.verdicts, *batch.provisional)}
    judged.update((mention.station, mention.keyword) for mention in batch.withdrawn)
    passage_starts = dict(sorted(((passage.station, passage.started_at) for passage in batch.passages), reverse=True))
    record_change(connection, Change(tuple(judged), spans=tuple(batch.spans), passages=tuple(passage_starts.items())))


class ChangeLogReader:
    """One reader's cursor in the change log. It is not thread-safe."""

    def __init__(self) -> None:
        self._last_id: int | None = None
        self._skipped_ids: set[int] = set()

    def read_changes(self, connection: Connection) -> list[Change]:
        """Return the changes since the last call. The first call, and one that lags too far, reports `everything`."""
        max_count = RETAINED_CHANGE_COUNT // 2
        if self._last_id is not None:
            entries: dict[int, bytes] = dict(
                connection.execute(_SELECT_SINCE, {"last": self._last_id, "limit": max_count}).all()
            )
            is_contiguous = not self._last_id or entries.pop(self._last_id, None) is not None
            if is_contiguous and max(entries, default=0) < self._last_id + max_count - 1:
                if self._skipped_ids:
                    entries.update(connection.execute(select(changes).where(changes.c.id.in_(self._skipped_ids))).all())
                self._advance_cursor(set(entries), self._last_id, max_count)
                return [unpack_struct(entries[change_id], Change) for change_id in sorted(entries)]
        latest_ids = set(connection.scalars(select(changes.c.id).order_by(changes.c.id.desc()).limit(max_count)))
        self._advance_cursor(latest_ids, 0, max_count)
        return [Change(everything=True)]

    def _advance_cursor(self, seen_ids: set[int], after_id: int, max_count: int) -> None:
        self._last_id = max([after_id, *seen_ids])
        oldest_id = self._last_id - max_count
        pending_ids = self._skipped_ids.union(range(max(after_id, oldest_id) + 1, self._last_id))
        self._skipped_ids = {change_id for change_id in pending_ids - seen_ids if oldest_id < change_id < self._last_id}
