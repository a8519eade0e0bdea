"""Score the past messages of a topic again."""

from collections.abc import Iterator

from airproof.kafka.cluster import decode_key
from airproof.kafka.reader import TopicReader
from airproof.schemas.airtime import MINUTE, AirTime
from airproof.schemas.output import OutputBatch
from airproof.stream.monitor import Monitor


def replay_topic(
    monitor: Monitor, reader: TopicReader, since: AirTime | None, until: AirTime | None
) -> Iterator[OutputBatch]:
    """Yield the output batches for the air time from `since` up to `until`."""
    first, stop = float("-inf") if since is None else since, float("inf") if until is None else until

    def drain_period_output() -> OutputBatch:
        windows = monitor.closed_windows
        windows[:] = [window for window in windows if first <= window.aired_at < stop]
        output = monitor.drain_output()
        output.passages = [passage for passage in output.passages if first - MINUTE <= passage.started_at < stop]
        # The run's coverage is limited to the period that it scored.
        output.spans = [
            span._replace(started_at=int(max(span.started_at, first)), ended_at=int(min(span.ended_at, stop)))
            for span in output.spans
            if span.ended_at > first and span.started_at < stop
        ]
        return output

    for record, message in reader:
        monitor.process_message(
            message, record.partition() or 0, reader.partition_count == 1 or decode_key(record) == message.station
        )
        if monitor.is_batch_full:
            yield drain_period_output()
    for partition in range(reader.partition_count):
        monitor.finish_partition(partition)
    yield drain_period_output()
