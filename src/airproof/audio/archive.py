"""Archive the audio, so that the web application can play it.

Constant-bitrate MP3 needs no index, so a file is playable while it is written and after a crash.
"""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from zlib import crc32

import av
import numpy as np
import regex

from airproof.audio.engine import SAMPLE_RATE, AudioBlock, Samples
from airproof.errors import ConfigurationError

BITS_PER_SECOND = 32_000

_MAX_NAME_LENGTH = 40


def build_archive_name(station: str, started_at: datetime) -> str:
    """Return a path relative to the audio directory. A checksum separates stations with the same slug."""
    slug = regex.sub(r"\W+", "-", station.casefold())[:_MAX_NAME_LENGTH].strip("-")
    utc_start = started_at.astimezone(UTC)
    return f"{slug}-{crc32(station.encode()):08x}/{utc_start:%Y%m%dT%H%M%S}.{utc_start.microsecond // 1000:03}Z.mp3"


def archive_blocks(blocks: Iterable[AudioBlock], path: Path) -> Iterator[AudioBlock]:
    """Write and yield each block. Holes are filled with silence, so that a word's time is its offset in the file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    options = {"write_xing": "0", "id3v2_version": "0", "flush_packets": "1"}
    try:
        with av.open(f"file:{path}", "w", "mp3", container_options=options) as file:
            track = file.add_stream("mp3", SAMPLE_RATE, layout="mono", bit_rate=BITS_PER_SECOND)
            written_samples = 0
            for block in blocks:
                for at in range(written_samples, block.at, SAMPLE_RATE):
                    file.mux(track.encode(_build_frame(np.zeros(min(SAMPLE_RATE, block.at - at), np.float32))))
                file.mux(track.encode(_build_frame(block.samples)))
                written_samples = block.end
                yield block
            file.mux(track.encode(None))
    except av.FFmpegError as error:
        raise ConfigurationError(f"{path}: cannot be written: {error.strerror}") from None


def _build_frame(samples: Samples) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(samples[np.newaxis], "fltp", "mono")
    frame.sample_rate = SAMPLE_RATE
    return frame
