"""The directory format of all models: JSON settings and NumPy arrays, with no pickle.

The settings list the array files, which are named by content digest. Saving writes the arrays, replaces the settings
atomically, and then removes the old arrays, so a reader sees either the old model or the new one.
"""

import io
import os
import re
from collections.abc import Callable, Mapping
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple, TypeVar
from uuid import uuid4

import msgspec
import numpy as np
from msgspec import Struct

from airproof.errors import ModelError
from airproof.file_signatures import get_file_signature
from airproof.models.lookup import Arrays

T = TypeVar("T")

_ARRAYS_FILE_PATTERN = re.compile(r"[a-z]+-[0-9a-f]{12}\.npz")


class _FormatHeader(Struct):
    format: int


class ModelDirectoryFormat(NamedTuple):
    """A model type's name in error messages, its settings file name, and its latest format version."""

    display_name: str
    settings_file_name: str
    version: int

    def get_signature(self, directory: Path) -> tuple[int, int, int] | None:
        """Return the signature of the settings file, or None if it does not exist."""
        return get_file_signature(directory / self.settings_file_name)

    def read_directory(self, directory: Path, deserialise: Callable[[bytes], T]) -> T:
        """Return `deserialise` applied to the settings JSON.

        Raise `ModelError` if the settings or arrays are invalid.
        """
        while True:
            signature = self.get_signature(directory)
            if signature is None:
                problem = f"it has no {self.settings_file_name}" if directory.is_dir() else "there is no such directory"
                raise ModelError(f"{directory} is not a {self.display_name}: {problem}")
            try:
                text = (directory / self.settings_file_name).read_bytes()
                if (version := msgspec.json.decode(text, type=_FormatHeader).format) not in range(1, self.version + 1):
                    formats = f"format {version}, and this airproof reads up to {self.version}"
                    raise ModelError(
                        f"{directory}: the {self.display_name} has {formats}; upgrade airproof or train it again"
                    )
                return deserialise(text)
            except (OSError, ValueError, LookupError, msgspec.DecodeError) as error:
                if self.get_signature(directory) == signature:  # Otherwise a concurrent save removed the arrays: retry.
                    cause = f"{Path(error.filename).name}: {error.strerror}" if isinstance(error, OSError) else error
                    message = f"{directory}: the {self.display_name} is damaged ({cause}); copy or train it again"
                    raise ModelError(message) from error

    def write_directory(self, directory: Path, settings: bytes, files: Mapping[str, bytes]) -> None:
        self.check_destination(directory)
        try:
            directory.mkdir(parents=True, exist_ok=True)
            for name, content in (*files.items(), (self.settings_file_name, settings)):
                _write_atomically(directory / name, content)
            for path in directory.iterdir():
                if _ARRAYS_FILE_PATTERN.fullmatch(path.name) and path.name not in files:
                    path.unlink()
        except OSError as error:
            raise ModelError(f"cannot save the {self.display_name} in {directory}: {error.strerror}") from error

    def check_destination(self, directory: Path) -> None:
        """Raise `ModelError` if `directory` is not writable, or if saving would overwrite files of another type."""
        error_prefix = f"cannot save the {self.display_name} in {directory}"
        existing = next(path for path in (directory, *directory.absolute().parents) if path.exists())
        if not existing.is_dir() or not os.access(existing, os.W_OK):
            raise ModelError(f"{error_prefix}: {existing} is not a directory that can be written")
        holds_arrays = directory.is_dir() and any(
            _ARRAYS_FILE_PATTERN.fullmatch(path.name) for path in directory.iterdir()
        )
        for directory_format in (MODEL_FORMAT, PASSAGE_MODEL_FORMAT):
            if directory_format.get_signature(directory) and directory_format == self and not holds_arrays:
                raise ModelError(f"{error_prefix}: its {self.settings_file_name} belongs to something else")
            if directory_format.get_signature(directory) and directory_format != self and holds_arrays:
                raise ModelError(
                    f"{error_prefix}: it holds a {directory_format.display_name} of another kind; "
                    "give each its own directory"
                )


MODEL_FORMAT = ModelDirectoryFormat("model", "model.json", 2)
PASSAGE_MODEL_FORMAT = ModelDirectoryFormat("passage model", "passages.json", 1)


def pack_arrays(components: Mapping[str, Arrays]) -> tuple[dict[str, str], dict[str, bytes]]:
    """Return the file name of each non-empty component, and the content of each file.

    The file name prefix is the first word of the component's name.
    """
    names, files = {}, {}
    for component, arrays in components.items():
        if arrays:
            np.savez_compressed(buffer := io.BytesIO(), **arrays)  # type: ignore[arg-type]
            names[component] = f"{component.split()[0]}-{compute_digest(buffer.getvalue())}.npz"
            files[names[component]] = buffer.getvalue()
    return names, files


def read_arrays(path: Path) -> Arrays:
    content = path.read_bytes()
    if not path.name.endswith(f"-{compute_digest(content)}.npz"):
        raise ValueError(f"{path.name} has changed since it was saved")
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        return dict(archive)


def compute_digest(content: bytes) -> str:
    return sha256(content).hexdigest()[:12]


def _write_atomically(path: Path, content: bytes) -> None:
    temporary_path = path.with_name(f".{uuid4().hex}.part")
    try:
        with temporary_path.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
