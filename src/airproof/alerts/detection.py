"""Derive alerts from the payload of one verdict-topic message. No payload or failing check raises."""

import logging
from collections.abc import Callable
from functools import partial

import msgspec
from tenacity import Retrying, stop_after_attempt

from airproof.alerts.feed_status import FeedStatusTracker
from airproof.alerts.verdicts import FalseHitDetector, build_mention_alert
from airproof.logs import log_event
from airproof.schemas.airtime import HOUR, get_current_time
from airproof.schemas.alerts import Alert, AlertKind
from airproof.schemas.announcements import Announcement, Heartbeat, decode_announcement
from airproof.schemas.messages import MAX_SECONDS, MAX_STATION_LENGTH, YEARS
from airproof.schemas.notices import RejectedRecord

_call_with_retries = Retrying(stop=stop_after_attempt(3), reraise=True)


class AlertDetector:
    def __init__(self, feed_status: FeedStatusTracker, false_hits: FalseHitDetector, spot_length: int) -> None:
        self._feed_status, self._false_hits, self._spot_length = feed_status, false_hits, spot_length
        self.heartbeat_count = 0

    def process_message(self, partition: int, offset: int, payload: bytes) -> tuple[list[Alert], RejectedRecord | None]:
        """Return the message's alerts, and a rejected record to store if it could not be handled in full."""
        try:
            message = _decode_payload(payload)
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            reason = f"{type(error).__name__}: {error}"  # The repr of a UnicodeDecodeError quotes the payload.
            return _reject_message("could not be read", RejectedRecord(partition, offset, reason[:500], payload), [])
        alerts: list[Alert] = []
        failure = None
        for check in self._build_checks(message):  # One that fails does not stop the others.
            try:
                alerts += _call_with_retries(check)
            except Exception as error:
                failure = error
        if failure:
            return _reject_message(
                "broke a check", RejectedRecord(partition, offset, repr(failure)[:500], payload), alerts
            )
        return alerts, None

    def _build_checks(self, message: Announcement) -> list[Callable[[], list[Alert]]]:
        if isinstance(message, Heartbeat):
            self.heartbeat_count += 1
            return [
                partial(self._feed_status.process_heartbeat, message),
                partial(self._false_hits.flush_counts, message.station),
            ]
        checks: list[Callable[[], list[Alert]]] = []
        if message.verdict == "genuine":
            checks.append(lambda: [build_mention_alert(message, self._spot_length)])
        if not message.provisional:
            checks.append(partial(self._false_hits.process_verdict, message))
        return checks


def build_fault_alert(subject: str, text: str) -> Alert:
    """Build a fault alert, deduplicated to one an hour for each `subject`."""
    return Alert.create_deduplicated(HOUR, AlertKind.FAULT, "", subject, get_current_time(), text)


def _reject_message(problem: str, reject: RejectedRecord, alerts: list[Alert]) -> tuple[list[Alert], RejectedRecord]:
    log_event(
        f"a message {problem}", logging.WARNING, partition=reject.partition, offset=reject.offset, reason=reject.reason
    )
    text = f"A message on the verdict topic {problem}: {reject.reason}. `airproof rejects` lists it and any others."
    return [*alerts, build_fault_alert(problem, text)], reject


def _decode_payload(payload: bytes) -> Announcement:
    """Decode `payload`, and refuse values that the database would refuse: they would block the partition."""
    message: Announcement = decode_announcement(payload)
    if isinstance(message, Heartbeat):
        times = [message.sent_at, message.listened_until, message.last_word_at, message.no_signal_since]
        if not 0 <= message.quiet_seconds <= MAX_SECONDS:
            raise ValueError("`quiet_seconds` is out of range")
    else:
        times = [message.aired_at]
    if any(at and (at.tzinfo is None or not YEARS[0] - 1 <= at.year <= YEARS[-1] + 50) for at in times):
        raise ValueError("a time has no zone, or is out of range")
    if len(message.station) > MAX_STATION_LENGTH:
        raise ValueError("`station` is too long")
    if b"\\u0000" in payload and any("\0" in part for part in msgspec.structs.astuple(message) if type(part) is str):
        raise ValueError("the message holds a NUL character")
    return message
