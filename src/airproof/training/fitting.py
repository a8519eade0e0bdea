"""Fit a recipe on examples.

Every learned input of the stack is out-of-fold: for each fold, the counts, text scorers and word detector are fitted on
the other folds and applied to that fold's hits. The stack is cross-validated on those features, which gives the
calibration and the reported metrics. All components are then refitted on all folds. A recipe with no stack is fitted
once, with one fold held out.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from airproof.errors import ModelError
from airproof.models.counts import CountTables, compute_keyword_keys
from airproof.models.decision import is_genuine
from airproof.models.detector import WordErrorDetector
from airproof.models.feature_pipeline import FeaturePipeline
from airproof.models.features import get_feature_group, stack_columns
from airproof.models.feed_offsets import compute_feed_offsets
from airproof.models.lexicon import Lexicon
from airproof.models.lookup import Array, Columns
from airproof.models.model import DEFAULT_ACCEPTED_ERROR, MentionModel, compute_unstacked_log_odds, hash_mention
from airproof.models.recipe import ModelRecipe, StackSpec
from airproof.models.storage import STARTER_DIRECTORY, compute_model_name, load_starter_lexicon, read_model
from airproof.models.token_batches import TokenBatchEncoder
from airproof.models.trees import TreeEnsemble
from airproof.progress import track_progress
from airproof.schemas.windows import Window
from airproof.training.calibration import fit_decision
from airproof.training.count_tables import CountTableBuilder
from airproof.training.evaluation import Prediction, evaluate_predictions
from airproof.training.examples import TrainingExamples
from airproof.training.feature_masking import FeatureMasker, get_missing_value
from airproof.training.folds import assign_folds, find_groups
from airproof.training.metrics import Outcomes
from airproof.training.text import fit_scorers
from airproof.training.word_examples import WordExamples, build_word_examples, find_common_phrases

MIN_DETECTOR_WORD_COUNT = 100_000
"""With fewer aligned words than this, the starter model's detector is better than a new one."""


class TrainingResult(NamedTuple):
    model: MentionModel
    held_out: Outcomes
    """The verdicts on `rows` of the examples, each by a model that had not seen it."""
    rows: Array
    built_on_starter: bool


class StackTrainingData(NamedTuple):
    """The stack's training data: each hit, its copies with masked features, and any sampled phrases."""

    names: list[str]
    inputs: Array
    truths: Array
    weights: Array
    folds: Array
    example_indices: Array
    """The example index of each unmasked hit, and -1 for other columns."""
    base_offsets: Array


class _FeatureBlock(NamedTuple):
    columns: Columns
    classes: Array
    truths: Array
    weights: Array
    rows: Array
    base_offsets: Array


def fit_model(
    recipe: ModelRecipe, examples: TrainingExamples, threads: int = 1, lexicon: Lexicon | None = None
) -> TrainingResult:
    trainer = PipelineTrainer(recipe, examples, threads, lexicon)
    if recipe.stack is None:
        rows = np.flatnonzero(trainer.folds == 0)
        pipeline, names, trees = trainer.fit_pipeline(0), [], None
        log_odds = compute_unstacked_log_odds(
            pipeline.add_detector_outputs(*pipeline.extract_features(trainer.select_windows(rows)))
        )
    else:
        stack_data = trainer.build_stack_data(recipe.stack)
        rows, names, log_odds = np.arange(len(examples.truths)), stack_data.names, trainer.cross_validate(stack_data)
        pipeline, trees = trainer.fit_pipeline(None), trainer.fit_stack(stack_data, stack_data.folds >= 0)

    windows, truths = trainer.select_windows(rows), examples.truths[rows]
    base_decision = trainer.base_model.decision if trainer.base_model else None
    recipe = replace(recipe, feed=trainer.base_model.recipe.feed) if trainer.base_model else recipe
    base_offsets = trainer.base_offsets[rows]
    decision = fit_decision(recipe, log_odds, truths, trainer.groups[rows], base_decision, base_offsets)
    features = pipeline.extract_features(windows)[0] if recipe.feed else {}
    offsets, good_offsets, trust = compute_feed_offsets(recipe.feed, windows, features)
    probability = decision.compute_probability(log_odds, offsets)
    needs_review = decision.needs_review(probability, DEFAULT_ACCEPTED_ERROR, good_offsets - offsets, trust)
    held_out = Outcomes(truths, is_genuine(probability), probability, needs_review)
    keywords = np.unique(compute_keyword_keys(examples.windows))
    mentions = np.unique(np.array([hash_mention(window.mention) for window in examples.windows], np.uint32))
    model = MentionModel(
        "", recipe, pipeline, names, trees, decision, keywords, mentions, compute_summary_metrics(windows, held_out)
    )
    model.name = compute_model_name(model)
    return TrainingResult(model, held_out, rows, trainer.base_model is not None)


