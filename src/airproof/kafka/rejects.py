"""Find the stations that a rejected record may belong to, so that its air time is not coverage."""

from collections.abc import Collection, Mapping

import msgspec
from confluent_kafka import Message as Record

from airproof.kafka.cluster import decode_key


class _StationField(msgspec.Struct):
    station: str


def find_affected_stations(record: Record, stations: Mapping[int, Collection[str]]) -> list[tuple[int, str]]:
    """Return each partition and station that may have lost the rejected `record`.

    `stations` has the station names of each partition. A record with no key can be on any partition, so the station
    that it names is looked for in all. A record that names no station may be that of any in its own partition.
    """
    key, own_partition = decode_key(record), record.partition() or 0
    try:
        name = msgspec.json.decode(record.value() or b"", type=_StationField).station
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        name = None
    matches = [
        (partition, station) for partition, names in stations.items() for station in {name, key} if station in names
    ]
    if matches or (key and name == key):
        return [(partition, station) for partition, station in matches if station]
    return [(own_partition, station) for station in stations.get(own_partition, ())]
