"""Alerts. Each is stored before it is sent, so the table is also the queue of deliveries."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ARRAY, ColumnElement, Connection, Text, any_, bindparam, exists, func, literal, select, update

from airproof.schemas.airtime import AirTime
from airproof.schemas.alerts import FEED_KINDS, SIGNAL_KINDS, Alert, AlertKind, DeliveryStatus
from airproof.store.tables import alert_offsets, alerts
from airproof.store.upsert import upsert_mostly_new, upsert_rows

_FIELDS = ("id", "kind", "station", "happened_at", "text", "details", "keyword", "advertiser")
_FEED_AND_SIGNAL_KINDS = [kind.value for kind in (*FEED_KINDS, *SIGNAL_KINDS)]
_URGENT_KINDS = [kind.value for kind in AlertKind if kind is not AlertKind.MENTION]
_ID_BATCH_SIZE = 10_000


class RoutedAlert(NamedTuple):
    alert: Alert
    rule: str | None
    delivery: DeliveryStatus


class DeliveryFailure(NamedTuple):
    id: str
    error: str
    retry_at: AirTime


def read_known_alerts(connection: Connection, ids: Collection[str]) -> dict[str, tuple[AirTime, DeliveryStatus]]:
    """Return the event time and delivery state of each alert in `ids` that is stored."""
    id_list = list(ids)
    known: dict[str, tuple[AirTime, DeliveryStatus]] = {}
    for start in range(0, len(id_list), _ID_BATCH_SIZE):
        query = select(*alerts.c["id", "happened_at", "delivery"])
        rows = connection.execute(query.where(_match_ids(connection, id_list[start : start + _ID_BATCH_SIZE])))
        known |= {alert_id: (at, DeliveryStatus(delivery)) for alert_id, at, delivery in rows}
    return known


def count_admitted_alerts(connection: Connection, rule: str, since: AirTime) -> dict[tuple[str, str], int]:
    """Return the number of alerts that `rule` has not rate-limited after `since`, by kind and station."""
    table = alerts.c
    query = select(table.kind, table.station, func.count()).group_by(table.kind, table.station)
    query = query.where(table.raised_at > since, table.rule == rule, table.delivery != DeliveryStatus.LIMITED.value)
    return {(kind, station): count for kind, station, count in connection.execute(query)}


def write_alerts(connection: Connection, routed_alerts: Sequence[RoutedAlert], at: AirTime) -> None:
    rows = [
        (
            *(alert.id, alert.kind.value, alert.station, alert.happened_at, alert.text, alert.details, alert.keyword),
            *(alert.advertiser, at, rule, delivery.value, 0, at),
        )
        for alert, rule, delivery in routed_alerts
    ]
    columns = (*_FIELDS, "raised_at", "rule", "delivery", "attempts", "due_at")
    waiting = [
        row for row, routed in zip(rows, routed_alerts, strict=True) if routed.delivery is DeliveryStatus.WAITING
    ]
    not_waiting = [
        row[:-1]
        for row, routed in zip(rows, routed_alerts, strict=True)
        if routed.delivery is not DeliveryStatus.WAITING
    ]
    upsert_mostly_new(connection, alerts, columns, waiting)
    upsert_mostly_new(connection, alerts, columns[:-1], not_waiting)


def read_due_alerts(connection: Connection, at: AirTime, limit: int) -> list[tuple[Alert, int]]:
    """Return up to `limit` alerts that are due at `at`, each with its attempt count. Mentions come last.

    An alert about a feed or its signal waits until the station's earlier ones are delivered.
    """
    table, earlier = alerts.c, alerts.alias().c
    has_earlier_pending = exists().where(
        earlier.kind.in_(_FEED_AND_SIGNAL_KINDS),
        earlier.station == table.station,
        earlier.happened_at < table.happened_at,
        earlier.due_at.is_not(None),
    )
    due = select(table.attempts, *table[_FIELDS]).where(table.due_at <= at).order_by(table.due_at)
    urgent = due.where(table.kind.in_(_URGENT_KINDS), ~(table.kind.in_(_FEED_AND_SIGNAL_KINDS) & has_earlier_pending))
    # Two queries, because one that ordered by kind would sort the whole backlog of mentions.
    rows = list(connection.execute(urgent.limit(limit)))
    rows += connection.execute(due.where(table.kind == AlertKind.MENTION.value).limit(limit - len(rows)))
    return [(_build_alert(*row), attempts) for attempts, *row in rows]


def record_attempts(
    connection: Connection, delivered: Sequence[str], failures: Sequence[DeliveryFailure], at: AirTime
) -> None:
    statement = update(alerts).values(attempts=alerts.c.attempts + 1)
    if delivered:
        values = {"delivery": DeliveryStatus.DELIVERED.value, "delivered_at": at, "due_at": None, "error": None}
        connection.execute(statement.where(_match_ids(connection, delivered)).values(values))
    if failures:
        rows = [{"failed": failure.id, "error": failure.error, "due_at": failure.retry_at} for failure in failures]
        connection.execute(statement.where(alerts.c.id == bindparam("failed"), alerts.c.due_at.is_not(None)), rows)


def read_latest_feed_alerts(connection: Connection) -> list[Alert]:
    """Return each station's latest alert of `FEED_KINDS`, and its latest of `SIGNAL_KINDS`."""
    table = alerts.c
    subject = (table.station, table.kind.in_([kind.value for kind in SIGNAL_KINDS]))
    rank = func.row_number().over(partition_by=subject, order_by=table.happened_at.desc()).label("rank")
    ranked = select(*table[_FIELDS], rank).where(table.kind.in_(_FEED_AND_SIGNAL_KINDS)).subquery().c
    return [_build_alert(*row) for row in connection.execute(select(*ranked[_FIELDS]).where(ranked.rank == 1))]


def read_offsets(connection: Connection, group: str) -> dict[int, int]:
    """Return, by partition, the offset after the last message whose alerts are stored."""
    query = select(*alert_offsets.c["partition", "next_offset"]).where(alert_offsets.c.consumer_group == group)
    return dict(connection.execute(query).tuples().all())


def write_offsets(connection: Connection, group: str, offsets: Mapping[int, int]) -> None:
    rows = [(group, *partition_offset) for partition_offset in sorted(offsets.items())]
    upsert_rows(connection, alert_offsets, ("consumer_group", "partition", "next_offset"), rows)


def _match_ids(connection: Connection, ids: Sequence[str]) -> ColumnElement[bool]:
    """Return the condition that the ID is in `ids`. Postgres gets one array, so the statement text is constant."""
    if connection.dialect.name == "postgresql":
        return alerts.c.id == any_(literal(ids, ARRAY(Text)))
    return alerts.c.id.in_(ids)


def _build_alert(alert_id: str, kind: str, *rest: Any) -> Alert:
    return Alert(alert_id, AlertKind(kind), *rest)