def compute_summary_metrics(windows: Sequence[Window], outcomes: Outcomes) -> dict[str, float | None]:
    mentions = [window.mention for window in windows]
    columns = zip(outcomes.genuine, outcomes.probability, outcomes.needs_review, strict=True)
    predictions = {mention: Prediction(*fields, {}) for mention, fields in zip(mentions, columns, strict=True)}
    overall = evaluate_predictions(dict(zip(mentions, outcomes.truths, strict=True)), predictions).overall
    return {name: value and round(value, 4) for name, value in overall.items() if name not in ("labels", "found")}


class PipelineTrainer:
    """Fits the components of a recipe, optionally excluding one fold."""

    def __init__(
        self, recipe: ModelRecipe, examples: TrainingExamples, threads: int = 1, lexicon: Lexicon | None = None
    ) -> None:
        self.recipe, self.examples, self.threads = recipe, examples, threads
        self.groups = examples.groups
        self._fold_by_group = assign_folds(self.groups, recipe.folds)
        self.folds = self._fold_by_group[self.groups]
        if not self.folds.any():
            raise ModelError("every labelled hit aired at the same moment: training needs some to hold out")
        stack, aligned_word_count = (
            recipe.stack,
            sum(transcript.is_scorable.sum() for transcript in examples.transcripts),
        )
        if recipe.words and not stack and not aligned_word_count:
            raise ModelError(f"the recipe {recipe.name} learns from references, and the recordings table names none")
        extends_starter = stack is not None and len(examples.truths) < stack.starter_below
        min_word_count = MIN_DETECTOR_WORD_COUNT if stack and stack.starter_below else 1
        self._starter = (
            read_model(STARTER_DIRECTORY)
            if extends_starter or (recipe.words and aligned_word_count < min_word_count)
            else None
        )
        self.base_model = self._starter if extends_starter else None
        self.encoder = TokenBatchEncoder(lexicon or load_starter_lexicon()) if stack or recipe.words else None
        features = [*(stack.features if stack else ()), *(recipe.words.features if recipe.words else ())]
        self._table_builder = CountTableBuilder(examples, self.encoder, features) if self.encoder is not None else None

    @cached_property
    def base_offsets(self) -> Array:
        """The feed offset that the base model gives each example, so that new trees do not learn it again."""
        windows = self.examples.windows
        if self.base_model is None:
            return np.zeros(len(windows))
        return compute_feed_offsets(
            self.base_model.recipe.feed, windows, self.base_model.pipeline.extract_features(windows)[0]
        ).offsets

    def select_windows(self, rows: Array) -> list[Window]:
        return [self.examples.windows[row] for row in rows]

    def fit_pipeline(self, excluded_fold: int | None) -> FeaturePipeline:
        rows = np.flatnonzero(self.folds != excluded_fold)
        labelled = self.select_windows(rows), self.examples.truths[rows], self.groups[rows]
        scorers = fit_scorers(self.recipe.scorers, *labelled, self.threads) if self.recipe.scorers else {}
        return FeaturePipeline(
            self.encoder, self.build_count_tables(excluded_fold), scorers, self.fit_detector(excluded_fold)
        )

    def build_count_tables(self, excluded_fold: int | None) -> CountTables:
        return (
            self._table_builder.build_tables(self._fold_by_group != excluded_fold)
            if self._table_builder
            else CountTables({})
        )

    def fit_detector(self, excluded_fold: int | None) -> WordErrorDetector | None:
        if self._starter:
            return self._starter.pipeline.detector
        if self.recipe.words is None or self.encoder is None:
            return None
        from airproof.training.detectors import fit_detector

        rows = self.word_examples.select_rows(self.word_examples.folds != excluded_fold)
        if len(np.unique(rows.targets[:, 0])) < 2:
            raise ModelError("the references are too few to learn from: each fold needs right and wrong words")
        return fit_detector(self.recipe.words, rows, self.encoder.lexicon)

    @cached_property
    def word_examples(self) -> WordExamples:
        return self.build_word_examples()

    def build_word_examples(self, every_word: bool = False) -> WordExamples:
        assert self.recipe.words and self.encoder is not None
        return build_word_examples(
            self.recipe.words,
            self.examples.transcripts,
            self.encoder,
            lambda times: self._fold_by_group[find_groups(self.examples.group_starts, times)],
            [self.build_count_tables(fold) for fold in range(self.folds.max() + 1)],
            every_word or self.recipe.words.classifier != "context" or not self.recipe.words.for_keywords,
        )

    def build_stack_data(self, stack: StackSpec) -> StackTrainingData:
        generator = np.random.default_rng(0)
        names = list(self.base_model.stack_inputs) if self.base_model else []
        weights = _compute_sample_weights(self.examples.windows, self.groups) * self.examples.weights
        blocks = []
        for fold in track_progress(range(self.folds.max() + 1), "Fitting scorers"):
            pipeline, rows = self.fit_pipeline(fold), np.flatnonzero(self.folds == fold)
            features = pipeline.extract_features(self.select_windows(rows))
            hits = _FeatureBlock(*features, self.examples.truths[rows], weights[rows], rows, self.base_offsets[rows])
            phrases = (
                [self._sample_phrases(stack, fold, hits, generator)]
                if stack.phrases and pipeline.detector and not self._starter
                else []
            )
            for block, copy in product([hits, *phrases], range(1 + stack.hidden_copies)):
                columns = pipeline.add_detector_outputs(
                    _mask_features(block.columns, generator) if copy else block.columns, block.classes
                )
                names += [name for name in columns if get_feature_group(name) in stack.features and name not in names]
                if not names:
                    raise ModelError(f"the recipe {self.recipe.name} reads only what references give, and has none")
                share, examples = (
                    (stack.hidden_weight / stack.hidden_copies, np.full_like(block.rows, -1))
                    if copy
                    else (1, block.rows)
                )
                folds = np.full_like(examples, fold)
                inputs = stack_columns(columns, names)
                blocks.append((inputs, block.truths, block.weights * share, folds, examples, block.base_offsets))
        return StackTrainingData(names, *(np.concatenate(column, axis=-1) for column in zip(*blocks, strict=True)))

    def _sample_phrases(
        self, stack: StackSpec, fold: int, hits: _FeatureBlock, generator: np.random.Generator
    ) -> _FeatureBlock:
        """Return common phrases of `fold` as hits with no mention history or watchlist features."""
        words = self.word_examples.select_rows(self.word_examples.folds == fold)
        rows = words.select_rows(
            generator.permutation(find_common_phrases(words))[: stack.phrases // self.recipe.folds]
        )
        size = len(rows.inputs)
        columns = {name: np.full(size, get_missing_value(name)) for name in hits.columns}
        columns |= zip(rows.names, rows.inputs.T.astype(np.float32), strict=True)
        columns["memory.earlier"] = columns["memory.recency"] = np.zeros(size)
        return _FeatureBlock(
            columns, rows.classes.T, rows.targets[:, 0] > 0, np.ones(size), np.full(size, -1), np.zeros(size)
        )

    def cross_validate(self, stack_data: StackTrainingData) -> Array:
        log_odds = np.empty(len(self.folds))
        for fold in track_progress(range(self.folds.max() + 1), "Fitting the stack"):
            held_out = stack_data.folds == fold
            trees, scored = self.fit_stack(stack_data, ~held_out), held_out & (stack_data.example_indices >= 0)
            log_odds[stack_data.example_indices[scored]] = trees(stack_data.inputs[:, scored])
        return log_odds

    def fit_stack(self, stack_data: StackTrainingData, mask: Array) -> TreeEnsemble:
        from airproof.training.boosting import BoostingData, fit_trees

        stack = self.recipe.stack
        assert stack is not None
        if self.base_model:
            stack = replace(stack, depth=3, learning_rate=0.03, trees=50 + len(self.folds) // 10)
        data = BoostingData(stack_data.inputs[:, mask], stack_data.truths[mask], stack_data.weights[mask])
        return fit_trees(
            stack, data, self.base_model.trees if self.base_model else None, self.threads, stack_data.base_offsets[mask]
        )


def _compute_sample_weights(windows: Sequence[Window], groups: Array) -> Array:
    """Return sample weights that discount a keyword's repeated hits in one programme, whose errors are correlated."""
    pairs = compute_keyword_keys(windows).astype(np.int64) << 31 | groups
    _, indices, sizes = np.unique(pairs, return_inverse=True, return_counts=True)
    weights: Array = sizes[indices] ** -0.25 * np.array([1 + window.history.keyword_hits for window in windows]) ** -0.4
    weights /= weights.mean()
    return weights


def _mask_features(columns: Columns, generator: np.random.Generator) -> Columns:
    names = list(columns)
    return dict(zip(names, FeatureMasker(names)(stack_columns(columns, names), generator), strict=True))
