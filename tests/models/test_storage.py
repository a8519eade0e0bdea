"""Model directories: validation, and reads during a concurrent save."""

import json
import shutil
import threading

import pytest

from airproof.errors import AirproofError
from airproof.models.recipe import ModelRecipe
from airproof.models.storage import STARTER_DIRECTORY, get_model_signature, load_model, save_model
from airproof.models.text import TextSpec
from airproof.training.fitting import fit_model
from tests.mishearings import generate_examples


@pytest.fixture
def directory(tmp_path):
    return shutil.copytree(STARTER_DIRECTORY, tmp_path / "model")


def update_settings(directory, **changes):
    path = directory / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_none_and_starter_resolve_to_built_in_models(directory):
    assert load_model("none").name == "none"
    assert load_model("starter").name == load_model(None).name == load_model(directory).name


def test_unsupported_format_is_rejected(directory):
    update_settings(directory, format=99)
    with pytest.raises(AirproofError, match="has format 99, and this airproof reads up to 2"):
        load_model(directory)


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda directory: next(directory.glob("trees-*")).unlink(),
        lambda directory: next(directory.glob("detector-*")).write_bytes(b"PK"),
        lambda directory: (directory / "model.json").write_text("{"),
        lambda directory: update_settings(directory, stack_inputs=["no.such_input"]),
        lambda directory: update_settings(directory, files={}),
    ],
)
def test_corrupt_directory_gives_one_line_error(directory, corrupt):
    corrupt(directory)
    with pytest.raises(AirproofError, match=r"^[^\n]*model: the model is damaged [^\n]*$"):
        load_model(directory)


def test_missing_model_error_names_the_cause(tmp_path):
    with pytest.raises(AirproofError, match=r"it has no model\.json"):
        load_model(tmp_path)
    with pytest.raises(AirproofError, match="no such directory"):
        load_model(tmp_path / "typo")


def test_concurrent_load_returns_old_or_new_model(tmp_path):
    examples, directory = generate_examples(tmp_path / "corpus", days=3), tmp_path / "model"
    specs = [TextSpec(window=window, stop_words=False, lemmas=False, phrases=False) for window in (3, 5)]
    models = [fit_model(ModelRecipe(scorers={"tfidf": spec}), examples).model for spec in specs]
    save_model(models[0], directory)
    (directory / "notes.txt").write_text("mine")
    first, files = get_model_signature(directory), len(list(directory.iterdir()))

    saver = threading.Thread(target=lambda: [save_model(models[iteration % 2], directory) for iteration in range(40)])
    saver.start()
    names = {load_model(directory).name}
    while saver.is_alive():
        names.add(load_model(directory).name)
    assert names <= {model.name for model in models}
    assert load_model(directory).name == models[1].name != models[0].name
    assert get_model_signature(directory) != first
    assert len(list(directory.iterdir())) == files
