"""Alerts derived from heartbeats: a silent feed, a lost signal, and recovery from each.

The monitor counts a silence only while it is running and has read all that there is, and says so in each heartbeat.
Nothing here reads a clock, so a backlog gives the alerts that would have been given live, and no others.
"""

from collections.abc import Sequence
from typing import Any

from airproof.alerts.verdicts import format_utc_time
from airproof.kafka.assignment import RETIRE_SECONDS
from airproof.reports.finding_rows import format_duration
from airproof.schemas.airtime import HOUR, MINUTE, SECOND, AirTime, format_iso, from_datetime
from airproof.schemas.alerts import FEED_KINDS, SIGNAL_KINDS, Alert, AlertKind, compute_alert_id
from airproof.schemas.announcements import Heartbeat
from airproof.text.names import fold_name

_MAX_HEARTBEAT_INTERVAL = MINUTE


class FeedStatusTracker:
    def __init__(self, silent_after: int) -> None:
        self._silent_after = silent_after
        self._feed_alerts: dict[str, Alert] = {}
        self._signal_alerts: dict[str, Alert] = {}
        self._heartbeats: dict[str, Heartbeat] = {}
        self._caught_up_period: tuple[AirTime, AirTime] | None = None
        """The period during which the monitor is known to have been running with no backlog."""

    def restore_alerts(self, alerts: Sequence[Alert]) -> None:
        """Resume from each station's latest stored alerts about its feed and its signal."""
        self._feed_alerts = {alert.station: alert for alert in alerts if alert.kind in FEED_KINDS}
        self._signal_alerts = {alert.station: alert for alert in alerts if alert.kind in SIGNAL_KINDS}

    def process_heartbeat(self, heartbeat: Heartbeat) -> list[Alert]:
        sent_at = from_datetime(heartbeat.sent_at)
        self._record_heartbeat(heartbeat, sent_at)
        listened_until, last_word = (
            at and format_iso(from_datetime(at)) for at in (heartbeat.listened_until, heartbeat.last_word_at)
        )
        details = {"noticed_at": format_iso(sent_at), "listened_until": listened_until, "last_word_at": last_word}
        return self._check_signal(heartbeat, sent_at, details) + self._check_silence(heartbeat, sent_at, details)

    def _check_signal(self, heartbeat: Heartbeat, sent_at: AirTime, details: dict[str, Any]) -> list[Alert]:
        """Return an alert if `no_signal_since` has been set or cleared since the station's last signal alert."""
        station, last = heartbeat.station, self._signal_alerts.get(heartbeat.station)
        if last and details["noticed_at"] <= last.details["noticed_at"]:  # Read again after a crash.
            return []
        earliest = last.happened_at + 1 if last else 0  # Delivery and restarts order these alerts by `happened_at`.
        if last and last.kind is AlertKind.NO_SIGNAL:
            if heartbeat.no_signal_since or not _has_advanced(heartbeat, details, last):
                return []
            at = max(from_datetime(heartbeat.listened_until or heartbeat.sent_at), earliest)
            text = f"{station} has a signal again; it was lost at {format_utc_time(last.happened_at)}"
            kind, details = AlertKind.SIGNAL_RETURNED, {**details, "silence_id": last.id}
        elif heartbeat.no_signal_since:
            at = max(from_datetime(heartbeat.no_signal_since), earliest)
            lost_at = format_utc_time(from_datetime(heartbeat.no_signal_since))
            text = f"{station} has had no signal since {lost_at}: check its receiver"
            kind = AlertKind.NO_SIGNAL
        else:
            return []
        self._signal_alerts[station] = Alert(compute_alert_id(kind, station, sent_at), kind, station, at, text, details)
        return [self._signal_alerts[station]]

    def _check_silence(self, heartbeat: Heartbeat, sent_at: AirTime, details: dict[str, Any]) -> list[Alert]:
        station, quiet_duration, last_alert = (
            heartbeat.station,
            round(heartbeat.quiet_seconds * SECOND),
            self._feed_alerts.get(heartbeat.station),
        )
        if last_alert and details["noticed_at"] <= last_alert.details["noticed_at"]:  # Read again after a crash.
            return []
        since = max(sent_at - quiet_duration, last_alert.happened_at + 1 if last_alert else 0)
        alerts = []
        if last_alert and last_alert.kind is AlertKind.SILENT and _has_advanced(heartbeat, details, last_alert):
            text = f"{station} is back after {format_duration(since - last_alert.happened_at)} of silence"
            recovery_details = {**details, "silence_id": last_alert.id}
            last_alert = Alert(
                compute_alert_id(AlertKind.RETURNED, last_alert.id),
                AlertKind.RETURNED,
                station,
                since,
                text,
                recovery_details,
            )
            alerts.append(last_alert)
            since += 1
        if quiet_duration >= self._silent_after and not (last_alert and last_alert.kind is AlertKind.SILENT):
            text = (
                f"{station} has been silent since {format_utc_time(since)}"
                + ", when its recording ended" * heartbeat.ended
            )
            last_alert = Alert(
                compute_alert_id(AlertKind.SILENT, station, sent_at), AlertKind.SILENT, station, since, text, details
            )
            alerts.append(last_alert)
        if last_alert:
            self._feed_alerts[station] = last_alert
        return alerts

    def get_silent_until(self, station: str) -> AirTime | None:
        """Return the time up to which no words are in transit, if `station` is silent or unknown."""
        heartbeat = self._heartbeats.get(fold_name(station))
        if heartbeat and heartbeat.quiet_seconds * SECOND < RETIRE_SECONDS * SECOND - HOUR:
            silent = heartbeat.caught_up and heartbeat.quiet_seconds * SECOND >= self._silent_after
            return from_datetime(heartbeat.sent_at) if silent else None
        if self._caught_up_period and self._caught_up_period[1] - self._caught_up_period[0] >= _MAX_HEARTBEAT_INTERVAL:
            return self._caught_up_period[1] - self._silent_after
        return None

    def _record_heartbeat(self, heartbeat: Heartbeat, sent_at: AirTime) -> None:
        self._heartbeats[fold_name(heartbeat.station)] = heartbeat
        if heartbeat.caught_up:
            since, until = self._caught_up_period or (sent_at, sent_at)
            self._caught_up_period = (
                since if sent_at - until <= _MAX_HEARTBEAT_INTERVAL else sent_at,
                max(until, sent_at),
            )


def _has_advanced(heartbeat: Heartbeat, details: dict[str, Any], outage: Alert) -> bool:
    """Return True if the station has sent data since `outage` was raised."""
    # The message that ends a recording moves `listened_until` too, and does not show that the feed is alive.
    fields = ("last_word_at",) if heartbeat.ended else ("last_word_at", "listened_until")
    return any(details[name] != outage.details[name] for name in fields)
