import tracemalloc

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from airproof.audio.chunking import split_at_pauses
from airproof.audio.containers import describe_source
from airproof.audio.decoding import decode_audio, parse_source
from airproof.audio.engine import SAMPLE_RATE, AudioBlock
from airproof.audio.timeline import correct_jumps
from airproof.errors import AirproofError
from tests.audio.signals import encode_audio, encode_segment, find_beep_times, generate_beeps, read_clip


@pytest.mark.parametrize(
    ("container_format", "codec", "rate", "layout", "video"),
    [
        ("wav", "pcm_mulaw", 8000, "mono", False),
        ("wav", "pcm_s24le", 96_000, "5.1", False),
        ("flac", "flac", 44_100, "stereo", False),
        ("mp3", "mp3", 44_100, "mono", False),
        ("ogg", "libopus", 48_000, "mono", False),
        ("mp4", "aac", 48_000, "stereo", True),
        ("mpegts", "mp2", 48_000, "stereo", True),
    ],
)
def test_every_format_gives_the_same_times(tmp_path, container_format, codec, rate, layout, video):
    path = tmp_path / "08:00 café %d"
    path.write_bytes(encode_audio(generate_beeps([0.5, 3], 4, rate), container_format, codec, rate, layout, video))
    assert find_beep_times(path) == pytest.approx([0.5, 3], abs=0.05)


def test_a_change_of_rate_and_channels_is_followed(tmp_path):
    parts = [
        encode_audio(generate_beeps([1], 2, rate), rate=rate, layout=kind)
        for rate, kind in ((44_100, "mono"), (SAMPLE_RATE, "stereo"))
    ]
    (tmp_path / "a.mp3").write_bytes(b"".join(parts))
    assert find_beep_times(tmp_path / "a.mp3") == pytest.approx([1, 3.1], abs=0.15)


def test_audio_after_a_hole_keeps_its_time(tmp_path):
    content = encode_audio(generate_beeps([1, 29], 30), "mpegts", "mp2")
    third = len(content) // 188 // 3 * 188
    (tmp_path / "a.ts").write_bytes(content[:third] + content[2 * third :])
    assert find_beep_times(tmp_path / "a.ts") == pytest.approx([1, 29], abs=0.1)
    assert len(read_clip(tmp_path / "a.ts")) < 21 * SAMPLE_RATE


