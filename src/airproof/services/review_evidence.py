"""The evidence that a reviewer sees for a hit: its words, their error probabilities, and the model's reasons."""

import math
from typing import NamedTuple, Protocol

from airproof.errors import AirproofError
from airproof.models.storage import AcceptAllClassifier
from airproof.reports.finding_rows import describe_sound_alike
from airproof.schemas.airtime import SECOND
from airproof.schemas.bookings import SOUND_ALIKE_MODEL, get_heard_text
from airproof.schemas.windows import Window
from airproof.store.search import VerdictRow

_DEFAULT_WORD_SECONDS = 0.3


class Explainer(Protocol):
    """The part of a model that explains its verdicts."""

    @property
    def name(self) -> str: ...

    def explain_window(self, window: Window) -> list[str]: ...

    def estimate_word_errors(self, window: Window) -> list[float]: ...


class EvidenceWord(NamedTuple):
    text: str
    offset_seconds: float
    """Relative to the start of the mention."""
    duration_seconds: float
    error_probability: float


class ReviewEvidence(NamedTuple):
    words_before: list[EvidenceWord]
    hit_words: list[EvidenceWord]
    words_after: list[EvidenceWord]
    reasons: list[str]
    is_sound_alike: bool

    @property
    def words(self) -> list[EvidenceWord]:
        return [*self.words_before, *self.hit_words, *self.words_after]


def build_review_evidence(model: Explainer, verdict: VerdictRow) -> ReviewEvidence:
    window = verdict.window
    reasons, error_probabilities = _explain_window(model, verdict.row.model, window)
    columns = zip(window.words, window.starts, window.durations, error_probabilities, strict=True)
    words = [
        EvidenceWord(
            text,
            (start - window.aired_at) / SECOND,
            _DEFAULT_WORD_SECONDS if math.isnan(seconds) else seconds,
            error_probability,
        )
        for text, start, seconds, error_probability in columns
    ]
    sections = words[: window.first], words[window.first : window.last], words[window.last :]
    return ReviewEvidence(*sections, reasons, verdict.row.model == SOUND_ALIKE_MODEL)


def _explain_window(model: Explainer, scored_by: str, window: Window) -> tuple[list[str], list[float]]:
    """Return the reasons and each word's error probability. `model` gives reasons only if its name is `scored_by`."""
    zeros = [0.0] * len(window.words)
    if scored_by == SOUND_ALIKE_MODEL:
        return [f"The recogniser {describe_sound_alike(get_heard_text(window), window.keyword)}."], zeros
    try:
        probabilities = [0.0 if math.isnan(value) else float(value) for value in model.estimate_word_errors(window)]
        if model.name == scored_by:
            return model.explain_window(window), probabilities
    except AirproofError as error:
        return [f"There are no reasons to show: {error}"], zeros
    if scored_by == AcceptAllClassifier.name:
        return ["No model scored it: every hit was accepted."], probabilities
    return [f"To see the reasons, start the desk with the model {scored_by}: it has {model.name}."], probabilities
