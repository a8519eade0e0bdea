import threading
import time
from datetime import UTC, datetime
from itertools import groupby, pairwise

import numpy as np
import pytest

from airproof.audio import live
from airproof.audio.clock import AirTimeEstimator
from airproof.audio.engine import SAMPLE_RATE, AudioBlock
from airproof.audio.listener import Listener
from airproof.audio.live import LiveStream
from airproof.audio.transcript import write_transcript
from airproof.errors import AirproofError
from airproof.models.storage import load_model
from airproof.stream.monitor import Monitor, process_messages
from airproof.text.matcher import Matcher
from airproof.web.audio import compute_waveform, find_local_recording
from tests.audio.signals import (
    BeepEngine,
    encode_audio,
    encode_segment,
    generate_beeps,
    read_clip,
    send_then_stall,
    serve_stream,
)

ONE_SECOND = np.zeros(SAMPLE_RATE, np.float32)
EPOCH = datetime.fromtimestamp(0, UTC)


def estimate_air_times(arrivals, clock=None):
    """Return the estimated air time of each second of audio, and the recordings' starts."""
    clock = clock or AirTimeEstimator()
    timed_blocks = [
        a
        for n, arrived in enumerate(arrivals)
        for a in clock.add_block(AudioBlock(n * SAMPLE_RATE, ONE_SECOND), arrived)
    ]
    timed_blocks += clock.flush_blocks()
    return [a.started_at + a.block.at / SAMPLE_RATE for a in timed_blocks], sorted({a.started_at for a in timed_blocks})


def test_an_initial_burst_and_late_packets_do_not_move_air_time():
    arrivals = np.maximum.accumulate([max(1008, 1001 + n) + (n % 7 == 3) * 4 for n in range(200)])
    assert estimate_air_times(arrivals.tolist()) == ([1000 + n for n in range(200)], [1000])


def test_air_time_recovers_after_the_server_skips_audio():
    times, starts = estimate_air_times([1001 + n + (n >= 40) * 10 for n in range(200)])
    assert (times, starts) == ([1000 + n + (n >= 40) * 10 for n in range(200)], [1000, 1050])


@pytest.mark.parametrize("clock_rate", [0.999, 1.001])
def test_a_station_whose_clock_drifts_stays_on_time_in_recordings_of_an_hour_at_most(clock_rate):
    times, starts = estimate_air_times([1001 + n * clock_rate for n in range(8000)])
    assert max(abs(at - 1000 - n * clock_rate) for n, at in enumerate(times)) < 2.5
    assert max(later - earlier for earlier, later in pairwise(starts)) < 3603


def test_a_burst_longer_than_the_outage_overlaps_nothing():
    assert estimate_air_times([1003] * 8, AirTimeEstimator(heard_until=1000, outage=3))[0] == list(range(1003, 1011))


def test_a_playlist_that_is_joined_late_is_recorded_from_there():
    clock = AirTimeEstimator()
    assert clock.add_block(AudioBlock(900 * SAMPLE_RATE, ONE_SECOND), 1001) == []
    assert [(timed_block.started_at, timed_block.block.at) for timed_block in clock.flush_blocks()] == [(1000, 0)]


@pytest.mark.parametrize("seed", range(30))
def test_timestamp_jumps_delays_and_outages_leave_every_block_at_its_air_time(seed):
    rng = np.random.default_rng(seed)
    clock, timed_blocks, expected = AirTimeEstimator(), [], []
    air_time, timestamp, arrived = 1000, 0, 0
    for index in range(400):
        if index % 50 == 20:
            outage = int(rng.choice([0, 0, 4, 12]))
            air_time += outage
            timestamp += int(rng.choice([0, outage, 3600, 20, -7, -3600]))
        arrived = max(arrived, air_time + 1 + (index % 50 == 40) * int(rng.integers(9)))
        timed_blocks += clock.add_block(AudioBlock(timestamp * SAMPLE_RATE, ONE_SECOND), arrived)
        expected.append(air_time)
        air_time, timestamp = air_time + 1, timestamp + 1
    assert [
        timed_block.started_at + timed_block.block.at / SAMPLE_RATE
        for timed_block in timed_blocks + clock.flush_blocks()
    ] == expected


