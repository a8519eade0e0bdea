import random

import pytest

from airproof.alerts.feed_status import FeedStatusTracker
from airproof.alerts.verdicts import FalseHitDetector
from airproof.schemas.airtime import MINUTE, from_datetime


class InMemoryHitCounts(dict):
    def get_counts(self, station, start):
        return self.get((station, start))

    def put_counts(self, station, start, counts):
        self[station, start] = counts


def process_heartbeats(feed_status, *heartbeats):
    return [alert for heartbeat_message in heartbeats for alert in feed_status.process_heartbeat(heartbeat_message)]


def test_silence_and_recovery_are_raised_once_even_when_read_twice(build_heartbeat):
    heartbeats = [
        build_heartbeat(10, 10),
        build_heartbeat(100, 10, 90),
        build_heartbeat(140, 10, 130),
        build_heartbeat(400, 10, 390),
    ]
    heartbeats += [
        build_heartbeat(410, 10, 0),
        build_heartbeat(610, 605),
    ]  # At 410 the station moved to another worker.
    silent, returned = process_heartbeats(FeedStatusTracker(2 * MINUTE), *heartbeats)
    assert silent.text == "5FM has been silent since 2026-03-02 06:00:10 UTC"
    assert returned.text == "5FM is back after 10 min of silence"
    for stored, expected in [([], [silent, returned]), ([silent], [returned]), ([returned], [])]:
        feed_status = FeedStatusTracker(2 * MINUTE)
        feed_status.restore_alerts(stored)
        assert process_heartbeats(feed_status, *heartbeats) == expected


def test_a_backlog_is_not_silence(build_heartbeat):
    """The heartbeats are months old, and in them the monitor is itself hours behind."""
    feed_status = FeedStatusTracker(2 * MINUTE)
    lagging_heartbeats = [build_heartbeat(10_000 + second, 50, caught_up=False) for second in range(0, 600, 10)]
    assert process_heartbeats(feed_status, build_heartbeat(10, 10), *lagging_heartbeats) == []
    assert feed_status.get_silent_until("5FM") is None
    assert feed_status.get_silent_until("Unknown") is None


def test_bookings_can_close_on_a_station_that_is_silent_or_unknown(build_heartbeat):
    feed_status, last = FeedStatusTracker(2 * MINUTE), build_heartbeat(200, 10, 190)
    process_heartbeats(
        feed_status, build_heartbeat(150, 150, station="Live"), last, build_heartbeat(240, 240, station="Live")
    )
    assert feed_status.get_silent_until("5 fm") == from_datetime(last.sent_at)
    assert feed_status.get_silent_until("Live") is None
    assert feed_status.get_silent_until("Unknown") == from_datetime(build_heartbeat(120, 0).sent_at)


@pytest.mark.parametrize(
    ("baseline_rate", "recent_rate", "alert_count"), [(0.25, 0.25, 0), (0.7, 0.7, 0), (0.25, 0.05, 0), (0.25, 0.8, 1)]
)
def test_false_hits_are_measured_against_the_stations_own_past(build_verdict, baseline_rate, recent_rate, alert_count):
    rng, false_hits = random.Random(1), FalseHitDetector(InMemoryHitCounts(), 0.25)

    def process_verdicts(minutes, rate):
        verdicts = (build_verdict(60 * minute, genuine=rng.random() > rate) for minute in minutes)
        return [alert for verdict in verdicts for alert in false_hits.process_verdict(verdict)]

    assert process_verdicts(range(3000), baseline_rate) == []
    assert len(process_verdicts(range(3000, 3060), recent_rate)[:1]) == alert_count


def test_signal_loss_and_recovery_are_raised_once_even_when_read_twice(build_heartbeat):
    heartbeats = [
        build_heartbeat(10, 10),
        build_heartbeat(40, 20, no_signal_since=20),
        build_heartbeat(900, 20, no_signal_since=20),
    ]
    heartbeats += [
        build_heartbeat(910, 20),
        build_heartbeat(930, 925),
        build_heartbeat(940, 935),
    ]  # At 910, the station has sent nothing yet.
    heartbeats += [build_heartbeat(990, 950, no_signal_since=950)]
    alerts = process_heartbeats(FeedStatusTracker(2 * MINUTE), *heartbeats)
    assert [alert.text for alert in alerts] == [
        "5FM has had no signal since 2026-03-02 06:00:20 UTC: check its receiver",
        "5FM has a signal again; it was lost at 2026-03-02 06:00:20 UTC",
        "5FM has had no signal since 2026-03-02 06:15:50 UTC: check its receiver",
    ]
    assert alerts[1].details["silence_id"] == alerts[0].id
    for index, stored in enumerate(alerts):
        feed_status = FeedStatusTracker(2 * MINUTE)
        feed_status.restore_alerts([stored])
        assert process_heartbeats(feed_status, *heartbeats) == alerts[index + 1 :]
