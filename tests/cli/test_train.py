"""`airproof train` and `airproof explain`, as a user runs them."""

import json

import pytest

from airproof.models.storage import load_model
from airproof.store.database import connect_database
from airproof.store.reviews import add_review
from airproof.store.verdicts import VerdictFilter, read_model_verdicts
from tests.mishearings import write_corpus

CORPUS = ("recordings.csv", "--watchlist", "watchlist.txt")
TRAINING_OPTIONS = ("--recipe", "quick.toml", "--out", "mine")


@pytest.fixture(autouse=True)
def corpus(tmp_path):
    write_corpus(tmp_path)
    recipe = "folds = 2\n[stack]\nfeatures = ['confidence', 'history']\ntrees = 20\nstarter_below = 1000"
    (tmp_path / "quick.toml").write_text(recipe)


def parse_rows(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_reviews_train_a_model_that_beats_the_starter_and_explains_itself(airproof, tmp_path):
    airproof("scan", *CORPUS)
    assert "no reviews to learn from" in airproof("train", *TRAINING_OPTIONS, check=False).stderr
    engine = connect_database(str(tmp_path / "airproof.db"))
    windows = [verdict.window for verdict in read_model_verdicts(engine, VerdictFilter())]
    with engine.begin() as connection:
        for window in windows:
            add_review(connection, window.mention, window.words[window.first - 1] == "visit", "ann", window.aired_at)

    result = airproof("train", *TRAINING_OPTIONS, "--format", "jsonl")
    new, old = parse_rows(result)
    assert new["hits"] == old["hits"] == len(windows)
    assert "building on the starter" in result.stderr
    assert f"It beats the model in use, {old['model']}" in result.stderr

    result = airproof("explain", "--model", "mine", "--limit", 30, "--format", "jsonl")
    misrecognised = [row for row in parse_rows(result) if "ek [" in row["context"].replace("(?)", "")]
    assert len(misrecognised) > 5
    assert all(row["verdict"] == "false" for row in misrecognised)
    assert all("Against: the recogniser's confidence" in " ".join(row["reasons"]) for row in misrecognised)
    assert f"The stored ones are by {old['model']}" in result.stderr
    assert "no fair comparison" in airproof("train", *CORPUS, *TRAINING_OPTIONS).stderr

    compare = ("compare", "live", "live", "--figures", "--model", "mine")
    assert "trained on" not in airproof(*compare).stderr
    airproof("scan", *CORPUS, "--model", "mine")
    assert f"was trained on {len(windows):,} of these {len(windows):,} hits" in airproof(*compare).stderr


@pytest.mark.parametrize(
    ("label", "arguments", "expected"),
    [
        ("true", CORPUS, "labelled hits are true: training needs true and false ones"),
        ("false", ("recordings.csv",), "needs --watchlist"),
        ("true", (*CORPUS, "--recipe", "defualt"), "defualt is neither a recipe file nor one of"),
        ("true", (*CORPUS, "--out", "watchlist.txt"), "watchlist.txt is not a directory"),
    ],
)
def test_invalid_option_gives_one_line_and_no_model(airproof, tmp_path, label, arguments, expected):
    start, word = (tmp_path / "0.ctm").read_text().splitlines()[9].split()[2:5:2]
    keyword = "great day" if word == "great" else word
    row = f"North,2026-11-02T08:00:{float(start):06.3f}Z,{keyword},{label}"
    (tmp_path / "labels.csv").write_text(f"station,aired_at,keyword,label\n{row}\n")
    result = airproof("train", *TRAINING_OPTIONS, "--labels", "labels.csv", *arguments, check=False)
    assert result.returncode
    assert expected in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert not (tmp_path / "mine").exists()


def test_a_worse_model_does_not_replace_the_one_in_use(airproof, tmp_path):
    header, *recordings = (tmp_path / "recordings.csv").read_text().splitlines()
    (tmp_path / "old.csv").write_text("\n".join([header, *recordings[:2]]))
    (tmp_path / "new.csv").write_text("\n".join([header, *recordings[2:]]))
    (tmp_path / "blind.toml").write_text("folds = 2\n[stack]\nfeatures = ['calendar']\ntrees = 5")
    airproof("train", "old.csv", *CORPUS[1:], *TRAINING_OPTIONS)
    before = (tmp_path / "mine" / "model.json").read_bytes()
    result = airproof("train", "new.csv", *CORPUS[1:], "--recipe", "blind.toml", "--out", "mine", check=False)
    assert (result.returncode, "It is worse than" in result.stderr, "keeps its model" in result.stderr) == (
        1,
        True,
        True,
    )
    assert (tmp_path / "mine" / "model.json").read_bytes() == before
    assert load_model(tmp_path / "mine-worse").name.startswith("blind-")


def test_explain_gives_the_stored_verdicts_or_asks_for_their_model(airproof):
    airproof("scan", *CORPUS, "--accepted-error", 1)
    explanations = parse_rows(airproof("explain", "--station", "north", "--format", "jsonl"))
    assert [row["needs_review"] for row in explanations] == [False] * 20
    airproof("scan", *CORPUS, "--model", "none")
    result = airproof("explain", check=False)
    assert (result.returncode, result.stdout, "verdicts are by none" in result.stderr) == (1, "", True)
