"""Report the state of stations and consumer groups."""

from typing import Any, NamedTuple

from airproof.kafka.cluster import KafkaCluster
from airproof.schemas.airtime import DAY, get_current_time
from airproof.schemas.coverage import get_station_status
from airproof.services.connections import open_database
from airproof.store.status import read_notices, read_partitions, read_stations

_NOTICE_DAYS = 7


class StatusReport(NamedTuple):
    stations: list[dict[str, Any]]
    partitions: list[dict[str, Any]]
    notices: list[dict[str, Any]]
    """Those of the last `_NOTICE_DAYS` days."""


def read_status(db: str) -> StatusReport:
    """Return the status that `db` records. Each partition's `lag` is that of its last checkpoint."""
    with open_database(db) as engine:
        stations, partitions = list(read_stations(engine)), list(read_partitions(engine))
        notices = list(read_notices(engine, get_current_time() - _NOTICE_DAYS * DAY))
    for station in stations:
        state = get_station_status(station["heard_at"], get_current_time())
        station["state"] = "no_signal" if station.pop("no_signal") and state == "live" else state
    return StatusReport(stations, partitions, notices)


def update_lag(report: StatusReport, cluster: KafkaCluster) -> None:
    """Set each partition's `lag` in `report` from the current end offsets in `cluster`."""
    topics = {name: cluster.describe_topic(name) for name in {row["topic"] for row in report.partitions}}
    for row in report.partitions:
        topic = topics[row["topic"]]
        end_offset = topic.end_offsets.get(row["partition"]) if topic else None
        row["lag"] = None if end_offset is None else max(0, end_offset - (row["next_offset"] or 0))
