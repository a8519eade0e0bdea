"""A trained mention classifier, which converts windows to verdicts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat

import numpy as np

from airproof.models.decision import DecisionRule, is_genuine
from airproof.models.explanations import explain_window
from airproof.models.feature_pipeline import FeaturePipeline
from airproof.models.features import stack_columns
from airproof.models.feed_offsets import compute_feed_offsets
from airproof.models.lookup import Array, Columns
from airproof.models.recipe import ModelRecipe
from airproof.models.text import TextScorer
from airproof.models.text.arrays import sigmoid
from airproof.models.trees import TreeEnsemble
from airproof.schemas.verdicts import Calibration, PairScorer, ReviewOffset, Verdict
from airproof.schemas.windows import Mention, Window
from airproof.text.documents import find_keys, hash_token

DEFAULT_ACCEPTED_ERROR = 0.03
_TRUSTED_REVIEW_COUNT = 200
"""With this many reviews in its offset, any feed's probabilities are relied on."""
MAX_SUSPECT_PROBABILITY = 0.25
"""The probability cap for hits in hallucinated text, which is fluent and so is not detected by the features."""
_BATCH_SIZE = 1000


def hash_mention(mention: Mention) -> int:
    return hash_token(f"{mention.station} {mention.aired_at} {mention.keyword}")


