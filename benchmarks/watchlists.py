"""Measure the matcher's hits and speed on Earnings-21: python -m benchmarks.watchlists [train|test]"""

import random
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from airproof.ingest.files import Upload
from airproof.ingest.ground_truth import read_ground_truth
from airproof.ingest.inputs import InputReader
from airproof.ingest.watchlists import read_watchlist
from airproof.stream.monitor import extract_windows
from airproof.text import tokens
from airproof.text.matcher import Matcher
from airproof.training.ground_truth import derive_ground_truth

CORPUS = Path(__file__).resolve().parents[2] / "shared" / "earnings21"


def measure_seconds(function: Callable[[], object], repeats: int = 3) -> float:
    """Return the minimum CPU time of `repeats` calls of `function`."""
    times = []
    for _ in range(repeats):
        started_at = time.process_time()
        function()
        times.append(time.process_time() - started_at)
    return min(times)


def count_hits(split: str) -> Iterator[tuple[str, str]]:
    matcher, truths = read_watchlist(CORPUS / "watchlist.txt"), read_ground_truth(CORPUS / split / "labels.csv")
    counts: Counter[object] = Counter()
    for recording, reference in InputReader([CORPUS / split / "recordings.csv"]).iter_with_references():
        assert reference
        windows = list(extract_windows([recording], matcher))
        spoken = derive_ground_truth(reference, recording, windows, matcher).truths
        for window in windows:
            if window.mention in truths:
                counts["labelled"] += 1
            else:
                counts[spoken.get(window.mention) if window.loose else "exact"] += 1
    loose = counts[True] + counts[False] + counts[None]
    yield "Labelled hits found", f"{counts['labelled']:,} of {len(truths):,}"
    yield "Exact hits that the corpus leaves unlabelled", f"{counts['exact']:,}"
    yield "Loose hits added", f"{loose:,} ({loose / len(truths):.1%})"
    yield "Of those: spoken, false, unclear", f"{counts[True]:,}, {counts[False]:,}, {counts[None]:,}"


def synthesise_names(names: list[str], count: int) -> list[str]:
    """Return `names` extended to `count` with synthetic names: the start of one and the end of another."""
    rng, extended = random.Random(0), dict.fromkeys(names)
    while len(extended) < count:
        first, second = rng.sample(names, 2)
        extended[first[: len(first) // 2 + 1] + second[len(second) // 2 :]] = None
    return list(extended)


def search_words(matcher: Matcher, words: list[str], size: int, starts: Sequence[int]) -> None:
    """Find and match candidates as the monitor does, with `size` words a message."""
    buffer: list[str] = []
    positions: list[int] = []
    for offset in range(0, len(words), size):
        positions += matcher.append_words(buffer, words[offset : offset + size])
    for position in positions:
        matcher.match_candidate("station", buffer, starts, position, 0, len(buffer))


def measure_spacy(names: list[str], words: list[str]) -> tuple[float, float]:
    """Return the seconds that spaCy's PhraseMatcher takes to compile and to search, without spoken forms."""
    from spacy.lang.en import English
    from spacy.matcher import PhraseMatcher
    from spacy.tokens import Doc

    vocab = English().vocab
    matcher = PhraseMatcher(vocab, attr="LOWER")
    chunks = [
        [word.rstrip(".,?") or word for word in words[offset : offset + 1000]] for offset in range(0, len(words), 1000)
    ]
    building = measure_seconds(lambda: [matcher.add(name, [Doc(vocab, name.split())]) for name in names], 1)
    return building, measure_seconds(lambda: [matcher(Doc(vocab, chunk)) for chunk in chunks], 2)


def measure_speeds(names: list[str], words: list[str]) -> list[str]:
    upload, starts = Upload("names.txt", "\n".join(names).encode()), range(0, 400 * len(words), 400)
    compiling, matcher = measure_seconds(lambda: read_watchlist(upload)), read_watchlist(upload)
    tokens._parse_pieces.__self__.clear()  # type: ignore[attr-defined]
    cold = measure_seconds(lambda: search_words(matcher, words, 1000, starts), 1)
    warm, single = (measure_seconds(lambda size=size: search_words(matcher, words, size, starts)) for size in (1000, 1))  # type: ignore[misc]
    building, searching = measure_spacy(names, words)
    rates = [f"{len(words) / elapsed / 1e6:.1f}" for elapsed in (cold, warm, single, searching)]
    return [f"{len(names):,}", f"{compiling:.2f}", f"{building:.2f}", *rates]


def main(split: str = "test") -> None:
    print(f"| Earnings-21 `{split}/` | |\n|---|---|")
    for row in count_hits(split):
        print("|", " | ".join(row), "|")
    names = (CORPUS / "watchlist.txt").read_text(encoding="utf-8").splitlines()
    words = [word.word for recording in InputReader([CORPUS / split / "recordings.csv"]) for word in recording.words]
    print("\n| Names | Compile, s | spaCy, s | First pass, M words/s | Later passes | One word a message | spaCy |")
    print("|---" * 7 + "|")
    for watchlist in (names, synthesise_names(names, 45_000)):
        print("|", " | ".join(measure_speeds(watchlist, words)), "|")


if __name__ == "__main__":
    main(*sys.argv[1:])
