"""Find the stations whose messages arrive on two partitions, as they do when producers hash keys differently."""

import time
from collections.abc import Iterator, Mapping, Set

from airproof.kafka.sink import TransactionalSink
from airproof.schemas.notices import Notice, NoticeType
from airproof.stream.snapshots import read_station_names


class SplitDetector:
    """Looks for each new station in the other partitions, those of other workers included.

    A station is added to `new_stations` after its first checkpoint. So of two workers that both get it, at least one
    finds it in the other's checkpoint.
    """

    def __init__(self, sink: TransactionalSink, interval_seconds: float) -> None:
        self._sink, self._interval_seconds = sink, interval_seconds
        self.new_stations: set[str] = set()
        self.due_at = 0.0
        """When the checkpoints may be read again, on the monotonic clock."""

    def check_stations(self, own_stations: Mapping[int, Set[str]]) -> list[Notice]:
        """Return the notices for `new_stations`, and clear it. `own_stations` is keyed by partition."""
        if not self.new_stations:
            return []
        sink = self._sink
        states = sink.run_transaction(
            lambda connection: sink.checkpoints.read_other_states(connection, list(own_stations))
        )
        others = {partition: read_station_names(state) for partition, state in states.items()}
        new_stations, self.new_stations = self.new_stations, set()
        self.due_at = time.monotonic() + self._interval_seconds
        return list(_describe_splits(new_stations, {**others, **own_stations}))


def _describe_splits(new_stations: Set[str], stations: Mapping[int, Set[str]]) -> Iterator[Notice]:
    partitions: dict[str, list[int]] = {}
    for partition, names in sorted(stations.items()):
        for name in names & new_stations:
            partitions.setdefault(name, []).append(partition)
    for name, numbers in partitions.items():
        if len(numbers) > 1:
            detail = (
                f"its messages are on partitions {' and '.join(map(str, numbers))}, so a phrase across them is missed; "
                "unless the station has just moved, give all its producers the partitioner murmur2_random"
            )
            yield Notice(NoticeType.STATION_SPLIT, name, detail)
