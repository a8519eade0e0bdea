"""Open a file or URL with FFmpeg, and decode its first audio stream into blocks of samples."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, TypeAlias

import av
import numpy as np
from av.container import InputContainer

from airproof.audio.engine import SAMPLE_RATE, AudioBlock
from airproof.audio.network import find_ca_file
from airproof.audio.playlists import PLAYLIST_SUFFIXES
from airproof.errors import AirproofError, InputError, UnavailableError
from airproof.text.urls import redact_url

SCHEMES = ("http", "https", "rtmp", "rtmps", "rtp", "rtsp", "tcp", "udp")
BLOCK_SAMPLES = SAMPLE_RATE // 4
MIN_JUMP_SECONDS = 0.25
"""A smaller difference between a frame's timestamp and the end of the previous frame is jitter."""

Warn: TypeAlias = Callable[[str], None]

# FFmpeg's HLS demuxer does not pass `ca_file` to the requests for segments, so `hls.py` reads remote playlists.
_REMOTE_FORMATS = ",".join(av.formats_available - {"hls"})
_CONNECTION_ERRORS = (av.ExitError, av.HTTPClientError, av.HTTPServerError, ConnectionError)


class AudioFormatError(InputError):
    """The source did not open as audio, for a reason other than a timeout, a refused connection or an HTTP status."""


def describe_source(source: Path | str) -> str:
    """Return a source's name for messages: a URL has its credentials removed."""
    return str(source) if isinstance(source, Path) else redact_url(source)


def open_file(path: Path) -> InputContainer:
    """Open a local file. A playlist in `path` cannot refer to a URL."""
    try:
        return _open_container(f"file:{path}", str(path), {"protocol_whitelist": "file"})
    except AudioFormatError as error:
        if path.suffix.lower() in PLAYLIST_SUFFIXES and path.is_file():
            raise AudioFormatError(f"{error}; give the playlist's URL, or a URL that it lists") from None
        raise


def open_url(url: str, timeout_seconds: float) -> InputContainer:
    """Open `url`. The server's certificate is verified, and its response cannot refer to a local file."""
    options = {
        "protocol_whitelist": ",".join((*SCHEMES, "tls", "httpproxy")),
        "format_whitelist": _REMOTE_FORMATS,
        "tls_verify": "1",
        "ca_file": find_ca_file(),
        "analyzeduration": "500000",
    }
    return _open_container(url, describe_source(url), options, timeout_seconds)


def open_buffer(buffer: BinaryIO, name: str) -> InputContainer:
    """Open `buffer`, whose content cannot refer to a file or a URL."""
    return _open_container(buffer, name, {"protocol_whitelist": "none", "format_whitelist": _REMOTE_FORMATS})


def _open_container(
    target: str | BinaryIO, name: str, options: dict[str, str], timeout_seconds: float | None = None
) -> InputContainer:
    try:
        container = av.open(target, "r", options=options, timeout=timeout_seconds)
    except av.FFmpegError as error:
        error_type = UnavailableError if isinstance(error, _CONNECTION_ERRORS) else AudioFormatError
        raise error_type(f"{name}: cannot be read as sound: {_get_cause(error)}") from None
    if not container.streams.audio:
        container.close()
        raise AudioFormatError(f"{name}: has no audio track")
    return container


def read_blocks(container: InputContainer, name: str, warn: Warn | None = None) -> Iterator[AudioBlock]:
    """Yield blocks at the container's timestamps, which may jump in either direction. Skip damaged packets."""
    return resample_frames(_read_frames(container, name, warn), name)


def _read_frames(
    container: InputContainer, name: str, warn: Warn | None
) -> Iterator[tuple[float | None, av.AudioFrame]]:
    start_time = (container.start_time or 0) / av.time_base
    decoded_seconds = 0.0
    try:
        for packet in container.demux(container.streams.audio[0]):
            try:
                frames = packet.decode()
            except av.FFmpegError:
                if warn:
                    warn(f"warning: {name}: is damaged at {decoded_seconds:.0f} s; later times may be early")
                warn = None
                continue
            for frame in frames:
                decoded_seconds += frame.samples / frame.sample_rate
                yield None if frame.time is None else frame.time - start_time, frame
    except av.FFmpegError as error:
        raise InputError(f"{name}: reading failed after {decoded_seconds:.0f} s: {_get_cause(error)}") from None


def resample_frames(frames: Iterable[tuple[float | None, av.AudioFrame]], name: str) -> Iterator[AudioBlock]:
    """Convert pairs of a timestamp in seconds and a frame to mono blocks at `SAMPLE_RATE`."""
    resampler: av.AudioResampler | None = None
    previous_format = None
    position, expected_time = 0, 0.0

    def convert_frame(frame: av.AudioFrame | None) -> Iterator[AudioBlock]:
        """A `frame` of None flushes the resampler."""
        nonlocal position
        for output in resampler.resample(frame) if resampler else ():
            yield AudioBlock(position, output.to_ndarray()[0].astype(np.float32) / 32768)
            position += output.samples

    try:
        for timestamp, frame in frames:
            jump = 0.0 if timestamp is None else timestamp - expected_time
            expected_time += jump + frame.samples / frame.sample_rate
            jump_samples = round(jump * SAMPLE_RATE) if abs(jump) > MIN_JUMP_SECONDS else 0
            # Broadcasts change their rate and channels between programmes; a resampler takes only one of each.
            frame_format = (frame.format.name, frame.layout.name, frame.sample_rate)
            if jump_samples or frame_format != previous_format:
                yield from convert_frame(None)
                resampler, previous_format = av.AudioResampler("s16", "mono", SAMPLE_RATE, BLOCK_SAMPLES), frame_format
                position += jump_samples
            frame.pts = None
            yield from convert_frame(frame)
    except av.FFmpegError as error:
        raise InputError(
            f"{name}: cannot be resampled at {position / SAMPLE_RATE:.0f} s: {_get_cause(error)}"
        ) from None
    except AirproofError:
        yield from convert_frame(None)
        raise
    if resampler is None:
        raise InputError(f"{name}: contains no decodable audio")
    yield from convert_frame(None)


def _get_cause(error: av.FFmpegError) -> str | None:
    return "the read timed out" if isinstance(error, av.ExitError) else error.strerror