def test_damage_is_reported_once_and_later_audio_is_decoded(tmp_path):
    data, warnings = bytearray(encode_audio(generate_beeps([1, 19], 20))), []
    for at in (len(data) // 2, len(data) * 3 // 4):
        data[at : at + 900] = np.random.default_rng(0).bytes(900)
    (tmp_path / "a.mp3").write_bytes(data)
    assert list(decode_audio(tmp_path / "a.mp3", warnings.append))[-1].end > 19 * SAMPLE_RATE
    assert [warning.rpartition(": ")[2] for warning in warnings] == ["is damaged at 10 s; later times may be early"]


@pytest.mark.parametrize("data", [b"", b"not sound\n" * 99, None], ids=["empty", "text", "header"])
def test_a_non_audio_file_is_rejected_by_name(tmp_path, data):
    path = tmp_path / "a.wav"
    path.write_bytes(encode_audio(generate_beeps([], 1), "wav", "pcm_s16le")[:78] if data is None else data)
    with pytest.raises(AirproofError, match=r"a\.wav: (cannot be read as sound|contains no decodable audio)"):
        read_clip(path)


def test_a_url_is_shown_without_credentials():
    assert describe_source(parse_source("HTTPS://me:p@ss@radio.test/live?key=1")) == "https://radio.test/live"
    with pytest.raises(AirproofError, match="gopher:// is not a supported scheme"):
        parse_source("gopher://radio.test")
    with pytest.raises(AirproofError, match=r"srt:// is not a supported scheme; .* relay an SRT stream to udp://"):
        parse_source("srt://127.0.0.1:9000?passphrase=secret")


def test_long_audio_uses_constant_memory(tmp_path):
    soundfile.write(tmp_path / "a.flac", np.zeros(1200 * SAMPLE_RATE, np.int16), SAMPLE_RATE)
    tracemalloc.start()
    samples = sum(len(chunk.samples) for chunk in split_at_pauses(decode_audio(tmp_path / "a.flac"), 29))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert samples == 1200 * SAMPLE_RATE
    assert peak < 15_000_000


@settings(max_examples=40)
@given(st.lists(st.tuples(st.sampled_from([0, 0, 0, 700]), st.integers(1, 3 * SAMPLE_RATE)), max_size=8))
def test_each_sample_is_in_one_chunk_at_its_own_time(shapes):
    blocks, at = [], 0
    for hole, length in shapes:
        blocks.append(AudioBlock(at + hole, np.arange(at + hole, at + hole + length, dtype=np.float32)))
        at = blocks[-1].end
    chunks = list(split_at_pauses(blocks, 1))
    assert all(0 < len(p.samples) <= SAMPLE_RATE and np.array_equal(p.samples, np.arange(p.at, p.end)) for p in chunks)
    assert np.array_equal(*(np.concatenate([[], *(b.samples for b in each)]) for each in (chunks, blocks)))


def test_chunks_end_in_pauses():
    signal = np.full(12 * SAMPLE_RATE, 0.3, np.float32)
    signal[7 * SAMPLE_RATE : round(7.3 * SAMPLE_RATE)] = 0
    assert 7 < next(split_at_pauses([AudioBlock(0, signal)], 10)).end / SAMPLE_RATE < 7.3


@pytest.mark.parametrize(
    ("clocks", "expected_starts", "warning_count"),
    [
        pytest.param([0, 3600, 3602], [0, 2, 4], 1, id="forwards"),
        pytest.param([30, 0, 2], [0, 2, 4], 0, id="backwards"),
        pytest.param([0, 100, 102, 6], [0, 2, 4, 6], 0, id="advert ahead replaces programme"),
        pytest.param([0, 100, 200, 2], [0, 2, 4, 6], 0, id="adverts ahead pause programme"),
        pytest.param([40, 0, 0, 46], [0, 2, 4, 6], 0, id="adverts behind"),
        pytest.param([0, 100, 102, 107], [0, 100, 102, 107], 0, id="reception loss"),
        pytest.param([40, 0, 0, 42, 49], [0, 2, 4, 6, 13], 0, id="reception loss after adverts"),
        pytest.param([40, 0, 50], [0, 2, 10], 0, id="advert shorter than its slot"),
    ],
)
def test_a_timestamp_jump_in_a_transport_stream_is_a_hole_only_if_audio_is_missing(
    tmp_path, clocks, expected_starts, warning_count
):
    (tmp_path / "a.ts").write_bytes(b"".join(encode_segment(1 + clock) for clock in clocks))
    warnings = []
    times = find_beep_times(tmp_path / "a.ts", warnings.append)
    assert times == pytest.approx([start + 0.5 for start in expected_starts], abs=0.1)
    assert len(warnings) == warning_count


def test_an_error_during_the_lookahead_loses_no_block():
    def generate_blocks():
        yield from (AudioBlock(second * SAMPLE_RATE, np.zeros(SAMPLE_RATE, np.float32)) for second in (0, 5, 6))
        raise AirproofError("broke off")

    positions = []
    with pytest.raises(AirproofError, match="broke off"):
        positions.extend(block.at // SAMPLE_RATE for block in correct_jumps(generate_blocks(), 600, "a.ts", None))
    assert positions == [0, 5, 6]


def test_the_lookahead_takes_bounded_memory():
    blocks = (AudioBlock((second + 5) * SAMPLE_RATE, np.zeros(SAMPLE_RATE, np.float32)) for second in range(5000))
    tracemalloc.start()
    block_count = sum(1 for _ in correct_jumps(blocks, 600, "a.ts", None))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert block_count == 5000
    assert peak < 60_000_000
