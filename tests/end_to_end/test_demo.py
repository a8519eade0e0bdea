"""The demo shows what its page says that it shows."""

import csv
import json
import re
import shlex
import tomllib
from pathlib import Path

import pytest

from airproof.schemas.bookings import Status

ROOT = Path(__file__).parents[2]
DEMO = ROOT / "stream" / "demo"


@pytest.fixture(autouse=True)
def stream_directory(tmp_path):
    (tmp_path / "stream").symlink_to(ROOT / "stream")


def test_make_demo_shows_false_hits_every_status_and_news_that_fills_no_spot(airproof):
    recipe = re.search(r"^demo:.*\n((?:\t.*\n)+)", (ROOT / "Makefile").read_text(), re.M)[1].replace("\\\n", " ")
    commands = {line[0]: line for line in map(shlex.split, re.findall(r"^\t@?\$\(BIN\)/airproof (.*)", recipe, re.M))}

    def read_rows(*arguments):
        return [json.loads(line) for line in airproof(*arguments, "--format", "jsonl").stdout.splitlines()]

    airproof(*commands["scan"])
    verdicts = read_rows(*commands["verdicts"])
    assert {verdict["station"] for verdict in verdicts} == {"Gull FM", "Radio Aloe", "Prairie Talk"}
    with (DEMO / "labels.csv").open() as file:
        false_hits = {row["aired_at"] for row in csv.DictReader(file) if row["label"] == "false"}
    doubtful_hits = {verdict["aired_at"] for verdict in verdicts if verdict["needs_review"]}
    assert "--accepted-error" not in commands["scan"]
    assert len(false_hits & doubtful_hits) >= len(false_hits) / 2
    assert len(doubtful_hits) < len(verdicts) / 2

    for as_of in ((), ("--as-of", "2026-11-05T00:00Z"), ("--as-of", "2098-01-01T00:00Z")):
        findings = read_rows(*commands["reconcile"], *as_of)
        assert {finding["status"] for finding in findings} == set(Status)
    news = [v for v in verdicts if (v["station"], v["keyword"]) == ("Radio Aloe", "right time")]
    assert {(verdict["verdict"], verdict["label"]) for verdict in news} == {("genuine", "news")}
    assert [finding["status"] for finding in findings if finding["booking"] == "RT-202"] == ["missed"]


def test_the_labels_are_those_that_alignment_gives(airproof):
    labelled = airproof("label", "stream/demo/recordings.csv", "--watchlist", "stream/watchlist.csv")
    assert labelled.stdout == (DEMO / "labels.csv").read_text()


def test_the_references_are_the_script():
    script = tomllib.loads((DEMO / "script.toml").read_text())
    for recording in script["recordings"]:
        texts = (script["adverts"].get(part.get("advert"), part).get("text", "") for part in recording["segments"])
        assert (DEMO / "references" / f"{recording['name']}.txt").read_text().split() == " ".join(texts).split()
