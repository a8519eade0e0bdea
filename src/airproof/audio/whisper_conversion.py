"""Convert a published Whisper model to CTranslate2's format.

CTranslate2's own converter needs torch, a download of gigabytes, only to read arrays that safetensors can read.
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import orjson
from ctranslate2.specs import WhisperSpec
from huggingface_hub import cached_assets_path, snapshot_download
from huggingface_hub.errors import HFValidationError
from safetensors import SafetensorError
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from airproof.errors import ModelError

_COPIED_FILES = ("tokenizer.json", "preprocessor_config.json")
_REQUIRED_FILES = ("model.safetensors", "config.json", "generation_config.json", *_COPIED_FILES)


def prepare_model(name: str) -> Path:
    """Return the directory of the converted model `name`, a directory or a Hugging Face name. The result is cached."""
    if Path(name, "model.bin").is_file():
        return Path(name)
    weights_path = Path(name, "model.safetensors")
    version = f"{weights_path.stat().st_size}-{weights_path.stat().st_mtime_ns}" if weights_path.is_file() else "main"
    directory = cached_assets_path("airproof", name, version) / "int8"
    if not directory.exists():
        try:
            source = Path(
                name if Path(name).is_dir() else snapshot_download(name, allow_patterns=list(_REQUIRED_FILES))
            )
        except (OSError, HFValidationError) as error:
            cause = str(error).strip().splitlines()[0]
            raise ModelError(f"{name}: is not a directory, and could not be downloaded as a model: {cause}") from None
        with TemporaryDirectory(dir=directory.parent) as scratch:
            try:
                _convert_model(source, Path(scratch, "model"))
            except (OSError, KeyError, ValueError, SafetensorError) as error:
                raise ModelError(f"{name}: is not a complete Whisper model: {error}") from None
            if not directory.exists():  # Another process may have converted it first.
                Path(scratch, "model").rename(directory)
    return directory


def _convert_model(source: Path, directory: Path) -> None:
    model_config, generation_config = (
        orjson.loads((source / name).read_bytes()) for name in ("config.json", "generation_config.json")
    )
    spec = WhisperSpec(
        *(model_config[f"{side}_{key}"] for side in ("encoder", "decoder") for key in ("layers", "attention_heads"))
    )
    _load_weights(spec, {k.removeprefix("model."): v for k, v in load_file(source / "model.safetensors").items()})
    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json"))
    names = {index: token for token, index in tokenizer.get_vocab().items()}
    spec.register_vocabulary([names.get(index, f"<|{index}|>") for index in range(model_config["vocab_size"])])
    spec.config.suppress_ids = generation_config["suppress_tokens"]
    spec.config.suppress_ids_begin = generation_config["begin_suppress_tokens"]
    spec.config.alignment_heads = generation_config["alignment_heads"]
    spec.config.lang_ids = sorted(generation_config.get("lang_to_id", {}).values())
    spec.validate()
    spec.optimize(quantization="int8")
    directory.mkdir()
    spec.save(str(directory))
    for name in _COPIED_FILES:
        shutil.copyfile(source / name, directory / name)


def _load_weights(spec: Any, weights: dict[str, Any]) -> None:
    def set_linear(target: Any, *names: str) -> None:
        """Concatenate the layers `names` into `target`. Key projections have no bias."""
        parts = [weights[f"{name}.weight"] for name in names]
        biases = [weights.get(f"{name}.bias", np.zeros(len(parts[0]), parts[0].dtype)) for name in names]
        target.weight, target.bias = np.concatenate(parts), np.concatenate(biases)

    def set_layer_norm(target: Any, name: str) -> None:
        target.gamma, target.beta = weights[f"{name}.weight"], weights[f"{name}.bias"]

    def set_attention(target: Any, name: str, *stacks: str) -> None:
        set_layer_norm(target.layer_norm, f"{name}_layer_norm")
        for part, stack in zip(target.linear, (*stacks, "out"), strict=True):
            set_linear(part, *(f"{name}.{projection}_proj" for projection in stack.split()))

    for side in ("encoder", "decoder"):
        stack_spec = getattr(spec, side)
        stack_spec.position_encodings.encodings = weights[f"{side}.embed_positions.weight"]
        set_layer_norm(stack_spec.layer_norm, f"{side}.layer_norm")
        for index, layer in enumerate(stack_spec.layer):
            name = f"{side}.layers.{index}"
            set_attention(layer.self_attention, f"{name}.self_attn", "q k v")
            if side == "decoder":
                set_attention(layer.attention, f"{name}.encoder_attn", "q", "k v")
            set_layer_norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")
            set_linear(layer.ffn.linear_0, f"{name}.fc1")
            set_linear(layer.ffn.linear_1, f"{name}.fc2")
    set_linear(spec.encoder.conv1, "encoder.conv1")
    set_linear(spec.encoder.conv2, "encoder.conv2")
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = weights["decoder.embed_tokens.weight"]
