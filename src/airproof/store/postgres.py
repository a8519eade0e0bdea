"""Postgres URLs and connection settings.

A connection pooler in transaction mode may run each transaction on another server connection. So nothing here or
elsewhere may rely on session state: no prepared statement, session-level advisory lock or cursor `WITH HOLD`, and no
`SET` without `LOCAL`, except of a parameter that PgBouncer tracks for each client.
"""

import re
from difflib import get_close_matches
from typing import Any
from urllib.parse import parse_qsl

import psycopg
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import URL, Engine, create_engine, event, make_url

from airproof.errors import ConfigurationError

# Without these, a client would wait a quarter of an hour for a server that vanished without closing the connection.
_DEFAULT_PARAMETERS = {"connect_timeout": "5", "keepalives_idle": "10", "tcp_user_timeout": "30000"}
_UNICODE_ENCODINGS = ("UTF8", "SQL_ASCII")
"""SQL_ASCII stores the client's UTF-8 bytes without conversion."""
_URL_PARTS = re.compile(r"(?P<prefix>[\w+]+://(?:[^@]*@)?)(?P<hosts>[^/?@]*)(?P<path>[^?@]*)(?:\?(?P<query>[^@]*))?")


def parse_url(location: str) -> URL:
    """Parse a libpq URL, which may list several hosts. Hosts and ports are returned in the URL's `query`.

    Raises `ConfigurationError` for an invalid parameter, and `ValueError` for any other syntax error.
    """
    parts = _URL_PARTS.fullmatch(location)
    if parts is None:
        raise ValueError("the URL contains more than one @")
    try:
        address = conninfo_to_dict(f"postgresql://{parts['hosts']}")
    except psycopg.ProgrammingError:
        raise ValueError("libpq cannot parse the list of hosts") from None
    parameters = {name: str(value) for name, value in address.items()} | _parse_parameters(parts["query"] or "")
    hosts, ports = (parameters.get(name, "").split(",") for name in ("host", "port"))
    if not all(re.fullmatch("[0-9]*", port) for port in ports) or len(ports) not in (1, len(hosts)):
        raise ValueError("a port is not a number, or the hosts and ports differ in number")
    if len(hosts) > 1:
        parameters.setdefault("target_session_attrs", "read-write")  # libpq's default accepts a read-only standby.
        if "port" in parameters and len(ports) == 1:
            parameters["port"] = ",".join(ports * len(hosts))
    return make_url(parts["prefix"] + parts["path"]).set(drivername="postgresql+psycopg", query=parameters)


def _parse_parameters(query: str) -> dict[str, str]:
    try:
        parameters = dict(parse_qsl(query.rstrip("&"), strict_parsing=True))
    except ValueError:
        raise ConfigurationError("--db: each parameter after ? must be NAME=VALUE, with & between them") from None
    known_names = [option.keyword.decode() for option in psycopg.pq.Conninfo.parse(b"")]
    for name in parameters:
        if name not in known_names:
            hint = "".join(f"; did you mean {match}?" for match in get_close_matches(name, known_names, 1))
            raise ConfigurationError(f"--db: {name!r} is not a libpq connection parameter{hint}")
    if not re.fullmatch("[0-9]+", timeout := parameters.get("connect_timeout", "0")):
        raise ConfigurationError(f"--db: connect_timeout must be a whole number of seconds, not {timeout!r}")
    return parameters


def create_postgres_engine(url: URL, application_name: str, **engine_options: Any) -> Engine:
    """Create an engine that works directly and through a pooler, whatever the server's `DateStyle`."""
    parameters = {**_DEFAULT_PARAMETERS, "application_name": application_name, **url.query, "client_encoding": "UTF8"}
    engine = create_engine(
        url.update_query_dict(parameters),
        connect_args={"prepare_threshold": None},
        pool_pre_ping=True,
        **engine_options,
    )
    event.listen(engine, "connect", _configure_connection)
    return engine


def _configure_connection(connection: psycopg.Connection[Any], _: Any) -> None:
    encoding = connection.info.parameter_status("server_encoding")
    if encoding not in _UNICODE_ENCODINGS:
        raise ConfigurationError(
            f"the database {connection.info.dbname} has the encoding {encoding}, which cannot store every transcript: "
            "create one with `createdb --encoding=UTF8 --template=template0 NAME`, and copy any data with pg_dump"
        )
    connection.execute("SET DateStyle = ISO")  # psycopg parses no other style. PgBouncer tracks this parameter.
    connection.commit()
