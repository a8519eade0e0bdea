"""Generate the starter model's supplementary corpus: read speech and advert copy through Whisper and PocketSphinx.

The output directory gets `train/` and `test/`, each with a recordings table, transcripts and references, and
`brands.txt`. An existing transcript is kept, so an interrupted run resumes. Needs stream/demo/requirements.txt.
"""

import argparse
import csv
import random
import sys
import tomllib
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig
from pocketsphinx import Decoder
from scipy.signal import resample_poly

from airproof.audio.decoding import AudioBlock, decode_audio
from airproof.audio.engine import SAMPLE_RATE, Samples, SpeechEngine
from airproof.audio.listener import Listener
from airproof.audio.sphinx.spotter import SphinxSpotter
from airproof.audio.whisper import WhisperEngine

COPY = tomllib.loads(Path(__file__).with_name("adverts.toml").read_text(encoding="utf-8"))
VOICES = ("en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx", "en/en_US/john/medium/en_US-john-medium.onnx")
FIRST_START = datetime(2024, 1, 1, tzinfo=UTC)
ADVERT_PROGRAMME_COUNT = 8
ADVERTS_PER_PROGRAMME = 10
TEST_READER_INTERVAL = 4
"""Every fourth reader is held out."""


class Feed(NamedTuple):
    """One programme through one recogniser. `snr_db` is the speech's level over the music; None is no music."""

    engine: str
    snr_db: float | None
    max_seconds: float


class Programme(NamedTuple):
    name: str
    split: str
    utterances: list[tuple[Samples, str]]
    feeds: list[Feed]


def read_samples(path: Path) -> Samples:
    return np.concatenate([block.samples for block in decode_audio(path, print)])


def read_reader_programmes(directory: Path) -> Iterator[Programme]:
    """Yield a programme per reader in `directory`: an Opus file beside a table of utterance times and text."""
    for index, table in enumerate(sorted(directory.glob("*.tsv"))):
        samples = read_samples(table.with_suffix(".opus"))
        with table.open(encoding="utf-8") as file:
            rows = list(csv.DictReader(file, delimiter="\t"))
        utterances = [
            (samples[round(float(row["start"]) * SAMPLE_RATE) : round(float(row["end"]) * SAMPLE_RATE)], row["text"])
            for row in rows
        ]
        feeds = [
            Feed("whisper-tiny", (0, 3, 6, 10, 15)[index % 5], 330),
            Feed("whisper-base", (None, 12, 5)[index % 3], 170),
            Feed("sphinx", (None, None, 18)[index % 3], 100),
        ]
        split = "test" if index % TEST_READER_INTERVAL == TEST_READER_INTERVAL - 1 else "train"
        yield Programme(f"reader-{table.stem}", split, utterances, feeds)


def compose_advert(brand: str, generator: random.Random) -> str:
    product = generator.choice(list(COPY["pitches"]))
    sentences = [
        generator.choice(COPY["openings"]),
        COPY["pitches"][product],
        *generator.sample(COPY["claims"], 2),
        generator.choice(COPY["offers"]),
        generator.choice(COPY["closings"]),
    ]
    slots = {name: generator.choice(COPY[f"{name}s"]) for name in ("town", "day", "season")}
    return " ".join(sentences).format(brand=brand, product=product, **slots)


@cache
def load_voice(name: str) -> PiperVoice:
    model, settings = (hf_hub_download("rhasspy/piper-voices", name + suffix) for suffix in ("", ".json"))
    voice = PiperVoice.load(model, settings)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    voice.session = onnxruntime.InferenceSession(model, options)
    return voice


def synthesise_speech(text: str, generator: random.Random) -> Samples:
    voice = load_voice(generator.choice(VOICES))
    settings = SynthesisConfig(length_scale=generator.uniform(0.8, 1.0), noise_scale=0, noise_w_scale=0)
    samples = np.concatenate([np.pad(chunk.audio_float_array, 2000) for chunk in voice.synthesize(text, settings)])
    return resample_poly(samples, SAMPLE_RATE, voice.config.sample_rate).astype(np.float32)


