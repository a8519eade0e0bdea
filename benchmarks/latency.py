"""From the message that closes a window to its committed row, with many stations at speaking pace.

Each station says 2.5 words a second, one to a message, after four minutes of words to fill its buffers. A verdict's
time is when the worker announced it, which is just after its commit. A monitor in this process says which message
closed each window.
"""

import argparse
import random
import subprocess
import time
from datetime import UTC, datetime

import numpy as np
from confluent_kafka import TopicPartition

from airproof.ingest.watchlists import read_watchlist
from airproof.kafka.cluster import KafkaCluster
from airproof.kafka.producer import TopicProducer
from airproof.models.storage import load_model
from airproof.schemas.airtime import from_datetime
from airproof.schemas.announcements import VerdictAnnouncement, decode_announcement
from airproof.schemas.messages import Message, Word, encode_json
from airproof.store.database import connect_database
from airproof.stream.monitor import Monitor
from benchmarks import rig

WORDS_PER_SECOND = 2.5
WARM_WORDS = 600
STARTED_AT = datetime(2026, 11, 2, 8, tzinfo=UTC)


def build_messages(speech, stations, seconds):
    """Return the warm-up messages, and the messages to send in real time."""
    rng = random.Random(stations)
    start_indexes = {f"station {number}": rng.randrange(len(speech) - 5000) for number in range(stations)}

    def build_message(station, seq, first, stop):
        source_words = enumerate(speech[start_indexes[station] + first : start_indexes[station] + stop], first)
        words = [
            Word(word.word, index / WORDS_PER_SECOND, word.duration, word.confidence) for index, word in source_words
        ]
        return Message(station, STARTED_AT, words, seq=seq, until=stop / WORDS_PER_SECOND)

    steps = range(WARM_WORDS, WARM_WORDS + int(seconds * WORDS_PER_SECOND))
    warm = (build_message(station, 0, 0, WARM_WORDS) for station in start_indexes)
    return warm, (build_message(station, 1 + i - WARM_WORDS, i, i + 1) for i in steps for station in start_indexes)


def read_announcement_times(cluster, name):
    """Return the time at which each mention's verdict was sent."""
    end_offsets = cluster.require_topic(name).end_offsets
    consumer, remaining_count, times = cluster.create_consumer("bench"), sum(end_offsets.values()), {}
    consumer.assign([TopicPartition(name, partition, 0) for partition in end_offsets])
    while remaining_count > 0:
        for record in consumer.consume(10_000, 0.1):
            remaining_count -= 1
            verdict = decode_announcement(record.value())
            if isinstance(verdict, VerdictAnnouncement) and not verdict.provisional:
                times[verdict.station, from_datetime(verdict.aired_at), verdict.keyword] = record.timestamp()[1] / 1000
    consumer.close()
    return times


def measure_latency(speech, stations, seconds, model):
    cluster, reference_monitor = KafkaCluster(rig.KAFKA), Monitor(read_watchlist(rig.WATCHLIST), load_model("none"))
    warm, paced = build_messages(speech, stations, seconds)
    with rig.temporary_topic() as words, rig.temporary_topic() as verdicts, rig.temporary_database() as db:
        connect_database(db).dispose()
        producer = TopicProducer(cluster, words)
        for message in warm:
            producer.send_message(message.station, encode_json(message))
            reference_monitor.process_message(message)
            reference_monitor.drain_output()
        producer.flush_messages()
        payloads, closing_indexes = [], {}
        for index, message in enumerate(paced):
            payloads.append((message.station, encode_json(message)))
            reference_monitor.process_message(message)
            if reference_monitor.closed_windows:
                closing_indexes.update(
                    (verdict.window.mention, index) for verdict in reference_monitor.drain_output().verdicts
                )

        # The pause between the two parts must not be taken for a stall.
        command = [*rig.build_monitor_command(words, db, model), "--verdict-topic", verdicts, "--stall-wait", "600"]
        worker = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        try:
            rig.wait_for_checkpoints(db, words)
            cpu, started_at, rate = rig.read_cpu_seconds(worker.pid), time.time(), stations * WORDS_PER_SECOND
            for index, (station, payload) in enumerate(payloads):
                if not index % 10:
                    time.sleep(max(0.0, started_at + (index + 10) / rate - time.time()))
                producer.send_message(station, payload)
            producer.flush_messages()
            load = (rig.read_cpu_seconds(worker.pid) - cpu) / seconds
            rig.wait_for_checkpoints(db, words)
            peak = rig.read_memory_megabytes(worker.pid, "VmHWM")
            state = rig.query_scalar(db, "SELECT sum(length(state)) FROM checkpoints") / 1e6
        finally:
            worker.terminate()
            worker.wait()
        times = read_announcement_times(cluster, verdicts)
    # Measured from when a message was due, so that a producer that falls behind counts against us.
    delays = [1000 * (times[mention] - started_at - index / rate) for mention, index in closing_indexes.items()]
    p50, p99 = np.percentile(delays, [50, 99])
    metrics = (f"{p50:.0f} ms", f"{p99:.0f} ms", f"{load:.0%}", f"{peak:.0f} MB", f"{state:.1f} MB")
    rig.print_row(f"{stations:,}", f"{len(delays):,}", *metrics)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stations", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--model", help="in place of the starter")
    options = parser.parse_args()
    speech = [word for recording in rig.read_recordings("train", "test") for word in recording.words]
    rig.print_header("Stations", "Verdicts", "p50", "p99", "Of one core", "Peak memory", "Saved state")
    for stations in options.stations:
        measure_latency(speech, stations, options.seconds, options.model)


if __name__ == "__main__":
    main()
