"""The monitor on Faust: one agent, and an in-memory Table with its changelog. Messages and state pass as bytes."""

import asyncio
import os
import uuid

import faust

from benchmarks.peers.hosted import KAFKA, TOPIC, HostedMonitor

hosted = HostedMonitor()
app = faust.App(
    f"{TOPIC}.{uuid.uuid4().hex[:6]}",
    broker=f"kafka://{KAFKA}",
    topic_partitions=12,
    web_enabled=False,
    topic_disable_leader=True,
)
words = app.topic(TOPIC, key_type=str, value_type=bytes, value_serializer="raw")
stations = app.Table("stations", key_type=str, value_type=bytes)


@app.agent(words)
async def process_stream(stream):
    async for station, payload in stream.items():
        stations[station] = hosted.process_payload(payload, stations.get(station))
        if hosted.monitor.is_batch_full or not hosted.remaining_count:
            hosted.store_output()
        if not hosted.remaining_count:
            await app.producer.flush()
            os._exit(0)


loop = asyncio.get_event_loop_policy().get_event_loop()
faust.Worker(app, loop=loop, loglevel="error", quiet=True).execute_from_commandline()
