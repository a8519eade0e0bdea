"""Explain stored verdicts with a model's reasons."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from airproof.errors import ConfigurationError
from airproof.models.storage import load_model
from airproof.schemas.verdicts import Verdict
from airproof.services.connections import open_run
from airproof.services.verdict_queries import VerdictQueryOptions, resolve_names
from airproof.store.verdicts import read_model_verdicts

_MIN_MARKED_ERROR_PROBABILITY = 0.5
_CONTEXT_WORD_COUNT = 8


@dataclass(frozen=True, kw_only=True)
class ExplainOptions:
    db: str
    query: VerdictQueryOptions
    model: str | None
    """The model's directory. If it did not produce the stored verdicts, their windows are scored again."""
    accepted_error: float
    limit: int


class ExplainedVerdict(NamedTuple):
    verdict: Verdict
    context: str
    """The words around the hit. `(?)` follows each one that is probably a recognition error."""
    reasons: list[str]


class ExplainResult(NamedTuple):
    explanations: list[ExplainedVerdict]
    is_truncated: bool
    """True if more than `limit` verdicts match."""
    hint: str


def explain_verdicts(options: ExplainOptions, warn: Callable[[str], None]) -> ExplainResult:
    """Explain the first `options.limit` verdicts that match `options.query`."""
    verdict_filter = options.query.parse_filter()
    classifier = load_model(options.model, options.accepted_error)
    with open_run(options.db, options.query.run) as engine:
        verdict_filter, hint = resolve_names(engine, verdict_filter, warn)
        stored = list(islice(read_model_verdicts(engine, verdict_filter), options.limit + 1))
    verdicts = stored[: options.limit]
    if other_models := ", ".join(sorted({verdict.model for verdict in verdicts} - {classifier.name})):
        if options.model is None:
            raise ConfigurationError(
                f"these verdicts are by {other_models}: name its directory with --model, "
                "or score them again with `--model starter`"
            )
        warn(f"These are the verdicts of {classifier.name}. The stored ones are by {other_models}.")
        verdicts = classifier.score_windows([verdict.window for verdict in verdicts])
    explanations = []
    for verdict in verdicts:
        window = verdict.window
        marked_words = [
            word + "(?)" * (probability >= _MIN_MARKED_ERROR_PROBABILITY)
            for word, probability in zip(window.words, classifier.estimate_word_errors(window), strict=True)
        ]
        context = replace(window, words=marked_words).format_excerpt(_CONTEXT_WORD_COUNT)
        explanations.append(ExplainedVerdict(verdict, context, classifier.explain_window(window)))
    return ExplainResult(explanations, len(stored) > options.limit, hint)
