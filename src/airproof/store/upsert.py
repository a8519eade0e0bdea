"""Insert rows, or update the rows that have the same primary key."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import psycopg
from sqlalchemy import ColumnElement, Connection, Insert, Table
from sqlalchemy.dialects import postgresql, sqlite

_MIN_COPY_ROWS = 20

Rows = Sequence[Sequence[Any]]
Condition = Callable[[Any], ColumnElement[bool]]


def upsert_rows(
    connection: Connection, table: Table, columns: Sequence[str], rows: Rows, only_if: Condition | None = None
) -> None:
    """Insert `rows`, or update `columns` of the rows with the same key. Of duplicate keys, the last is stored.

    `only_if` takes the new row's columns, and returns the condition under which it replaces the stored row.
    """
    if rows:
        statement = _build_statement(connection.dialect.name, table, tuple(columns), only_if)
        connection.execute(statement, [dict(zip(columns, row, strict=True)) for row in rows])


def upsert_mostly_new(
    connection: Connection, table: Table, columns: Sequence[str], rows: Rows, only_if: Condition | None = None
) -> None:
    """Act as `upsert_rows`, but try COPY first in Postgres, which is several times faster if no key exists."""
    if connection.dialect.name == "postgresql" and len(rows) >= _MIN_COPY_ROWS:
        try:
            with connection.begin_nested():
                return _copy_rows(connection, table, columns, rows)
        except psycopg.Error:
            pass  # Usually a duplicate key. Any other error recurs in the upsert, which reports it.
    return upsert_rows(connection, table, columns, rows, only_if)


@lru_cache(maxsize=64)
def _build_statement(dialect: str, table: Table, columns: tuple[str, ...], only_if: Condition | None) -> Insert:
    """Build the upsert. It is cached because, for a small batch, building takes longer than executing."""
    keys = [column.name for column in table.primary_key]
    insert = (postgresql.insert if dialect == "postgresql" else sqlite.insert)(table)
    changes = {name: insert.excluded[name] for name in columns if name not in keys}
    where = only_if(insert.excluded) if only_if else None
    return insert.on_conflict_do_update(index_elements=keys, set_=changes, where=where)


def _copy_rows(connection: Connection, table: Table, columns: Sequence[str], rows: Rows) -> None:
    """Write `rows` with COPY. SQLAlchemy's bind processors convert the values, and psycopg's adapters encode them."""
    dialect, column_types = connection.dialect, [table.c[name].type for name in columns]
    processors = [column_type.dialect_impl(dialect).bind_processor(dialect) for column_type in column_types]
    values_by_column = [
        map(process, values) if process else values
        for process, values in zip(processors, zip(*rows, strict=True), strict=True)
    ]
    driver: Any = connection.connection.driver_connection
    with driver.cursor() as cursor, cursor.copy(f"COPY {table.name} ({', '.join(columns)}) FROM STDIN BINARY") as copy:
        copy.set_types([column_type.compile(dialect).lower() for column_type in column_types])
        for row in zip(*values_by_column, strict=True):
            copy.write_row(row)
