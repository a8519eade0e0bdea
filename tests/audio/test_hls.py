import threading
from itertools import count

import av
import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from airproof.audio.engine import SAMPLE_RATE
from airproof.audio.hls import create_history
from airproof.audio.listener import Listener
from airproof.audio.live import LiveStream
from airproof.audio.sources import connect_source
from airproof.errors import AirproofError
from tests.audio.signals import (
    BeepEngine,
    encode_audio,
    encode_segment,
    find_beep_times,
    format_playlist,
    generate_beeps,
    read_clip,
    serve_files,
)

DISCONTINUITY = "#EXT-X-DISCONTINUITY"
SEGMENTS = {f"{index}.ts": encode_segment(2 * index) for index in range(8)}


@pytest.fixture(autouse=True)
def poll_quickly(monkeypatch):
    monkeypatch.setattr("airproof.audio.hls._MAX_POLL_SECONDS", 0.01)


def format_live_playlist(start, stop):
    return format_playlist(*(f"{index}.ts" for index in range(start, stop)), sequence=start, is_finished=False)


def read_beep_times(files, warn=None):
    with serve_files(files) as (base_url, _):
        return find_beep_times(f"{base_url}/a.m3u8", warn)


@pytest.mark.parametrize("tags", [[DISCONTINUITY], []], ids=["tagged", "untagged"])
@pytest.mark.parametrize("advert_clock", [3700, 107, 0])
def test_an_inserted_advert_with_its_own_clock_codec_and_pid_moves_no_word(advert_clock, tags):
    advert = encode_segment(advert_clock, codec="aac", options={"mpegts_start_pid": "700"})
    playlist = format_playlist("0.ts", *tags, "advert.ts", *tags, "1.ts", is_finished=False)
    files = {"0.ts": encode_segment(100), "advert.ts": advert, "1.ts": encode_segment(104), "a.m3u8": playlist}
    with serve_files(files) as (base_url, _):
        stream = LiveStream(f"{base_url}/a.m3u8", threading.Event(), print, seconds=5.5)
        messages = list(Listener(BeepEngine(), "A").transcribe_stream(stream.iterate_connections()))
    assert len({message.started_at for message in messages}) == 1
    assert [word.start for message in messages for word in message.words] == pytest.approx([0.5, 2.5, 4.5], abs=0.15)


def test_a_lost_segment_is_a_hole_of_its_duration():
    warnings = []
    playlist = format_playlist("0.ts", "lost.ts", "2.ts", "#EXT-X-GAP", "3.ts", "corrupt.ts", "5.ts")
    times = read_beep_times({**SEGMENTS, "a.m3u8": playlist, "corrupt.ts": b"\0" * 999}, warnings.append)
    assert times == pytest.approx([0.5, 4.5, 10.5], abs=0.1)
    assert ["lost.ts: the server returned 404" in warnings[0], "corrupt.ts" in warnings[1]] == [True, True]


@pytest.mark.parametrize("segment_type", ["mpegts", "fmp4"])
@pytest.mark.parametrize("flags", ["independent_segments", "single_file"])
def test_segments_decode_to_the_same_samples_as_one_file(tmp_path, segment_type, flags):
    tone = (0.3 * np.sin(np.arange(7 * SAMPLE_RATE) / 5)).astype(np.float32)
    (tmp_path / "whole.mkv").write_bytes(encode_audio(tone, "matroska", "aac"))
    options = {"hls_time": "2", "hls_playlist_type": "vod", "hls_segment_type": segment_type, "hls_flags": flags}
    with av.open(tmp_path / "whole.mkv") as source, av.open(tmp_path / "a.m3u8", "w", options=options) as output:
        stream = output.add_stream_from_template(source.streams.audio[0])
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                output.mux(packet)
    with serve_files({path.name: path.read_bytes() for path in tmp_path.iterdir()}) as (base_url, _):
        samples = read_clip(f"{base_url}/a.m3u8")[1024:]  # Matroska omits the encoder's priming frame.
    np.testing.assert_allclose(samples[: len(tone)], read_clip(tmp_path / "whole.mkv"), atol=1e-3)


