"""Score the keyword hits of broadcast speech recognition, and prove that booked adverts aired.

The names in `__all__` are the public API; see docs/python-api.md. Every other module is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from airproof.errors import (
    AirproofError,
    AirproofWarning,
    ConfigurationError,
    ConflictError,
    InputError,
    ModelError,
    NotFoundError,
    UnavailableError,
)

if TYPE_CHECKING:
    from airproof.api import (
        Classifier,
        FindingRecord,
        Message,
        ScanSummary,
        ScoredMention,
        TermOptions,
        TrainingSummary,
        VerdictRecord,
        Watchlist,
        Word,
        load_model,
        load_watchlist,
        query_verdicts,
        read_transcript,
        reconcile,
        scan,
        score_messages,
        train,
    )
else:

    def __getattr__(name: str) -> Any:
        # Every command imports this package, and importing `airproof.api` takes about 0.7 s.
        if name in __all__:
            return getattr(import_module("airproof.api"), name)
        raise AttributeError(f"module 'airproof' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "AirproofError",
    "AirproofWarning",
    "Classifier",
    "ConfigurationError",
    "ConflictError",
    "FindingRecord",
    "InputError",
    "Message",
    "ModelError",
    "NotFoundError",
    "ScanSummary",
    "ScoredMention",
    "TermOptions",
    "TrainingSummary",
    "UnavailableError",
    "VerdictRecord",
    "Watchlist",
    "Word",
    "load_model",
    "load_watchlist",
    "query_verdicts",
    "read_transcript",
    "reconcile",
    "scan",
    "score_messages",
    "train",
]
