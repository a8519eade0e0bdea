"""`airproof alerts` on real Kafka and Postgres: verdicts a second, and the time from a verdict to its webhook.

Three verdicts in four are genuine and each of those is an airing of its own, so each is stored and posted. The
receiver runs in this process and answers at once. The servers are those of `make services`.
"""

import asyncio
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from statistics import quantiles
from urllib.parse import urlsplit
from uuid import uuid4

import msgspec
import psycopg
from aiohttp import web
from confluent_kafka.admin import AdminClient

from airproof.kafka.cluster import KafkaCluster
from airproof.kafka.producer import TopicProducer
from airproof.schemas.announcements import VerdictAnnouncement
from benchmarks.rig import KAFKA, POSTGRES, read_cpu_seconds

BACKLOG = 20_000
PACES = (10, 200)
PACED_SECONDS = 15

_START = datetime.now(UTC) - timedelta(days=2)
_CONTEXT = "the offer ends this weekend so visit your nearest store today " * 5


def build_verdict(number: int) -> VerdictAnnouncement:
    mention = (f"Station {number % 49}", _START + timedelta(seconds=2 * number), f"brand{number % 300}")
    decision = ("genuine" if number % 4 else "false", 0.9, False, False, _CONTEXT, _CONTEXT[:90])
    return VerdictAnnouncement(str(number), *mention, *decision, {"flag": 0.6, "tfidf": 0.7}, "bench", "Advertiser")


class LoadGenerator:
    def __init__(self, producer: TopicProducer) -> None:
        self._producer = producer
        self._numbers = iter(range(sys.maxsize))
        self._pending: dict[str, float] = {}
        self._delays: list[float] = []

    async def handle_post(self, request: web.BaseRequest) -> web.Response:
        if sent := self._pending.pop(msgspec.json.decode(await request.read())["details"].get("verdict_id"), None):
            self._delays.append(time.monotonic() - sent)
        return web.Response()

    async def publish_verdicts(self, count: int, pace: float | None = None) -> list[float]:
        """Return the delay from each genuine verdict to its webhook post, once all have arrived."""
        self._delays, started_at = [], time.monotonic()
        for sent in range(count):
            if pace:
                await asyncio.sleep(started_at + sent / pace - time.monotonic())
            message = build_verdict(next(self._numbers))
            if message.verdict == "genuine":
                self._pending[message.id] = time.monotonic()
            self._producer.send_message(message.station, msgspec.json.encode(message))
        async with asyncio.timeout(120):
            while self._pending:
                await asyncio.sleep(0.01)
        return self._delays


@contextmanager
def create_temporary_resources() -> Iterator[tuple[str, str]]:
    """Yield a topic name and a database URL, and delete both afterwards."""
    name = f"bench_{uuid4().hex[:12]}"
    with psycopg.connect(POSTGRES, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
        try:
            yield name, urlsplit(POSTGRES)._replace(path=f"/{name}").geturl()
        finally:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")
            admin = AdminClient({"bootstrap.servers": KAFKA})
            for removal in admin.delete_topics([t for t in admin.list_topics().topics if name in t]).values():
                removal.result()


async def measure_alerts(topic: str, db: str) -> None:
    generator, listener = (
        LoadGenerator(TopicProducer(KafkaCluster(KAFKA), topic)),
        socket.create_server(("127.0.0.1", 0)),
    )
    await asyncio.get_running_loop().create_server(web.Server(generator.handle_post, access_log=None), sock=listener)
    webhook = ["--webhook", f"http://127.0.0.1:{listener.getsockname()[1]}/", "--webhook-secret", "bench"]
    webhook += ["--webhook-rate", "100000"]
    command = [sys.executable, "-m", "airproof", "alerts", "--kafka", KAFKA, "--verdict-topic", topic, "--db", db]
    with subprocess.Popen([*command, *webhook]) as app:
        try:
            await generator.publish_verdicts(200)
            print("| Load | Verdicts/s | Verdicts per CPU-second | To webhook, p50 | p99 |\n|---|---|---|---|---|")
            for count, pace in [*((pace * PACED_SECONDS, pace) for pace in PACES), (BACKLOG, None)]:
                started_at, cpu_at_start = time.monotonic(), read_cpu_seconds(app.pid)
                delays = quantiles(await generator.publish_verdicts(count, pace), n=100, method="inclusive")
                rates = count / (time.monotonic() - started_at), count / (read_cpu_seconds(app.pid) - cpu_at_start)
                if pace:
                    print(f"| Steady | {pace} | | {delays[49]:.2f} s | {delays[98]:.2f} s |")
                else:
                    print(f"| A backlog of {count:,} | {rates[0]:,.0f} | {rates[1]:,.0f} | | |")
        finally:
            app.terminate()


if __name__ == "__main__":
    with create_temporary_resources() as resources:
        asyncio.run(measure_alerts(*resources))