def test_segments_that_arrive_in_bursts_stay_in_one_recording():
    jitter = np.random.default_rng(0).uniform(0, 2, 100)
    times, starts = estimate_air_times([1000 + max(n // 10 + 1, 3) * 10 + jitter[max(n // 10, 2)] for n in range(1000)])
    assert len(starts) == 1
    assert times == pytest.approx(range(1000, 2000), abs=2)


def test_a_timestamp_jump_in_a_live_transport_stream_moves_no_word():
    with serve_stream(b"".join(encode_segment(clock) for clock in (100, 3700, 50, 52))) as url:
        stream = LiveStream(url, threading.Event(), print, seconds=7)
        messages = list(Listener(BeepEngine(), "A").transcribe_stream(stream.iterate_connections()))
    starts = [word.start for message in messages for word in message.words]
    assert starts == pytest.approx([0.5, 2.5, 4.5, 6.5], abs=0.1)


def run_monitor(messages):
    actual = list(process_messages(Monitor(Matcher(["beep"]), load_model("none")), messages))
    assert [notice.notice_type.value for batch in actual for notice in batch.notices] == ["no_signal"]
    spans = {span.started_at: span.ended_at for batch in actual for span in batch.spans if not span.no_signal}
    return [verdict.window.aired_at for batch in actual for verdict in batch.verdicts], sorted(spans.items())


def test_a_pause_is_covered_a_hole_is_not_and_the_archive_is_aligned(tmp_path):
    blocks = [
        AudioBlock(0, generate_beeps(range(3, 80, 8), 80)),
        AudioBlock(200 * SAMPLE_RATE, generate_beeps([2], 10)),
    ]
    messages = list(Listener(BeepEngine(), "../Gull FM", tmp_path).transcribe_recording(EPOCH, blocks))
    mentions, spans = run_monitor(messages)
    assert mentions == pytest.approx([*range(3000, 80_000, 8000), 202_000], abs=2)
    assert spans == [(0, 80_000), (200_000, 210_000)]
    archived = find_local_recording(messages[0].audio_url, [tmp_path])
    assert [word.start for word in BeepEngine().recognise_words(read_clip(archived))] == pytest.approx(
        [*range(3, 80, 8), 202], abs=0.1
    )
    assert np.argmax(compute_waveform(archived, 202)) in range(120, 125)


def test_a_dropped_stream_reconnects_and_leaves_a_gap():
    signal, warnings = encode_audio(generate_beeps([1], 3)), []
    with serve_stream(signal, None, signal) as url:
        before = time.time()
        stream = LiveStream(url, threading.Event(), warnings.append, seconds=6)
        messages = list(Listener(BeepEngine(), "Gull FM").transcribe_stream(stream.iterate_connections()))
    first, second = ([*each] for _, each in groupby(messages, lambda message: message.started_at))
    for recording in (first, second):
        assert [word.start for message in recording for word in message.words] == pytest.approx([1], abs=0.1)
        assert [message.seq for message in recording] == list(range(len(recording)))
    assert before - 3.5 < first[0].started_at.timestamp() < time.time() - 3
    assert (second[0].started_at - first[0].started_at).total_seconds() - first[-1].until > 1
    assert [message.end for message in messages] == [False] * (len(messages) - 1) + [True]
    assert warnings[0].endswith("; reconnecting")
    assert "reconnected after" in warnings[1]


def test_a_stalled_server_times_out(monkeypatch):
    monkeypatch.setattr("airproof.audio.decoding.TIMEOUT_SECONDS", 3)
    signal, stop = encode_audio(generate_beeps([1], 10)), threading.Event()
    with serve_stream(send_then_stall(signal, stop), signal) as url:
        messages = list(
            Listener(BeepEngine(), "A").transcribe_stream(
                LiveStream(url, stop, print, seconds=15).iterate_connections()
            )
        )
    assert len({message.started_at for message in messages if message.words}) == 2


def test_a_slow_engine_causes_a_gap_and_memory_stays_bounded(monkeypatch):
    monkeypatch.setattr(live, "BACKLOG_SECONDS", 5)
    reported, warnings, stop = threading.Event(), [], threading.Event()
    with serve_stream(encode_audio(generate_beeps([], 60))) as url:
        connections = LiveStream(url, stop, lambda text: (warnings.append(text), reported.set())).iterate_connections()
        first = next(connections)
        assert reported.wait(60)
        stop.set()
        assert 5 <= sum(len(timed_block.block.samples) for timed_block in first) / SAMPLE_RATE < 6
    assert "some audio will be lost" in warnings[0]


def test_a_first_connection_that_fails_and_a_file_on_a_server_are_refused():
    def send_file(handler):
        data = encode_audio(generate_beeps([], 3), "wav", "pcm_s16le")
        handler.send_header("Content-Length", str(len(data)))
        handler.end_headers()
        handler.wfile.write(data)

    with serve_stream(None, send_file) as url:
        for cause in ("cannot be read as sound: Server returned 5", "is a recording.*--started-at"):
            with pytest.raises(AirproofError, match=cause):
                list(
                    Listener(BeepEngine(), "A").transcribe_stream(
                        LiveStream(url, threading.Event(), print).iterate_connections()
                    )
                )


def test_a_transcript_is_not_lost_to_a_failure_or_a_restart(tmp_path):
    def generate_then_fail():
        yield messages[0]
        raise AirproofError("damaged")

    path, messages = (
        tmp_path / "a.jsonl",
        list(Listener(BeepEngine(), "A").transcribe_recording(EPOCH, [AudioBlock(0, generate_beeps([1], 2))])),
    )
    path.write_text("earlier, cut sho")
    with pytest.raises(AirproofError, match=r"damaged; the words so far are in .*a\.jsonl\.part"):
        list(write_transcript(generate_then_fail(), path, append=False))
    list(write_transcript(messages, path, append=True))
    earlier, *added = path.read_text().splitlines()
    assert (earlier, len(added)) == ("earlier, cut sho", len(messages))
    list(write_transcript(messages, path, append=False))
    assert path.read_text().splitlines() == added
    assert list(tmp_path.iterdir()) == [path]
