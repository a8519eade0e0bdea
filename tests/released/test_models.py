"""Released model directories and vocabularies give their released scores, and watchlists their fingerprints."""

import json
import math
import sqlite3
from contextlib import closing

import pytest

from tests.released.topics import read_records


def test_a_scan_reproduces_the_released_scores_labels_and_watchlist(
    airproof, read_rows, released_model, released_sqlite, data_directory, expected, tmp_path
):
    messages = [record["value"] for record in read_records(data_directory / "words-topic.jsonl.gz")]
    (tmp_path / "words.jsonl").write_text("\n".join(messages))
    models = ["--model", released_model, "--passage-model", data_directory / "passage-model"]
    airproof("scan", "words.jsonl", "--watchlist", data_directory / "watchlist.csv", *models)

    names = ("station", "aired_at", "keyword", "context", "model", "model_label", "watchlist", "advertiser")
    for actual, released in zip(read_rows("verdicts"), expected["sqlite"]["verdicts"], strict=True):
        assert [actual[name] for name in names] == [released[name] for name in names]
        assert actual["scores"] == pytest.approx(released["scores"], abs=2e-4)
        calibration = actual["calibration"] or {}
        offset = calibration.get("feed_offset", 0) + calibration.get("review_offset", 0)
        odds = released["probability"] / (1 - released["probability"]) * math.exp(offset)
        assert actual["model_probability"] == pytest.approx(odds / (1 + odds), abs=1e-4)

    with closing(sqlite3.connect(tmp_path / "airproof.db")) as connection:
        connection.execute("ATTACH ? AS released", [released_sqlite.removeprefix("sqlite:///")])
        query = "SELECT fingerprint, entries FROM {}.watchlists"
        assert [*connection.execute(query.format("main"))] == [*connection.execute(query.format("released"))]


def test_an_enrolled_vocabulary_finds_the_released_words(airproof, data_directory, expected, tmp_path):
    pytest.importorskip("dtaidistance")
    recording = [data_directory / "show.ogg", "--station", "Gull FM", "--started-at", "2026-11-02T08:00Z"]
    airproof(
        "listen", *recording, "--engine", "examples", "--examples", data_directory / "examples", "--out", "out.jsonl"
    )
    words = [word for line in (tmp_path / "out.jsonl").read_text().splitlines() for word in json.loads(line)["words"]]
    assert words == [pytest.approx(word, abs=0.05) for word in expected["examples"]["words"]]


def test_a_topic_model_gives_the_released_topic(read_rows, data_directory, expected):
    pytest.importorskip("dtaidistance")
    (row,) = read_rows("topics", "classify", data_directory / "weather.ogg", "--topics", data_directory / "topic-model")
    assert row["topic"] == expected["examples"]["topic"]
