"""Save a Kafka topic's records to a file, and load them into a new topic at the same partitions and offsets."""

import gzip
import json
import time

from confluent_kafka import Consumer, Producer, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

PARTITION_COUNT = 2
TIMEOUT_SECONDS = 60


def create_topic(kafka, topic):
    """Create `topic` with `PARTITION_COUNT` partitions, and return its topic ID."""
    admin = AdminClient({"bootstrap.servers": kafka})
    admin.create_topics([NewTopic(topic, PARTITION_COUNT)])[topic].result(TIMEOUT_SECONDS)
    deadline = time.monotonic() + TIMEOUT_SECONDS  # The broker's metadata lags behind the controller's reply.
    while topic not in admin.list_topics(timeout=TIMEOUT_SECONDS).topics and time.monotonic() < deadline:
        time.sleep(0.05)
    return str(admin.describe_topics(TopicCollection([topic]))[topic].result(TIMEOUT_SECONDS).topic_id)


def produce_records(kafka, topic, records):
    producer = Producer({"bootstrap.servers": kafka, "enable.idempotence": True})
    for record in records:
        producer.produce(topic, record["value"], record["key"], record["partition"], headers=record.get("headers", []))
    assert producer.flush(TIMEOUT_SECONDS) == 0


def consume_records(kafka, topic):
    """Return every record of `topic`, ordered by partition and offset."""
    consumer = Consumer({"bootstrap.servers": kafka, "group.id": "fixture-reader", "enable.auto.commit": False})
    records = []
    for partition in range(PARTITION_COUNT):
        _, end_offset = consumer.get_watermark_offsets(TopicPartition(topic, partition), TIMEOUT_SECONDS)
        consumer.assign([TopicPartition(topic, partition, 0)])
        for _ in range(end_offset):
            record = consumer.poll(TIMEOUT_SECONDS)
            headers = {name: value.decode() for name, value in record.headers() or ()}
            key, value = record.key().decode(), record.value().decode()
            records.append({"partition": partition, "key": key, "value": value, "headers": headers})
    consumer.close()
    return records


def write_records(path, records):
    path.write_bytes(gzip.compress("".join(json.dumps(record) + "\n" for record in records).encode(), mtime=0))


def read_records(path):
    return [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]
