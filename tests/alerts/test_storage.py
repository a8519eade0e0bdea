from pathlib import Path

import pytest
from sqlalchemy import select

from airproof.alerts.feed_status import FeedStatusTracker
from airproof.alerts.rules import AlertRules, read_rules
from airproof.alerts.storage import store_new_alerts
from airproof.alerts.verdicts import build_mention_alert
from airproof.errors import AirproofError
from airproof.schemas.airtime import HOUR, MINUTE
from airproof.store.alerts import DeliveryFailure, read_due_alerts, read_latest_feed_alerts, record_attempts
from airproof.store.database import connect_database
from airproof.store.tables import alerts


@pytest.fixture
def connection(db_url):
    with connect_database(db_url).begin() as connection:
        yield connection


@pytest.fixture
def parse_rules(tmp_path):
    def parse_text(text):
        (tmp_path / "rules.toml").write_text(text)
        return read_rules(tmp_path / "rules.toml")

    return parse_text


@pytest.fixture
def build_mention(build_verdict):
    return lambda *arguments, **fields: build_mention_alert(build_verdict(*arguments, **fields), MINUTE)


@pytest.fixture
def build_outage(build_heartbeat):
    """Return a function that builds a silence alert and its recovery alert."""

    def build_alerts(start, station="5FM"):
        feed_status = FeedStatusTracker(MINUTE)
        heartbeats = (
            build_heartbeat(start + 100, start, 100, station),
            build_heartbeat(start + 200, start + 200, 0, station),
        )
        return [alert for heartbeat_message in heartbeats for alert in feed_status.process_heartbeat(heartbeat_message)]

    return build_alerts


def read_column(connection, column):
    return connection.scalars(select(alerts.c[column]).order_by(alerts.c.happened_at, alerts.c.station)).all()


def test_one_alert_an_airing_however_the_verdicts_are_batched_or_repeated(connection, build_mention):
    raised = [
        build_mention(50),
        build_mention(70),
        build_mention(110),
        build_mention(111),
        build_mention(120, "other"),
        build_mention(125, station="Z"),
    ]
    assert [store_new_alerts(connection, [alert], AlertRules(), True, 0) for alert in raised[:3]] == [1, 0, 0]
    assert store_new_alerts(connection, raised, AlertRules(), True, 0) == 3
    assert store_new_alerts(connection, raised[::-1], AlertRules(), True, 0) == 0
    assert read_column(connection, "id") == [alert.id for alert in (raised[0], *raised[3:])]


def test_a_limit_counts_each_station_and_kind_and_a_recovery_follows_its_outage(
    connection, parse_rules, build_mention, build_outage
):
    limited = parse_rules('[[rule]]\nlimit = 1\nper = "1 h"')
    store_new_alerts(
        connection, [build_mention(0), build_mention(100, station="Z"), *build_outage(200)], limited, True, 0
    )
    store_new_alerts(connection, [build_mention(500), *build_outage(600)], limited, True, HOUR - 1)
    store_new_alerts(connection, [build_mention(900)], limited, True, HOUR)
    assert read_column(connection, "delivery") == ["waiting"] * 4 + ["limited"] * 3 + ["waiting"]
    assert [alert.kind for alert in read_latest_feed_alerts(connection)] == ["returned"]


def test_rules_filter_alerts_but_keywords_do_not_hide_a_silent_feed(
    connection, parse_rules, build_mention, build_outage
):
    narrow = parse_rules(
        '[[rule]]\nkeywords = "ACME"\nstations = ["5 fm"]\n[[rule]]\nkinds = "mention"\nadvertisers = "Zed"'
    )
    raised = [
        build_mention(0),
        build_mention(1, "other"),
        build_mention(2, station="Z"),
        build_mention(3, "z", "Z", advertiser="zed"),
    ]
    store_new_alerts(connection, [*raised, *build_outage(100), *build_outage(100, "Z")], narrow, False, 0)
    assert read_column(connection, "rule") == ["rule 1", "rule 2", "rule 1", None]
    assert set(read_column(connection, "station")[2:]) == {"5FM"}
    assert read_due_alerts(connection, HOUR, 10) == []


