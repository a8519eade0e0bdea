"""Store each partition's owner, its next offset, and the state of its stations at that offset.

A worker claims a partition by writing its name in the row. Every later transaction of that worker begins by raising
`saved_at` in its rows, and requires the name and the `saved_at` that it last committed there:

- Another name means that the group has dropped the worker, which then can write nothing.
- An earlier `saved_at` means that the database was restored, and lacks commits that the worker made.
- A later `saved_at` means that `edit_states` has changed the row.
"""

from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Update, bindparam, select, text, true, tuple_, update

from airproof.schemas.airtime import AirTime, get_current_time
from airproof.schemas.notices import RejectedRecord
from airproof.store import tables
from airproof.store.tables import checkpoints
from airproof.store.upsert import upsert_rows

_KEY = tuple(checkpoints.primary_key)
_CLAIM_COLUMNS = ("consumer_group", "topic", "partition", "owner")
_END_FROZEN_TRANSACTIONS = text("""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE application_name = ANY(:owners) AND usename = current_user AND xact_start < now() - interval '1 s'
""")


class FencedError(Exception):
    """The worker's in-memory state is inconsistent with the database, so it must not write."""


class DatabaseRestoredError(FencedError):
    """The database lacks a transaction that this worker committed."""


class StateEditedError(Exception):
    """`edit_states` has changed rows of this worker. The transaction can be tried again."""

    def __init__(self, states: dict[int, bytes]) -> None:
        self.states = states
        """By partition."""


class Checkpoint(NamedTuple):
    topic_id: str | None = None
    next_offset: int | None = None
    state: bytes | None = None


