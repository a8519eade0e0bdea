"""Final words read per CPU-second in each format, for a day's recording, for ten days', and from a pipe.

python -m benchmarks.readers [FORMAT...]    The formats that are named are measured at both sizes.
"""

import random
import sys
import tempfile
import time
from collections.abc import Callable
from multiprocessing import get_context
from pathlib import Path

from airproof.ingest.inputs import InputReader
from airproof.ingest.live import read_live_messages
from airproof.schemas.messages import Word
from benchmarks import formats
from benchmarks.formats.parts import Words, split_phrases

DAY_WORDS = 200_000
PIPED_WORDS = 50_000
LARGE_BY_DEFAULT = ("ctm",)


def generate_words(count: int) -> list[Word]:
    """Return `count` random words. One in eight has punctuation, and one in seventy an accent."""
    rng = random.Random(0)
    letters = "etaoinshrdlucm" * 24 + "é"
    spellings = ["".join(rng.choices(letters, k=rng.randint(2, 8))) for _ in range(20_000)]
    texts = [text + rng.choice(",." if rng.random() < 0.12 else [""]) for text in spellings]
    return [
        Word(text, round(index * 0.43, 2), 0.35, round(rng.random(), 6))
        for index, text in enumerate(rng.choices(texts, k=count))
    ]


def measure_format(
    format_words: Callable[[Words], str], words: Words, runs: int, piped: bool = False
) -> tuple[float, float]:
    """Return the bytes per word, and the best words per second from the file on disk to messages."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "transcript")
        with path.open("w", encoding="utf-8") as file:
            file.writelines(
                map(format_words, split_phrases(words, DAY_WORDS if format_words in formats.STREAMED else len(words)))
            )
        # Use a new process, as a command does: writing the file has fragmented this one's heap.
        with get_context("spawn").Pool(1) as pool:
            counts, seconds = zip(*pool.starmap(_time_read, [(path, piped)] * runs), strict=True)
        if set(counts) != {len(words)}:
            sys.exit(f"{format_words.__name__}: read {counts[0]:,} of {len(words):,} words")
        return path.stat().st_size / len(words), len(words) / min(seconds)


def _time_read(path: Path, piped: bool) -> tuple[int, float]:
    started_at = time.process_time()
    inputs = InputReader([path], "5FM", "2026-11-02T00:00Z")
    with path.open("rb") as stream:
        messages = (
            read_live_messages(stream, "5FM", None, failures=inputs.failures) if piped else inputs.iter_messages()
        )
        count = sum(len(message.words) for message in messages)
    inputs.raise_failures()
    return count, time.process_time() - started_at


def main(names: list[str]) -> None:
    ten_days = generate_words(10 * DAY_WORDS)
    print("| Format | Bytes a word | A day, words/s | Ten days, words/s | Piped |\n|---|---:|---:|---:|---:|")
    for format_words in formats.ALL:
        name = format_words.__name__.removeprefix("format_")
        if names and name not in names:
            continue
        size, day = measure_format(format_words, ten_days[:DAY_WORDS], 3)
        is_selected = name in (names or LARGE_BY_DEFAULT)
        large = f"{round(measure_format(format_words, ten_days, 2)[1], -4):,.0f}" if is_selected else ""
        piped = (
            f"{round(measure_format(format_words, ten_days[:PIPED_WORDS], 2, True)[1], -4):,.0f}"
            if format_words in formats.STREAMED
            else ""
        )
        print(f"| {name} | {size:,.0f} | {round(day, -4):,.0f} | {large} | {piped} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
