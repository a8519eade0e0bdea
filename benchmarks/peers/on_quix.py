"""The monitor on Quix Streams: a stateful step, and a sink that is flushed at each checkpoint.

Its defaults stand (RocksDB, a changelog topic, a checkpoint every 5 s). Messages and state pass as bytes, which
spares it the JSON of its default serialisers.
"""

import uuid

from quixstreams import Application
from quixstreams.sinks import BaseSink

from benchmarks.peers.hosted import KAFKA, TOPIC, HostedMonitor

hosted = HostedMonitor()
app = Application(KAFKA, consumer_group=f"{TOPIC}.{uuid.uuid4().hex[:6]}", auto_offset_reset="earliest")


class VerdictSink(BaseSink):
    def add(self, *_, **__):
        pass

    def flush(self):
        hosted.store_output()


def process_payload(payload, state):
    state.set_bytes("station", hosted.process_payload(payload, state.get_bytes("station")))
    if not hosted.remaining_count:
        app.stop()


app.dataframe(app.topic(TOPIC, value_deserializer="bytes")).update(process_payload, stateful=True).sink(VerdictSink())
app.run()
