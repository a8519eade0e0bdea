"""A worker's memory over a day of air time on many stations, played as fast as it can take it.

Each station says 2.5 words a second. Its feed never ends, and starts a new recording every minute.
"""

import argparse
import random
import subprocess
from datetime import UTC, datetime, timedelta

import msgspec

from airproof.kafka.cluster import KafkaCluster
from airproof.kafka.producer import TopicProducer
from airproof.schemas.messages import Word, encode_json
from airproof.store.database import connect_database
from benchmarks import rig

WORDS_PER_MINUTE = 150
STARTED_AT = datetime(2026, 11, 2, tzinfo=UTC)


def encode_speech_minutes():
    speech = [word for recording in rig.read_recordings("train", "test") for word in recording.words]
    for first in range(0, len(speech) - WORDS_PER_MINUTE, WORDS_PER_MINUTE):
        source_words = enumerate(speech[first : first + WORDS_PER_MINUTE])
        yield msgspec.Raw(
            encode_json([Word(w.word, round(i * 0.4, 1), w.duration, w.confidence) for i, w in source_words])
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stations", type=int, default=1000)
    parser.add_argument("--hours", type=int, default=24)
    parser.add_argument("--model", help="in place of the starter")
    options = parser.parse_args()
    minutes = list(encode_speech_minutes())
    start_indexes = {
        f"station {number}": random.Random(number).randrange(len(minutes)) for number in range(options.stations)
    }
    rig.print_header("Hours of air time", "Verdicts", "Memory", "Peak so far", "Saved state", "Database")
    with rig.temporary_topic() as name, rig.temporary_database() as db:
        connect_database(db).dispose()
        producer = TopicProducer(KafkaCluster(rig.KAFKA), name)
        command = [*rig.build_monitor_command(name, db, options.model), "--stall-wait", "600"]
        worker = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        try:
            for minute in range(60 * options.hours):
                started_at = STARTED_AT + timedelta(minutes=minute)
                for station, start_index in start_indexes.items():
                    words = minutes[(start_index + minute) % len(minutes)]
                    message = {"station": station, "started_at": started_at, "words": words, "seq": 0, "until": 60}
                    producer.send_message(station, encode_json(message))
                hours, part = divmod(minute + 1, 60)
                if not part and (hours in (2, options.hours) or not hours % 6):
                    producer.flush_messages()
                    rig.wait_for_checkpoints(db, name)
                    verdicts = rig.query_scalar(db, "SELECT count(*) FROM judgements")
                    sizes = [rig.read_memory_megabytes(worker.pid), rig.read_memory_megabytes(worker.pid, "VmHWM")]
                    sizes.append(rig.query_scalar(db, "SELECT sum(length(state)) FROM checkpoints") / 1e6)
                    sizes.append(rig.query_scalar(db, "SELECT pg_database_size(current_database())") / 1e6)
                    rig.print_row(hours, f"{verdicts:,}", *(f"{size:,.0f} MB" for size in sizes))
        finally:
            worker.terminate()
            worker.wait()


if __name__ == "__main__":
    main()
