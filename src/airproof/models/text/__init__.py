"""Scorers that classify a hit by its words alone: a representation of the text, and a classifier on it."""

from airproof.models.text.scorer import TextScorer, apply_scorers
from airproof.models.text.spec import TextSpec

__all__ = ["TextScorer", "TextSpec", "apply_scorers"]
