"""Read an HLS media playlist (RFC 8216) as one continuous timeline.

Positions come from the playlist: each segment follows the previous one, whatever its timestamps. An inserted advert
may therefore have its own clock, codec and stream identifiers. Only missing audio leaves a hole.
"""

from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from io import BytesIO
from time import monotonic, sleep
from typing import TypeAlias

import av
import httpx
import m3u8
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.padding import PKCS7
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_fixed

from airproof.audio.containers import MIN_JUMP_SECONDS, Warn, describe_source, open_buffer, resample_frames
from airproof.audio.engine import AudioBlock
from airproof.audio.network import join_chunks, open_response
from airproof.audio.playlists import Playlist, fetch_playlist, parse_hls, resolve_uri
from airproof.errors import AirproofError, InputError, UnavailableError

MAX_SEGMENT_BYTES = 256_000_000

_LIVE_EDGE_SEGMENTS = 3
_MAX_RESUMED_SEGMENTS = 10
_MAX_CONSECUTIVE_FAILURES = 3
_MAX_POLL_SECONDS = 2.0
"""Air time is derived from arrival time, so a longer interval would add to its error."""
_DURATION_TOLERANCE_SECONDS = 1.0
"""Old playlists round each segment's duration to an integer."""

SegmentHistory: TypeAlias = deque[tuple[int, str]]
"""The sequence numbers and file names of the latest segments, so that a reconnection does not repeat them."""


def create_history() -> SegmentHistory:
    return deque(maxlen=100)


class HlsReader:
    """`history` is None for a recording, which is read from its first segment."""

    def __init__(
        self, client: httpx.Client, url: str, playlist: Playlist, history: SegmentHistory | None, warn: Warn | None
    ) -> None:
        self._client = client
        self._url = url
        self._name = describe_source(url)
        self._playlist = playlist
        self._parsed = parse_hls(playlist)
        self._is_live = history is not None
        self._history = create_history() if history is None else history
        self._warn = warn
        self._decoder: av.AudioCodecContext | None = None
        self._fetch_cached = lru_cache(maxsize=4)(self._fetch_bytes)

    @property
    def is_finished(self) -> bool:
        return bool(self._parsed.is_endlist)

    def read_blocks(self, timeout_seconds: float) -> Iterator[AudioBlock]:
        """Raise when the playlist has not grown for `timeout_seconds` and for three target durations."""
        return resample_frames(self._read_frames(timeout_seconds), self._name)

    def _read_frames(self, timeout_seconds: float) -> Iterator[tuple[float, av.AudioFrame]]:
        position, failure_count, has_audio = 0.0, 0, False
        last_error = None
        for segment, data_range in self._poll_segments(timeout_seconds):
            duration = min(segment.duration or 0.0, self._parsed.target_duration + _DURATION_TOLERANCE_SECONDS)
            end = 0.0
            try:
                for offset, frame in () if segment.gap_tag else self._decode_segment(segment, data_range, duration):
                    end, failure_count, has_audio = offset + frame.samples / frame.sample_rate, 0, True
                    yield position + offset, frame
            except AirproofError as error:
                failure_count, last_error = failure_count + 1, error
                if failure_count >= _MAX_CONSECUTIVE_FAILURES:
                    raise
                if self._warn and (has_audio or not self._is_live):
                    self._warn(f"warning: {error}; the segment is skipped")
            position += end if end and duration - end <= _DURATION_TOLERANCE_SECONDS else duration
        if last_error and not has_audio:
            raise last_error

    def _poll_segments(self, timeout_seconds: float) -> Iterator[tuple[m3u8.Segment, range | None]]:
        start_index, updated_at = self._find_start_index(), monotonic()
        while True:
            for segment, data_range in list(_pair_with_byte_ranges(self._parsed.segments))[start_index:]:
                yield segment, data_range
                self._history.append(_identify_segment(segment))
                updated_at = monotonic()
            if self.is_finished:
                return
            if (idle_seconds := monotonic() - updated_at) > max(timeout_seconds, 3 * self._parsed.target_duration):
                raise UnavailableError(f"{self._name}: the playlist has had no new segment for {idle_seconds:.0f} s")
            sleep(min(max(self._parsed.target_duration, 1) / 2, _MAX_POLL_SECONDS))
            playlist = fetch_playlist(self._client, self._url)
            if playlist is None or not playlist.is_hls_media:
                raise UnavailableError(f"{self._name}: is not an HLS media playlist any more")
            if playlist != self._playlist:
                self._playlist, self._parsed = playlist, parse_hls(playlist)
            if (next_index := self._find_next_index()) is None:
                raise UnavailableError(f"{self._name}: the playlist's media sequence skipped or restarted")
            start_index = next_index

    def _find_start_index(self) -> int:
        segments = self._parsed.segments
        if not self._is_live and (self.is_finished or self._parsed.playlist_type):
            return 0
        next_index = self._find_next_index() if self._history else None
        if next_index is not None and len(segments) - next_index <= _MAX_RESUMED_SEGMENTS:
            return next_index
        start_index = max(len(segments) - _LIVE_EDGE_SEGMENTS, 0)
        self._history.clear()
        self._history.extend(map(_identify_segment, segments[:start_index]))
        return start_index

    def _find_next_index(self) -> int | None:
        """Return the index of the first unread segment, or None if the playlist does not continue `_history`."""
        segments = self._parsed.segments
        if not segments or not self._history:
            return 0
        if _identify_segment(segments[-1]) in self._history:  # A cache may serve an older copy of the playlist.
            return len(segments)
        index: int = self._history[-1][0] + 1 - segments[0].media_sequence
        return index if 0 <= index < len(segments) else None

    def _decode_segment(
        self, segment: m3u8.Segment, data_range: range | None, duration: float
    ) -> Iterator[tuple[float, av.AudioFrame]]:
        """Yield each frame with its offset in the segment, in seconds."""
        name = describe_source(resolve_uri(self._playlist.url, segment.uri or ""))
        with open_buffer(BytesIO(self._download_segment(segment, data_range, name)), name) as container:
            stream = container.streams.audio[0]
            # Codecs carry state from frame to frame, so a new decoder for each segment would distort its start.
            if self._decoder is None or segment.discontinuity or not _is_same_codec(self._decoder, stream):
                self._decoder = stream.codec_context
            offset, expected_time = 0.0, None
            try:
                for packet in container.demux(stream):
                    for frame in _decode_packet(self._decoder, packet):
                        timestamp, frame_seconds = frame.time, frame.samples / frame.sample_rate
                        hole = 0.0 if timestamp is None or expected_time is None else timestamp - expected_time
                        offset += hole if MIN_JUMP_SECONDS < hole < duration - offset else 0.0
                        yield offset, frame
                        offset += frame_seconds
                        expected_time = None if timestamp is None else timestamp + frame_seconds
            except av.FFmpegError as error:
                raise InputError(f"{name}: cannot be decoded: {error.strerror}") from None
        if not offset:
            raise InputError(f"{name}: contains no decodable audio")

    def _download_segment(self, segment: m3u8.Segment, data_range: range | None, name: str) -> bytes:
        """Return the segment's initialisation section, if it has one, followed by its decrypted content."""
        base_url, key, header = self._playlist.url, segment.key, b""
        if section := segment.init_section:
            header = self._fetch_cached(resolve_uri(base_url, section.uri), _parse_byte_range(section.byterange, 0))
        content = self._fetch_bytes(resolve_uri(base_url, segment.uri or ""), data_range)
        if key is None or key.method == "NONE":
            return header + content
        if key.method != "AES-128":
            raise InputError(f"{name}: is encrypted with {key.method}; only AES-128 is supported")
        secret = self._fetch_cached(resolve_uri(base_url, key.uri or ""), None)
        try:
            iv = (int(key.iv, 16) if key.iv else segment.media_sequence).to_bytes(16)
            is_header_encrypted = header and header[4:8] != b"ftyp" and len(header) % 16 == 0
            return (_decrypt_aes(header, secret, iv) if is_header_encrypted else header) + _decrypt_aes(
                content, secret, iv
            )
        except (ValueError, OverflowError):
            raise InputError(f"{name}: cannot be decrypted with the playlist's key") from None

    @retry(retry=retry_if_exception_type(AirproofError), stop=stop_after_attempt(2), wait=wait_fixed(0.3), reraise=True)
    def _fetch_bytes(self, url: str, data_range: range | None) -> bytes:
        headers = {"Range": f"bytes={data_range.start}-{data_range.stop - 1}"} if data_range else None
        with open_response(self._client, url, headers) as response:
            body = join_chunks(response.iter_bytes(), url, MAX_SEGMENT_BYTES)
        is_range_ignored = response.status_code != httpx.codes.PARTIAL_CONTENT
        return body[data_range.start : data_range.stop] if data_range and is_range_ignored else body


