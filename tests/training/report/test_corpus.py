from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from airproof.errors import AirproofError
from airproof.schemas.messages import Word
from airproof.schemas.recordings import Recording
from airproof.text.matcher import Matcher
from airproof.training.report.corpus import LabelledCorpus, check_overlap
from airproof.training.report.experiments import plan_experiments


def create_corpus(*recordings, minutes=10):
    words = [Word("disney" if second % 60 == 30 else "and", second) for second in range(0, 60 * minutes, 10)]
    start = datetime(2026, 1, 5, tzinfo=UTC)
    entries = [
        (Recording(station, start + timedelta(minutes=offset_minutes), words), Path("said.txt"))
        for station, offset_minutes in recordings
    ]
    full_corpus = LabelledCorpus(entries, Matcher(["disney"]), {})
    full_corpus.truths = {window.mention: True for window in full_corpus.get_windows()}
    return full_corpus


def test_split_keeps_simultaneous_recordings_together():
    training, held_out = create_corpus(*((station, 60 * hour) for station in "AB" for hour in range(8))).split_by_time()
    assert (len(training.recordings), len(held_out.recordings)) == (12, 4)
    assert all(reference for _, reference in training.recordings)
    assert check_overlap(training, held_out) is None


def test_split_of_one_recording_drops_training_reference():
    full_corpus = create_corpus(("A", 0), minutes=100)
    training, held_out = full_corpus.split_by_time()
    assert training.truths | held_out.truths == full_corpus.truths
    assert {window.mention for window in training.get_windows()} == set(training.truths)
    assert 10 <= len(held_out.truths) <= 40
    assert training.recordings[0][1] is None


def test_overlap_raises_on_same_station_and_warns_across_stations():
    with pytest.raises(AirproofError, match=r"A at 2026-01-05T01:05:00.* is both in --train"):
        check_overlap(create_corpus(("A", 0), ("A", 60)), create_corpus(("A", 65)))
    assert "different stations" in check_overlap(create_corpus(("A", 0)), create_corpus(("B", 5)))
    assert check_overlap(create_corpus(("A", 0), ("A", 60)), create_corpus(("A", 30))) is None


def test_plan_resizes_scorers_and_rejects_even_window():
    assert {experiment.name: experiment.window for experiment in plan_experiments(["default"], [5, 31])} == {
        "default at 5": 5,
        "default at 31": 31,
    }
    with pytest.raises(AirproofError, match=r"--window 20: .*odd"):
        plan_experiments(["default"], [20])
