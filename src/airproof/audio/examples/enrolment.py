"""Load a directory of examples, which has one subdirectory of recordings for each keyword, named after it."""

import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

from airproof.audio.chunking import split_at_pauses
from airproof.audio.decoding import decode_audio
from airproof.audio.engine import SAMPLE_RATE
from airproof.audio.examples.features import FRAME_RATE, Frames
from airproof.audio.examples.segments import MAX_WORD_FRAMES
from airproof.audio.examples.spotter import DECOY, ExampleSpotter
from airproof.audio.examples.vocabulary import ExampleVocabulary, extract_variants
from airproof.audio.session_options import EXAMPLE_THRESHOLD, MatchMethod
from airproof.errors import AirproofError, InputError
from airproof.ingest.failures import raise_failures
from airproof.progress import track_progress

MAX_EXAMPLE_SECONDS = 10
MAX_EXAMPLES = 5000

_IGNORED_SUFFIXES = (".txt", ".md", ".csv", ".json", ".db", ".ini", ".pdf", ".jpg", ".png", ".xlsx")


def load_examples(
    directory: Path,
    language: str | None = None,
    method: MatchMethod = MatchMethod.BOTH,
    threshold: float = EXAMPLE_THRESHOLD,
) -> ExampleSpotter:
    """Build a spotter from `directory`. Enrolment is fast, so nothing is saved: the directory is the model."""
    recordings = list_named_directories(directory, "keyword")
    if all(keyword.startswith(DECOY) for keyword in recordings):
        raise InputError(f"{directory}: every subdirectory's name starts with {DECOY}, so no keyword would be reported")
    return ExampleSpotter(enrol_keywords(recordings), method, threshold, language)


def enrol_keywords(recordings: Mapping[str, Sequence[Path]]) -> ExampleVocabulary:
    """Build a vocabulary. Any invalid recording is an error, so that no keyword is silently omitted."""
    pairs = [(keyword, path) for keyword, paths in recordings.items() for path in paths]
    if len(pairs) > MAX_EXAMPLES:
        raise InputError(
            f"there are {len(pairs):,} examples; the limit is {MAX_EXAMPLES:,}, and ten for each keyword suffice"
        )
    examples: dict[str, list[list[Frames]]] = {keyword: [] for keyword in recordings}
    failures = []
    for keyword, path in track_progress(pairs, "Enrolling", len(pairs)):
        try:
            examples[keyword].append(_read_example(path))
        except AirproofError as error:
            failures.append(str(error))
    raise_failures(failures)
    return ExampleVocabulary(examples)


def list_named_directories(directory: Path, kind: str) -> dict[str, list[Path]]:
    """Return the audio files under each subdirectory of `directory`. `kind` is what errors call a subdirectory."""
    if not directory.is_dir():
        raise InputError(f"{directory}: is not a directory")
    files_by_name: dict[str, list[Path]] = {}
    for child in _list_children(directory):
        if not child.is_dir():
            raise InputError(f"{child}: put it in a directory named after its {kind}")
        if not (files := list_audio_files(child)):
            raise InputError(f"{child}: has no recordings")
        files_by_name.setdefault(unicodedata.normalize("NFC", child.name), []).extend(files)
    if not files_by_name:
        raise InputError(f"{directory}: is empty; give it one directory of recordings for each {kind}")
    return files_by_name


def list_audio_files(path: Path) -> list[Path]:
    """Return `[path]` for a file, or the files under a directory, except hidden files and documents."""
    return [file for child in _list_children(path) for file in list_audio_files(child)] if path.is_dir() else [path]


def _list_children(directory: Path) -> list[Path]:
    try:
        children = sorted(directory.iterdir())
    except OSError as error:
        raise InputError(f"{directory}: cannot be read: {error.strerror}") from None
    return [
        child
        for child in children
        if not child.name.startswith((".", "__MACOSX"))
        and (child.is_dir() or child.suffix.lower() not in _IGNORED_SUFFIXES)
    ]


def _read_example(path: Path) -> list[Frames]:
    chunks = split_at_pauses(decode_audio(path), MAX_EXAMPLE_SECONDS)
    chunk = next(chunks, None)
    if next(chunks, None):
        raise InputError(f"{path}: lasts over {MAX_EXAMPLE_SECONDS} s or has a gap; cut it to the keyword")
    if chunk is None or len(chunk.samples) < SAMPLE_RATE // 10 or not (variants := extract_variants(chunk.samples)):
        raise InputError(f"{path}: has no speech")
    if 2 * len(variants[0]) > MAX_WORD_FRAMES:
        raise InputError(f"{path}: has over {MAX_WORD_FRAMES // FRAME_RATE} s of speech; cut it to the keyword")
    return variants
