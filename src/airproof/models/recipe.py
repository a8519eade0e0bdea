"""A recipe: the scorers of a model, and how their scores are combined."""

from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct

from airproof.models.text import TextSpec
from airproof.schemas.windows import DEFAULT_CONTEXT_WORD_COUNT

WordFeatureGroup: TypeAlias = Literal[
    "spelling", "memory", "confidence", "timing", "case", "english", "corpus", "heard"
]
FeatureGroup: TypeAlias = Literal[
    WordFeatureGroup, "watchlist", "longer_name", "metadata", "history", "calendar", "scorers", "words"
]

GENERAL_FEATURE_GROUPS: tuple[WordFeatureGroup, ...] = ("spelling", "memory", "confidence", "timing", "case", "english")
"""The feature groups that do not depend on a training corpus."""


class WordsSpec(Struct, frozen=True, forbid_unknown_fields=True):
    """The word-level error detector. It learns from every word that has a reference, hit or not."""

    classifier: Literal["context", "bayes", "network", "cart"] = "context"
    features: Annotated[tuple[WordFeatureGroup, ...], Meta(min_length=1)] = GENERAL_FEATURE_GROUPS
    """The feature groups of the `context` classifier. The published classifiers use their own six features."""
    width: Annotated[int, Meta(ge=2, le=1024)] = 96
    epochs: Annotated[int, Meta(ge=1, le=100)] = 3
    for_keywords: bool = True
    """Oversample rare words and mask features, to generalise to keywords and other feeds. If false, use all words."""

    @property
    def describes_phrases(self) -> bool:
        return self.classifier == "context" and {"spelling", "english"} <= set(self.features)


class StackSpec(Struct, frozen=True, forbid_unknown_fields=True):
    """CatBoost over groups of features."""

    features: Annotated[tuple[FeatureGroup, ...], Meta(min_length=1)]
    trees: Annotated[int, Meta(ge=1, le=10_000)] = 600
    depth: Annotated[int, Meta(ge=1, le=8)] = 6
    learning_rate: Annotated[float, Meta(gt=0, le=1)] = 0.05
    class_weights: bool = False
    hidden_copies: Annotated[int, Meta(ge=0, le=10)] = 0
    """The number of augmented copies of each hit, with feature groups masked at random."""
    hidden_weight: Annotated[float, Meta(gt=0)] = 1.0
    """The total weight of a hit's augmented copies, relative to the hit."""
    phrases: Annotated[int, Meta(ge=0)] = 0
    """The number of common phrases from the aligned words to add as training hits. Many brands are such phrases."""
    starter_below: Annotated[int, Meta(ge=0)] = 0
    """With fewer labelled hits than this, boosting continues from the starter model's trees."""


class FeedSpec(Struct, frozen=True, forbid_unknown_fields=True):
    """The offset that a feed gets with no labels, by its fluency: the mean log10 fit of its word pairs to English."""

    poor_fluency: float
    poor_offset: float
    good_fluency: float
    good_offset: float
    """The offset is interpolated between the two fluencies, and is constant outside them."""
    uncased_offset: float
    """Replaces `good_offset` for words in one case. Current recognisers write capitals, and make fewer mistakes."""
    max_risk_ratio: Annotated[float, Meta(ge=1)]
    """No unreviewed verdict's risk is above the accepted error times this."""
    uncased_min_fluency: float = 0.33
    """Uncased words at or below this fluency may be from a recogniser far worse than any in training."""

    def __post_init__(self) -> None:
        if max(self.poor_fluency, self.uncased_min_fluency) >= self.good_fluency:
            raise ValueError(f"poor_fluency and uncased_min_fluency must be below good_fluency {self.good_fluency}")


class ModelRecipe(Struct, frozen=True, forbid_unknown_fields=True):
    name: str = "custom"
    description: str = ""
    folds: Annotated[int, Meta(ge=2, le=20)] = 5
    scorers: dict[str, TextSpec] = {}
    words: WordsSpec | None = None
    stack: StackSpec | None = None
    feed: FeedSpec | None = None

    def __post_init__(self) -> None:
        if "words" in self.scorers:
            raise ValueError("a text scorer may not be named words: that is the error detector's score")
        if self.stack is None and len(self.scorers) + (self.words is not None) != 1:
            raise ValueError("without [stack], a recipe needs exactly one of [scorers.NAME] and [words]")
        if self.stack and self.stack.phrases and not (self.words and self.words.describes_phrases):
            raise ValueError("phrases need [words], with the classifier context and the features spelling and english")
        if self.feed and not self.stack:
            raise ValueError("[feed] needs [stack]")
        for group, present in (("scorers", self.scorers), ("words", self.words)):
            if self.stack and group in self.stack.features and not present:
                raise ValueError(f"the stack reads {group}, and the recipe has no [{group}]")

    @property
    def context_word_count(self) -> int:
        return max([DEFAULT_CONTEXT_WORD_COUNT, *(spec.context_word_count for spec in self.scorers.values())])
