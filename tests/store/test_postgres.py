"""Postgres deployments other than the default: a pooler, other encodings and date styles, and several hosts."""

import json
import os
import shutil
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest
import services
from sqlalchemy import select

from airproof.errors import AirproofError
from airproof.store.database import DatabaseUnavailableError, connect_database, describe_database, disable_jit
from airproof.store.tables import stations
from airproof.store.upsert import upsert_mostly_new, upsert_rows
from airproof.store.verdicts import stream_rows

DEMO = Path(__file__).parents[2] / "stream" / "demo"
AIR_TIME = 1_793_606_400_123  # 2 November 2026, which is also a date with its day and month swapped.


def execute_sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(statement)


def set_database_default(url, setting):
    execute_sql(url, f"ALTER DATABASE {urlsplit(url).path[1:]} SET {setting}")


@pytest.fixture
def pooled_url(postgres_url, tmp_path):
    """The URL of a PgBouncer in transaction mode that alternates between two server connections."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if program is None:
        pytest.skip("no pgbouncer on PATH")
    set_database_default(postgres_url, "DateStyle = 'SQL, DMY'")
    server, port = urlsplit(postgres_url), services.find_free_port()
    config = tmp_path / "pgbouncer.ini"
    config.write_text(
        f"[databases]\n* = host={server.hostname} port={server.port} user={server.username}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
        "pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
        "log_connections = 0\nlog_disconnections = 0\n" + "user = nobody\n" * (os.geteuid() == 0)
    )
    with subprocess.Popen([program, config], stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("process up" in line for line in process.stderr)
            url = f"postgresql://{server.username}@127.0.0.1:{port}{server.path}"
            with psycopg.connect(url) as first, psycopg.connect(url) as second:
                first.execute("SELECT 1"), second.execute("SELECT 1")  # Two transactions fill the pool.
            yield url
        finally:
            process.terminate()


@pytest.fixture
def create_database(postgres_url):
    """Create a database with the given encoding, and return its URL."""
    name = f"test_{uuid.uuid4().hex[:12]}"

    def create_with_encoding(encoding):
        execute_sql(postgres_url, f"CREATE DATABASE {name} ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")
        return urlsplit(postgres_url)._replace(path=f"/{name}").geturl()

    yield create_with_encoding
    execute_sql(postgres_url, f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


def assert_rows_round_trip(engine):
    """Write with COPY and with INSERT, more often than psycopg's prepare threshold, and read with a server cursor."""
    rows = [(f"Радио “語” {index:02}", AIR_TIME + index) for index in range(30)]
    for write in (upsert_mostly_new, *[upsert_rows] * 6):
        with engine.begin() as connection:
            write(connection, stations, ("station", "last_word_at"), rows)
        query = select(stations.c.station, stations.c.last_word_at).order_by(stations.c.last_word_at)
        assert list(stream_rows(engine, query, batch_size=7)) == rows


def test_concurrent_clients_migrate_write_and_read_through_pgbouncer(pooled_url):
    with ThreadPoolExecutor(3) as pool:
        for engine in list(pool.map(connect_database, [pooled_url] * 3)):
            assert_rows_round_trip(engine)


def test_no_setting_or_lock_leaks_to_other_clients_of_pgbouncer(pooled_url):
    engine = disable_jit(connect_database(pooled_url, application="owner"))
    settings = "SELECT current_setting('jit'), current_setting('DateStyle'), current_setting('application_name')"
    locks = "SELECT count(*) FROM pg_locks JOIN pg_database d ON d.oid = database AND datname = current_database()"
    with psycopg.connect(pooled_url, autocommit=True, application_name="other") as other:
        for _ in range(3):
            with engine.connect() as connection:
                assert connection.exec_driver_sql(settings).one() == ("off", "ISO, DMY", "owner")
            assert other.execute(settings).fetchone() == ("on", "SQL, DMY", "other")
        assert other.execute(f"{locks} WHERE locktype = 'advisory'").fetchone() == (0,)


