from datetime import UTC, datetime
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airproof.audio.engine import SAMPLE_RATE, AudioBlock
from airproof.audio.listener import Listener
from airproof.audio.signal_loss import detect_signal_loss
from tests.audio.signals import BeepEngine, encode_audio, generate_beeps, read_clip

TIME = np.arange(30 * SAMPLE_RATE) / SAMPLE_RATE
NOISE = np.random.default_rng(0).normal(size=len(TIME))
HUM = sum(np.sin(2 * np.pi * 50 * harmonic * TIME) / harmonic for harmonic in (1, 2, 3, 5))
PINK_NOISE = np.fft.irfft(np.fft.rfft(NOISE) / np.sqrt(np.arange(len(TIME) // 2 + 1) + 600))


def scale_to(samples, decibels):
    return (samples / samples.std() * 10 ** (decibels / 20)).astype(np.float32)


def count_dead_seconds(samples):
    return (
        sum(len(block.samples) for is_dead, block in detect_signal_loss([AudioBlock(0, samples)]) if is_dead)
        / SAMPLE_RATE
    )


def list_losses(blocks):
    """Return the merged intervals that a listener sends as `no_signal`, and the times of its words."""
    messages = list(Listener(BeepEngine(), "A").transcribe_recording(datetime.fromtimestamp(0, UTC), blocks))
    losses = []
    for (start, stop), message in zip(pairwise([0, *(m.until for m in messages)]), messages, strict=True):
        if message.no_signal:
            losses.append((losses.pop()[0] if losses and losses[-1][1] == start else start, stop))
    return losses, [word.start for message in messages for word in message.words]


@pytest.mark.parametrize("codec", ["pcm_s16le", "mp3"])
@pytest.mark.parametrize(
    "samples",
    [
        pytest.param(np.zeros(len(TIME), np.float32), id="silence"),
        pytest.param(np.full(len(TIME), 0.3, np.float32), id="constant"),
        pytest.param(scale_to(NOISE, -90), id="dither"),
        pytest.param(scale_to(NOISE, -75), id="faint hiss"),
        pytest.param(scale_to(PINK_NOISE, -50) + 0.1, id="pink hiss with offset"),
        pytest.param(scale_to(HUM, -45), id="hum"),
        pytest.param(scale_to(np.sin(2 * np.pi * 60 * TIME), -50) + scale_to(NOISE, -65), id="hum and hiss"),
    ],
)
def test_a_dead_receiver_has_no_signal(tmp_path, samples, codec):
    (tmp_path / "audio").write_bytes(encode_audio(samples, "mp3" if codec == "mp3" else "wav", codec))
    assert count_dead_seconds(read_clip(tmp_path / "audio")) >= 29


@pytest.mark.parametrize("decibels", [-30, -45, -60])
def test_quiet_music_has_a_signal(decibels):
    pitches = 220 * 2 ** (np.array([0, 2, 4, 5, 7, 5, 4, 2])[(TIME // 2).astype(int) % 8] / 12)
    legato = (
        np.sin(2 * np.pi * np.cumsum(pitches) / SAMPLE_RATE) + np.sin(6 * np.pi * np.cumsum(pitches) / SAMPLE_RATE) / 3
    )
    drum_loop = NOISE * np.exp(-10 * (TIME % 0.5))
    assert [count_dead_seconds(scale_to(music, decibels)) for music in (legato, drum_loop)] == [0, 0]


@pytest.mark.parametrize("decibels", [-45, -60])
def test_quiet_speech_in_hiss_has_a_signal(shared, decibels):
    speech = np.concatenate([read_clip(shared / "audio" / "ljspeech" / "wavs" / f"LJ001-000{n}.wav") for n in (1, 3)])
    assert count_dead_seconds(scale_to(speech, decibels) + scale_to(NOISE, decibels - 5)[: len(speech)]) == 0


def test_messages_bound_a_loss_and_a_hole_but_not_a_pause():
    blocks = [
        AudioBlock(0, generate_beeps([0, 8, 18.3, 900], 903)),
        AudioBlock(950 * SAMPLE_RATE, generate_beeps([1], 3)),
    ]
    losses, word_times = list_losses(blocks)
    assert losses == [(8.5, 18), (18.5, 900), (903, 950)]
    assert word_times == pytest.approx([0, 8, 18.3, 900, 951], abs=0.01)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from([0, 0, 700]), st.integers(1, 12 * SAMPLE_RATE), st.booleans()), max_size=6))
def test_every_sample_keeps_its_position_and_no_loud_frame_is_dead(shapes):
    blocks, position = [], 0
    for hole, length, is_loud in shapes:
        blocks.append(AudioBlock(position + hole, (NOISE[:length] * is_loud).astype(np.float32)))
        position = blocks[-1].end
    output = list(detect_signal_loss(blocks))
    for extract in (lambda block: block.samples, lambda block: np.arange(block.at, block.end)):
        expected = np.concatenate([[], *map(extract, blocks)])
        assert np.array_equal(np.concatenate([[], *(extract(block) for _, block in output)]), expected)
    assert all(block.samples.std() <= 0.01 for is_dead, block in output if is_dead)
