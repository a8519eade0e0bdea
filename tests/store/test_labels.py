from array import array

import pytest

from airproof.errors import AirproofError
from airproof.schemas.output import OutputBatch
from airproof.schemas.verdicts import Verdict
from airproof.schemas.windows import Window
from airproof.store.database import connect_database
from airproof.store.labels import correct_label, read_corrected_windows
from airproof.store.output_batches import write_output_batch
from airproof.store.verdicts import VerdictFilter, read_verdicts

WINDOW = Window("5FM", 1000, "fizz", ["fizz"], array("q", [1000]), array("f", [1]), array("f", [1]), 0, 1)


def write_verdict(engine, label):
    with engine.begin() as connection:
        write_output_batch(connection, OutputBatch([Verdict(WINDOW, True, 1.0, False, {}, "none", label=label)]))


def write_correction(engine, label):
    with engine.begin() as connection:
        correct_label(connection, WINDOW.mention, label, "ada", 2000)


def read_labels(engine):
    return [(row["label"], row["model_label"]) for row in read_verdicts(engine, VerdictFilter())]


def test_the_latest_correction_persists_across_rescoring_until_withdrawn(db_url):
    engine = connect_database(db_url)
    write_verdict(engine, "news")
    assert read_labels(engine) == [("news", "news")]
    write_correction(engine, "talk")
    write_correction(engine, " paid  spot ")
    write_verdict(engine, "weather")
    assert read_labels(engine) == [("paid spot", "weather")]
    assert list(read_corrected_windows(engine)) == [(WINDOW, "paid spot")]
    write_correction(engine, None)
    assert read_labels(engine) == [("weather", "weather")]
    assert list(read_corrected_windows(engine)) == []
    with pytest.raises(AirproofError, match="a label needs"):
        write_correction(engine, " ")
    engine.dispose()
