"""Select one file per recording when a recogniser wrote it in several formats."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from airproof.errors import AirproofError
from airproof.ingest.transcripts.file_reader import Transcript, read_file

_UNTIMED = ("txt", "lrc", "wts")
_RENDERED = ("vtt", "srt", "ttml", "dfxp", "tsv", *_UNTIMED)
_SUFFIXES = ("json", "jsonl", "ndjson", "ctm", "csv", *_RENDERED)
"""In order of preference, for files of equal quality."""
_NAME = re.compile(rf"(.*?)(?:\.words)?\.({'|'.join(_SUFFIXES)})(?:\.gz)?", re.IGNORECASE)


class _TranscriptQuality(NamedTuple):
    has_words: bool
    is_valid: bool
    has_word_times: bool


def find_duplicate_files(unlisted: Iterable[Path], listed: Collection[Path]) -> set[Path]:
    """Return the `unlisted` files that duplicate a `listed` file or a better unlisted one.

    A shared name only makes files candidates. A file of messages, clips or several recordings is never a duplicate. A
    file that failed to read is not returned, so that its error is reported.
    """
    groups: defaultdict[tuple[str, str], dict[Path, str]] = defaultdict(dict)
    for path in (*unlisted, *listed):
        if match := _NAME.fullmatch(path.name):
            groups[os.path.realpath(path.parent), match[1]][path] = match[2].lower()
    duplicates = set()
    for group in groups.values():
        if len(group) > 1 and any(path not in listed for path in group):
            duplicates |= _find_group_duplicates(group, listed)
    return duplicates.difference(listed)


def _find_group_duplicates(group: dict[Path, str], listed: Collection[Path]) -> set[Path]:
    # Whisper writes them all by default, and captions take several times as long to read as their JSON.
    unread = {path for path in group if group[path] in _RENDERED and path not in listed}
    qualities = {path: quality for path in group.keys() - unread if (quality := _measure_quality(path))}
    if not any(quality.has_words and quality.is_valid for quality in qualities.values()):
        qualities |= {path: quality for path in unread if (quality := _measure_quality(path))}
        unread = {path for path in group if group[path] in _UNTIMED or _is_blank(path)}
    if not qualities:
        return set()
    best = max(qualities, key=lambda path: (path in listed, qualities[path], -_SUFFIXES.index(group[path])))
    return (unread | qualities.keys()) - {best}


def _is_blank(path: Path) -> bool:
    """Return True for an empty file, such as Whisper's SRT for audio with only music."""
    return path.is_file() and not path.stat().st_size


def _measure_quality(path: Path) -> _TranscriptQuality | None:
    """Return the quality of `path`, or None unless it is the transcript of one recording."""
    failures: list[str] = []
    try:
        contents = list(islice(read_file(path, failures), 2))
    except AirproofError:
        return None
    if len(contents) != 1 or not isinstance(contents[0], Transcript):
        return None
    words = contents[0].words
    return _TranscriptQuality(bool(words), not failures, 2 * sum(word.approximate for word in words) < len(words))
