"""The CPU cost of a verdict: python -m benchmarks.models [MODEL_DIR...]"""

import sys
import time

from airproof.ingest.watchlists import read_watchlist
from airproof.models.storage import load_model
from airproof.stream.monitor import extract_windows
from benchmarks.rig import WATCHLIST, print_header, print_row, read_recordings

HIT_COUNT_BY_BATCH_SIZE = {1: 300, 20: 2000, 200: None, 2000: None}
"""The number of hits to score at each batch size. None is all."""


def measure_cpu_seconds(function, *arguments):
    start_time = time.process_time()
    function(*arguments)
    return time.process_time() - start_time


def score_batches(model, windows, size):
    for first in range(0, len(windows), size):
        model.score_windows(windows[first : first + size])


def explain_windows(model, windows):
    for window in windows:
        model.explain_window(window), model.estimate_word_errors(window)


hits = list(extract_windows(read_recordings("test"), read_watchlist(WATCHLIST)))
sizes = (f"µs a hit, by {size}" for size in HIT_COUNT_BY_BATCH_SIZE)
print_header("Model", "Load, ms", "µs a hit, first pass", *sizes, "Reasons and doubts, ms")
for spec in ["starter", *sys.argv[1:]]:
    loading = min(measure_cpu_seconds(load_model, spec) for _ in range(3))
    model = load_model(spec)
    costs = [measure_cpu_seconds(score_batches, model, hits, 2000) / len(hits)]
    for size, count in HIT_COUNT_BY_BATCH_SIZE.items():
        costs.append(
            min(measure_cpu_seconds(score_batches, model, hits[:count], size) for _ in range(3)) / len(hits[:count])
        )
    explaining = measure_cpu_seconds(explain_windows, model, hits[:100]) / 100
    print_row(model.name, f"{loading * 1e3:.0f}", *(f"{cost * 1e6:.0f}" for cost in costs), f"{explaining * 1e3:.1f}")
