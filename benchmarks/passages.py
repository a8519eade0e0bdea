"""The default passage model beside two scikit-learn pipelines on the same folds, and what it costs the monitor."""

import csv
import gc
import time
from itertools import cycle, islice

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import SVC, LinearSVC

from airproof.ingest.inputs import InputReader
from airproof.ingest.passages import read_labelled_passages
from airproof.ingest.watchlists import read_watchlist
from airproof.models.passages import PassageLabellingClassifier
from airproof.models.storage import load_model
from airproof.schemas.passages import LabelledPassage
from airproof.stream.monitor import Monitor, process_messages
from airproof.training.passages.fitting import fit_passage_model, split_folds
from airproof.training.passages.recipes import load_passage_recipe
from benchmarks import rig

PASSAGE_WORDS = 100
PASSAGES_PER_RECORDING = 6
TIMED_PASSAGE_COUNT = 3000


def train_default(passages):
    model = fit_passage_model(load_passage_recipe("default"), passages).model
    return lambda texts: model.predict_labels(map(str.split, texts))


def build_peer_trainer(*steps):
    return lambda passages: (
        make_pipeline(*steps).fit(join_texts(passages), [passage.label for passage in passages]).predict
    )


WORD_VECTORIZER = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
CHARACTER_VECTORIZER = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
METHODS = {
    "airproof's default": train_default,
    "word and character n-grams, linear SVM": build_peer_trainer(
        make_union(WORD_VECTORIZER, CHARACTER_VECTORIZER), LinearSVC()
    ),
    "TF-IDF, radial SVM": build_peer_trainer(TfidfVectorizer(), SVC()),
}


def join_texts(passages):
    return [" ".join(passage.words) for passage in passages]


def sample_sector_passages(split):
    """Yield random passages of each call, labelled with its business sector."""
    with (rig.CORPUS / "topics.csv").open(encoding="utf-8") as file:
        topics = {row["call"]: row["topic"] for row in csv.DictReader(file)}
    generator = np.random.default_rng(0)
    for recording, reference in InputReader([rig.CORPUS / split / "recordings.csv"]).iter_with_references():
        for first in generator.integers(len(recording.words) - PASSAGE_WORDS, size=PASSAGES_PER_RECORDING):
            words = [word.word for word in recording.words[first : first + PASSAGE_WORDS]]
            yield LabelledPassage(words, topics[reference.stem], group=reference.stem)


def measure_cpu_seconds(function, *arguments):
    gc.collect()  # Else a full collection falls in every other run.
    start_time = time.process_time()
    function(*arguments)
    return time.process_time() - start_time


def compare_methods(name, passages):
    texts = join_texts(passages)
    for method, train in METHODS.items():
        correct_count = 0
        for training_passages, rows in split_folds(passages, 5):
            classify = train(training_passages)
            correct_count += np.sum(
                np.array(classify([texts[row] for row in rows])) == [passages[row].label for row in rows]
            )
        # No duplicates within a batch: they would favour a model that processes each distinct word once.
        batches = [texts] * -(-TIMED_PASSAGE_COUNT // len(texts))
        speed = len(batches) * len(texts) / sum(measure_cpu_seconds(classify, batch) for batch in batches)
        rig.print_row(name, method, f"{correct_count / len(passages):.3f}", f"{speed:,.0f}")


def measure_monitor_speeds(messages):
    """Return the monitor's words per CPU-second without and with a passage model: the best of three runs."""
    passages, _ = read_labelled_passages(rig.ROOT / "stream/demo/passages.csv")
    plain, matcher = load_model(None), read_watchlist(rig.WATCHLIST)
    classifiers = (
        plain,
        PassageLabellingClassifier(plain, fit_passage_model(load_passage_recipe("default"), passages).model),
    )
    durations = [
        measure_cpu_seconds(list, process_messages(Monitor(matcher, classifier), messages))
        for classifier in islice(cycle(classifiers), 6)
    ]
    words = sum(len(message.words) for message in messages)
    return words / min(durations[0::2]), words / min(durations[1::2])


def main():
    messages = [message for recording in rig.read_recordings("test") for message in recording.iter_messages(200)]
    rig.print_header("Passages", "Method", "Accuracy", "Passages a CPU-second")
    compare_methods("commands", read_labelled_passages(rig.ROOT / "benchmarks/utterances/utterances.csv")[0])
    compare_methods("sectors", list(sample_sector_passages("train")))
    print()
    without, labelled = measure_monitor_speeds(messages)
    rig.print_header("Monitor", "Words a CPU-second", "Speed lost")
    rig.print_row("starter model", f"{without:,.0f}", "")
    rig.print_row("with a passage model", f"{labelled:,.0f}", f"{1 - labelled / without:.0%}")


if __name__ == "__main__":
    main()
