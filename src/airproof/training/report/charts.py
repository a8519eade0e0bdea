"""Charts as plain geometry, for the macros of `templates/parts.html` to draw."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from math import ceil, floor, log
from typing import NamedTuple

import numpy as np

from airproof.training.metrics import Floats, Outcomes
from airproof.training.report.interpretability import FeatureImportance, FlagProjection

COLOUR_COUNT = 6
"""A chart's first series get a colour each; the rest are grey."""

_CURVE_POINTS = 120
_MIN_BIN_SHARE = 0.003
"""A bin with a smaller share of the hits is noise, and is not drawn."""
_MAX_NAMED_KEYWORDS = 22
_MAX_NAME_LENGTH = 18


class PlotAxis(NamedTuple):
    title: str
    ticks: Sequence[tuple[float, str]]
    """From 0 to 1 along the axis."""


class PlotSeries(NamedTuple):
    name: str
    points: Sequence[tuple[float, float]]
    """From 0 to 1 along each axis."""
    radii: Sequence[float] = ()


class Plot(NamedTuple):
    title: str
    x: PlotAxis
    y: PlotAxis
    series: Sequence[PlotSeries]
    diagonal: bool = False


class ConfusionMatrix(NamedTuple):
    """A confusion matrix: `counts[i][j]` cases of class `labels[i]` were predicted as `labels[j]`."""

    class_names: Sequence[str]
    counts: Sequence[Sequence[int]]


class SwarmRow(NamedTuple):
    """An input's SHAP values as points, with zero in the middle of 0 to 1 and crowded values spread upwards."""

    importance: FeatureImportance
    genuine: Sequence[tuple[float, float]]
    false: Sequence[tuple[float, float]]


def build_confusion_matrix(
    cases: Iterable[tuple[str, str]], class_names: Sequence[str] | None = None
) -> ConfusionMatrix:
    """Return the confusion matrix of (truth, prediction) pairs."""
    counts = Counter(cases)
    class_names = class_names or sorted({class_name for case in counts for class_name in case})
    return ConfusionMatrix(
        class_names, [[counts[truth, prediction] for prediction in class_names] for truth in class_names]
    )


def build_verdict_confusion_matrix(outcomes: Outcomes) -> ConfusionMatrix:
    tn, fp, fn, tp = map(int, outcomes.compute_confusion())
    return ConfusionMatrix(("genuine", "false"), [[tp, fn], [fp, tn]])


def build_roc_plot(curves: Iterable[tuple[str, Outcomes]]) -> Plot:
    series = []
    for name, outcomes in curves:
        if outcomes.truths.any() and not outcomes.truths.all():
            false, genuine = outcomes.compute_roc_curve()
            selected = np.unique(np.searchsorted(false + genuine, np.linspace(0, 2, _CURVE_POINTS))).clip(
                0, len(false) - 1
            )
            # Add the preceding point of each long segment (tied scores), so that both endpoints are drawn.
            selected = np.union1d(
                selected, (selected - 1)[np.diff(false + genuine, prepend=0)[selected] > 2 / _CURVE_POINTS]
            )
            series.append(PlotSeries(name, _zip_points(false[selected], genuine[selected])))
    return Plot(
        "ROC",
        _build_percentage_axis("False hits accepted"),
        _build_percentage_axis("Genuine hits accepted"),
        series,
        diagonal=True,
    )


def build_calibration_plot(curves: Iterable[tuple[str, Outcomes]]) -> Plot:
    series = []
    for name, outcomes in curves:
        counts, predicted, observed = outcomes.compute_calibration_curve()
        shares = counts / len(outcomes)
        drawn = shares > _MIN_BIN_SHARE
        series.append(
            PlotSeries(name, _zip_points(predicted[drawn], observed[drawn]), (2 + 7 * np.sqrt(shares[drawn])).tolist())
        )
    return Plot(
        "Calibration",
        _build_percentage_axis("Stated probability"),
        _build_percentage_axis("Share that was genuine"),
        series,
        diagonal=True,
    )


def build_window_size_plot(title: str, lines: Mapping[str, Mapping[int, float]]) -> Plot:
    """Return a metric against the window's size, on a log scale: a line for each recipe."""
    sizes = sorted({size for line in lines.values() for size in line})
    values = [value for line in lines.values() for value in line.values()]
    low, high = floor(min(values) * 10), ceil(max(values) * 10 + 1e-9)
    x_values = {size: 0.04 + 0.92 * log(size / sizes[0]) / (log(sizes[-1] / sizes[0]) or 1) for size in sizes}
    series = [
        PlotSeries(
            name, [(x_values[size], (10 * line[size] - low) / (high - low)) for size in sorted(line)], [4] * len(line)
        )
        for name, line in lines.items()
    ]
    y_axis = PlotAxis(title, [((tenth - low) / (high - low), f"{tenth / 10:.1f}") for tenth in range(low, high + 1)])
    return Plot(
        title,
        PlotAxis("Window, in tokens", [(position, str(size)) for size, position in x_values.items()]),
        y_axis,
        series,
    )


def build_swarm_rows(importances: Sequence[FeatureImportance]) -> tuple[float, list[SwarmRow]]:
    """Return the SHAP value at the right-hand edge, and each input's points."""
    max_value = max(float(np.abs(importance.values).max()) for importance in importances)
    rows = []
    for importance in importances:
        x_values, truths = 0.5 + importance.values / (2 * max_value), importance.truths
        bins = (x_values * 60).astype(int)
        density = np.sqrt(np.bincount(bins) / np.bincount(bins).max())[bins]
        y_values = 0.5 + np.random.default_rng(0).uniform(-0.42, 0.42, len(x_values)) * density
        rows.append(
            SwarmRow(
                importance,
                _zip_points(x_values[truths], y_values[truths]),
                _zip_points(x_values[~truths], y_values[~truths]),
            )
        )
    return max_value, rows


def position_keyword_names(projection: FlagProjection) -> list[tuple[str, float, float]]:
    """Return non-overlapping keyword names with the coordinates of their genuine flags, in keyword order."""
    placed: list[tuple[str, float, float]] = []
    for keyword, (x, y) in zip(projection.keywords, projection.genuine.tolist(), strict=True):
        name = keyword if len(keyword) <= _MAX_NAME_LENGTH else keyword[: _MAX_NAME_LENGTH - 1] + "…"
        if all(
            abs(y - other_y) > 0.05 or abs(x - other_x) > 0.009 * (len(name) + len(other) + 2)
            for other, other_x, other_y in placed
        ):
            placed.append((name, x, y))
    return placed[:_MAX_NAMED_KEYWORDS]


def _build_percentage_axis(title: str) -> PlotAxis:
    return PlotAxis(title, [(fifth / 5, f"{fifth / 5:.0%}") for fifth in range(6)])


def _zip_points(x_values: Floats, y_values: Floats) -> list[tuple[float, float]]:
    return list(zip(x_values.tolist(), y_values.tolist(), strict=True))
