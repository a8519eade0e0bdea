import csv
import io
import json
from datetime import UTC, datetime

import pytest
from sqlalchemy import insert

from airproof.schemas.airtime import SECOND, format_iso, from_datetime
from airproof.schemas.messages import Word
from airproof.schemas.output import OutputBatch
from airproof.schemas.recordings import Recording
from airproof.schemas.verdicts import Verdict
from airproof.store.comparison import find_shared_air_time, pair_verdicts
from airproof.store.database import connect_database
from airproof.store.output_batches import write_output_batch
from airproof.store.tables import reviews
from airproof.store.verdicts import VerdictFilter
from airproof.stream.monitor import extract_windows
from airproof.text.matcher import Matcher

START = datetime(2026, 1, 5, 8, tzinfo=UTC)
# Second: (the truth, the probability in live, the probability in trial). Between 0.3 and 0.7 needs review.
HITS = {
    0: (True, 0.9, None),
    10: (True, 0.9, 0.95),
    20: (False, 0.8, 0.1),
    30: (True, 0.2, 0.9),
    40: (False, 0.4, 0.1),
    50: (True, 0.9, None),
    60: (False, None, 0.2),
    70: (False, 0.1, 0.1),
    80: (True, 0.9, None),
}


def get_air_time(second):
    return from_datetime(START) + second * SECOND


def store_verdicts(engine, run, station, words, probabilities):
    recording = Recording(station, START, [Word(word, second) for second, word in words])
    windows = extract_windows([recording], Matcher(sorted({word for _, word in words})))
    verdicts = [Verdict(w, p > 0.5, p, 0.3 < p < 0.7, {}, run) for w, p in zip(windows, probabilities, strict=True)]
    with engine.begin() as connection:
        write_output_batch(connection, OutputBatch(verdicts), run)


def create_database(url):
    engine = connect_database(url)
    for column_index, run in enumerate(("live", "trial"), start=1):
        hits = {second: row[column_index] for second, row in HITS.items() if row[column_index] is not None}
        store_verdicts(engine, run, "=5FM", [(second, "Disney") for second in hits], hits.values())
    return engine


def test_every_change_in_shared_air_time_is_listed(airproof, db_url):
    create_database(db_url).dispose()
    result = airproof("compare", "live", "trial", "--db", db_url, "--format", "csv")
    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    assert [(row["aired_at"], row["change"], row["first_verdict"], row["second_verdict"]) for row in rows] == [
        (format_iso(get_air_time(20)), "now_false", "genuine", "false"),
        (format_iso(get_air_time(30)), "now_genuine", "false", "genuine"),
        (format_iso(get_air_time(40)), "now_decided", "false", "false"),
        (format_iso(get_air_time(50)), "only_first", "genuine", ""),
        (format_iso(get_air_time(60)), "only_second", "", "false"),
    ]
    assert (rows[0]["station"], "[Disney]" in rows[0]["context"]) == ("'=5FM", True)
    assert "Left out: 2 verdicts of live" in result.stderr


@pytest.mark.parametrize("source", ["labels", "reviews"])
def test_both_runs_are_measured_on_the_same_hits_by_their_own_verdicts(airproof, tmp_path, source):
    engine = create_database(str(tmp_path / "airproof.db"))
    if source == "labels":
        lines = [f"=5FM,{format_iso(get_air_time(second))},disney,{row[0]}\n" for second, row in HITS.items()]
        (tmp_path / "labels.csv").write_text("station,aired_at,keyword,label\n" + "".join(lines))
    else:
        review = {"station": "=5FM", "keyword": "disney", "reviewer": "ann", "reviewed_at": 0}
        with engine.begin() as connection:
            connection.execute(
                insert(reviews), [review | {"aired_at": get_air_time(s), "genuine": r[0]} for s, r in HITS.items()]
            )
    extra = ["--labels", "labels.csv"] if source == "labels" else []
    result = airproof("compare", "live", "trial", "--figures", "--format", "jsonl", *extra)
    live, trial, *_ = map(json.loads, result.stdout.splitlines())
    assert [live[name] for name in ("hits", "found", "kappa", "auc")] == pytest.approx([5, 6 / 7, 1 / 6, 4 / 6])
    assert [trial[name] for name in ("hits", "found", "kappa", "auc")] == pytest.approx([5, 6 / 7, 1, 1])
    assert f"The model of trial, trial, may have been trained on these {source}" in result.stderr


def test_the_table_counts_changes_and_a_mistyped_run_or_time_is_refused(airproof, tmp_path):
    create_database(str(tmp_path / "airproof.db"))
    result = airproof("compare", "live", "trial")
    assert ["same", "2"] in [line.split() for line in result.stdout.splitlines()]
    assert "No figures" in result.stderr
    assert "no run named 'trail'" in airproof("compare", "live", "trail", check=False).stderr
    assert (
        "share no air time" in airproof("compare", "live", "trial", "--from", "2026-02-01T00:00Z", check=False).stderr
    )


def test_simultaneous_keywords_are_paired_under_any_collation(db_url):
    engine = connect_database(db_url)
    words = [(0, word) for word in ("zebra", "école", "ёлка", "apple")]
    store_verdicts(engine, "live", "A", words, [0.9] * 4)
    store_verdicts(engine, "trial", "A", words[1:], [0.9] * 3)
    (period,) = find_shared_air_time(engine, VerdictFilter("live"), "trial")
    assert [pair.second is None for pair in pair_verdicts(engine, period, "trial")].count(False) == 3
    engine.dispose()
