"""Each published method trains, is saved, and serves through the monitor."""

import re
from pathlib import Path

import pytest
from msgspec.structs import replace

from airproof.ingest.ground_truth import read_ground_truth
from airproof.ingest.inputs import InputReader
from airproof.ingest.watchlists import read_watchlist
from airproof.models.storage import load_model, save_model
from airproof.stream.monitor import Monitor, process_messages
from airproof.training.examples import collect_examples
from airproof.training.fitting import fit_model
from airproof.training.recipes import list_recipe_names, load_recipe

ROOT = Path(__file__).parents[2]
RECORDINGS = ROOT / "stream/demo/recordings.csv"
PUBLISHED = [recipe for recipe in map(load_recipe, list_recipe_names()) if recipe.description.startswith("Strydom")]


@pytest.fixture(scope="module")
def matcher():
    return read_watchlist(ROOT / "stream/watchlist.csv")


def test_all_sixteen_methods_and_the_bilstm_are_shipped():
    numbers = [re.search(r"method (\d+)|C\.2", recipe.description)[1] or "17" for recipe in PUBLISHED]
    assert sorted(map(int, numbers)) == list(range(1, 18))


@pytest.mark.parametrize(
    "recipe", [*PUBLISHED, *map(load_recipe, ["flag", "flag-network"])], ids=lambda recipe: recipe.name
)
def test_saved_model_gives_same_verdicts_through_monitor(recipe, matcher, tmp_path):
    small = {"dimensions": 8, "buckets": 100, "width": 8, "epochs": 2, "min_count": 1}
    recipe = replace(recipe, scorers={name: replace(spec, **small) for name, spec in recipe.scorers.items()})
    truths = read_ground_truth(ROOT / "stream/demo/labels.csv")
    examples = collect_examples(
        InputReader([RECORDINGS]).iter_with_references(), matcher, truths, recipe.context_word_count, align=False
    )
    model = fit_model(recipe, examples).model
    save_model(model, tmp_path)

    monitor = Monitor(matcher, load_model(tmp_path))
    served = {
        item.window.mention: item
        for batch in process_messages(monitor, InputReader([RECORDINGS]).iter_messages(7))
        for item in batch.verdicts
    }
    expected = model.score_windows(examples.windows)
    for verdict in expected:
        served_verdict = served[verdict.window.mention]
        assert (served_verdict.probability, served_verdict.scores) == (verdict.probability, verdict.scores)
    for name in recipe.scorers:
        assert any(verdict.scores[name] is not None for verdict in expected)
