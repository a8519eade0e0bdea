"""The report's HTML. It has no script and fetches nothing."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from airproof.schemas.airtime import format_iso
from airproof.training.report import charts, intervals
from airproof.training.report.assessment import ModelAssessment

CONTEXT_WORD_COUNT = 12


class ReportSetup(NamedTuple):
    """The training and evaluation data of a report."""

    recordings: int
    groups: int
    """Sets of recordings that aired together."""
    trained_on: str | None
    accepted_error: float


@cache
def get_template_environment() -> Environment:
    """Return the autoescaping Jinja environment, with the base `frame.html` and the macros of `parts.html`."""
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        metric=lambda value: "–" if value is None else f"{value:.2f}".replace("-0.00", "0.00").replace("-", "−"),
        percent=lambda value, decimal_places=0: "–" if value is None else f"{value:.{decimal_places}%}",
        thousands=lambda value: f"{value:,.0f}",
        iso=format_iso,
    )
    environment.globals.update(charts=charts, intervals=intervals, context_words=CONTEXT_WORD_COUNT)
    return environment


@dataclass
class ModelReport:
    """An HTML report that is rewritten after each addition, so that a long run can be read or stopped at any time."""

    path: Path
    setting: ReportSetup
    warnings: list[str] = field(default_factory=list)
    models: list[ModelAssessment] = field(default_factory=list)
    """Best kappa first."""

    def add_assessment(self, model: ModelAssessment) -> None:
        self.models.append(model)
        self.models.sort(key=lambda model: [-(model.overall.metrics[name] or 0) for name in ("kappa", "auc")])
        if model.warning:
            self.warnings.append(f"{model.name} {model.warning}")
        self._write_html()

    def add_warning(self, warning: str) -> None:
        self.warnings.append(warning)
        if self.models:
            self._write_html()

    def _write_html(self) -> None:
        curves = [(model.name, model.overall.outcomes) for model in self.models]
        page = get_template_environment().get_template("report.html")
        html = page.render(
            models=self.models,
            best=self.models[0],
            setting=self.setting,
            warnings=self.warnings,
            roc=charts.build_roc_plot(curves),
            calibration=charts.build_calibration_plot(curves[: charts.COLOUR_COUNT]),
            windows=[plot for metric in ("kappa", "AUC") if (plot := _plot_metric_by_window(self.models, metric))],
            build_station_roc=lambda model: charts.build_roc_plot(
                (name, subset.outcomes) for name, subset in model.stations.items()
            ),
        )
        temporary_path = self.path.with_name(f"{self.path.name}.part")
        temporary_path.write_text(html, encoding="utf-8")
        temporary_path.replace(self.path)


def _plot_metric_by_window(models: Sequence[ModelAssessment], metric: str) -> charts.Plot | None:
    lines: dict[str, dict[int, float]] = defaultdict(dict)
    for model in models:
        if model.recipe and model.window and (value := model.overall.metrics[metric.lower()]) is not None:
            lines[model.recipe][model.window] = value
    swept = {recipe: line for recipe, line in lines.items() if len(line) > 1}
    return charts.build_window_size_plot(metric, swept) if swept else None
