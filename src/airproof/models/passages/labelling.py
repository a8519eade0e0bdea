"""Add to each verdict the passage label of the text around its hit."""

from collections.abc import Sequence

from airproof.models.passages.model import PassageModel
from airproof.schemas.verdicts import MentionClassifier, ReviewOffset, Verdict
from airproof.schemas.windows import Window


def extract_passage(window: Window, context_word_count: int) -> list[str]:
    return window.words[max(0, window.first - context_word_count) : window.last + context_word_count]


class PassageLabellingClassifier:
    """Wraps a mention classifier, and sets the passage label of its verdicts."""

    def __init__(self, classifier: MentionClassifier, model: PassageModel) -> None:
        self._classifier, self._model = classifier, model
        self.name, self.context_word_count = classifier.name, classifier.context_word_count
        self.pair_scorer = classifier.pair_scorer

    def score_windows(
        self, windows: Sequence[Window], review_offsets: Sequence[ReviewOffset] | None = None
    ) -> list[Verdict]:
        verdicts = self._classifier.score_windows(windows, review_offsets)
        passage_labels, context_word_counts = self._model.passage_labels, self._model.recipe.reaches
        scores = self._model.score_passages(
            [
                extract_passage(window, context_word_count)
                for window in windows
                for context_word_count in context_word_counts
            ]
        )
        best = scores.reshape(len(windows), len(context_word_counts), len(passage_labels)).sum(axis=1).argmax(axis=1)
        for verdict, index in zip(verdicts, best.tolist(), strict=True):
            verdict.label = passage_labels[index]
        return verdicts
