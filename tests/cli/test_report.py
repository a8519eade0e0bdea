"""`report`, from recordings to a page in a browser."""

import json
import random
import shutil
from pathlib import Path
from subprocess import CompletedProcess

import pytest

from airproof.cli.main import main

BRANDS = ("disney", "yeti", "nando", "oreo", "tesco")
GENUINE_CONTEXT = ["buy", "sale", "store", "offer", "price", "deal", "shop"]
FALSE_CONTEXT = ["mumble", "static", "noise", "cough", "hiss", "crackle", "hum"]
STATION = "<img src=x onerror=alert(1)>"
FILES = ("recordings.csv", "--watchlist", "watchlist.txt", "--labels", "labels.csv", "--format", "jsonl")
STACK = """
folds = 2
[scorers.flag]
representation = "word2vec"
classifier = "cosine"
window = 5
dimensions = 8
sample = 0.0
[scorers.tfidf]
window = 5
[stack]
features = ["scorers", "metadata"]
trees = 20
"""


@pytest.fixture(autouse=True)
def corpus(tmp_path):
    """Write twelve recordings in which the words beside a brand predict its truth with 90% accuracy."""
    pytest.importorskip("catboost")
    rng, table, labels = random.Random(3), ["path,station,started_at"], ["station,aired_at,keyword,label"]
    for day in range(1, 13):
        station, lines = STATION if day % 2 else "راديو", []
        for minute in range(30):
            brand, genuine = rng.choice(BRANDS), rng.random() < 0.7
            neighbours = rng.choices(GENUINE_CONTEXT if genuine == (rng.random() < 0.9) else FALSE_CONTEXT, k=6)
            words = [*neighbours[:3], brand, *neighbours[3:], "so<script>alert(2)</script>on"]
            lines += [f"a 1 {60 * minute + second} 0.5 {word}\n" for second, word in enumerate(words)]
            labels.append(f"{station},2026-01-{day:02}T08:{minute:02}:03Z,{brand},{genuine}")
        (tmp_path / f"{day}.ctm").write_text("".join(lines))
        table.append(f"{day}.ctm,{station},2026-01-{day:02}T08:00Z")
    for name, lines in (("recordings.csv", table), ("labels.csv", labels), ("watchlist.txt", BRANDS)):
        (tmp_path / name).write_text("\n".join(lines), encoding="utf-8")
    (tmp_path / "plain.toml").write_text("[scorers.tfidf]\n")
    (tmp_path / "stack.toml").write_text(STACK)


@pytest.fixture
def airproof(tmp_path, monkeypatch, capfd):
    """Return a function that runs the command line in this process, so that libraries are imported once."""
    monkeypatch.chdir(tmp_path)

    def run_main(*args, check=True):
        monkeypatch.setattr("sys.argv", ["airproof", *map(str, args)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        result = CompletedProcess(args, exit_info.value.code, *capfd.readouterr())
        assert not (check and result.returncode), result.stderr
        return result

    return run_main


def parse_rows(result):
    return {row["model"]: row for row in map(json.loads, result.stdout.splitlines())}


def test_the_page_shows_every_part_and_users_text_stays_text(airproof, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium")
    recipes = ("--recipe", "plain.toml", "--recipe", "stack.toml", "--window", 5, "--window", 7, "--model", "none")
    metrics = parse_rows(airproof("report", *FILES, *recipes))
    assert sorted(metrics) == ["none", "plain at 5", "plain at 7", "stack at 5", "stack at 7"]
    assert {row["hits"] for row in metrics.values()} == {90}
    plain = metrics["plain at 7"]
    assert metrics["none"]["kappa"] == 0 < plain["kappa_low"] < plain["kappa"] < plain["kappa_high"]

    with playwright.sync_playwright() as browsers:
        page, requests = browsers.chromium.launch(executable_path=chromium).new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        assert len(requests) == 1
        assert page.locator("img, script").count() == 0
        assert STATION in page.inner_text("#stations")
        assert "<script>alert(2)" in page.inner_text("details[open]")
        assert f"{plain['kappa']:.2f}" in page.locator("#ranking tr", has_text="plain at 7").inner_text()
        assert page.locator("#windows .series circle").count() == 8
        stack = page.locator("details", has_text="stack at 5")
        assert "scorers." in stack.locator(".shap").text_content()
        assert sorted(stack.locator(".map title").all_text_contents()) == sorted(BRANDS)
        assert sum(map(int, stack.locator(".matrix b").all_text_contents())) == 90
        page.set_viewport_size({"width": 380, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 380


def test_a_model_is_reused_until_its_labels_change_and_one_failure_loses_no_other(airproof, tmp_path):
    (tmp_path / "words.toml").write_text("[words]\n")
    result = airproof("report", *FILES, "--recipe", "words.toml", "--recipe", "plain.toml", check=False)
    assert result.returncode == 1
    assert "words is left out" in (tmp_path / "report.html").read_text(encoding="utf-8")
    first = parse_rows(result)["plain"]
    modified_times = {path: path.stat().st_mtime_ns for path in (tmp_path / first["folder"]).rglob("*")}
    assert parse_rows(airproof("report", *FILES, "--recipe", "plain.toml")) == {"plain": first}
    assert {path: path.stat().st_mtime_ns for path in modified_times} == modified_times

    labels = tmp_path / "labels.csv"
    labels.write_text(labels.read_text(encoding="utf-8").replace("True", "False", 1), encoding="utf-8")
    assert parse_rows(airproof("report", *FILES, "--recipe", "plain.toml"))["plain"]["folder"] != first["folder"]


def test_evaluate_agrees_with_the_report_and_both_warn_of_training_hits(airproof):
    directory = parse_rows(airproof("report", *FILES, "--recipe", "plain.toml"))["plain"]["folder"]
    reported, evaluated = (airproof(command, *FILES, "--model", directory) for command in ("report", "evaluate"))
    overall = json.loads(evaluated.stdout.splitlines()[0])
    shared = {name: value for name, value in parse_rows(reported)[Path(directory).name].items() if name in overall}
    assert len(shared) >= 10
    assert shared == {name: overall[name] for name in shared}
    assert all("was trained on 270 of these 360 hits" in result.stderr for result in (reported, evaluated))
