"""The implementation of the Python API. Users import these names from `airproof`."""

from airproof.api.functions import (
    Classifier,
    Watchlist,
    load_model,
    load_watchlist,
    query_verdicts,
    read_transcript,
    reconcile,
    scan,
    score_messages,
    train,
)
from airproof.api.records import FindingRecord, ScanSummary, ScoredMention, TrainingSummary, VerdictRecord
from airproof.schemas.messages import Message, Word
from airproof.services.contract_options import TermOptions

__all__ = [
    "Classifier",
    "FindingRecord",
    "Message",
    "ScanSummary",
    "ScoredMention",
    "TermOptions",
    "TrainingSummary",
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