def synthesise_advert_programmes() -> Iterator[Programme]:
    generator = random.Random(0)
    brands = generator.sample(COPY["brands"], ADVERT_PROGRAMME_COUNT * ADVERTS_PER_PROGRAMME)
    for index in range(ADVERT_PROGRAMME_COUNT):
        texts = [compose_advert(brand, generator) for brand in brands[index::ADVERT_PROGRAMME_COUNT]]
        feeds = [
            Feed("whisper-tiny", (2, 6, 10, 14)[index % 4], 600),
            Feed("whisper-base", (12, 8, 4, None)[index % 4], 130),
            Feed("sphinx", (None, 20)[index % 2], 90),
        ]
        yield Programme(f"adverts-{index}", "train", [(synthesise_speech(t, generator), t) for t in texts], feeds)


def mix_music(speech: Samples, tracks: list[Path], snr_db: float | None, generator: random.Random) -> Samples:
    mixed = speech / speech.std()
    if snr_db is not None:
        music = np.resize(read_samples(generator.choice(tracks)), len(speech))
        mixed = mixed + music / music.std() * 10 ** (-snr_db / 20)
    return np.clip(mixed * 0.07, -1, 1).astype(np.float32)


@cache
def load_engine(name: str) -> SpeechEngine:
    if name == "sphinx":
        return SphinxSpotter(Decoder(loglevel="FATAL", maxhmmpf=3500, fwdflat=False), {})
    return WhisperEngine(f"openai/{name}", "en")


def write_feed(programme: Programme, feed: Feed, tracks: list[Path], transcript: Path, reference: Path) -> None:
    ends = np.cumsum([len(samples) for samples, _ in programme.utterances]) / SAMPLE_RATE
    utterances = programme.utterances[: int(np.searchsorted(ends, feed.max_seconds))]
    speech = np.concatenate([samples for samples, _ in utterances])
    samples = mix_music(speech, tracks, feed.snr_db, random.Random(transcript.name))
    messages = Listener(load_engine(feed.engine), feed.engine).transcribe_recording(
        FIRST_START, [AudioBlock(0, samples)]
    )
    lines = [
        f"{programme.name} 1 {word.start:.3f} {word.duration:.3f} {word.word} {word.confidence:.3f}\n"
        for message in messages
        for word in message.words
    ]
    reference.write_text("".join(f"{text}\n" for _, text in utterances), encoding="utf-8")
    transcript.write_text("".join(lines), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("readers", type=Path, help="LibriSpeech readers: NAME.opus and NAME.tsv (start, end, text)")
    parser.add_argument("music", type=Path, help="a directory of Ogg music, such as Debian's singularity-music")
    parser.add_argument("output_directory", type=Path)
    arguments = parser.parse_args()
    tracks = sorted(arguments.music.glob("*.ogg"))
    tables: dict[str, list[list[str]]] = {"train": [], "test": []}
    for split in tables:
        (arguments.output_directory / split).mkdir(parents=True, exist_ok=True)
    (arguments.output_directory / "brands.txt").write_text("\n".join(COPY["brands"]) + "\n", encoding="utf-8")
    programmes = chain(read_reader_programmes(arguments.readers), synthesise_advert_programmes())
    for index, programme in enumerate(programmes):
        started_at = (FIRST_START + timedelta(days=index)).isoformat()
        for feed in programme.feeds:
            name = f"{programme.name}-{feed.engine}"
            transcript, reference = (
                arguments.output_directory / programme.split / (name + s) for s in (".ctm", ".txt")
            )
            if not transcript.exists():
                print(name, file=sys.stderr)
                write_feed(programme, feed, tracks, transcript, reference)
            tables[programme.split].append([transcript.name, feed.engine, started_at, "en", reference.name])
    for split, rows in tables.items():
        with (arguments.output_directory / split / "recordings.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([["path", "station", "started_at", "language", "reference"], *rows])


if __name__ == "__main__":
    main()
