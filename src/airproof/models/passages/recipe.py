"""A passage recipe: a representation, a classifier and their settings."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from airproof.models.text.spec import BoundedSize, PositiveInt, TextSpec
from airproof.schemas.windows import DEFAULT_CONTEXT_WORD_COUNT

LINEAR_CLASSIFIERS = ("linear-svm", "logistic")


class PassageRecipe(Struct, frozen=True, forbid_unknown_fields=True):
    name: str = "custom"
    description: str = ""
    representation: Literal["ngrams", "tfidf", "word2vec", "fasttext", "bert"] = "ngrams"
    classifier: Literal["linear-svm", "logistic", "svm", "network", "bayes"] = "linear-svm"
    correction: bool = False
    """Replace each word that the training text lacks by the one with the most similar letters."""
    inverse_penalties: Annotated[tuple[Annotated[float, Meta(gt=0)], ...], Meta(min_length=1)] = (1.0,)
    """The values of C to choose among, on folds of the training text."""
    folds: Annotated[int, Meta(ge=2, le=20)] = 5
    """Training holds out each of these in turn, to tune and to calibrate the probabilities."""
    widths: Annotated[tuple[BoundedSize, ...], Meta(min_length=1)] = (400, 100)
    """The network's hidden layers."""
    reaches: Annotated[tuple[Annotated[int, Meta(ge=1, le=DEFAULT_CONTEXT_WORD_COUNT)], ...], Meta(min_length=1)] = (
        8,
        24,
    )
    """Context sizes, in words on each side of a hit. The scores at all sizes are summed.

    Near words therefore have more weight. Distant words may belong to an adjacent item.
    """

    vocabulary: PositiveInt = 200_000
    stop_words: bool = False
    """English stop words include `on`, `off` and `not`, so they are kept unless this is set."""
    lemmas: bool = True
    dimensions: BoundedSize = 100
    epochs: BoundedSize = 30
    pretrained: str | None = None
    """For `bert`, a model's name or directory. For `word2vec`, a file of vectors to use in place of training them."""

    def __post_init__(self) -> None:
        if self.representation == "ngrams" and self.classifier not in LINEAR_CLASSIFIERS:
            raise ValueError(
                f"ngrams needs a linear classifier ({' or '.join(LINEAR_CLASSIFIERS)}), not {self.classifier}"
            )
        if self.representation == "bert" and not self.pretrained:
            raise ValueError("bert needs `pretrained`, the name or directory of a model")
        if self.pretrained and self.representation not in ("bert", "word2vec"):
            raise ValueError(f"{self.representation} takes nothing pretrained")

    @property
    def text_spec(self) -> TextSpec:
        """The settings of a representation that passages share with the scorers of hits."""
        assert self.representation in ("tfidf", "word2vec", "fasttext")
        shared = {name: getattr(self, name) for name in ("vocabulary", "stop_words", "lemmas", "dimensions", "epochs")}
        return TextSpec(self.representation, phrases=False, min_count=1, sample=1e-3, **shared)