@dataclass
class MentionModel:
    name: str
    recipe: ModelRecipe
    pipeline: FeaturePipeline
    stack_inputs: Sequence[str]
    trees: TreeEnsemble | None
    decision: DecisionRule
    keyword_keys: Array
    """The sorted hashes of the training keywords."""
    mention_keys: Array
    """The sorted hashes of the training mentions."""
    metrics: Mapping[str, float | None] = field(default_factory=dict)
    """Metrics on held-out training hits."""
    accepted_error: float = DEFAULT_ACCEPTED_ERROR

    @property
    def context_word_count(self) -> int:
        return self.recipe.context_word_count

    @property
    def scorers(self) -> dict[str, TextScorer]:
        return self.pipeline.scorers

    @property
    def pair_scorer(self) -> PairScorer | None:
        return self.pipeline.encoder.score_pairs if self.pipeline.encoder is not None else None

    def score_windows(
        self, windows: Sequence[Window], review_offsets: Sequence[ReviewOffset] | None = None
    ) -> list[Verdict]:
        offsets = review_offsets or [ReviewOffset()] * len(windows)
        batches = (slice(first, first + _BATCH_SIZE) for first in range(0, len(windows), _BATCH_SIZE))
        return [verdict for batch in batches for verdict in self._score_batch(windows[batch], offsets[batch])]

    def _score_batch(self, windows: Sequence[Window], review_offsets: Sequence[ReviewOffset]) -> list[Verdict]:
        columns = self.pipeline.add_detector_outputs(*self.pipeline.extract_features(windows))
        inputs = stack_columns(columns, self.stack_inputs)
        feed_offsets, good_offsets, trust = compute_feed_offsets(self.recipe.feed, windows, columns)
        offsets = feed_offsets + [review.offset for review in review_offsets]
        log_odds = self.trees(inputs) if self.trees else compute_unstacked_log_odds(columns)
        probability = self.decision.compute_probability(log_odds, offsets)
        suspect = np.array([window.suspect for window in windows])
        probability[suspect] = probability[suspect].clip(max=MAX_SUSPECT_PROBABILITY)
        trust = np.clip([review.review_count / _TRUSTED_REVIEW_COUNT for review in review_offsets], trust, 1)
        shortfalls = good_offsets - offsets
        needs_review = suspect | self.decision.needs_review(probability, self.accepted_error, shortfalls, trust)
        scores = {name: columns[f"scorers.{name}"] for name in self.scorers}
        if self.pipeline.detector:
            scores["words"] = sigmoid(columns["words.hit"])
        names = list(dict.fromkeys(["flag", "tfidf", *scores]))
        rounded = np.array([scores.get(name, probability * np.nan) for name in names], float).T.round(4)
        rows = np.where(np.isnan(rounded), None, rounded).tolist()  # type: ignore[call-overload]
        packed, row_size = inputs.T.astype("<f4").tobytes(), 4 * len(inputs)
        return list(
            map(
                Verdict,
                windows,
                is_genuine(probability).tolist(),
                probability.tolist(),
                needs_review.tolist(),
                [dict(zip(names, row, strict=True)) for row in rows],
                repeat(self.name),
                [packed[row * row_size : (row + 1) * row_size] for row in range(len(windows))],
                repeat(None),
                [
                    None if window.suspect else Calibration(feed, *review)
                    for window, feed, review in zip(windows, feed_offsets.tolist(), review_offsets, strict=True)
                ],
            )
        )

    def _compute_probability(self, features: Columns, classes: Array) -> Array:
        """Return the calibrated probabilities, without feed or review offsets."""
        columns = self.pipeline.add_detector_outputs(features, classes)
        log_odds = (
            self.trees(stack_columns(columns, self.stack_inputs)) if self.trees else compute_unstacked_log_odds(columns)
        )
        return self.decision.compute_probability(log_odds)

    def extract_stack_inputs(self, windows: Sequence[Window]) -> Columns:
        """Return the stack's input columns by feature name."""
        if not windows or not self.trees:
            return {}
        columns = self.pipeline.add_detector_outputs(*self.pipeline.extract_features(windows))
        return dict(zip(self.stack_inputs, stack_columns(columns, self.stack_inputs), strict=True))

    def compute_shap_values(self, windows: Sequence[Window]) -> Columns:
        """Return each input's SHAP value in each window's log odds."""
        inputs = self.extract_stack_inputs(windows)
        if not inputs or not self.trees:
            return {}
        return dict(
            zip(
                inputs,
                self.decision.slope * self.trees.compute_shap_values(stack_columns(inputs, self.stack_inputs)),
                strict=True,
            )
        )

    def estimate_word_errors(self, window: Window) -> list[float]:
        """Return the chance that each word of the window was misrecognised. All zero if the model has no detector."""
        encoder, detector = self.pipeline.encoder, self.pipeline.detector
        if encoder is None or detector is None:
            return [0.0] * len(window.words)
        batch, hit_spans = encoder.encode_windows([window])
        first = np.arange(hit_spans.low[0], hit_spans.high[0])
        spans = hit_spans.select_rows(np.zeros_like(first))._replace(first=first, last=first + 1)
        outside_hit = (first < hit_spans.first) | (first >= hit_spans.last)
        spans.previous_count[outside_hit] = spans.seconds_since_previous[outside_hit] = np.nan
        correct_probabilities = sigmoid(detector(*self.pipeline.extract_span_features(batch, spans))["words.hit"])
        error_probabilities: list[float] = (1 - correct_probabilities).round(4).tolist()
        return error_probabilities

    def explain_window(self, window: Window) -> list[str]:
        """Return sentences that state the strongest evidence for and against the hit, in descending weight."""
        return explain_window(window, self.pipeline, self._compute_probability)

    def is_known_keyword(self, keyword: str) -> bool:
        """Return True if the training set had a labelled hit of `keyword`."""
        return hash_token(keyword) in self._keyword_key_set

    def find_training_windows(self, windows: Sequence[Window]) -> Array:
        return self.find_training_mentions([window.mention for window in windows])

    def find_training_mentions(self, mentions: Sequence[Mention]) -> Array:
        """Return a mask of the `mention_keys` that were in the training set."""
        return find_keys(self.mention_keys, np.array(list(map(hash_mention, mentions)), np.uint32))[1]

    @cached_property
    def _keyword_key_set(self) -> frozenset[int]:
        return frozenset(self.keyword_keys.tolist())


def compute_unstacked_log_odds(columns: Columns) -> Array:
    """Return the log odds of a model with no stack: its detector's, or its one text scorer's."""
    if "words.hit" in columns:
        return columns["words.hit"].astype(float)
    (score,) = (np.clip(column.astype(float), 1e-9, 1 - 1e-9) for column in columns.values())
    log_odds: Array = np.log(score / (1 - score))
    return log_odds
