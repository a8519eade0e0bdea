"""Load the classifier that a user's options select."""

from dataclasses import dataclass
from pathlib import Path

from airproof.models.model_directory import PASSAGE_MODEL_FORMAT
from airproof.models.passages import PassageLabellingClassifier, load_passage_model
from airproof.models.storage import get_model_signature, load_model
from airproof.schemas.verdicts import MentionClassifier


@dataclass(frozen=True)
class ClassifierOptions:
    model: str | None
    """A model directory, "none" to accept every hit, or None for the starter model."""
    accepted_error: float
    passage_model: Path | None = None
    """If it is set, each verdict gets a passage label."""

    def load_classifier(self) -> MentionClassifier:
        classifier = load_model(self.model, self.accepted_error)
        if self.passage_model is None:
            return classifier
        return PassageLabellingClassifier(classifier, load_passage_model(self.passage_model))

    def get_version(self) -> object:
        """Return a value that changes when `load_classifier` would return another model. No model is loaded."""
        return get_model_signature(self.model), self.passage_model and PASSAGE_MODEL_FORMAT.get_signature(
            self.passage_model.expanduser()
        )
