"""Make the demo broadcast: speak script.toml with Piper, add noise, and recognise it with PocketSphinx.

Writes references/, recordings.csv and any missing file of transcripts/ beside this file. Audio is written only if
--audio names a directory for it.
"""

import argparse
import csv
import re
import sys
import tomllib
import zlib
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
import soundfile
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from piper import PiperVoice, SynthesisConfig
from pocketsphinx import Decoder
from scipy.signal import lfilter, resample_poly

DEMO_DIRECTORY = Path(__file__).resolve().parent
RATE = 16_000
FRAMES_PER_SECOND = 100
PAUSE_SECONDS = 0.25
SIGNAL_TO_NOISE_DB = 25
VOICES = {
    "ljspeech": "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    "john": "en/en_US/john/medium/en_US-john-medium.onnx",
    "cori": "en/en_GB/cori/high/en_GB-cori-high.onnx",
}

Samples = NDArray[np.float64]
Segment = dict[str, Any]


class RecognisedWord(NamedTuple):
    text: str
    start: float
    duration: float
    confidence: float


@cache
def load_voice(name: str) -> PiperVoice:
    model, settings = (hf_hub_download("rhasspy/piper-voices", VOICES[name] + suffix) for suffix in ("", ".json"))
    voice = PiperVoice.load(model, settings)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    voice.session = onnxruntime.InferenceSession(model, options)
    return voice


@cache
def synthesise_speech(name: str, sentence: str) -> Samples:
    voice = load_voice(name)
    deterministic = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    audio_samples = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(sentence, deterministic)])
    return np.pad(resample_poly(audio_samples.astype(float), RATE, voice.config.sample_rate), int(PAUSE_SECONDS * RATE))


def synthesise_music(seconds: int, rng: np.random.Generator) -> Samples:
    """Return plucked notes of a pentatonic scale, four a second."""
    time = np.arange(RATE // 4) / RATE
    pitches = 220 * 2 ** (rng.choice([0, 2, 4, 7, 9, 12], seconds * 4) / 12)
    return np.concatenate([np.sin(2 * np.pi * pitch * time) * np.exp(-8 * time) for pitch in pitches])


def add_channel_noise(audio_samples: Samples, rng: np.random.Generator) -> bytes:
    """Normalise the level, add low-pass noise, and return 16-bit samples."""
    noise = lfilter([1], [1, -0.9], rng.standard_normal(len(audio_samples)))
    mixed = audio_samples / audio_samples.std() + noise / noise.std() * 10 ** (-SIGNAL_TO_NOISE_DB / 20)
    return bytes(np.clip(mixed * 2500, -32767, 32767).astype("<i2"))


@cache
def load_decoder() -> Decoder:
    return Decoder(samprate=RATE, loglevel="ERROR")


def recognise_words(samples: bytes) -> list[RecognisedWord]:
    decoder = load_decoder()
    decoder.reinit_feat()
    decoder.start_utt()
    decoder.process_raw(samples, full_utt=True)
    decoder.end_utt()
    return [
        RecognisedWord(
            re.sub(r"\(\d+\)$", "", segment.word),  # read(2) is the second pronunciation of read.
            segment.start_frame / FRAMES_PER_SECOND,
            (segment.end_frame + 1 - segment.start_frame) / FRAMES_PER_SECOND,
            min(segment.prob, 1.0),
        )
        for segment in decoder.seg() or ()
        if segment.word[0] not in "<["  # Silence and noise.
    ]


def split_sentences(segment: Segment) -> list[str]:
    """Return the sentences of `segment`. A music segment has one empty sentence."""
    return re.split(r"(?<=[.?])\s+", " ".join(segment.get("text", "").split()))


def render_utterances(name: str, segments: list[Segment]) -> Iterator[bytes]:
    for index, segment in enumerate(segments):
        print(f"{name}: segment {index + 1} of {len(segments)}", file=sys.stderr)
        for sentence in split_sentences(segment):
            rng = np.random.default_rng(zlib.crc32(f"{name} {index} {sentence}".encode()))
            yield add_channel_noise(
                synthesise_speech(segment["voice"], sentence)
                if sentence
                else synthesise_music(segment["seconds"], rng),
                rng,
            )


def generate_ctm_lines(name: str, utterances: list[bytes]) -> Iterator[str]:
    """Yield the lines of a CTM file."""
    for start, samples in zip(compute_start_times(utterances), utterances, strict=False):
        for word in recognise_words(samples):
            yield f"{name} 1 {start + word.start:.2f} {word.duration:.2f} {word.text} {word.confidence:.3f}"


def compute_start_times(utterances: list[bytes]) -> list[float]:
    """Return each utterance's start and the total length, rounded to the recogniser's frames."""
    return list(accumulate(utterances, lambda start, samples: round(start + len(samples) / 2 / RATE, 2), initial=0.0))


def write_audio(path: Path, utterances: list[bytes]) -> None:
    times = compute_start_times(utterances)
    audio_samples = np.zeros(round(times[-1] * RATE) + RATE, np.int16)
    for start, samples in zip(times, utterances, strict=False):
        audio_samples[round(start * RATE) :][: len(samples) // 2] = np.frombuffer(samples, "<i2")
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, audio_samples, RATE)


def write_lines(name: str, lines: Iterable[str]) -> None:
    (DEMO_DIRECTORY / name).parent.mkdir(exist_ok=True)
    (DEMO_DIRECTORY / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--audio", type=Path, metavar="DIR", help="write the audio here, for the desk to play")
    audio_directory = parser.parse_args().audio
    script = tomllib.loads((DEMO_DIRECTORY / "script.toml").read_text(encoding="utf-8"))
    rows = [["path", "station", "started_at", "language", "reference", "audio_url"]]
    for recording in script["recordings"]:
        name = recording["name"]
        segments = [segment | script["adverts"].get(segment.get("advert"), {}) for segment in recording["segments"]]
        transcript, reference, audio = f"transcripts/{name}.ctm", f"references/{name}.txt", f"{name}.flac"
        has_transcript = (DEMO_DIRECTORY / transcript).exists()
        utterances = list(render_utterances(name, segments)) if audio_directory or not has_transcript else []
        if audio_directory:
            write_audio(audio_directory / audio, utterances)
        if not has_transcript:
            write_lines(transcript, generate_ctm_lines(name, utterances))
        write_lines(reference, (sentence for segment in segments for sentence in split_sentences(segment) if sentence))
        rows.append([transcript, recording["station"], recording["started_at"].isoformat(), "en", reference, audio])
    with (DEMO_DIRECTORY / "recordings.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


if __name__ == "__main__":
    main()