def test_a_kind_is_on_until_it_is_turned_off(parse_rules, build_mention, build_outage):
    strict_rules = parse_rules('[[rule]]\nkinds = ["mention"]\nlabels = ["Advert"]\nmin_probability = 0.8')
    assert strict_rules.find_rule(build_outage(0)[0])
    assert strict_rules.find_rule(build_mention(0, label="advert"))
    assert not strict_rules.find_rule(build_mention(0, label="news"))
    assert not strict_rules.find_rule(build_mention(0, label="advert", probability=0.7))
    assert not parse_rules('off = ["silent"]').find_rule(build_outage(0)[0])


def test_the_rules_in_the_manual(parse_rules, build_mention):
    manual = (Path(__file__).parents[2] / "docs" / "alerts.md").read_text()
    example = parse_rules(manual.partition("<<'END'")[2].partition("END")[0])
    assert example.find_rule(build_mention(0, advertiser="Great Day Cereals")).limit == 10
    assert example.find_rule(build_mention(0)) is None


def test_a_return_is_never_sent_before_its_silence_however_long_the_receiver_is_down(connection, build_outage):
    silent, returned = build_outage(0)
    store_new_alerts(connection, [silent, returned], AlertRules(), True, 0)
    record_attempts(connection, [], [DeliveryFailure(silent.id, "HTTP 503", HOUR)], 0)
    assert read_due_alerts(connection, HOUR - 1, 10) == []
    assert read_due_alerts(connection, HOUR, 10) == [(silent, 1)]
    record_attempts(connection, [silent.id], [], HOUR)
    assert read_due_alerts(connection, HOUR, 10) == [(returned, 0)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[[rule]]\nkeyword = "a"', "unknown field `keyword`"),
        ('[[rule]]\nkinds = ["mentions"]', "rule 1: 'mentions' is not one of mention, silent"),
        ('[[rule]]\nname = "slow"\nper = "soon"', "slow: 'soon' is not a duration"),
        ("[[rule]\n", "line 1"),
    ],
)
def test_an_error_in_the_rules_is_named(parse_rules, text, message):
    with pytest.raises(AirproofError, match=f"rules.toml: .*{message}"):
        parse_rules(text)


@pytest.mark.parametrize(
    ("text", "expected_stations"),
    [
        ("", ["5FM", "Z"]),
        ('[[rule]]\nkinds = "silent"\nstations = "Z"', ["Z"]),
        ('off = ["silent"]', []),
        ('off = ["no_signal"]', []),
        ('off = ["silent"]\n[[rule]]\nkinds = "no_signal"\nstations = "5FM"', ["5FM"]),
    ],
)
def test_no_signal_follows_the_rules_for_silent_unless_named(
    connection, parse_rules, build_heartbeat, text, expected_stations
):
    feed_status = FeedStatusTracker(MINUTE)
    for station in ("5FM", "Z"):
        heartbeats = (
            build_heartbeat(30, 10, station=station, no_signal_since=10),
            build_heartbeat(60, 55, station=station),
        )
        store_new_alerts(
            connection,
            [alert for heartbeat_message in heartbeats for alert in feed_status.process_heartbeat(heartbeat_message)],
            parse_rules(text),
            True,
            0,
        )
    assert read_column(connection, "station") == expected_stations * 2
    assert [alert.kind for alert, _ in read_due_alerts(connection, 0, 10)] == ["no_signal"] * len(expected_stations)


def test_silence_and_signal_loss_are_restored_separately(connection, build_heartbeat):
    store_new_alerts(
        connection,
        FeedStatusTracker(MINUTE).process_heartbeat(build_heartbeat(200, 10, 100, no_signal_since=10)),
        AlertRules(),
        True,
        0,
    )
    assert {alert.kind for alert in read_latest_feed_alerts(connection)} == {"silent", "no_signal"}
