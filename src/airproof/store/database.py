"""Open a database, migrate it to the current format, and translate connection failures into typed errors."""

import re
import sqlite3
from itertools import zip_longest
from pathlib import Path
from typing import Any

import msgspec
from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, make_url, text
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import ArgumentError, DatabaseError, InterfaceError, OperationalError, ProgrammingError

from airproof.errors import ConfigurationError, NotFoundError, UnavailableError
from airproof.store.migrations import FORMAT
from airproof.store.postgres import create_postgres_engine, parse_url

_FIRST_FORMAT = 2
VERSION_TABLE = "airproof_version"

_MIGRATION_LOCK = 0x41495250
_NO_PERMISSION = "42501"
_READ_ONLY = "25006"


class DatabaseUnavailableError(UnavailableError):
    """The database is down, full or locked, or denies access. The same operation may succeed later."""


def connect_database(location: str, *, create: bool = True, application: str = "airproof") -> Engine:
    """Open a postgresql:// URL or an SQLite file. Readers pass `create=False`, so that a mistyped file is an error."""
    url = _parse_location(location)
    codec = {
        "json_serializer": lambda value: msgspec.json.encode(value).decode(),
        "json_deserializer": msgspec.json.decode,
    }
    if url.get_backend_name() == "sqlite":
        if not create and not Path(url.database or "").is_file():
            raise NotFoundError(
                f"there is no database at {url.database}: run `airproof scan` first, or name one with --db"
            )
        engine = create_engine(url, connect_args={"timeout": 30}, hide_parameters=True, **codec)
        event.listen(engine, "connect", _prepare_sqlite)
    else:
        engine = create_postgres_engine(url, application, hide_parameters=True, **codec)
    event.listen(engine, "handle_error", lambda context: _translate_error(url, context), retval=True)
    with engine.connect() as connection:
        if _read_format(connection) != FORMAT:
            _migrate_schema(connection)
    return engine


def disable_jit(engine: Engine) -> Engine:
    """Turn off Postgres's JIT compiler in each transaction: compiling takes longer than the desk's queries run."""
    if engine.dialect.name == "postgresql":
        event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("SET LOCAL jit = off"))
    return engine


def describe_database(url: URL) -> str:
    """Return the database's path or address, without credentials."""
    if url.get_backend_name() == "sqlite":
        return url.database or ""
    hosts, ports = (str(url.query.get(name, "")).split(",") for name in ("host", "port"))
    addresses = (f"{host or 'localhost'}:{port or 5432}" for host, port in zip_longest(hosts, ports))
    return f"{','.join(addresses)}/{url.database or ''}"


def _parse_location(location: str) -> URL:
    # No message here quotes the URL: in one that does not parse, the password could be anywhere.
    message = (
        "--db must be an SQLite file or postgresql://USER:PASSWORD@HOST:PORT/NAME, with any other @ written as %40"
    )
    if "://" not in location:
        if not location or "password=" in location or (location.startswith("postgres") and ":" in location):
            raise ConfigurationError(message)
        return URL.create("sqlite", database=str(Path(location).expanduser()))
    try:
        if re.match(r"postgres(ql)?(\+\w+)?://", location):
            return parse_url(location)
        url = make_url(location)
    except (ArgumentError, ValueError):
        raise ConfigurationError(message) from None
    if url.get_backend_name() == "sqlite" and url.database:
        return url
    raise ConfigurationError(message)


def _prepare_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    connection.execute("PRAGMA journal_mode = WAL")  # Readers and the writer do not wait for each other.


def _translate_error(url: URL, context: ExceptionContext) -> BaseException | None:
    error, cause = context.sqlalchemy_exception, context.original_exception
    is_unavailable = (
        context.is_disconnect
        or isinstance(error, OperationalError | InterfaceError)
        or type(error) is DatabaseError
        or getattr(cause, "sqlstate", None) in (_NO_PERMISSION, _READ_ONLY)
    )
    if context.is_pre_ping or not is_unavailable:
        return None
    reason = str(cause).strip().partition("\n")[0].rpartition("failed: ")[2]
    return DatabaseUnavailableError(f"cannot use the database at {describe_database(url)}: {' '.join(reason.split())}")


def _read_format(connection: Connection) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    version: str | None = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
    return version


def _migrate_schema(connection: Connection) -> None:
    # Importing Alembic takes a third of a short command's time, and most commands migrate nothing.
    from alembic import command
    from alembic.config import Config

    # One transaction, and one process at a time: workers often start together.
    connection.rollback()
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        connection.execute(text("SELECT pg_advisory_xact_lock(:lock)"), {"lock": _MIGRATION_LOCK})
    location = describe_database(connection.engine.url)
    version = _read_format(connection)
    if version and not (version.isdecimal() and int(version) <= int(FORMAT)):
        raise ConfigurationError(
            f"the database at {location} has format {version}; this airproof reads up to {FORMAT}: upgrade it"
        )
    if version and int(version) < _FIRST_FORMAT:
        raise ConfigurationError(
            f"the database at {location} has format {version}, which has no migration: use a new one"
        )
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "airproof.store:migrations")
    try:
        command.upgrade(config, "head")
    except ProgrammingError as error:
        raise ConfigurationError(
            f"cannot set up the database at {location}: {str(error.orig).splitlines()[0]}"
        ) from None
    connection.commit()
