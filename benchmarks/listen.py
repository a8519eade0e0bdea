"""Recall, precision and speed of the engines of `airproof listen` on LJ Speech, before and after verdicts.

The clips are joined into one recording. A hit is correct if its clip's text has the keyword as many times. The
spotter's settings were chosen on clips 1 to 35, which are left out. Name rows as arguments, or `all`.
"""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pocketsphinx import Decoder

from airproof.audio.engine import SAMPLE_RATE, AudioBlock, SpeechEngine
from airproof.audio.listener import Listener
from airproof.audio.session_options import LanguageModel, SphinxOptions
from airproof.audio.sphinx.builder import build_spotter
from airproof.audio.sphinx.pronunciations import PronunciationDictionary
from airproof.audio.sphinx.spotter import SphinxSpotter
from airproof.audio.whisper import WhisperEngine
from airproof.models.storage import load_model
from airproof.schemas.airtime import SECOND
from airproof.schemas.verdicts import Verdict
from airproof.stream.monitor import Monitor, process_messages
from airproof.text.matcher import Matcher
from airproof.text.tokens import split_tokens
from tests.audio.signals import read_clip

SHARED = Path(__file__).resolve().parents[2] / "shared"
SPEECH = SHARED / "audio" / "ljspeech"
CORPUS = sorted((SHARED / "earnings21" / "train" / "references").glob("*.txt"))
TUNING_CLIPS = 35
KEYWORDS = ["Roman", "Gothic", "type", "printers", "Italy", "Venice", "Augsburg", "Jenson"]
KEYWORDS += ["Subiaco", "Zeiner", "Mentelin", "Vindelin"]
LIKE = ["China", "Europe", "market"]


def build_keyphrase_engine(threshold: float) -> SpeechEngine:
    """Build an engine in PocketSphinx's keyphrase mode, adding a pronunciation for each unknown keyword."""
    decoder, dictionary = Decoder(lm=None, loglevel="FATAL"), PronunciationDictionary()
    for word in map(str.lower, KEYWORDS):
        if word not in dictionary.known:
            decoder.add_word(word, dictionary.get_pronunciations(word)[0])
    with TemporaryDirectory() as directory:
        Path(directory, "list").write_text("".join(f"{word.lower()} /{threshold}/\n" for word in KEYWORDS))
        decoder.add_kws("keyphrase", f"{directory}/list")
    decoder.activate_search("keyphrase")
    return SphinxSpotter(decoder, {})


def make_corpus_factory(model: LanguageModel, size: int, like: Iterable[str] = ()) -> Callable[[], SpeechEngine]:
    return lambda: build_spotter(KEYWORDS, SphinxOptions(model, CORPUS, size, like=list(like)))


ENGINES: dict[str, Callable[[], SpeechEngine]] = {
    "stock": lambda: SphinxSpotter(Decoder(loglevel="FATAL"), {}),
    "keyphrase-1e-10": lambda: build_keyphrase_engine(1e-10),
    "keyphrase-1e-20": lambda: build_keyphrase_engine(1e-20),
    "sphinx": lambda: build_spotter(KEYWORDS, SphinxOptions()),
    "sphinx-5000": lambda: build_spotter(KEYWORDS, SphinxOptions(lexicon_size=5000)),
    "null-2000": make_corpus_factory(LanguageModel.NULL, 2000),
    "general-2000": make_corpus_factory(LanguageModel.GENERAL, 2000),
    "adapted-2000": make_corpus_factory(LanguageModel.ADAPTED, 2000, LIKE),
    "interpolated-2000": make_corpus_factory(LanguageModel.INTERPOLATED, 2000, LIKE),
    "whisper-tiny": lambda: WhisperEngine("openai/whisper-tiny", "en"),
    "whisper-base": lambda: WhisperEngine("openai/whisper-base", "en"),
    "whisper-small": lambda: WhisperEngine("openai/whisper-small", "en"),
}
DEFAULT_ENGINES = ["stock", "keyphrase-1e-10", "sphinx", "whisper-tiny"]


def main(names: list[str]) -> None:
    rows = [line.split("|") for line in (SPEECH / "metadata.csv").read_text().splitlines()][TUNING_CLIPS:]
    clips = [np.pad(read_clip(SPEECH / "wavs" / f"{row[0]}.wav"), (0, SAMPLE_RATE // 4)) for row in rows]
    starts = np.cumsum([0, *map(len, clips)])
    watched = set(map(str.lower, KEYWORDS))
    reference = Counter(
        (clip, word) for clip, row in enumerate(rows) for word in split_tokens(row[2]) if word in watched
    )

    def format_metrics(verdicts: Iterable[Verdict]) -> str:
        # A word's start may be put a little early, in the pause before its clip.
        hits = ((verdict.window.aired_at / SECOND + 0.3, verdict.window.keyword) for verdict in verdicts)
        recognised = Counter(
            (int(np.searchsorted(starts, seconds * SAMPLE_RATE)) - 1, keyword) for seconds, keyword in hits
        )
        correct_count = (recognised & reference).total()
        print(
            f"missed {sorted(reference - recognised)}, false alarms {sorted(recognised - reference)}", file=sys.stderr
        )
        return f"{correct_count / reference.total():.2f} | {correct_count / max(recognised.total(), 1):.2f}"

    unknown = ", ".join(sorted(watched - PronunciationDictionary().known.keys()))
    print(
        f"{reference.total()} mentions in {starts[-1] / SAMPLE_RATE:.0f} s. Not in PocketSphinx's dictionary: "
        f"{unknown}.\n"
    )
    print("| Engine | Recall | Precision | Recall after verdicts | Precision after | CPU s a second |")
    print("|---|---|---|---|---|---|")
    for name in names:
        listener = Listener(ENGINES[name](), "LJ")
        start_time = time.process_time()
        messages = list(
            listener.transcribe_recording(datetime.fromtimestamp(0, UTC), map(AudioBlock, starts.tolist(), clips))
        )
        ratio = (time.process_time() - start_time) / (starts[-1] / SAMPLE_RATE)
        monitor = Monitor(Matcher(KEYWORDS), load_model(None))
        verdicts = [verdict for batch in process_messages(monitor, messages) for verdict in batch.verdicts]
        accepted = [verdict for verdict in verdicts if verdict.genuine]
        print(f"| {name} | {format_metrics(verdicts)} | {format_metrics(accepted)} | {ratio:.2f} |", flush=True)


if __name__ == "__main__":
    main(list(ENGINES) if sys.argv[1:] == ["all"] else sys.argv[1:] or DEFAULT_ENGINES)
