"""Locate a mention's recording, as a file in an audio directory or as a URL for the browser, and draw its waveform."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import numpy as np
import soundfile

from airproof.reports.recording_urls import get_http_url, get_public_url
from airproof.store.search import VerdictRow
from airproof.web.parameters import encode_key

MEDIA_TYPES = {
    ".aac": "audio/aac",
    ".flac": "audio/flac",
    ".m4a": "audio/mp4",
    ".mp3": "audio/mpeg",
    ".mp4": "video/mp4",
    ".oga": "audio/ogg",
    ".ogg": "audio/ogg",
    ".opus": "audio/ogg",
    ".wav": "audio/wav",
    ".webm": "video/webm",
}

WAVEFORM_RADIUS_SECONDS = 8.0
"""The waveform covers this long on each side of the mention."""

WAVEFORM_BAR_COUNT = 240


class PlayerUrls(NamedTuple):
    audio_url: str
    waveform_url: str | None


def get_player_urls(verdict: VerdictRow, directories: Sequence[Path]) -> PlayerUrls | None:
    """Return the URLs from which a page plays the recording of `verdict`, or None if it cannot be played."""
    path, audio_url = f"/verdicts/{encode_key(verdict.mention)}", verdict.row.audio_url
    if find_local_recording(audio_url, directories):
        return PlayerUrls(f"{path}/audio", f"{path}/waveform")
    if get_http_url(audio_url):
        # A URL with credentials stays out of the page. The desk redirects only a reviewer to it.
        return PlayerUrls(get_public_url(audio_url) or f"{path}/audio", None)
    return None


def find_local_recording(audio_url: str | None, directories: Sequence[Path]) -> Path | None:
    """Return the audio file that a path or file: URL names, if it resolves to a file inside one of `directories`."""
    if not audio_url or get_http_url(audio_url):
        return None
    for directory in directories:
        try:
            name = unquote(urlsplit(audio_url).path) if audio_url.startswith("file:") else audio_url
            path = (directory / name).resolve()
            if path.is_relative_to(directory.resolve()) and path.suffix.lower() in MEDIA_TYPES and path.is_file():
                return path
        except (OSError, ValueError, RuntimeError):
            continue
    return None


def compute_waveform(path: Path, offset_seconds: float) -> list[float]:
    """Return RMS levels from 0 to 1, centred on `offset_seconds`. Return [] if libsndfile cannot read `path`."""
    try:
        with soundfile.SoundFile(path) as file:
            frames_per_bar = int(2 * WAVEFORM_RADIUS_SECONDS * file.samplerate) // WAVEFORM_BAR_COUNT
            samples = np.zeros(frames_per_bar * WAVEFORM_BAR_COUNT, np.float32)
            first_frame = round((offset_seconds - WAVEFORM_RADIUS_SECONDS) * file.samplerate)
            padding = min(max(-first_frame, 0), len(samples))
            file.seek(min(max(first_frame, 0), file.frames))
            frames = file.read(len(samples) - padding, "float32", always_2d=True)
    except soundfile.LibsndfileError:
        return []
    samples[padding : padding + len(frames)] = np.nan_to_num(frames).mean(axis=1)
    levels = np.sqrt(np.square(samples).reshape(WAVEFORM_BAR_COUNT, -1).mean(axis=1))
    return [round(float(level), 3) for level in levels / (levels.max() or 1)]
