"""Evaluate models on the held-out recordings."""

from collections import Counter
from importlib.util import find_spec

import numpy as np

from airproof.models.model import MentionModel
from airproof.schemas.verdicts import MentionClassifier
from airproof.training.evaluation import format_leakage_warning, match_truths_to_hits
from airproof.training.folds import compute_group_starts, find_groups
from airproof.training.report.assessment import ModelAssessment, assess_verdicts
from airproof.training.report.corpus import LabelledCorpus
from airproof.training.report.interpretability import (
    SHAP_HIT_COUNT,
    FlagProjection,
    project_flag_vectors,
    rank_features,
)
from airproof.training.report.intervals import draw_bootstrap_counts


class ModelEvaluator:
    """Evaluates every model on the same hits and the same bootstrap draws."""

    def __init__(self, corpus: LabelledCorpus) -> None:
        self.corpus = corpus
        self._truths = match_truths_to_hits(corpus.truths, (window.mention for window in corpus.get_windows()))
        starts = compute_group_starts([window for window in corpus.get_windows() if window.mention in self._truths])
        groups = find_groups(starts, np.array([hit.aired_at for hit in self._truths]))
        self._groups = dict(zip(self._truths, groups.tolist(), strict=True))
        self.group_count = len(starts)
        self._draws = draw_bootstrap_counts(self.group_count)

    def assess_model(self, name: str, model: MentionClassifier) -> ModelAssessment:
        windows = [
            window for window in self.corpus.get_windows(model.context_word_count) if window.mention in self._truths
        ]
        is_known_keyword = model.is_known_keyword if isinstance(model, MentionModel) else None
        assessment = assess_verdicts(
            name, model.score_windows(windows), self.corpus.truths, self._groups, self._draws, is_known_keyword
        )
        if isinstance(model, MentionModel):
            sample = windows[:: -(-len(windows) // SHAP_HIT_COUNT)]
            truths = np.array([self._truths[window.mention] for window in sample])
            assessment.feature_importances = rank_features(model.compute_shap_values(sample), truths)
            assessment.flag_projection = self._project_flags(model)
            assessment.warning = format_leakage_warning(int(model.find_training_windows(windows).sum()), len(windows))
        return assessment

    def _project_flags(self, model: MentionModel) -> FlagProjection | None:
        scorer = next((scorer for scorer in model.scorers.values() if scorer.spec.uses_flags), None)
        if scorer is None or not find_spec("sklearn"):
            return None
        hits = Counter(hit.keyword for hit in self._truths)
        keywords = sorted(
            {entry.keyword for entry in self.corpus.matcher.entries}, key=lambda name: (-hits[name], name)
        )
        return project_flag_vectors(scorer.get_flag_vectors(keywords), keywords)
