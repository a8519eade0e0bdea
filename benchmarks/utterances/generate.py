"""Make `utterances.csv`: commands spoken by eSpeak NG's voices, with noise, as wav2vec 2.0 recognises them.

Run `python benchmarks/utterances/generate.py > benchmarks/utterances/utterances.csv`. It needs espeak-ng and the `bert`
and `train` extras, and about ten minutes of one core.
"""

import csv
import io
import random
import re
import subprocess
import sys
import tomllib
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import soundfile
import torch
from scipy.signal import resample_poly
from transformers import AutoModelForCTC, AutoProcessor

UTTERANCE_COUNT = 720
RATE = 16_000
RECOGNISER = "facebook/wav2vec2-base-960h"
ACCENTS = ("en-us", "en-us", "en-gb", "en-gb-x-rp", "en-gb-scotland", "en-us-nyc")
VOICES = ("m1", "m2", "m3", "m7", "f1", "f2", "f3", "f4", "klatt")
COMMANDS = tomllib.loads(Path(__file__).with_name("commands.toml").read_text(encoding="utf-8"))


def expand_pattern(pattern: str, generator: random.Random) -> str:
    pattern = re.sub(r"\(([^()]*)\)", lambda match: generator.choice(match[1].split("|")), pattern)
    text = re.sub(
        r"{(\w+)}", lambda match: expand_pattern(generator.choice(COMMANDS["slots"][match[1]]), generator), pattern
    )
    return " ".join(text.split())


def synthesise_speech(text: str, generator: random.Random) -> np.ndarray:
    voice, speed = f"{generator.choice(ACCENTS)}+{generator.choice(VOICES)}", str(generator.randint(150, 190))
    wave = subprocess.run(["espeak-ng", "-v", voice, "-s", speed, "--stdout", text], capture_output=True, check=True)
    samples, rate = soundfile.read(io.BytesIO(wave.stdout))
    samples = np.pad(resample_poly(np.trim_zeros(samples), RATE, rate), RATE // 10)
    noise = np.random.default_rng(generator.getrandbits(32)).normal(0, samples.std(), len(samples))
    return samples + noise * 10 ** (-generator.uniform(20, 40) / 20)


def main() -> None:
    generator, used_texts = random.Random(0), set()
    processor, model = AutoProcessor.from_pretrained(RECOGNISER), AutoModelForCTC.from_pretrained(RECOGNISER)
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["text", "label", "reference"])
    for passage_label, patterns in islice(cycle(COMMANDS["labels"].items()), UTTERANCE_COUNT):
        while (text := expand_pattern(generator.choice(patterns), generator)) in used_texts:
            pass
        used_texts.add(text)
        with torch.inference_mode():
            logits = model(
                **processor(synthesise_speech(text, generator), sampling_rate=RATE, return_tensors="pt")
            ).logits
        writer.writerow([processor.batch_decode(logits.argmax(-1))[0].lower(), passage_label, text])
        sys.stdout.flush()


if __name__ == "__main__":
    main()
