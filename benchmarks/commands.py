"""Whole commands, start-up included, on a small input and on ten times as much: python -m benchmarks.commands [NAME...]

Other benchmarks time monitor, verdicts, reconcile, serve, alerts, listen, label, evaluate and compare.
Naming commands measures those alone, after whatever makes their input.
"""

import csv
import sys
import tempfile
from contextlib import ExitStack
from datetime import timedelta
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import soundfile

from airproof.audio.engine import SAMPLE_RATE
from airproof.ingest.inputs import InputReader
from airproof.schemas.notices import RejectedRecord
from airproof.store.checkpoints import write_rejects
from airproof.store.database import connect_database
from benchmarks import rig
from benchmarks.spoken_words import build_topic_clips, list_digit_words

SIZES = (1, 10)
RECORDING_COUNT = 10
PASSAGE_WORDS = 100
TOPICS = {"a": ["0", "1"], "b": ["2", "3"], "c": ["4", "5"]}
ALL_TIME = ("--from", "2000-01-01T00:00Z", "--to", "2100-01-01T00:00Z")


class CommandStep(NamedTuple):
    name: str
    unit: str
    amount: int
    arguments: list
    needs: tuple[str, ...] = ()


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def write_csv(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_recordings_table(directory, count, stride=1):
    """Write a table of `count` training recordings. Return its path and the recordings."""
    train = rig.CORPUS / "train"
    rows = read_csv(train / "recordings.csv")[stride - 1 :: stride][:count]
    absolute_rows = [row | {"path": train / row["path"], "reference": train / row["reference"]} for row in rows]
    path = write_csv(directory / f"recordings-{count}.csv", absolute_rows)
    return path, list(InputReader([path]))


def count_words(recordings):
    return sum(len(recording.words) for recording in recordings)


def write_passages_table(directory, recordings, count):
    """Write about `count` passages of `recordings`, each labelled with its station."""
    rows = [
        {"text": " ".join(word.word for word in each.words[first : first + PASSAGE_WORDS]), "label": each.station}
        for each in recordings
        for first in range(0, PASSAGE_WORDS * count // len(recordings), PASSAGE_WORDS)
    ]
    return write_csv(directory / "passages.csv", rows)


def write_bookings_table(directory, recordings, count):
    """Write one spot for each of the first `count` true hits, in the hour of its airing, for five advertisers."""
    ends = {(each.station, each.started_at + timedelta(hours=hour)) for each in recordings for hour in (0, 1)}
    hours = {(station, f"{hour:%Y-%m-%dT%H}") for station, hour in ends}
    labels = read_csv(rig.CORPUS / "train" / "labels.csv")
    aired = (row for row in labels if row["label"] == "true" and (row["station"], row["aired_at"][:13]) in hours)
    rows = [
        {"booking": number, "advertiser": number % 5, "station": row["station"], "keyword": row["keyword"]}
        | {"date": row["aired_at"][:10], "from": f"{hour}:00", "to": f"{hour + 1}:00", "spots": 1}
        for number, row in enumerate(islice(aired, count))
        for hour in [int(row["aired_at"][11:13])]
    ]
    return write_csv(directory / "bookings.csv", rows), len(rows)


def write_topic_clips(directory, clip_count):
    """Write clips of spoken digits in three topics. Return `directory` and their total length in seconds."""
    clips = build_topic_clips(list_digit_words(range(8)), TOPICS, clip_count, 0)
    for topic, topic_clips in clips.items():
        (directory / topic).mkdir(parents=True)
        for number, clip in enumerate(topic_clips):
            soundfile.write(directory / topic / f"{number}.wav", clip.samples, SAMPLE_RATE)
    return directory, sum(len(clip.samples) for clip in chain(*clips.values())) // SAMPLE_RATE


def build_steps(directory, size, db, topic):
    table, recordings = write_recordings_table(directory, RECORDING_COUNT * size)
    small_table, small_recordings = write_recordings_table(directory, 2 * size, stride=6)
    word_count, small_word_count, passage_count = count_words(recordings), count_words(small_recordings), 100 * size
    passages = write_passages_table(directory, recordings, passage_count)
    bookings, spot_count = write_bookings_table(directory, recordings, 500 * size)
    clips, seconds = write_topic_clips(directory / "clips", size)
    with (engine := connect_database(db)).begin() as connection:
        write_rejects(connection, topic, "", [RejectedRecord(0, n, "not JSON", b"x" * 500) for n in range(1000 * size)])
    engine.dispose()

    watchlist, store, kafka = ["--watchlist", rig.WATCHLIST], ["--db", db], ["--kafka", rig.KAFKA, "--topic", topic]
    scan, contract = ["scan", table, *watchlist], [bookings, "--timezone", "UTC", *store]
    labelled, model = (
        [small_table, "--labels", rig.CORPUS / "train" / "labels.csv", *watchlist],
        directory / "passage-model",
    )
    stored, published = ("scan to Postgres",), ("publish",)
    return [
        CommandStep("words", "words", word_count, ["words", table, "--format", "jsonl"]),
        CommandStep("try", "words", word_count, ["try", "revenue", table]),
        CommandStep("scan to SQLite", "words", word_count, scan),
        CommandStep("scan to Postgres", "words", word_count, [*scan, *store]),
        CommandStep("scan again", "words", word_count, [*scan, *store], stored),
        CommandStep("publish", "words", word_count, ["publish", table, *kafka]),
        CommandStep("replay", "words", word_count, ["replay", *kafka, "--run", "again", *watchlist, *store], published),
        CommandStep("record", "words", word_count, ["record", *kafka, "--out", "words.jsonl.gz"], published),
        CommandStep("status", "words", word_count, ["status", *store], stored),
        CommandStep("explain", "verdicts", 100 * size, ["explain", "--limit", str(100 * size), *store], stored),
        CommandStep("campaigns upload", "spots", spot_count, ["campaigns", "upload", *contract], stored),
        CommandStep("proof", "spots", spot_count, ["proof", *contract], stored),
        CommandStep(
            "forget", "words", word_count // 5, ["forget", "--station", "amazon", *ALL_TIME, "--yes", *store], stored
        ),
        CommandStep("rejects", "messages", 1000 * size, ["rejects", "--format", "csv", *store]),
        CommandStep("users add", "user", 1, ["users", "add", "ann", *store]),
        CommandStep("train", "words", small_word_count, ["train", *labelled, "--out", "model"]),
        CommandStep("report", "words", small_word_count, ["report", small_table, *watchlist]),
        CommandStep("passages train", "passages", passage_count, ["passages", "train", passages, "--out", model]),
        CommandStep(
            "passages classify",
            "passages",
            passage_count,
            ["passages", "classify", passages, "--model", model],
            ("passages train",),
        ),
        CommandStep("passages evaluate", "passages", passage_count, ["passages", "evaluate", passages]),
        CommandStep("topics learn", "s of sound", seconds, ["topics", "learn", clips, "--out", directory / "topics"]),
        CommandStep(
            "topics classify",
            "s of sound",
            seconds,
            ["topics", "classify", *(clips / name for name in TOPICS), "--topics", directory / "topics"],
            ("topics learn",),
        ),
    ]


def select_steps(steps, names):
    requested = [step for step in steps if not names or step.name.split()[0] in names]
    needed = {name for step in requested for name in (step.name, *step.needs)}
    return [step for step in steps if step.name in needed]


def main():
    if not rig.CORPUS.is_dir():
        sys.exit(f"this benchmark needs Earnings-21 at {rig.CORPUS}")
    rig.print_header("Command", "Inputs", "CPU-seconds", "Peak memory, MB")
    usage = rig.measure_command([*rig.AIRPROOF, "--help"])
    rig.print_row("`--help`", "", f"{usage.cpu:.1f}", f"{usage.megabytes:.0f}")
    with ExitStack() as stack:
        plans = []
        for size in SIZES:
            directory, db, topic = map(
                stack.enter_context, (tempfile.TemporaryDirectory(), rig.temporary_database(), rig.temporary_topic())
            )
            plans.append(select_steps(build_steps(Path(directory), size, db, topic), sys.argv[1:]))
        for pair in zip(*plans, strict=True):
            usages = [rig.measure_command([*rig.AIRPROOF, *step.arguments]) for step in pair]
            amounts = " and ".join(dict.fromkeys(f"{step.amount:,}" for step in pair))
            rig.print_row(
                pair[0].name,
                f"{amounts} {pair[0].unit}",
                " and ".join(f"{usage.cpu:.1f}" for usage in usages),
                " and ".join(f"{usage.megabytes:.0f}" for usage in usages),
            )


if __name__ == "__main__":
    main()
