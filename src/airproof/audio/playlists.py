"""Fetch M3U, PLS and HLS playlists, and rank the streams that they list."""

import re
from itertools import chain
from typing import NamedTuple
from urllib.parse import urljoin

import httpx
import m3u8

from airproof.audio.network import join_chunks, open_response
from airproof.errors import InputError
from airproof.text.urls import redact_url

PLAYLIST_SUFFIXES = (".m3u", ".m3u8", ".pls")
MAX_PLAYLIST_BYTES = 16_000_000

_MIN_BITS_PER_SECOND = 64_000
"""A variant with a lower bandwidth is used only if no other plays, as its encoding costs recognition accuracy."""
_ENTRY_SCHEMES = ("http://", "https://", "rtmp://", "rtmps://", "rtsp://")
_AUDIO_CODEC = re.compile(r"mp4a|mp3|[ae]c-[34]|opus|flac|alac", re.IGNORECASE)
_VIDEO_CODEC = re.compile(r"avc|hvc|hev|av01|vp0|dvh|mp4v", re.IGNORECASE)
_PLS_ENTRY = re.compile(r"^[ \t]*File\d+[ \t]*=(.+)$", re.IGNORECASE | re.MULTILINE)
_BINARY_BYTE = re.compile(rb"[\x00-\x08]")


class Playlist(NamedTuple):
    url: str
    """The URL after redirects, against which relative entries resolve."""
    text: str

    @property
    def is_hls_media(self) -> bool:
        """True for a list of segments, and False for a list of alternative streams."""
        return "#EXT-X-TARGETDURATION" in self.text and "#EXT-X-STREAM-INF" not in self.text


def fetch_playlist(client: httpx.Client, url: str) -> Playlist | None:
    """Return None if the response is binary data, such as audio, or an HTML or XML page."""
    with open_response(client, url) as response:
        chunks = response.iter_bytes(1024)
        head = next(chunks, b"")
        if _BINARY_BYTE.search(head):
            return None
        body = join_chunks(chain([head], chunks), url, MAX_PLAYLIST_BYTES)
    text = body.replace(b"\r", b"\n").decode("utf-8-sig", "replace").strip()
    return None if text.startswith("<") else Playlist(str(response.url), text)


def parse_hls(playlist: Playlist) -> m3u8.M3U8:
    try:
        return m3u8.M3U8(playlist.text)
    except (ValueError, TypeError, LookupError, OverflowError):
        raise InputError(f"{redact_url(playlist.url)}: is not a valid HLS playlist") from None


def resolve_uri(playlist_url: str, uri: str) -> str:
    """Return the absolute URL of a playlist's entry, or an empty string if `uri` is malformed."""
    try:
        return urljoin(playlist_url, uri.strip())
    except ValueError:
        return ""


def list_streams(playlist: Playlist) -> list[str]:
    """Return the URLs of the alternatives in `playlist`, best first. Local files and listening sockets are omitted."""
    if "#EXT-X-STREAM-INF" in playlist.text:
        uris = _rank_variants(parse_hls(playlist))
    elif not (uris := _PLS_ENTRY.findall(playlist.text)):
        uris = [line for line in map(str.strip, playlist.text.splitlines()) if line and line[0] not in "#["]
        if not playlist.text.startswith("#EXTM3U"):  # Arbitrary text is not a list of relative URLs.
            uris = [uri for uri in uris if "://" in uri or uri.startswith("/")]
    urls = dict.fromkeys(resolve_uri(playlist.url, uri) for uri in uris)
    return [url for url in urls if url.lower().startswith(_ENTRY_SCHEMES)]


def _rank_variants(master: m3u8.M3U8) -> list[str]:
    """Prefer audio without video, then the lowest bandwidth of at least `_MIN_BITS_PER_SECOND`."""
    ranked = []
    for variant in master.playlists:
        codecs, bandwidth = variant.stream_info.codecs or "", variant.stream_info.bandwidth or 0
        renditions = [
            media for media in master.media if media.type == "AUDIO" and media.group_id == variant.stream_info.audio
        ]
        rendition = min(
            renditions, key=lambda media: (media.default != "YES", bool(media.characteristics)), default=None
        )
        audio_uri = rendition.uri if rendition else None
        has_video = not audio_uri and bool(variant.stream_info.resolution or _VIDEO_CODEC.search(codecs))
        lacks_audio = not audio_uri and bool(codecs) and not _AUDIO_CODEC.search(codecs)
        rank = (lacks_audio, has_video, bandwidth < _MIN_BITS_PER_SECOND, abs(bandwidth - _MIN_BITS_PER_SECOND))
        ranked.append((rank, audio_uri or variant.uri))
    return [uri for _, uri in sorted(ranked, key=lambda pair: pair[0])]
