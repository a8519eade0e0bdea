"""Convert raw log odds to a probability, a verdict and a review flag."""

from bisect import bisect_right

import numpy as np
from msgspec import Struct

from airproof.models.lookup import Array
from airproof.models.text.arrays import sigmoid

THRESHOLD = 0.5
"""A verdict is genuine exactly when its probability is at least this."""

_DECIMAL_PLACES = 6
_POOR_FEED_OFFSET = 0.6
"""A feed whose offset is this far below a good feed's gets no allowance: see `DecisionRule.needs_review`."""


class DecisionRule(Struct, frozen=True):
    """Calibration and review parameters, fitted on held-out hits."""

    slope: float
    intercept: float
    abstained: float
    """The probability of a hit that has no score."""
    errors: list[float]
    risks: list[float]
    """Leaving unreviewed each verdict whose own risk is at most `risks[n]` kept their error within `errors[n]`."""
    is_strict: bool = False
    """The calibration rests on one fold, so a verdict's risk must be within both its `risks` entry and the error."""

    def compute_probability(self, log_odds: Array, offsets: Array | float = 0.0) -> Array:
        """Return the probability that each hit is genuine. `offsets` are added to the calibrated log odds."""
        abstained = np.log(self.abstained / (1 - self.abstained))
        calibrated = np.where(np.isnan(log_odds), abstained, self.slope * log_odds + self.intercept)
        return np.clip(
            sigmoid(calibrated + offsets).round(_DECIMAL_PLACES), 10.0**-_DECIMAL_PLACES, 1 - 10.0**-_DECIMAL_PLACES
        )

    def needs_review(
        self, probability: Array, accepted_error: float, shortfalls: Array | float = 0.0, trust: Array | float = 1.0
    ) -> Array:
        """Return which verdicts a person must check, so that the rest are within `accepted_error`.

        Verdicts that are each within the accepted error are within it together, in any mix. A good feed has so many
        safer ones that it gets an allowance above that. `shortfalls` says how far each hit's offset is below a good
        feed's, and the allowance shrinks with it. As `trust` falls to 0, the limit is scaled by `accepted_error`.
        """
        index = bisect_right(self.errors, accepted_error)
        if self.is_strict and accepted_error < THRESHOLD:
            return compute_risk(probability) > (min(self.risks[index - 1], accepted_error) if index else 0.0)
        allowance = max(self.risks[index - 1] - accepted_error, 0.0) if index else 0.0
        max_risk: Array = accepted_error + allowance * compute_allowance_share(shortfalls)
        return compute_risk(probability) > max_risk * (trust + (1 - trust) * accepted_error)


def compute_allowance_share(shortfalls: Array | float) -> Array:
    share: Array = np.clip(1 - np.asarray(shortfalls) / _POOR_FEED_OFFSET, 0, 1)
    return share


def is_genuine(probability: Array) -> Array:
    return probability >= THRESHOLD


def compute_risk(probability: Array) -> Array:
    """Return the probability that each verdict is wrong."""
    risk: Array = np.minimum(probability, 1 - probability)
    return risk
