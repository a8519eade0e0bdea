"""The settings of a text scorer. The defaults are those of Strydom's dissertation."""

from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct

PositiveInt: TypeAlias = Annotated[int, Meta(ge=1)]
BoundedSize: TypeAlias = Annotated[int, Meta(ge=1, le=4096)]

_ARCHITECTURES = {"word2vec": ("skip-gram", "cbow"), "fasttext": ("skip-gram", "cbow"), "doc2vec": ("dbow", "dm")}
_SHARED_CONTEXT_SIZES = (4, 9, 30)


class TextSpec(Struct, frozen=True, forbid_unknown_fields=True):
    """A representation, a classifier and their settings. A setting left as None depends on those two."""

    representation: Literal["tfidf", "word2vec", "fasttext", "doc2vec"] = "tfidf"
    classifier: Literal["logistic", "network", "cosine", "flag-network", "bilstm"] = "logistic"
    window: Annotated[int, Meta(ge=3, le=121)] = 21
    """Tokens after preprocessing, with the keyword in the middle."""

    stop_words: bool = True
    lemmas: bool = True
    phrases: bool = True
    vocabulary: PositiveInt = 100_000
    """Only this many of the most frequent tokens are saved. Flagged keywords are saved besides."""

    architecture: Literal["skip-gram", "cbow", "dbow", "dm"] | None = None
    dimensions: BoundedSize | None = None
    context: BoundedSize | None = None
    """The embedding's own window: tokens on each side that one token predicts."""
    min_count: PositiveInt = 2
    negative: BoundedSize = 5
    sample: Annotated[float, Meta(ge=0, lt=1)] = 1e-5
    epochs: BoundedSize = 5
    """The embedding's passes over the windows."""
    buckets: PositiveInt = 50_000
    """Vectors that fastText's character n-grams share."""
    flag_side: Literal["input", "output"] = "input"
    """Which of its two vectors a flagged keyword keeps.

    Its input vector is near the words that could stand in its place. Its output vector is near the words that it was
    recognised beside, which is what the flag method asks.
    """
    flag_target: Literal["hit", "reading"] = "hit"
    """The flag network's target for each flag: whether the hit is genuine, or whether that flag is correct."""

    class_weights: bool = True
    inverse_penalty: Annotated[float, Meta(gt=0)] = 1.0
    """Logistic regression's C."""
    width: BoundedSize | None = None
    """Hidden nodes."""
    batch: BoundedSize | None = None
    """Hits in each step of a network's training."""
    passes: BoundedSize | None = None
    """A network's epochs. With none it stops early, and the Bi-LSTM makes five."""
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0

    def __post_init__(self) -> None:
        if self.window % 2 == 0:
            raise ValueError(f"window must be odd, since the keyword is in its middle, not {self.window}")
        if self.classifier not in ("logistic", "network") and self.representation not in ("word2vec", "fasttext"):
            raise ValueError(f"{self.classifier} needs word vectors (word2vec or fasttext), not {self.representation}")
        if self.architecture not in (None, *_ARCHITECTURES.get(self.representation, ())):
            raise ValueError(f"{self.representation} has no architecture {self.architecture}")

    @property
    def context_word_count(self) -> int:
        """The context words on each side of a hit, rounded up so that similar scorers share preprocessing."""
        words_per_token = 3 if self.stop_words else 2  # Over half of all words are stop words; a phrase is two.
        needed = words_per_token * (self.window // 2)
        return next(
            (context_word_count for context_word_count in _SHARED_CONTEXT_SIZES if context_word_count >= needed), needed
        )

    @property
    def uses_flags(self) -> bool:
        return self.classifier in ("cosine", "flag-network")

    @property
    def vector_size(self) -> int:
        return self.dimensions or (100 if self.representation == "doc2vec" else 300)

    @property
    def context_size(self) -> int:
        return self.context or (15 if self.representation == "doc2vec" else 10)

    @property
    def batch_size(self) -> int:
        return self.batch or (128 if self.classifier == "bilstm" else 1024)

    @property
    def hidden_size(self) -> int:
        return self.width or (128 if self.classifier == "bilstm" else 400)
