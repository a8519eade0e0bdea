"""Read the stored alerts."""

from typing import Any, TypeAlias

from sqlalchemy import Engine

from airproof.schemas.airtime import AirTime
from airproof.store.activity import read_alerts_page
from airproof.text.urls import redact_row, redact_text

AlertKey: TypeAlias = tuple[AirTime, str]
"""An alert's `raised_at` and `id`."""


def read_alert_page(
    engine: Engine, after: AlertKey | None, limit: int, include_mentions: bool
) -> tuple[list[dict[str, Any]], AlertKey | None]:
    """Return up to `limit` alerts, newest first and with URLs redacted, and the next page's `after` if there is one."""
    with engine.connect() as connection:
        rows = read_alerts_page(connection, after, limit + 1, include_mentions)
    alerts = [
        {**row._mapping, "text": redact_text(row.text), "details": redact_row(row.details)} for row in rows[:limit]
    ]
    return alerts, (rows[limit - 1].raised_at, rows[limit - 1].id) if rows[limit:] else None
