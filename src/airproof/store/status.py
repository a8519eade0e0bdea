"""Read the operational status: stations, partitions, notices and rejected records."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Engine, Select, func, select

from airproof.schemas.airtime import HOUR, AirTime, get_current_time
from airproof.schemas.verdicts import LIVE
from airproof.store.tables import checkpoints, notices, rejects, spans, stations
from airproof.store.verdicts import stream_rows

Rows = Iterator[dict[str, Any]]


def read_stations(engine: Engine) -> Rows:
    of_station = (
        (spans.c.run == LIVE)
        & (spans.c.station == stations.c.station)
        & (spans.c.started_at <= get_current_time() + HOUR)
    )
    listened_until = select(func.max(spans.c.ended_at)).where(of_station, ~spans.c.no_signal).scalar_subquery()
    latest = select(spans.c.no_signal).where(of_station).order_by(spans.c.ended_at.desc(), spans.c.no_signal).limit(1)
    query = select(stations, listened_until.label("listened_until"), latest.scalar_subquery().label("no_signal"))
    return _stream_dicts(engine, query.order_by(stations.c.station))


def read_partitions(engine: Engine) -> Rows:
    table = checkpoints.c
    of_partition = (rejects.c.topic == table.topic) & (rejects.c.partition == table.partition)
    rejected = select(func.count()).where(of_partition).scalar_subquery().label("rejects")
    keys = table["consumer_group", "topic", "partition"]
    return _stream_dicts(engine, select(*keys, *table["next_offset", "lag", "saved_at"], rejected).order_by(*keys))


def read_notices(engine: Engine, since: AirTime) -> Rows:
    """Return the notices from `since`, newest first."""
    query = select(*notices.c["noticed_at", "trouble", "subject", "detail"]).where(notices.c.noticed_at >= since)
    return _stream_dicts(engine, query.order_by(notices.c.noticed_at.desc()))


def read_rejects(engine: Engine) -> Rows:
    table = rejects.c
    query = select(*table["rejected_at", "topic", "partition", "reason", "payload"], table.kafka_offset.label("offset"))
    return _stream_dicts(engine, query.order_by(table.topic, table.partition, table.kafka_offset), 20)


def _stream_dicts(engine: Engine, query: Select[*tuple[Any, ...]], batch_size: int = 2000) -> Rows:
    return (row._asdict() for row in stream_rows(engine, query, batch_size))
