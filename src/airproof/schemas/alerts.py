"""An alert, and the status of its delivery."""

from enum import StrEnum
from hashlib import sha256
from typing import Any

import msgspec
from msgspec import Struct, field

from airproof.schemas.airtime import AirTime


class AlertKind(StrEnum):
    MENTION = "mention"
    SILENT = "silent"
    RETURNED = "returned"
    NO_SIGNAL = "no_signal"
    SIGNAL_RETURNED = "signal_returned"
    FALSE_HITS = "false_hits"
    SPOTS_SHORT = "spots_short"
    FAULT = "fault"
    """Alerting itself is impaired. No rule suppresses it."""


FEED_KINDS = (AlertKind.SILENT, AlertKind.RETURNED)
SIGNAL_KINDS = (AlertKind.NO_SIGNAL, AlertKind.SIGNAL_RETURNED)
RECOVERY_KINDS = (AlertKind.RETURNED, AlertKind.SIGNAL_RETURNED)
"""Each ends the outage whose alert is `details["silence_id"]`."""


class DeliveryStatus(StrEnum):
    WAITING = "waiting"
    DELIVERED = "delivered"
    LIMITED = "limited"
    """Suppressed by its rule's rate limit."""
    STORED = "stored"
    """Raised while there was no webhook."""


class Alert(Struct, gc=False):
    """Its `id` is derived from the event, so raising it again is idempotent."""

    id: str
    kind: AlertKind
    station: str
    happened_at: AirTime
    text: str
    details: dict[str, Any] = {}
    keyword: str | None = None
    advertiser: str | None = None
    duplicate_ids: tuple[str, ...] = field(default=(), name="rivals")
    """The ids of alerts that make this one a duplicate, if they happened within `deduplication_period` of it."""
    deduplication_period: int = field(default=0, name="once_within")

    @classmethod
    def create_deduplicated(
        cls, period: int, kind: AlertKind, station: str, subject: str, at: AirTime, text: str, **fields: Any
    ) -> "Alert":
        """Create an alert that suppresses the others on `subject` within `period` of it.

        Two stored alerts are more than `period` apart, so each time bucket of that length holds at most one. The id is
        the bucket's, and duplicates are looked up by the ids of the two adjacent buckets.
        """
        previous_id, own_id, next_id = (
            compute_alert_id(kind, station, subject, period, at // period + step) for step in (-1, 0, 1)
        )
        return cls(
            own_id, kind, station, at, text, duplicate_ids=(previous_id, next_id), deduplication_period=period, **fields
        )


def compute_alert_id(*parts: str | int | None) -> str:
    return sha256(msgspec.json.encode(parts)).hexdigest()[:32]
