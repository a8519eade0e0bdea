"""The Python API, and the `python` examples in the docs."""

import json
import re
import subprocess
import sys
from datetime import UTC, date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas
import pytest

import airproof as api
from airproof.schemas.airtime import from_datetime
from airproof.schemas.windows import Mention
from airproof.store.database import connect_database
from airproof.store.reviews import add_review

ROOT = Path(__file__).parents[1]
STREAM = ROOT / "stream"
RECORDINGS, WATCHLIST = STREAM / "demo/recordings.csv", STREAM / "watchlist.csv"
BOOKINGS, STATIONS = STREAM / "bookings.csv", STREAM / "stations.csv"
PASSAGE_MODEL = STREAM / "demo/passage-model"
STARTED_AT = datetime(2026, 11, 2, 8, tzinfo=UTC)


@pytest.fixture(scope="module")
def demo_db(tmp_path_factory):
    path = tmp_path_factory.mktemp("api") / "demo.db"
    api.scan(RECORDINGS, WATCHLIST, api.load_model(passage_model=PASSAGE_MODEL), db=path)
    return path


def parse_rows(result):
    """Parse a command's JSON Lines, with times as datetimes."""
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    return [
        row | {name: row[name] and datetime.fromisoformat(row[name]) for name in ("aired_at", "reviewed_at")}
        for row in rows
    ]


@pytest.mark.parametrize("page", ["README.md", "docs/python-api.md"])
def test_python_examples_run(page, tmp_path, monkeypatch, capsys):
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.M | re.S)
    (tmp_path / "stream").symlink_to(STREAM)
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks), {})
    assert "great day" in capsys.readouterr().out


def test_every_public_name_exists_and_is_documented():
    page = (ROOT / "docs/python-api.md").read_text(encoding="utf-8")
    assert [name for name in api.__all__ if name not in page or not getattr(api, name).__doc__] == []
    assert set(api.__all__) <= set(dir(api))
    assert not hasattr(api, "missing_name")


def test_import_loads_no_optional_or_server_library():
    script = "import sys, airproof; print(*sys.modules); airproof.load_model(); print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    after_import, after_use = (set(line.split()) for line in output.splitlines())
    assert not after_import & {"numpy", "sqlalchemy"}
    assert "numpy" in after_use
    assert not after_use & {"torch", "catboost", "faust", "fastapi", "pandas"}


def test_verdicts_in_memory_equal_those_stored_and_exported(demo_db, airproof):
    stored = api.query_verdicts(demo_db)
    assert {record.verdict for record in stored} == {"genuine", "false"}
    exported = parse_rows(airproof("verdicts", "--db", demo_db, "--format", "jsonl"))
    assert [record._asdict() for record in stored] == exported
    model = api.load_model(passage_model=PASSAGE_MODEL)
    scored = api.score_messages(api.read_transcript(RECORDINGS), api.load_watchlist(WATCHLIST), model)
    assert scored == [tuple(row[name] for name in api.ScoredMention._fields) for row in exported]


def test_findings_equal_those_of_the_command(demo_db, airproof):
    terms = api.TermOptions(tolerance="10 s")
    findings = api.reconcile(
        BOOKINGS, db=demo_db, stations=STATIONS, terms=terms, as_of=date(2026, 12, 1), timezone="UTC"
    )
    options = ("--db", demo_db, "--stations", STATIONS, "--tolerance", "10 s", "--as-of", "2026-12-01T00:00Z")
    rows = parse_rows(airproof("reconcile", BOOKINGS, *options, "--format", "jsonl"))
    for finding, row in zip(findings, rows, strict=True):
        row |= {"booked_from": row.pop("from"), "booked_to": row.pop("to"), "date": date.fromisoformat(row["date"])}
        assert finding._asdict() == row | {"timezone": finding.timezone}
    frame = pandas.DataFrame(findings)
    assert set(frame.timezone) == {"Europe/London", "Africa/Johannesburg", "America/Chicago"}
    assert str(frame.aired_at.dt.tz) == "UTC"


@pytest.mark.parametrize(
    "since",
    [
        "2026-11-03T00:00Z",
        "2026-11-03",
        date(2026, 11, 3),
        datetime(2026, 11, 3, 2, 0, 0, 123456, ZoneInfo("Africa/Johannesburg")),
        pandas.Timestamp("2026-11-03"),
    ],
)
def test_time_filters_accept_text_dates_and_datetimes(demo_db, since):
    records = api.query_verdicts(demo_db, since=since, until="2026-11-04", timezone="UTC")
    assert set(pandas.DataFrame(records).station) == {"Radio Aloe"}


def test_misspelt_station_gives_a_warning(demo_db):
    assert api.query_verdicts(demo_db, station="gull-fm")
    with pytest.warns(api.AirproofWarning, match="did you mean 'Gull FM'") as caught:
        assert api.query_verdicts(demo_db, station="Gul FM") == []
    assert caught[0].filename == __file__


def test_scan_stores_readable_files_before_raising_and_reviews_apply(db_url, tmp_path):
    (tmp_path / "a.ctm").write_text("a 1 1.5 0.3 Disney\n")
    paths = [tmp_path / "absent.ctm", str(tmp_path / "a.ctm")]
    with pytest.raises(api.InputError, match=r"absent\.ctm"):
        api.scan(paths, ["Disney"], "none", db=db_url, station="5FM", started_at=STARTED_AT)
    engine = connect_database(db_url)
    with engine.begin() as connection:
        add_review(connection, Mention("5FM", from_datetime(STARTED_AT) + 1500, "disney"), False, "ann", 1000)
    engine.dispose()
    [record] = api.query_verdicts(db_url)
    assert (record.verdict, record.model_verdict, record.reviewed_at.timestamp()) == ("false", "genuine", 1)


def test_messages_may_be_dictionaries_with_numpy_floats():
    message = {"station": "5FM", "started_at": STARTED_AT, "words": [{"word": "Disney", "start": np.float32(1.5)}]}
    [mention] = api.score_messages([message], ["Disney"], "none")
    assert (mention.keyword, (mention.aired_at - STARTED_AT).total_seconds()) == ("disney", 1.5)


def test_invalid_arguments_raise_typed_errors(demo_db, tmp_path):
    with pytest.raises(api.InputError, match=r"messages\[0\].*started_at"):
        api.score_messages([api.Message("5FM", STARTED_AT.replace(tzinfo=None), [])], ["Disney"], "none")
    with pytest.raises(api.InputError, match="no time zone"):
        api.query_verdicts(demo_db, since=STARTED_AT.replace(tzinfo=None))
    with pytest.raises(api.InputError, match="accepted_error"):
        api.load_model(accepted_error=3)
    with pytest.raises(api.NotFoundError, match="no run named"):
        api.query_verdicts(demo_db, run="absent")
    with pytest.raises(api.NotFoundError, match="no database"):
        api.query_verdicts(tmp_path / "absent.db")
    with pytest.raises(api.ModelError):
        api.load_model(tmp_path)
