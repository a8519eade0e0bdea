"""Decode a file or URL into blocks of samples, positioned in the recording."""

from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path

import av
from av.container import InputContainer
from av.format import Flags

from airproof.audio.containers import BLOCK_SAMPLES, SCHEMES, Warn, describe_source, open_file, read_blocks
from airproof.audio.engine import SAMPLE_RATE, AudioBlock
from airproof.audio.sources import connect_source
from airproof.audio.timeline import correct_jumps
from airproof.errors import InputError

TIMEOUT_SECONDS = 15.0

_MAX_HOLE_SECONDS = 6 * 3600
_MAX_TRANSPORT_HOLE_SECONDS = 600
"""The limit for formats, such as MPEG-TS, that allow the clock to change."""


def parse_source(text: str) -> Path | str:
    """Return `text` as a URL with a supported scheme, or as a path if it has no scheme."""
    scheme, separator, rest = text.strip().partition("://")
    if not separator:
        return Path(text)
    if scheme.lower() not in SCHEMES:
        hint = "; relay an SRT stream to udp:// with srt-live-transmit" if scheme.lower() == "srt" else ""
        raise InputError(
            f"{scheme}:// is not a supported scheme; give a file's path, or use {', '.join(SCHEMES)}{hint}"
        )
    return f"{scheme.lower()}://{rest}"


def decode_audio(source: Path | str, warn: Warn | None = None) -> Iterator[AudioBlock]:
    """Yield the first audio stream in blocks of 0.25 s. `warn` receives reports of damage and of timestamp jumps."""
    name = describe_source(source)
    if isinstance(source, Path):
        with open_file(source) as container:
            yield from correct_jumps(read_blocks(container, name, warn), _get_max_hole(container), name, warn)
        return
    with connect_source(source, TIMEOUT_SECONDS, warn) as connection:
        if connection.container is None:
            yield from connection.blocks
        else:
            yield from correct_jumps(connection.blocks, _get_max_hole(connection.container), name, warn)


def _get_max_hole(container: InputContainer) -> float:
    return _MAX_TRANSPORT_HOLE_SECONDS if container.format.flags & Flags.ts_discont.value else _MAX_HOLE_SECONDS


def estimate_block_count(source: Path | str) -> int | None:
    """Return the approximate number of blocks in a file, or None if its duration is unknown."""
    if isinstance(source, str):
        return None
    with open_file(source) as container:
        return round(container.duration / av.time_base * SAMPLE_RATE / BLOCK_SAMPLES) if container.duration else None


def limit_duration(blocks: Iterable[AudioBlock], seconds: float | None) -> Iterable[AudioBlock]:
    """Return the blocks that start within `seconds`, or all of them if `seconds` is None."""
    return takewhile(lambda block: seconds is None or block.at < seconds * SAMPLE_RATE, blocks)
