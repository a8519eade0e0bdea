"""Render a comparison of passage models as one self-contained HTML file."""

from collections.abc import Sequence
from itertools import pairwise

from airproof.training.passages.comparison import ERROR_BAND_LIMITS, PassageEvaluation
from airproof.training.report import charts
from airproof.training.report.page import get_template_environment

MAX_ERROR_EXAMPLES = 20


def render_passage_report(evaluations: Sequence[PassageEvaluation], source: str) -> str:
    evaluations = sorted(evaluations, key=lambda evaluation: -evaluation.is_correct.mean())
    bands = [f"to {top:.0%}" if top < 1 else f"over {low:.0%}" for low, top in pairwise(ERROR_BAND_LIMITS)]
    return (
        get_template_environment()
        .get_template("passages.html")
        .render(
            evaluations=evaluations,
            source=source,
            bands=["None", *bands],
            build_confusion_matrix=lambda evaluation: charts.build_confusion_matrix(
                zip((passage.label for passage in evaluation.passages), evaluation.predictions, strict=True)
            ),
            find_error_rows=lambda evaluation: (~evaluation.is_correct).nonzero()[0][:MAX_ERROR_EXAMPLES].tolist(),
        )
    )
