"""Alerts derived from verdicts: a genuine mention, and a rise in a station's false-hit rate."""

from collections.abc import Sequence
from math import sqrt
from typing import Any, Protocol

from airproof.schemas.airtime import DAY, HOUR, MINUTE, AirTime, from_datetime, to_datetime
from airproof.schemas.alerts import Alert, AlertKind
from airproof.schemas.announcements import VerdictAnnouncement
from airproof.text.urls import redact_row

WINDOW_DURATION = 15 * MINUTE
BASELINE_DURATION = 7 * DAY
RECENT_DURATION = 6 * HOUR

_MIN_RECENT_HITS, _MIN_BASELINE_HITS = 20, 50
_STANDARD_ERRORS = 4.0
_FLUSH_SIZE = 10
_DETAIL_FIELDS = (
    "probability",
    "needs_review",
    "provisional",
    "label",
    "excerpt",
    "model",
    "audio_url",
    "audio_offset",
)


def build_mention_alert(verdict: VerdictAnnouncement, spot_length: int) -> Alert:
    """Build the alert for a genuine verdict. Mentions within `spot_length` are deduplicated."""
    advertiser_suffix = f" ({verdict.advertiser})" if verdict.advertiser else ""
    suffix = ", needs review" if verdict.needs_review else ""
    at = from_datetime(verdict.aired_at)
    subject = f"{verdict.keyword}{advertiser_suffix}"
    text = f"{subject} was mentioned on {verdict.station} at {format_utc_time(at)}{suffix}: “{verdict.excerpt}”"
    details = {"verdict_id": verdict.id, **{name: getattr(verdict, name) for name in _DETAIL_FIELDS}}
    fields = {"details": redact_row(details), "keyword": verdict.keyword, "advertiser": verdict.advertiser}
    return Alert.create_deduplicated(
        spot_length, AlertKind.MENTION, verdict.station, verdict.keyword, at, text, **fields
    )


def format_utc_time(at: AirTime) -> str:
    return f"{to_datetime(at):%Y-%m-%d %H:%M:%S} UTC"


class HitCountStore(Protocol):
    """Each station's hit and false-hit counts, keyed by the start of a window of `WINDOW_DURATION`."""

    def get_counts(self, station: str, start: AirTime) -> Sequence[int] | None: ...

    def put_counts(self, station: str, start: AirTime, counts: Sequence[int]) -> None: ...


class FalseHitDetector:
    """Compares a station's share of false hits in its latest windows with its share in the week before them."""

    def __init__(self, store: HitCountStore, min_increase: float) -> None:
        self._store, self._min_increase = store, min_increase
        self._pending_counts: dict[str, tuple[AirTime, int, int]] = {}

    def process_verdict(self, verdict: VerdictAnnouncement) -> list[Alert]:
        """Count `verdict`. Counts are buffered, because each write to a Faust table is a Kafka message."""
        station, at = verdict.station, from_datetime(verdict.aired_at)
        latest, hit_count, false_count = self._pending_counts.get(station, (at, 0, 0))
        alerts = []
        if latest // WINDOW_DURATION != at // WINDOW_DURATION:
            alerts, hit_count, false_count = self.flush_counts(station), 0, 0
        self._pending_counts[station] = at, hit_count + 1, false_count + (verdict.verdict == "false")
        return alerts + self.flush_counts(station) if hit_count + 1 >= _FLUSH_SIZE else alerts

    def flush_counts(self, station: str) -> list[Alert]:
        """Add the station's buffered counts to their window, and test its false-hit rate."""
        if station not in self._pending_counts:
            return []
        at, hit_count, false_count = self._pending_counts[station]
        start = at - at % WINDOW_DURATION
        stored_counts = self._store.get_counts(station, start) or (0, 0)
        self._store.put_counts(station, start, (stored_counts[0] + hit_count, stored_counts[1] + false_count))
        del self._pending_counts[station]
        return self._detect_rate_increase(station, start, at)

    def _detect_rate_increase(self, station: str, start: AirTime, at: AirTime) -> list[Alert]:
        get_counts = self._store.get_counts
        windows = [
            (age, counts)
            for age in range(0, BASELINE_DURATION, WINDOW_DURATION)
            if (counts := get_counts(station, start - age))
        ]
        all_hits, all_false = (sum(counts[part] for _, counts in windows) for part in (0, 1))
        hit_count = false_count = 0
        for age, counts in windows:
            hit_count, false_count = hit_count + counts[0], false_count + counts[1]
            baseline_count = all_hits - hit_count
            if age >= RECENT_DURATION or baseline_count < _MIN_BASELINE_HITS:
                break
            rate, baseline_rate, pooled_rate = (
                false_count / hit_count,
                (all_false - false_count) / baseline_count,
                all_false / all_hits,
            )
            standard_error = sqrt(pooled_rate * (1 - pooled_rate) * (1 / hit_count + 1 / baseline_count))
            if hit_count >= _MIN_RECENT_HITS and rate - baseline_rate >= max(
                self._min_increase, _STANDARD_ERRORS * standard_error
            ):
                text = (
                    f"{rate:.0%} of the last {hit_count:,} hits on {station} were false, "
                    f"against {baseline_rate:.0%} before: check its recogniser and the model"
                )
                details: dict[str, Any] = {
                    "hits": hit_count,
                    "rate": round(rate, 3),
                    "usual_rate": round(baseline_rate, 3),
                }
                return [
                    Alert.create_deduplicated(
                        RECENT_DURATION, AlertKind.FALSE_HITS, station, "", at, text, details=details
                    )
                ]
        return []