class CheckpointStore:
    """One worker's view of a consumer group's rows. `owner` is also the application name of its connections."""

    def __init__(self, group: str, topic: str, owner: str) -> None:
        self.group, self.topic, self.owner = group, topic, owner
        self._match_topic = (checkpoints.c.consumer_group == group) & (checkpoints.c.topic == topic)
        self._match_owned = self._match_topic & (checkpoints.c.owner == owner)
        self._committed: dict[int, AirTime] = {}
        """By partition, the `saved_at` of this worker's last commit."""
        self._uncommitted: dict[int, AirTime] = {}
        unchanged = tuple_(checkpoints.c.partition, checkpoints.c.saved_at).in_(bindparam("expected", expanding=True))
        self._advance_statement = _update_in_order(self._match_owned & unchanged).returning(checkpoints.c.partition)

    def confirm_commit(self) -> None:
        """Call after each transaction commits: the next `fence_partitions` requires what it wrote."""
        self._committed |= self._uncommitted
        self._uncommitted = {}

    def register_partitions(self, connection: Connection, topic_id: str, partition_count: int) -> int:
        """Insert a row for each partition. Return the topic's previous count, or `partition_count` if it is new."""
        query = select(checkpoints.c.partition, checkpoints.c.topic_id).where(self._match_topic)
        stored: dict[int, str | None] = dict(connection.execute(query).all())
        rows = [
            (self.group, self.topic, partition, "") for partition in range(partition_count) if partition not in stored
        ]
        upsert_rows(connection, checkpoints, _CLAIM_COLUMNS, rows, lambda _: checkpoints.c.owner == "")
        return len(stored) if topic_id in stored.values() else partition_count

    def claim_partitions(self, connection: Connection, partitions: Collection[int]) -> dict[int, Checkpoint]:
        match_claimed = self._match_topic & checkpoints.c.partition.in_(partitions)
        if connection.dialect.name == "postgresql":
            # An owner that froze inside a transaction would keep its locks for ever.
            owners = connection.scalars(
                select(checkpoints.c.owner).where(match_claimed, checkpoints.c.owner != self.owner)
            )
            connection.execute(_END_FROZEN_TRANSACTIONS, {"owners": list(owners)})
            connection.execute(text("SET LOCAL lock_timeout = '1200ms'"))
        rows = [(self.group, self.topic, partition, self.owner) for partition in sorted(partitions)]
        upsert_rows(connection, checkpoints, _CLAIM_COLUMNS, rows)
        # Exceeds the previous owner's value despite clock skew, so that it detects a takeover and not a restore.
        saved_at = _compute_saved_at(connection.scalars(select(checkpoints.c.saved_at).where(match_claimed)))
        connection.execute(update(checkpoints).where(match_claimed).values(saved_at=saved_at))
        self._committed |= dict.fromkeys(partitions, saved_at)  # A claim that fails is made again before any fence.
        self._uncommitted = {}
        claimed = connection.execute(
            select(checkpoints.c.partition, *checkpoints.c[Checkpoint._fields]).where(match_claimed)
        )
        return {partition: Checkpoint(*checkpoint) for partition, *checkpoint in claimed}

    def find_excess_partitions(self, connection: Connection, partition_count: int) -> list[int]:
        """Return the stored partitions whose index is `partition_count` or more."""
        return list(
            connection.scalars(
                select(checkpoints.c.partition).where(self._match_topic, checkpoints.c.partition >= partition_count)
            )
        )

    def delete_partitions(self, connection: Connection, partitions: Collection[int]) -> None:
        connection.execute(checkpoints.delete().where(self._match_owned, checkpoints.c.partition.in_(partitions)))

    def read_other_states(self, connection: Connection, excluded: Collection[int]) -> dict[int, bytes]:
        """Return the stored state of each partition that is not in `excluded`."""
        table = checkpoints.c
        query = select(table.partition, table.state).where(self._match_topic, table.partition.not_in(excluded))
        return dict(connection.execute(query.where(table.state.is_not(None))).all())

    def fence_partitions(self, connection: Connection, partitions: Collection[int]) -> None:
        """Lock `partitions` until the transaction ends, or raise `FencedError` or `StateEditedError`."""
        expected = {partition: self._committed[partition] for partition in partitions}
        saved_at = _compute_saved_at(expected.values())
        locked = connection.scalars(self._advance_statement, {"expected": list(expected.items()), "saved_at": saved_at})
        if changed := sorted(set(expected).difference(locked)):
            raise self._explain_change(connection, changed)
        self._uncommitted = dict.fromkeys(partitions, saved_at)

    def _explain_change(self, connection: Connection, partitions: list[int]) -> Exception:
        query = select(checkpoints).where(self._match_topic, checkpoints.c.partition.in_(partitions))
        rows = {row.partition: row for row in connection.execute(query)}
        self._uncommitted = {}
        for partition in partitions:
            row = rows.get(partition)
            if row is None or (row.saved_at or 0) < self._committed[partition]:
                return DatabaseRestoredError(f"the database has lost commits of partition {partition}")
            if row.owner != self.owner:
                return FencedError(f"another worker has claimed partition {partition}")
        # A commit that succeeded just as its connection failed also ends here, and finds no edit in its states.
        self._committed |= {partition: row.saved_at for partition, row in rows.items()}
        return StateEditedError({partition: row.state for partition, row in rows.items() if row.state})

    def save_checkpoint(
        self, connection: Connection, partition: int, lag: int | None, checkpoint: Checkpoint | None
    ) -> None:
        """Call after `fence_partitions`. With no checkpoint, store only `lag`."""
        values: dict[str, Any] = {"lag": lag, **(checkpoint._asdict() if checkpoint else {})}
        statement = update(checkpoints).where(self._match_owned, checkpoints.c.partition == partition).values(values)
        if not connection.execute(statement).rowcount:
            raise FencedError(f"another worker has claimed partition {partition}")


def edit_states(connection: Connection, edit: Callable[[bytes | None], bytes]) -> None:
    """Replace each checkpoint's state with `edit(state)`. Workers wait until the transaction ends, and then see it."""
    lock = _update_in_order(true()).values(owner=checkpoints.c.owner)
    for *key, saved_at, state in connection.execute(lock.returning(*_KEY, *checkpoints.c["saved_at", "state"])).all():
        values = {"state": edit(state), "saved_at": (saved_at or get_current_time()) + 1}
        connection.execute(update(checkpoints).where(tuple_(*_KEY) == tuple(key)).values(values))


def _update_in_order(condition: ColumnElement[bool]) -> Update:
    """Return an update that locks its rows in key order, so that two of them cannot deadlock."""
    keys = select(*_KEY).where(condition).order_by(*_KEY).with_for_update().correlate(None)
    return update(checkpoints).where(tuple_(*_KEY).in_(keys))


def _compute_saved_at(previous: Iterable[AirTime | None]) -> AirTime:
    return max([get_current_time(), *(at + 1 for at in previous if at is not None)])


def write_rejects(connection: Connection, topic: str, topic_id: str, rejects: Iterable[RejectedRecord]) -> None:
    columns = ("topic", "topic_id", "rejected_at", "partition", "kafka_offset", "reason", "payload")
    upsert_rows(
        connection, tables.rejects, columns, [(topic, topic_id, get_current_time(), *reject) for reject in rejects]
    )
