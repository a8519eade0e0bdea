"""Open a database for the duration of one use case."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Engine

from airproof.store.database import connect_database
from airproof.store.verdicts import require_run


@contextmanager
def open_database(db: str, *, create: bool = False) -> Iterator[Engine]:
    """Yield an engine for the URL or SQLite file `db`, and close its connections afterwards."""
    engine = connect_database(db, create=create)
    try:
        yield engine
    finally:
        engine.dispose()


@contextmanager
def open_run(db: str, run: str) -> Iterator[Engine]:
    """Yield an engine for `db`. Raise an error if the database or `run` does not exist."""
    with open_database(db) as engine:
        require_run(engine, run)
        yield engine
