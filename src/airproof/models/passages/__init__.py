"""Passage models, which classify recognised text by passage label, such as advert or news."""

from airproof.models.passages.labelling import PassageLabellingClassifier
from airproof.models.passages.model import PassageModel, load_passage_model, save_passage_model
from airproof.models.passages.recipe import PassageRecipe

__all__ = ["PassageLabellingClassifier", "PassageModel", "PassageRecipe", "load_passage_model", "save_passage_model"]
