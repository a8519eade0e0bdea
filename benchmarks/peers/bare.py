"""The limit: consume and parse, and do nothing else."""

import sys
import uuid

import orjson
from confluent_kafka import Consumer

kafka, topic, remaining_count = sys.argv[1], sys.argv[2], int(sys.argv[3])
settings = {"bootstrap.servers": kafka, "group.id": uuid.uuid4().hex, "auto.offset.reset": "earliest"}
consumer = Consumer(settings | {"fetch.queue.backoff.ms": 10})
consumer.subscribe([topic])
while remaining_count > 0:
    batch = consumer.consume(1000, 0.05)
    for record in batch:
        orjson.loads(record.value())
    remaining_count -= len(batch)
consumer.close()
