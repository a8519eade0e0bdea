"""Fit a model's calibration and review thresholds to its scores on held-out hits."""

import numpy as np
from msgspec.structs import replace
from scipy.optimize import minimize

from airproof.models.decision import DecisionRule, compute_risk, is_genuine
from airproof.models.lookup import Array
from airproof.models.recipe import ModelRecipe

ERROR_RATE_GRID = np.round(np.concatenate([np.arange(1, 20) / 400, np.arange(5, 20) / 100, np.arange(4, 11) / 20]), 4)


def fit_decision(
    recipe: ModelRecipe,
    log_odds: Array,
    truths: Array,
    groups: Array,
    base_decision: DecisionRule | None = None,
    offsets: Array | float = 0.0,
) -> DecisionRule:
    """Fit the decision rule. `base_decision` and `offsets` belong to the base model, if there is one.

    Reviews are few, and mostly of uncertain hits, so they can seldom prove that a verdict needs no review. The base
    model's review thresholds are therefore kept unless the reviews contradict them.
    """
    scored = ~np.isnan(log_odds)
    # A stack's own log odds are nearly calibrated, so a few labels should not move them far.
    penalty = 10.0 if recipe.stack and not recipe.stack.class_weights else 0.01
    scored_offsets = np.broadcast_to(offsets, log_odds.shape)[scored]
    slope, intercept = _fit_platt_scaling(log_odds[scored], scored_offsets, truths[scored], penalty)
    abstained = (truths[~scored].sum() + (truths.sum() + 1) / (len(truths) + 2)) / ((~scored).sum() + 1)
    decision = DecisionRule(slope, intercept, float(abstained), ERROR_RATE_GRID.tolist(), [], recipe.stack is None)
    probability = decision.compute_probability(log_odds, offsets)
    risk, wrong = compute_risk(probability), is_genuine(probability) != truths
    max_risks = _find_max_risks(risk, wrong, groups)
    if base_decision:
        excess = [
            (wrong[risk <= threshold] - error).sum()
            for error, threshold in zip(ERROR_RATE_GRID, base_decision.risks, strict=True)
        ]
        max_risks = np.where(np.less_equal(excess, 0), np.maximum(max_risks, base_decision.risks), max_risks)
    if recipe.feed:
        max_risks = np.minimum(max_risks, ERROR_RATE_GRID * recipe.feed.max_risk_ratio)
    return replace(decision, risks=max_risks.round(6).tolist())


def _fit_platt_scaling(log_odds: Array, offsets: Array, truths: Array, penalty: float) -> tuple[float, float]:
    def compute_loss(parameters: Array) -> float:
        fitted = parameters[0] * log_odds + parameters[1] + offsets
        log_loss = np.logaddexp(0, np.where(truths, -fitted, fitted)).sum()
        return float(log_loss + penalty * ((parameters[0] - 1) ** 2 + 0.1 * parameters[1] ** 2))

    slope, intercept = minimize(compute_loss, [1.0, 0.0], bounds=[(0.01, None), (None, None)]).x.round(4).tolist()
    return slope, intercept


def _find_max_risks(risk: Array, wrong: Array, groups: Array) -> Array:
    """Return the maximum unreviewed risk for each of `ERROR_RATE_GRID`, with a margin of one standard error."""
    thresholds = np.unique(np.quantile(risk, np.linspace(0, 1, 401), method="higher"))
    names, groups = np.unique(groups, return_inverse=True)
    hits, errors = np.zeros((2, len(thresholds), len(names)))
    np.add.at(hits, (np.searchsorted(thresholds, risk), groups), 1)
    np.add.at(errors, (np.searchsorted(thresholds, risk), groups), wrong)
    hits, errors = hits.cumsum(axis=0), errors.cumsum(axis=0)
    hit_counts, error_counts = hits.sum(axis=1), errors.sum(axis=1)
    # Mistakes come in clusters, so their variance is measured between groups as well as between hits.
    residuals = errors - hits * (error_counts / np.maximum(hit_counts, 1))[:, None]
    standard_errors = np.sqrt(np.maximum((residuals**2).sum(axis=1), error_counts + 1))
    within = error_counts + standard_errors <= ERROR_RATE_GRID[:, None] * hit_counts
    max_risks: Array = np.where(within, thresholds, 0).max(axis=1)
    return max_risks
