"""Find a passage recipe by its name or file, and vary it as the command line asks."""

from msgspec.structs import replace

from airproof.models.passages import PassageRecipe
from airproof.training.recipes import RECIPES_DIRECTORY, list_recipe_names, read_recipe

PASSAGE_RECIPES_DIRECTORY = RECIPES_DIRECTORY / "passages"
TUNING_INVERSE_PENALTIES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)


def list_passage_recipe_names() -> list[str]:
    return list_recipe_names(PASSAGE_RECIPES_DIRECTORY)


def load_passage_recipe(spec: str, correction: bool = False, tune: bool = False) -> PassageRecipe:
    recipe = read_recipe(spec, PASSAGE_RECIPES_DIRECTORY, PassageRecipe)
    if correction:
        recipe = replace(recipe, name=f"{recipe.name}+correction", correction=True)
    if tune and recipe.classifier != "bayes":  # It has no penalty.
        recipe = replace(recipe, name=f"{recipe.name}+tuned", inverse_penalties=TUNING_INVERSE_PENALTIES)
    return recipe
