import json
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
import soundfile

from airproof.audio.engine import SAMPLE_RATE
from tests.audio.signals import (
    encode_audio,
    encode_segment,
    format_playlist,
    read_clip,
    send_then_stall,
    serve_files,
    serve_stream,
    wait_until,
)

SPHINX = ("--engine", "sphinx", "--watchlist", "watchlist.txt", "--lexicon-size", "3000", "--station", "LJ")
START_OPTIONS = ("--started-at", "2026-11-02 08:00", "--timezone", "Europe/Paris")


@pytest.fixture(autouse=True)
def watchlist(tmp_path):
    (tmp_path / "watchlist.txt").write_text("Subiaco\n")


@pytest.fixture
def clip(shared):
    return shared / "audio" / "ljspeech" / "wavs" / "LJ001-0031.wav"


def read_verdicts(airproof):
    return [json.loads(line) for line in airproof("verdicts", "--format", "jsonl").stdout.splitlines()]


def test_a_file_becomes_a_transcript_that_scan_scores(airproof, clip):
    airproof("listen", clip, *SPHINX, *START_OPTIONS, "--out", "lj.jsonl")
    airproof("scan", "lj.jsonl", "--watchlist", "watchlist.txt", "--model", "none")
    (verdict,) = read_verdicts(airproof)
    assert (verdict["station"], verdict["keyword"], verdict["audio_url"]) == ("LJ", "subiaco", str(clip.resolve()))
    assert verdict["aired_at"].startswith("2026-11-02T07:00:06")


def test_a_stream_reaches_the_monitor_and_a_signal_loses_none_of_it(airproof, clip, tmp_path, kafka, topic):
    stream_finished, kafka_options = threading.Event(), ("--kafka", kafka, "--topic", topic)
    with serve_stream(
        encode_audio(read_clip(clip)),
        send_then_stall(encode_audio(np.pad(read_clip(clip), (0, 9 * SAMPLE_RATE))), stream_finished),
    ) as url:
        command = [sys.executable, "-m", "airproof", "listen", url, *SPHINX, *kafka_options, "--keep-audio", "kept"]
        with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as listener:
            try:
                wait_until(lambda: len(list(tmp_path.glob("kept/*/*.mp3"))) == 2 or listener.poll() is not None)
            finally:
                listener.send_signal(signal.SIGTERM)
            errors = listener.communicate()[1]
        stream_finished.set()
    assert listener.returncode == 0, errors
    assert "reconnecting" in errors
    airproof(
        "monitor",
        *kafka_options,
        "--group",
        topic,
        "--watchlist",
        "watchlist.txt",
        "--model",
        "none",
        "--until-idle",
        1,
    )
    archived = sorted(str(path.relative_to(tmp_path / "kept")) for path in tmp_path.glob("kept/*/*.mp3"))
    assert sorted(verdict["audio_url"] for verdict in read_verdicts(airproof)) == archived


def test_digital_silence_is_sent_as_no_signal(airproof, tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(25 * SAMPLE_RATE), SAMPLE_RATE)
    result = airproof("listen", "a.wav", *SPHINX, *START_OPTIONS, "--keep-audio", "kept")
    assert result.stderr == "warning: LJ had no signal for 25 s\nno words were heard on LJ\n"
    *heartbeats, last = map(json.loads, result.stdout.splitlines())
    assert {heartbeat["no_signal"] for heartbeat in heartbeats} == {True}
    assert heartbeats[-1]["until"] == last["until"] == 25


def test_a_url_s_credentials_are_sent_and_are_neither_printed_nor_stored(airproof):
    def require_password(handler):
        return encode_segment(0) if handler.headers["Authorization"] == "Basic bWU6aHVudGVyMg==" else None

    files = {"a.m3u8": format_playlist("0.ts?token=hunter2", "lost.ts?token=hunter2"), "0.ts": require_password}
    with serve_files(files) as (base_url, _):
        url = base_url.replace("://", "://me:hunter2@") + "/a.m3u8?token=hunter2"
        result = airproof("listen", url, *SPHINX, *START_OPTIONS)
    assert f"warning: {base_url}/lost.ts: the server returned 404" in result.stderr
    assert json.loads(result.stdout.splitlines()[-1])["until"] == pytest.approx(2, abs=0.1)
    assert "hunter2" not in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("missing.wav", *START_OPTIONS), "missing.wav: cannot be read as sound: No such file"),
        (("a.wav",), "--started-at"),
        (("a.wav", *START_OPTIONS, "--out", "a.wav"), "must end in .jsonl"),
        (("a.wav", *START_OPTIONS, "--engine", "sphinx"), "needs --watchlist"),
    ],
)
def test_invalid_option_error_is_one_line(airproof, tmp_path, arguments, cause):
    soundfile.write(tmp_path / "a.wav", np.zeros(SAMPLE_RATE), SAMPLE_RATE)
    result = airproof("listen", *arguments, "--station", "A", check=False)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert cause in result.stderr
