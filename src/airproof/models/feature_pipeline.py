"""The fitted components that convert windows to the inputs of the stack."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from airproof.models.counts import CountTables, compute_keyword_keys
from airproof.models.detector import WordErrorDetector, get_word_classes
from airproof.models.features import extract_span_features, extract_window_features
from airproof.models.lookup import Array, Columns
from airproof.models.text import TextScorer, apply_scorers
from airproof.models.token_batches import TokenBatch, TokenBatchEncoder, TokenSpans
from airproof.schemas.windows import Window


@dataclass
class FeaturePipeline:
    """The token encoder, count tables, text scorers and word error detector of one model."""

    encoder: TokenBatchEncoder | None
    """None for a model of text scorers alone."""
    counts: CountTables
    scorers: dict[str, TextScorer]
    detector: WordErrorDetector | None

    def extract_span_features(self, batch: TokenBatch, spans: TokenSpans) -> tuple[Columns, Array]:
        """Return the detector's input features and word classes for `spans`."""
        assert self.encoder is not None
        lexicon = self.encoder.lexicon
        return extract_span_features(lexicon, batch, spans) | self.counts.extract_word_features(
            batch, spans
        ), get_word_classes(lexicon, batch, spans)

    def extract_features(self, windows: Sequence[Window]) -> tuple[Columns, Array]:
        """Return all features except the detector's outputs, and the word classes that the detector needs."""
        scores = {f"scorers.{name}": score for name, score in apply_scorers(self.scorers, windows).items()}
        if self.encoder is None:
            return scores, np.empty((0, len(windows)), np.intp)
        batch, spans = self.encoder.encode_windows(windows)
        columns, classes = self.extract_span_features(batch, spans)
        columns |= self.counts.extract_hit_features(batch, spans, compute_keyword_keys(windows))
        columns |= extract_window_features(windows)
        columns["case.earlier_capitals"] += 0 * columns["case.capital_first"]  # Propagate NaN from the case group.
        return columns | scores, classes

    def add_detector_outputs(self, columns: Columns, classes: Array) -> Columns:
        return columns | self.detector(columns, classes) if self.detector else columns