def _identify_segment(segment: m3u8.Segment) -> tuple[int, str]:
    """The directory and query of a segment's URI often change with each session."""
    return segment.media_sequence, (segment.uri or "").partition("?")[0].rpartition("/")[2]


def _pair_with_byte_ranges(segments: list[m3u8.Segment]) -> Iterator[tuple[m3u8.Segment, range | None]]:
    data_range = None
    for segment in segments:
        data_range = _parse_byte_range(segment.byterange, data_range.stop if data_range else 0)
        yield segment, data_range


def _parse_byte_range(text: str | None, default_start: int) -> range | None:
    """Parse `length[@start]`."""
    if not text:
        return None
    length, _, start = text.partition("@")
    try:
        return range(int(start or default_start), int(start or default_start) + int(length))
    except ValueError:
        raise InputError(f"the HLS byte range {text[:40]!r} is not of the form length@start") from None


def _decrypt_aes(data: bytes, key: bytes, iv: bytes) -> bytes:
    decryptor, unpadder = Cipher(algorithms.AES128(key), modes.CBC(iv)).decryptor(), PKCS7(128).unpadder()
    return unpadder.update(decryptor.update(data) + decryptor.finalize()) + unpadder.finalize()


def _is_same_codec(decoder: av.AudioCodecContext, stream: av.AudioStream) -> bool:
    other = stream.codec_context
    return other is not None and (decoder.name, decoder.extradata) == (other.name, other.extradata)


def _decode_packet(decoder: av.AudioCodecContext | None, packet: "av.Packet[av.AudioStream]") -> list[av.AudioFrame]:
    """Skip a damaged packet, and the empty packet at the end of a segment, which would close the decoder."""
    try:
        return decoder.decode(packet) if decoder and packet.size else []
    except av.FFmpegError:
        return []
