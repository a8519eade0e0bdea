"""How fast references are aligned, intervals resampled and runs compared: python -m benchmarks.evaluation"""

import tempfile
import time
from pathlib import Path

import jiwer
import numpy as np
from msgspec.structs import replace
from sklearn import metrics

from airproof.ingest.files import read_text
from airproof.ingest.inputs import InputReader
from airproof.ingest.watchlists import read_watchlist
from airproof.schemas.airtime import HOUR
from airproof.schemas.output import OutputBatch
from airproof.schemas.verdicts import Verdict
from airproof.store.database import connect_database
from airproof.store.output_batches import write_output_batch
from airproof.stream.monitor import extract_windows
from airproof.training.alignment import align_words
from airproof.training.metrics import Outcomes
from airproof.training.report.intervals import draw_bootstrap_counts, resample_metrics
from benchmarks.rig import AIRPROOF, CORPUS, WATCHLIST, measure_command, print_header, print_row

TABLE = CORPUS / "test" / "recordings.csv"
NORMALISE = jiwer.Compose([jiwer.ToLowerCase(), jiwer.RemovePunctuation(), jiwer.ReduceToListOfListOfWords()])


def measure_cpu_seconds(function):
    start_time = time.process_time()
    function()
    return time.process_time() - start_time


def benchmark_alignment(name, pairs):
    words = sum(len(recognised) for recognised, _ in pairs)
    airproof_seconds = measure_cpu_seconds(lambda: [align_words(*pair) for pair in pairs])
    peer_seconds = measure_cpu_seconds(
        lambda: [
            jiwer.process_words(reference, " ".join(recognised), NORMALISE, NORMALISE)
            for recognised, reference in pairs
        ]
    )
    print_row(f"Align {name} ({words:,} words)", f"{airproof_seconds:.2f} s", f"jiwer {peer_seconds:.2f} s")


def benchmark_intervals(hits=5000, resamples=200):
    rng = np.random.default_rng(0)
    truths, groups, draws = rng.random(hits) < 0.8, rng.integers(0, 8, hits), draw_bootstrap_counts(8)[:resamples]
    probability = 0.3 * truths + 0.7 * rng.random(hits)
    genuine = probability > 0.5

    def run_scikit_learn():
        for weights in draws[:, groups]:
            metrics.cohen_kappa_score(truths, genuine, sample_weight=weights)
            metrics.roc_auc_score(truths, probability, sample_weight=weights)
            metrics.precision_recall_fscore_support(truths, genuine, sample_weight=weights, average="binary")

    airproof_seconds = measure_cpu_seconds(
        lambda: resample_metrics(Outcomes(truths, genuine, probability, genuine), groups, draws)
    )
    print_row(
        f"{resamples} resamples of {hits:,} hits",
        f"{airproof_seconds:.2f} s",
        f"scikit-learn {measure_cpu_seconds(run_scikit_learn):.2f} s",
    )


def benchmark_comparison(windows, copies):
    with tempfile.TemporaryDirectory() as directory:
        path, rng = str(Path(directory) / "runs.db"), np.random.default_rng(0)
        with connect_database(path).begin() as connection:
            for copy in range(copies):
                moved = [replace(window, aired_at=window.aired_at + copy * 2400 * HOUR) for window in windows]
                for run in ("live", "trial"):
                    verdicts = [Verdict(window, rng.random() < 0.95, 0.9, False, {}, run) for window in moved]
                    write_output_batch(connection, OutputBatch(verdicts), run)
        cost = measure_command([*AIRPROOF, "compare", "live", "trial", "--db", path, "--format", "csv"])
    print_row(f"`compare`, {len(windows) * copies:,} verdicts a run", f"{cost.cpu:.1f} s, {cost.megabytes:.0f} MB", "")


def main():
    recordings = list(InputReader([TABLE]).iter_with_references())
    pairs = [
        ([word.word for word in item.words], " ".join(read_text(reference).split())) for item, reference in recordings
    ]
    print_header("Work", "airproof, CPU", "Peer")
    benchmark_alignment(f"{len(pairs)} recordings", pairs)
    benchmark_alignment(
        "them joined as one",
        [([w for recognised, _ in pairs for w in recognised], " ".join(reference for _, reference in pairs))],
    )
    benchmark_intervals()
    for command in ("label", "evaluate"):
        cost = measure_command([*AIRPROOF, command, TABLE, "--watchlist", WATCHLIST])
        print_row(f"`{command}` on the {len(pairs)} recordings", f"{cost.cpu:.1f} s, {cost.megabytes:.0f} MB", "")
    windows = list(extract_windows((recording for recording, _ in recordings), read_watchlist(WATCHLIST)))
    for copies in (2, 20):
        benchmark_comparison(windows, copies)


if __name__ == "__main__":
    main()