def test_packed_audio_segments_play():
    files = {
        "0.aac": encode_audio(generate_beeps([0.5], 2, 48_000), "adts", "aac", 48_000, options={"write_id3v2": "1"})
    }
    assert read_beep_times({**files, "a.m3u8": format_playlist("0.aac", "0.aac")}) == pytest.approx([0.5, 2.5], abs=0.1)


@pytest.mark.parametrize(("attribute", "iv"), [("", 7), (",IV=0x2A", 42)])
def test_aes_128_segments_are_decrypted(attribute, iv):
    key, padding = bytes(range(16)), 16 - len(SEGMENTS["0.ts"]) % 16
    encryptor = Cipher(algorithms.AES(key), modes.CBC(iv.to_bytes(16))).encryptor()
    files = {"0.ts": encryptor.update(SEGMENTS["0.ts"] + bytes([padding]) * padding), "key": key}
    files["a.m3u8"] = format_playlist(f'#EXT-X-KEY:METHOD=AES-128,URI="key"{attribute}', "0.ts", sequence=7)
    assert read_beep_times(files) == pytest.approx([0.5], abs=0.05)


@pytest.mark.parametrize(
    ("playlist", "cause"),
    [
        (format_playlist('#EXT-X-KEY:METHOD=SAMPLE-AES,URI="key"', "0.ts"), "is encrypted with SAMPLE-AES"),
        (format_playlist('#EXT-X-KEY:METHOD=AES-128,URI="1.ts"', "0.ts"), "cannot be decrypted"),
        (format_playlist("file:///nonexistent/0.ts"), "is not a valid HTTP URL"),
        (format_playlist("#EXTINF:long,", "0.ts"), "is not a valid HLS playlist"),
        (format_playlist(), "no decodable audio"),
    ],
)
def test_an_unplayable_playlist_is_refused_with_its_cause(playlist, cause):
    with pytest.raises(AirproofError, match=cause):
        read_beep_times({**SEGMENTS, "a.m3u8": playlist})


def test_each_live_segment_is_read_once_through_stale_copies_and_reconnections():
    playlists = [format_live_playlist(*bounds) for bounds in ((0, 4), (1, 5), (0, 4))]
    playlists += [None, format_live_playlist(1, 5), format_live_playlist(3, 7), None]
    history = create_history()
    with serve_files({**SEGMENTS, "a.m3u8": lambda _: playlists.pop(0)}) as (base_url, requests):
        for _ in range(2):
            with (
                pytest.raises(AirproofError, match="404"),
                connect_source(f"{base_url}/a.m3u8", 15, None, history) as live,
            ):
                list(live.blocks)
    assert [path for path in requests if path.endswith(".ts")] == [f"/{index}.ts" for index in range(1, 7)]


def test_a_skipped_media_sequence_ends_the_connection():
    playlists = [format_live_playlist(0, 2), format_live_playlist(5, 7)]
    with (
        serve_files({**SEGMENTS, "a.m3u8": lambda _: playlists.pop(0)}) as (base_url, _),
        pytest.raises(AirproofError, match="media sequence skipped or restarted"),
        connect_source(f"{base_url}/a.m3u8", 15, None, create_history()) as connection,
    ):
        list(connection.blocks)


def test_a_playlist_that_stops_growing_ends_the_connection(monkeypatch):
    monkeypatch.setattr("airproof.audio.hls.monotonic", count(step=5).__next__)
    with pytest.raises(AirproofError, match="has had no new segment for 20 s"):
        read_beep_times({**SEGMENTS, "a.m3u8": format_live_playlist(0, 2)})


def test_a_finished_playlist_is_not_a_live_stream():
    with serve_files({**SEGMENTS, "a.m3u8": format_playlist("0.ts")}) as (base_url, _):
        stream = LiveStream(f"{base_url}/a.m3u8", threading.Event(), print)
        with pytest.raises(AirproofError, match=r"is a recording.*--started-at"):
            list(Listener(BeepEngine(), "A").transcribe_stream(stream.iterate_connections()))