def test_scan_through_pgbouncer_stores_the_same_verdicts_as_sqlite(pooled_url, airproof):
    def scan_and_list(url):
        airproof("scan", DEMO / "recordings.csv", "--watchlist", DEMO.parent / "watchlist.csv", "--db", url)
        lines = airproof("verdicts", "--format", "jsonl", "--db", url).stdout.splitlines()
        return sorted(
            (row["station"], row["aired_at"], row["keyword"], row["verdict"]) for row in map(json.loads, lines)
        )

    assert scan_and_list(pooled_url) == scan_and_list("direct.db") != []


@pytest.mark.parametrize(
    "setting",
    ["DateStyle = 'SQL, DMY'", "DateStyle = German", "client_encoding = LATIN1", "TimeZone = 'Asia/Kathmandu'"],
)
def test_database_defaults_do_not_change_stored_values(postgres_url, setting):
    set_database_default(postgres_url, setting)
    assert_rows_round_trip(connect_database(postgres_url))


def test_sql_ascii_database_stores_any_text(create_database):
    assert_rows_round_trip(connect_database(create_database("SQL_ASCII")))


def test_latin1_database_is_refused_before_any_table_is_created(create_database):
    url = create_database("LATIN1")
    with pytest.raises(AirproofError, match=r"has the encoding LATIN1.*--encoding=UTF8") as raised:
        connect_database(url)
    assert not isinstance(raised.value, DatabaseUnavailableError)
    with psycopg.connect(url) as connection:
        assert connection.execute("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'").fetchone() == (0,)


@pytest.mark.parametrize(
    "template",
    [
        "postgresql://{user}@127.0.0.1:{closed},{host}:{port}{path}",
        "postgres://{user}@[::1]:{closed},{host}:{port}{path}?target_session_attrs=any",
        "postgresql://{path}?user={user}&host=127.0.0.1,{host}&port={closed},{port}",
        "postgresql://{user}@{host},{host}{path}?port={port}",
    ],
)
def test_multi_host_url_connects_to_the_host_that_answers(postgres_url, template):
    server = urlsplit(postgres_url)
    parts = {"user": server.username, "host": server.hostname, "port": server.port, "path": server.path}
    engine = connect_database(template.format(closed=services.find_free_port(), **parts))
    assert describe_database(engine.url).endswith(f",{server.hostname}:{server.port}{server.path}")


def test_multi_host_url_rejects_a_read_only_host(postgres_url):
    connect_database(postgres_url).dispose()
    set_database_default(postgres_url, "default_transaction_read_only = on")
    server = urlsplit(postgres_url)
    url = server._replace(netloc=f"{server.netloc},{server.hostname}:{server.port}").geturl()
    with pytest.raises(DatabaseUnavailableError, match="read-only"):
        connect_database(url)
    connect_database(f"{url}?target_session_attrs=any")


@pytest.mark.parametrize(
    ("suffix", "message"),
    [
        ("/db?sslmod=require", "'sslmod' is not a libpq connection parameter; did you mean sslmode"),
        ("/db?autocommit=1", "'autocommit' is not a libpq"),
        ("/db?sslmode:require", "NAME=VALUE"),
        ("/db?sslmode=requir", 'invalid sslmode value: "requir"'),
        ("/db?connect_timeout=soon", "connect_timeout must be .* not 'soon'"),
        ("/db?port=x", "HOST:PORT"),
        ("/db?port=1,2", "HOST:PORT"),
        (",[::1/db", "HOST:PORT"),
    ],
)
def test_invalid_parameter_is_named_without_the_password(suffix, message):
    with pytest.raises(AirproofError, match=message) as raised:
        connect_database(f"postgresql://me:hunter2@127.0.0.1:{services.find_free_port()}{suffix}")
    assert "hunter2" not in str(raised.value)
