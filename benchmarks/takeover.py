"""How long a killed worker's stations wait for another, under default settings."""

import subprocess
import time
from datetime import UTC, datetime

from airproof.kafka.cluster import KafkaCluster
from airproof.kafka.producer import TopicProducer
from airproof.kafka.publishing import publish_messages
from airproof.schemas.messages import Message, Word
from airproof.store.database import connect_database
from benchmarks import rig

STATIONS = 100


def wait_for_value(db, query, expected):
    while rig.query_scalar(db, query) != expected:
        time.sleep(0.1)


def measure_takeover():
    keyword = rig.WATCHLIST.read_text().split("\n")[0].split()
    words = [Word(word, index) for index, word in enumerate(keyword)]
    with rig.temporary_topic() as name, rig.temporary_database() as db:
        connect_database(db).dispose()
        command = rig.build_monitor_command(name, db, None)
        workers = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            wait_for_value(db, "SELECT count(DISTINCT owner) FROM checkpoints", 2)
            workers[0].kill()
            killed_at, now = time.monotonic(), datetime.now(UTC)
            publish_messages(
                TopicProducer(KafkaCluster(rig.KAFKA), name),
                (Message(str(n), now, words, end=True) for n in range(STATIONS)),
            )
            wait_for_value(db, "SELECT count(DISTINCT station) FROM verdicts", STATIONS)
            return time.monotonic() - killed_at
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


if __name__ == "__main__":
    rig.print_header("From SIGKILL to a verdict on every station, in three trials")
    rig.print_row(", ".join(f"{measure_takeover():.1f} s" for _ in range(3)))
