"""Each model's error rate on the user's own stations, estimated from spot checks."""

from collections.abc import Iterable, Sequence
from math import sqrt
from typing import NamedTuple

from airproof.store.reviews import SpotCheckCounts
from airproof.text.names import fold_name

_Z_95 = 1.96


class ErrorRateEstimate(NamedTuple):
    """The field names are those of the HTTP API."""

    checked: int
    wrongly_accepted: int
    wrongly_rejected: int
    error_rate: float
    low: float
    high: float
    """With `low`, the 95% Wilson interval, which is valid for small samples and for zero errors."""


class ModelAccuracy(NamedTuple):
    model: str
    overall: ErrorRateEstimate
    stations: dict[str, ErrorRateEstimate]


def estimate_accuracy(checks: Iterable[SpotCheckCounts]) -> list[ModelAccuracy]:
    """Return each model's error rates, the most recently checked model first."""
    by_model: dict[str, list[SpotCheckCounts]] = {}
    for check in sorted(checks, key=lambda check: -check.last_reviewed_at):
        by_model.setdefault(check.model, []).append(check)
    return [
        ModelAccuracy(model, _estimate_rate(group), _estimate_by_station(group)) for model, group in by_model.items()
    ]


def _estimate_by_station(checks: Sequence[SpotCheckCounts]) -> dict[str, ErrorRateEstimate]:
    by_station: dict[str, list[SpotCheckCounts]] = {}
    for check in sorted(checks):
        by_station.setdefault(fold_name(check.station), []).append(check)
    return {group[0].station: _estimate_rate(group) for group in by_station.values()}


def _estimate_rate(checks: Sequence[SpotCheckCounts]) -> ErrorRateEstimate:
    false_accepts = sum(check.wrongly_accepted for check in checks)
    false_rejects = sum(check.wrongly_rejected for check in checks)
    error_count = false_accepts + false_rejects
    count = error_count + sum(check.correct for check in checks)
    centre = (error_count + _Z_95**2 / 2) / (count + _Z_95**2)
    half_width = _Z_95 * sqrt(error_count * (count - error_count) / count + _Z_95**2 / 4) / (count + _Z_95**2)
    low, high = max(centre - half_width, 0.0), min(centre + half_width, 1.0)
    return ErrorRateEstimate(count, false_accepts, false_rejects, error_count / count, low, high)
