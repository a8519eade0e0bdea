"""Copies of what users stored with the released commit. `generate.py` describes how `data/` was made."""

import gzip
import json
import shutil
from importlib.resources import files
from pathlib import Path

import psycopg
import pytest

DATA = Path(__file__).with_name("data")


@pytest.fixture(scope="session")
def data_directory():
    return DATA


@pytest.fixture(scope="session")
def expected():
    """What the released command line printed for the stored data."""
    return json.loads(gzip.decompress((DATA / "expected.json.gz").read_bytes()))


@pytest.fixture
def released_sqlite(tmp_path):
    path = tmp_path / "released.db"
    path.write_bytes(gzip.decompress((DATA / "airproof.db.gz").read_bytes()))
    return f"sqlite:///{path}"


@pytest.fixture
def released_postgres(postgres_url):
    with psycopg.connect(postgres_url) as connection:
        connection.execute(gzip.decompress((DATA / "postgres.sql.gz").read_bytes()))
    return postgres_url


@pytest.fixture(scope="session")
def released_model(tmp_path_factory):
    """The model directory. Its lexicon file is the starter's, byte for byte, so it is not committed twice."""
    directory = shutil.copytree(DATA / "model", tmp_path_factory.mktemp("released") / "model")
    name = json.loads((directory / "model.json").read_text())["files"]["lexicon"]
    if not (directory / name).exists():
        lexicon = files("airproof") / "models" / "starter" / name
        assert lexicon.is_file(), f"the starter's lexicon has changed: restore {name} from git into {DATA / 'model'}"
        (directory / name).write_bytes(lexicon.read_bytes())
    return directory


@pytest.fixture
def read_rows(airproof):
    """Run a command with `--format jsonl`, and return its rows."""
    return lambda *arguments: list(map(json.loads, airproof(*arguments, "--format", "jsonl").stdout.splitlines()))
