"""A database in the released format keeps every row and value through its migration."""

import os
import re
from collections import Counter

import psycopg
import pytest
from sqlalchemy import create_engine, inspect, text
from sqlalchemy.pool import NullPool

from tests.released.processes import start_desk


def read_tables(database_url, columns=None):
    """Return each table's column names, and the multiset of its rows. `columns` selects the tables and columns."""
    engine = create_engine(database_url.replace("postgresql:", "postgresql+psycopg:"), poolclass=NullPool)
    with engine.connect() as connection:
        if columns is None:
            inspector = inspect(connection)
            names = [name for name in inspector.get_table_names() if "version" not in name]
            columns = {name: [f'"{column["name"]}"' for column in inspector.get_columns(name)] for name in names}
        queries = {table: text(f"SELECT {', '.join(names)} FROM {table}") for table, names in columns.items()}
        return columns, {
            table: Counter(map(repr, map(tuple, connection.execute(query)))) for table, query in queries.items()
        }


@pytest.mark.parametrize("dialect", ["sqlite", "postgres"])
def test_every_row_and_value_survives_migration(dialect, request, read_rows, expected):
    database_url = request.getfixturevalue(f"released_{dialect}")
    columns, stored_rows = read_tables(database_url)
    for table in ("judgements", "reviews", "label_reviews", "bookings", "users", "credentials", "spans", "passages"):
        assert stored_rows[table], table

    verdicts = read_rows("verdicts", "--db", database_url)

    assert read_tables(database_url, columns)[1] == stored_rows
    for actual, released in zip(verdicts, expected[dialect]["verdicts"], strict=True):
        reviewed_probability = {"genuine": 1, "false": 0}.get(released["review"], released["probability"])
        assert {name: actual[name] for name in released} == released | {"probability": reviewed_probability}
        assert actual["model_probability"] == released["probability"]
        assert actual["decided_by"] == ("review" if released["review"] else "model")


def test_stored_windows_decode(released_sqlite, read_rows, expected):
    rows = read_rows("explain", "--db", released_sqlite, "--model", "none", "--limit", 100)
    for row, released in zip(rows, expected["sqlite"]["verdicts"], strict=True):
        assert (row["station"], row["aired_at"]) == (released["station"], released["aired_at"])
        assert re.sub(r"[\[\]]", "", row["context"]) in released["context"]
        assert re.search(r"\[(.+)\]", row["context"])[1] == released["keyword"]


def test_stored_spans_passages_and_watchlists_give_the_released_findings(
    released_sqlite, read_rows, expected, data_directory
):
    inputs = [data_directory / "bookings.csv", "--stations", data_directory / "stations.csv"]
    findings = read_rows("reconcile", *inputs, "--db", released_sqlite)
    for actual, released in zip(findings, expected["sqlite"]["findings"], strict=True):
        names = ["booking", "spot", "coverage"]
        if released["status"] == "missed":  # The stored words may hold a sound-alike, or a hit that a model rejected.
            assert actual["status"] in ("missed", "pending_review")
        else:
            names += ["status", "aired_at", "missing_phrases"]
        assert [actual[name] for name in names] == [released[name] for name in names]


def test_stored_credentials_bookings_and_reviews_work_at_the_desk(released_sqlite, expected, tmp_path):
    released = expected["sqlite"]
    with start_desk(released_sqlite, tmp_path, os.environ, "--timezone", "UTC") as client:
        hidden_fields = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', client.get("/sign-in").text))
        form = hidden_fields | {"name": "reviewer", "password": released["password"]}
        assert client.post("/sign-in", data=form).status_code == 303
        client.cookies.clear()

        client.headers["Authorization"] = f"Bearer {released['token']}"
        findings = client.get("/api/v1/findings").json()["items"]
        assert Counter(item["booking"] for item in findings if item["booking"]) == Counter(
            item["booking"] for item in released["findings"] if item["booking"]
        )
        paths = [f"/api/v1/verdicts/{item['id']}" for item in client.get("/api/v1/verdicts").json()["items"]]
        histories = [[review["verdict"] for review in client.get(path).json()["reviews"]] for path in paths[:10:3]]
        assert histories == [["false"], ["genuine"], ["genuine", "false"], ["false", None]]
        assert client.post(f"{paths[1]}/reviews", json={"verdict": "false"}).json()["id"] == 7


def test_a_users_views_and_grants_survive_migration(released_postgres, airproof):
    views = ["verdicts", "all_verdicts", "genuine_counts", "every_column"]
    grant_query = "SELECT bool_and(has_table_privilege('public', name, 'SELECT')) FROM unnest(%s::text[]) AS name"
    with psycopg.connect(released_postgres, autocommit=True) as connection:
        counts_query = "SELECT keyword, count(*) FROM verdicts WHERE verdict = 'genuine' GROUP BY 1"
        connection.execute(f"CREATE VIEW genuine_counts AS {counts_query}")
        connection.execute("CREATE VIEW every_column AS SELECT * FROM verdicts")
        connection.execute(f"GRANT SELECT ON {', '.join(views)} TO PUBLIC")
        counts = dict(connection.execute(counts_query))
        assert counts

        row_count = len(airproof("verdicts", "--db", released_postgres, "--format", "jsonl").stdout.splitlines())

        assert dict(connection.execute("SELECT * FROM genuine_counts")) == counts
        assert connection.execute("SELECT count(*) FROM every_column").fetchone() == (row_count,)
        assert connection.execute("SELECT count(decided_by) FROM verdicts").fetchone() == (row_count,)
        assert connection.execute(grant_query, [views]).fetchone() == (True,)
