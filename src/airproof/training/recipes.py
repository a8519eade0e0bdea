"""Find a recipe by its name or file."""

import tomllib
from pathlib import Path
from typing import TypeVar

import msgspec

from airproof.errors import ConfigurationError
from airproof.ingest.files import read_text
from airproof.models.recipe import ModelRecipe

T = TypeVar("T")

_WHEEL_DIRECTORY = Path(__file__).with_name("shipped")
RECIPES_DIRECTORY = _WHEEL_DIRECTORY if _WHEEL_DIRECTORY.is_dir() else Path(__file__).parents[3] / "training"


def list_recipe_names(directory: Path = RECIPES_DIRECTORY) -> list[str]:
    return sorted(path.stem for path in directory.glob("*.toml"))


def load_recipe(spec: str | Path) -> ModelRecipe:
    return read_recipe(spec, RECIPES_DIRECTORY, ModelRecipe)


def read_recipe(spec: str | Path, directory: Path, recipe_type: type[T]) -> T:
    """Read the recipe named `spec` in `directory`, or else the TOML file at the path `spec`."""
    path = directory / f"{spec}.toml" if spec in list_recipe_names(directory) else Path(spec)
    if not path.is_file():
        raise ConfigurationError(
            f"{spec} is neither a recipe file nor one of: {', '.join(list_recipe_names(directory))}"
        )
    try:
        return msgspec.convert({"name": path.stem} | tomllib.loads(read_text(path)), recipe_type)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise ConfigurationError(f"{path}: {error}") from error
