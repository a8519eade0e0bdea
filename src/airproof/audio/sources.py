"""Connect to a URL, following playlists until one of their streams yields audio."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import chain, islice
from math import inf
from typing import NamedTuple

import av
import httpx
from av.container import InputContainer

from airproof.audio.containers import AudioFormatError, Warn, describe_source, open_url, read_blocks
from airproof.audio.engine import AudioBlock
from airproof.audio.hls import HlsReader, SegmentHistory
from airproof.audio.network import create_client
from airproof.audio.playlists import PLAYLIST_SUFFIXES, Playlist, fetch_playlist, list_streams
from airproof.errors import AirproofError, InputError

_MAX_URL_COUNT = 12
"""The most URLs that one connection tries, which also ends a cycle of playlists."""
_MAX_FILE_SECONDS = 12 * 3600
"""Some servers give an endless stream a vast length."""


class SourceConnection(NamedTuple):
    blocks: Iterator[AudioBlock]
    is_recording: bool
    container: InputContainer | None
    """None for HLS, whose blocks are positioned by the playlist. A container's timestamps may jump."""


@contextmanager
def connect_source(
    url: str, timeout_seconds: float, warn: Warn | None = None, history: SegmentHistory | None = None
) -> Iterator[SourceConnection]:
    """Raise the first error if no stream plays. A live reader passes the same `history` to each connection."""
    with ExitStack() as stack:
        get_client = cache(lambda: stack.enter_context(create_client(timeout_seconds)))
        candidates, errors = [url], []
        for _ in range(_MAX_URL_COUNT):
            if not candidates:
                break
            candidate = candidates.pop(0)
            try:
                opened = _open_candidate(candidate, get_client, timeout_seconds)
                if not isinstance(opened, Playlist):
                    stack.enter_context(opened)
                    is_file = (opened.size or 0) > 0 and (opened.duration or inf) / av.time_base < _MAX_FILE_SECONDS
                    # A live stream often starts in the middle of a packet, and damage does not move its air times.
                    blocks = read_blocks(opened, describe_source(candidate), warn if history is None else None)
                    connection = SourceConnection(blocks, is_file, opened)
                elif opened.is_hls_media:
                    reader = HlsReader(get_client(), candidate, opened, history, warn)
                    connection = SourceConnection(reader.read_blocks(timeout_seconds), reader.is_finished, None)
                else:
                    if not (streams := list_streams(opened)):
                        raise InputError(f"{describe_source(candidate)}: is not audio, and lists no stream's URL")
                    candidates[:0] = streams
                    continue
                first_blocks = list(islice(connection.blocks, 1))
            except AirproofError as error:
                errors.append(error)
            else:
                yield connection._replace(blocks=chain(first_blocks, connection.blocks))
                return
        raise errors[0] if errors else InputError(f"{describe_source(url)}: leads to over {_MAX_URL_COUNT} playlists")


def _open_candidate(
    url: str, get_client: Callable[[], httpx.Client], timeout_seconds: float
) -> InputContainer | Playlist:
    """The suffix only decides what is tried first: servers send playlists and audio under any name."""
    is_http = url.lower().startswith(("http://", "https://"))
    has_playlist_suffix = url.partition("?")[0].lower().endswith(PLAYLIST_SUFFIXES)
    if is_http and has_playlist_suffix:
        return fetch_playlist(get_client(), url) or open_url(url, timeout_seconds)
    try:
        return open_url(url, timeout_seconds)
    except AudioFormatError:
        # This request also names the cause of a TLS failure, which FFmpeg reports as an I/O error.
        if is_http and (playlist := fetch_playlist(get_client(), url)):
            return playlist
        raise
