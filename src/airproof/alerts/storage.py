"""Apply rules, deduplication and rate limits to raised alerts, in the transaction that stores them."""

import logging
from collections.abc import Sequence

from sqlalchemy import Connection

from airproof.alerts.rules import AlertRule, AlertRules
from airproof.logs import log_event
from airproof.schemas.airtime import AirTime
from airproof.schemas.alerts import RECOVERY_KINDS, Alert, DeliveryStatus
from airproof.store.alerts import RoutedAlert, count_admitted_alerts, read_known_alerts, write_alerts


def store_new_alerts(
    connection: Connection, raised: Sequence[Alert], rules: AlertRules, has_webhook: bool, at: AirTime
) -> int:
    """Store the new alerts of `raised`, and return their count. It is idempotent."""
    matched = [(alert, rule) for alert in raised if (rule := _find_rule_or_default(alert, rules))]
    outage_ids = {alert.details["silence_id"] for alert, _ in matched if alert.kind in RECOVERY_KINDS}
    known = read_known_alerts(connection, outage_ids.union(*((alert.id, *alert.duplicate_ids) for alert, _ in matched)))
    counts_by_rule: dict[str, dict[tuple[str, str], int]] = {}
    new_alerts = []
    for alert, rule in matched:
        duplicate_times = (known[duplicate_id][0] for duplicate_id in alert.duplicate_ids if duplicate_id in known)
        if alert.id in known or any(
            abs(other - alert.happened_at) <= alert.deduplication_period for other in duplicate_times
        ):
            continue
        is_limited = False
        if alert.kind in RECOVERY_KINDS:
            if (outage := known.get(alert.details["silence_id"])) is None:
                continue
            is_limited = outage[1] is DeliveryStatus.LIMITED
        elif rule.name and rule.limit is not None:
            if rule.name not in counts_by_rule:
                counts_by_rule[rule.name] = count_admitted_alerts(connection, rule.name, at - rule.per)
            counts, subject = counts_by_rule[rule.name], (alert.kind.value, alert.station)
            counts[subject] = counts.get(subject, 0) + 1
            is_limited = counts[subject] > rule.limit
        delivery = (
            DeliveryStatus.LIMITED if is_limited else DeliveryStatus.WAITING if has_webhook else DeliveryStatus.STORED
        )
        known[alert.id] = alert.happened_at, delivery
        new_alerts.append(RoutedAlert(alert, rule.name, delivery))
    write_alerts(connection, new_alerts, at)
    return len(new_alerts)


def _find_rule_or_default(alert: Alert, rules: AlertRules) -> AlertRule | None:
    try:
        return rules.find_rule(alert)
    except Exception as error:  # An extra alert does less harm than a lost one.
        log_event("rule failed", logging.ERROR, alert=alert.id, reason=repr(error))
        return AlertRule()
