"""A text scorer: settings, and weights as plain arrays."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from airproof.models.text.arrays import Arrays, Floats
from airproof.models.text.classifiers import build_classifier, find_flags
from airproof.models.text.representations import WordVectors
from airproof.models.text.spec import TextSpec
from airproof.schemas.windows import Window
from airproof.text.documents import Documents, hash_token
from airproof.text.preprocessing import Preprocessor, get_keyword_token


class TextScorer:
    """Built from its arrays alone, whether just fitted or loaded, so the two cannot score differently."""

    def __init__(self, spec: TextSpec, arrays: Arrays) -> None:
        self.spec, self.arrays = spec, arrays
        self.preprocessor = Preprocessor(arrays)
        self.classify = build_classifier(spec, arrays)

    def score_windows(self, windows: Sequence[Window]) -> Floats:
        """Return scores from 0 to 1, higher for a genuine hit, or NaN where the scorer abstains."""
        return apply_scorers({"": self}, windows)[""]

    def get_flag_vectors(self, keywords: Iterable[str]) -> dict[tuple[str, bool], Floats]:
        """Return the vector of each (keyword, genuine), for keywords with both flags.

        The scorer itself holds no names.
        """
        if not self.spec.uses_flags or "keys" not in self.arrays:
            return {}
        table, names = WordVectors(self.arrays), list(keywords)
        flag_rows = find_flags(table, np.array([hash_token(get_keyword_token(name)) for name in names], np.uint32))
        return {
            (name, genuine): table.vectors[true if genuine else false]
            for name, true, false, has_both_flags in zip(names, *flag_rows, strict=True)
            for genuine in (True, False)
            if has_both_flags
        }


def apply_scorers(scorers: Mapping[str, TextScorer], windows: Sequence[Window]) -> dict[str, Floats]:
    """Return each scorer's scores. Scorers that were fitted together preprocess the windows once."""
    documents_by_key: dict[tuple[bytes, int], Documents] = {}
    scores = {}
    for name, scorer in scorers.items():
        preprocessing_key = scorer.preprocessor.fingerprint, scorer.spec.context_word_count
        if preprocessing_key not in documents_by_key:
            documents_by_key[preprocessing_key] = scorer.preprocessor.encode_windows(
                windows, scorer.spec.context_word_count
            )
        scores[name] = scorer.classify(documents_by_key[preprocessing_key].truncate_context(scorer.spec.window))
    return scores
