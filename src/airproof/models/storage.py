"""Load and save mention models, and resolve a model name or path."""

from array import array
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from airproof.models.counts import CountTables
from airproof.models.decision import DecisionRule
from airproof.models.detector import WordErrorDetector
from airproof.models.feature_pipeline import FeaturePipeline
from airproof.models.lexicon import Lexicon
from airproof.models.model import DEFAULT_ACCEPTED_ERROR, MentionModel
from airproof.models.model_directory import MODEL_FORMAT, compute_digest, pack_arrays, read_arrays
from airproof.models.recipe import ModelRecipe
from airproof.models.text import TextScorer
from airproof.models.token_batches import TokenBatchEncoder
from airproof.models.trees import TreeEnsemble
from airproof.schemas.verdicts import PairScorer, ReviewOffset, Verdict
from airproof.schemas.windows import DEFAULT_CONTEXT_WORD_COUNT, Window

STARTER_DIRECTORY = Path(__file__).with_name("starter")


class AcceptAllClassifier:
    """Plain keyword search: classifies every hit as genuine."""

    name = "none"
    context_word_count = DEFAULT_CONTEXT_WORD_COUNT
    pair_scorer = None

    def score_windows(
        self, windows: Sequence[Window], review_offsets: Sequence[ReviewOffset] | None = None
    ) -> list[Verdict]:
        return [Verdict(window, True, 1.0, False, {"flag": None, "tfidf": None}, self.name) for window in windows]

    def explain_window(self, window: Window) -> list[str]:
        return ["No model judged this hit: every hit is accepted."]

    def estimate_word_errors(self, window: Window) -> list[float]:
        return [0.0] * len(window.words)


class _ModelSettings(Struct):
    format: int
    recipe: ModelRecipe
    figures: dict[str, float | None]
    files: dict[str, str]
    detector_inputs: list[str]
    stack_inputs: list[str]
    decision: DecisionRule


def load_model(
    spec: str | Path | None, accepted_error: float = DEFAULT_ACCEPTED_ERROR
) -> MentionModel | AcceptAllClassifier:
    """Load the model in the directory `spec`. None or "starter" is the starter model; "none" accepts every hit."""
    return AcceptAllClassifier() if spec == "none" else read_model(_resolve_directory(spec), accepted_error)


def get_model_signature(spec: str | Path | None) -> tuple[int, int, int] | None:
    """Return the signature of the model's settings file, which changes whenever the model is saved."""
    return MODEL_FORMAT.get_signature(_resolve_directory(spec))


def read_model(directory: Path, accepted_error: float = DEFAULT_ACCEPTED_ERROR) -> MentionModel:
    return MODEL_FORMAT.read_directory(
        directory, lambda settings_json: _deserialise_model(directory, settings_json, accepted_error)
    )


def save_model(model: MentionModel, directory: Path) -> None:
    MODEL_FORMAT.write_directory(directory, *_serialise_model(model))


def compute_model_name(model: MentionModel) -> str:
    """Return the recipe name followed by a digest of the serialised model."""
    return _format_model_name(model.recipe, _serialise_model(model)[0])


@cache
def load_starter_lexicon() -> Lexicon:
    return Lexicon(read_arrays(next(STARTER_DIRECTORY.glob("lexicon-*.npz"))))


@cache
def load_pair_scorer() -> PairScorer:
    """Return the starter model's measure of fluency, for windows that are cut before any model is chosen."""
    return TokenBatchEncoder(load_starter_lexicon()).score_pairs


def _resolve_directory(spec: str | Path | None) -> Path:
    return STARTER_DIRECTORY if spec in (None, "starter") else Path(spec or "").expanduser()


def _format_model_name(recipe: ModelRecipe, settings: bytes) -> str:
    return f"{recipe.name}-{compute_digest(b''.join(settings.split()))[:8]}"


def _serialise_model(model: MentionModel) -> tuple[bytes, dict[str, bytes]]:
    pipeline = model.pipeline
    arrays_by_component = {
        "lexicon": pipeline.encoder.lexicon.arrays if pipeline.encoder is not None else {},
        "counts": pipeline.counts.to_arrays(),
        "detector": pipeline.detector.arrays if pipeline.detector else {},
        "trees": model.trees.arrays if model.trees else {},
        "trained": {"keywords": model.keyword_keys, "mentions": model.mention_keys},
        **{f"scorer {name}": scorer.arrays for name, scorer in pipeline.scorers.items()},
    }
    names, files = pack_arrays(arrays_by_component)
    detector_inputs = list(pipeline.detector.inputs) if pipeline.detector else []
    settings = _ModelSettings(
        MODEL_FORMAT.version,
        model.recipe,
        dict(model.metrics),
        names,
        detector_inputs,
        list(model.stack_inputs),
        model.decision,
    )
    return msgspec.json.format(msgspec.json.encode(settings), indent=1) + b"\n", files


def _migrate_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Return `settings` without the format 1 keys for the verdict threshold and for outlier removal."""
    if settings["format"] == 1:
        for section, key in (("recipe", "threshold"), ("recipe", "outliers"), ("decision", "threshold")):
            del settings[section][key]
    return settings


def _deserialise_model(directory: Path, settings_json: bytes, accepted_error: float) -> MentionModel:
    settings = msgspec.convert(_migrate_settings(msgspec.json.decode(settings_json)), _ModelSettings)
    arrays = {component: read_arrays(directory / Path(name).name) for component, name in settings.files.items()}
    pipeline = FeaturePipeline(
        TokenBatchEncoder(Lexicon(arrays["lexicon"])) if "lexicon" in arrays else None,
        CountTables.from_arrays(arrays.get("counts", {})),
        {name: TextScorer(spec, arrays[f"scorer {name}"]) for name, spec in settings.recipe.scorers.items()},
        WordErrorDetector(settings.detector_inputs, arrays["detector"]) if settings.detector_inputs else None,
    )
    model = MentionModel(
        _format_model_name(settings.recipe, settings_json),
        settings.recipe,
        pipeline,
        settings.stack_inputs,
        TreeEnsemble(arrays["trees"]) if settings.recipe.stack else None,
        settings.decision,
        arrays["trained"]["keywords"],
        arrays["trained"]["mentions"],
        settings.figures,
        accepted_error,
    )
    model.score_windows([_create_probe_window()])  # Detect a mismatch of settings and arrays at load time.
    return model


def _create_probe_window() -> Window:
    return Window("", 0, "trial", ["trial"], array("q", [0]), array("f", [0.3]), array("f", [0.9]), 0, 1)
