import json
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from airproof.cli import passages, scan, verdicts
from airproof.errors import AirproofError
from airproof.ingest.passages import read_labelled_passages
from airproof.models.model_directory import MODEL_FORMAT
from airproof.models.passages import PassageRecipe, load_passage_model, save_passage_model
from airproof.services.classifiers import ClassifierOptions
from airproof.store.database import connect_database
from airproof.store.labels import correct_label
from airproof.store.verdicts import VerdictFilter, read_model_verdicts
from airproof.training.passages.fitting import fit_passage_model

STREAM = Path(__file__).parents[2] / "stream"
PASSAGES, RECORDINGS = STREAM / "demo/passages.csv", STREAM / "demo/recordings.csv"
SCORING_OPTIONS = ("--watchlist", STREAM / "watchlist.csv", "--model", "none")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("passages")
    save_passage_model(fit_passage_model(PassageRecipe(), read_labelled_passages(PASSAGES)[0]).model, directory)
    return directory


@pytest.fixture
def run_cli(tmp_path, monkeypatch):
    """Return a function that runs commands in this process, so that libraries are imported once."""
    monkeypatch.chdir(tmp_path)

    def invoke_app(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
        return result

    app = typer.Typer()
    app.add_typer(passages.app, name="passages")
    app.command("scan")(scan.run_scan)
    app.command("verdicts")(verdicts.run_verdicts)
    return invoke_app


def parse_rows(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.parametrize("table", ["text\n{}\n\n{}\n", "Station;Text\n5FM;{}\n5FM;\n5FM;{}\n"])
def test_classify_gives_a_row_for_each_row_and_needs_no_training_library(model, tmp_path, table):
    texts = "Order today and save, with free delivery!", "Police said that the minister was arrested."
    (tmp_path / "in.csv").write_text(table.format(*texts), encoding="utf-8-sig")
    script = "import sys; sys.modules.update(sklearn=None, scipy=None, torch=None); import airproof.__main__"
    command = [sys.executable, "-c", script, "passages", "classify", "in.csv", "--model", model, "--format", "jsonl"]
    advert, silence, news = parse_rows(
        subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    )
    assert (advert["label"], advert["text"], news["label"], silence["text"]) == ("advert", texts[0], "news", "")
    assert silence["probability"] < advert["probability"] <= 1


def test_evaluate_compares_a_model_with_a_recipe_and_reports_text_as_text(run_cli, model, tmp_path):
    lines = [f"{word} {n},<i>{word}</i>,{word} {n} more" for word in ("sale", "police") for n in range(4)]
    (tmp_path / "in.csv").write_text("\n".join(["text,label,reference", *lines, "unjudged,,"]))
    arguments = ("--model", model, "--recipe", "default", "--folds", 2, "--report", "r.html", "--format", "jsonl")
    result = run_cli("passages", "evaluate", "in.csv", *arguments)
    metrics = [(row["accuracy"], row["reference_accuracy"], row["word_error_rate"]) for row in parse_rows(result)]
    assert metrics == [(0, 0, 0.3333), (1, 1, 0.3333)]
    assert "1 of the rows have no label" in result.stderr and "The model has no label <i>police</i>" in result.stderr
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "&lt;i&gt;sale" in page and "<i>" not in page and page.count('class="matrix"') == 2


def test_verdicts_carry_labels_and_corrections_are_trained_on(run_cli, model, tmp_path):
    run_cli("scan", RECORDINGS, *SCORING_OPTIONS, "--passage-model", model)
    engine = connect_database(str(tmp_path / "airproof.db"))
    stored = list(read_model_verdicts(engine, VerdictFilter()))
    assert {"advert", "news"} <= {verdict.label for verdict in stored}
    news = [verdict.window for verdict in stored if verdict.label == "news"]
    assert len(parse_rows(run_cli("verdicts", "--label", "News", "--format", "jsonl"))) == len(news)

    with engine.begin() as connection:
        correct_label(connection, news[0].mention, "weather", "ada", 0)
        correct_label(connection, stored[0].window.mention, "Advert", "ada", 0)
    engine.dispose()
    assert "1 weather" in run_cli("passages", "train", PASSAGES, "--reviews", "--out", "again").stderr
    with pytest.raises(AirproofError, match="would forget all but the corrections"):
        run_cli("passages", "train", "--out", "again")
    assert load_passage_model(tmp_path / "again").passage_labels == ["advert", "news", "talk", "weather"]
    assert (
        ClassifierOptions("none", 0.03, tmp_path / "again").load_classifier().score_windows(news[:1])[0].label
        == "weather"
    )


def test_scan_monitor_and_replay_give_the_same_labels(airproof, run_cli, model, kafka, topic, postgres_url, tmp_path):
    scoring_options, source = (
        (*SCORING_OPTIONS, "--passage-model", model),
        ("--kafka", kafka, "--topic", topic, "--db", postgres_url),
    )
    run_cli("scan", RECORDINGS, *scoring_options)
    airproof("publish", RECORDINGS, *source[:4], "--words-per-message", 3)
    airproof("monitor", *source, *scoring_options, "--until-idle", 1)
    airproof("replay", *source, *scoring_options, "--run", "again")
    labels_by_run = []
    for db, run in ((str(tmp_path / "airproof.db"), "live"), (postgres_url, "live"), (postgres_url, "again")):
        engine = connect_database(db)
        labels_by_run.append(
            {verdict.window.mention: verdict.label for verdict in read_model_verdicts(engine, VerdictFilter(run))}
        )
        engine.dispose()
    assert (
        labels_by_run[0] == labels_by_run[1] == labels_by_run[2] and labels_by_run[0] and all(labels_by_run[0].values())
    )


def test_single_unknown_word_gives_a_low_probability(model):
    assert (
        max(
            probability
            for _, probability in load_passage_model(model).predict_with_probabilities([["Suvi"], ["zebra"], ["Kyoto"]])
        )
        < 0.75
    )


def test_classifier_version_changes_with_the_passage_model(model, tmp_path):
    scoring_options = ClassifierOptions("none", 0.03, tmp_path)
    save_passage_model(load_passage_model(model), tmp_path)
    before = scoring_options.get_version()
    save_passage_model(load_passage_model(model), tmp_path)
    assert scoring_options.get_version() != before


def test_model_directory_of_the_other_kind_is_rejected(model, tmp_path):
    with pytest.raises(AirproofError, match="holds a passage model"):
        MODEL_FORMAT.check_destination(model)
    with pytest.raises(AirproofError, match=r"is not a passage model: it has no passages\.json"):
        load_passage_model(tmp_path)
