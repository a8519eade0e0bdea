"""Fitting the text scorers of `models.text`."""

from airproof.training.text.fitting import fit_scorer, fit_scorers

__all__ = ["fit_scorer", "fit_scorers"]
