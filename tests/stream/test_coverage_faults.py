"""Feeds with repeated `seq` numbers, signal loss, suspect words or corrupt timestamps."""

from datetime import timedelta
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from airproof.reconciliation.coverage import ALWAYS, Coverage
from airproof.schemas.bookings import Slot, Terms
from airproof.schemas.messages import Word
from airproof.schemas.notices import NoticeType
from airproof.stream.sequence import MAX_DIGESTS
from airproof.text.matcher import Matcher
from tests.broadcasts import STARTED_AT, T0, build_message, build_recording, interleave_messages
from tests.stream.test_monitor import (
    FILLER,
    collect_output,
    create_monitor,
    get_covered_periods,
    get_hits,
    pack_windows,
)


def measure_slot(messages, start, end):
    """Return a slot from `start` to `end` seconds, measured against the coverage of `messages`."""
    coverage = Coverage(collect_output(messages).spans, Terms())
    slot = Slot(SimpleNamespace(length=None), None, T0 + start * 1000, T0 + end * 1000, 0, 0)
    coverage.measure_slots([slot], dict.fromkeys(coverage.watchlists, (ALWAYS,)))
    return slot


def build_heartbeats(start, end, **fields):
    return [build_message("", until=until, **fields) for until in range(start + 10, end + 1, 10)]


def mark_suspect(message):
    return replace(message, words=[replace(word, suspect=True) for word in message.words])


def number_messages(messages):
    return [replace(message, seq=seq) for seq, message in enumerate(messages)]


@pytest.mark.parametrize("order", ["alternating", "one after the other"])
def test_two_recognisers_with_one_started_at_are_both_scored_in_full(order):
    first = build_recording("a", 300, seed=1)
    second = replace(first, words=[replace(word, word=word.word.upper()) for word in first.words])
    messages = (
        interleave_messages([first, second], 7)
        if order == "alternating"
        else [*first.iter_messages(7), *second.iter_messages(7)]
    )
    expected = collect_output(first.iter_messages(7)).verdicts + collect_output(second.iter_messages(7)).verdicts
    assert pack_windows(collect_output(messages).verdicts) == pack_windows(expected)
    assert pack_windows(collect_output(messages + messages).verdicts) == pack_windows(expected)


def test_a_second_recogniser_that_joins_late_gets_a_notice_and_breaks_no_phrase():
    first = number_messages(
        [build_message("la la la", at) for at in range(0, 100, 2)]
        + [build_message("a great", 100), build_message("day", 101)]
    )
    second = number_messages([build_message("disney la", 100), build_message("la", 101)])
    output = collect_output([*first[:-1], second[0], first[-1], second[1]])
    assert sorted(get_hits(output)) == [("disney", 100_000), ("great day", 100_500)]
    assert [notice.notice_type for notice in output.notices] == [NoticeType.RESTARTED, NoticeType.SECOND_FEED]


def test_a_restart_after_opening_heartbeats_loses_no_word():
    first = number_messages([*build_heartbeats(0, 300), build_message("la", 300)])
    second = number_messages([build_message("disney", at) for at in range(30)])
    assert len(collect_output(first + second).verdicts) == 30


def test_a_message_that_differs_in_one_inner_word_is_no_repeat():
    messages = number_messages([build_message(FILLER, 15 * index) for index in range(40)])
    changed = build_message("la " * 15 + "disney " + "la " * 14, 450, seq=30)
    assert get_hits(collect_output([*messages, changed])) == [("disney", 457_500)]


def test_digests_are_bounded_and_recognise_every_recent_repeat():
    monitor, messages = create_monitor(), number_messages(build_heartbeats(0, 30 * MAX_DIGESTS))
    assert all(map(monitor.process_message, messages))
    assert not any(map(monitor.process_message, messages[-MAX_DIGESTS::97]))
    assert len(monitor.snapshot_partition(0)) < 5 * MAX_DIGESTS


def test_a_late_message_does_not_cover_a_lost_one_after_it():
    messages = number_messages([build_message("la", 10 * index, until=10 * index + 10) for index in range(7)])
    delivered = [messages[index] for index in (0, 5, 1, 2, 3, 6)]
    assert not any(start < 45_000 < end for start, end in get_covered_periods(collect_output(delivered)))


@pytest.mark.parametrize("numbered", [False, True])
def test_a_loss_between_two_recordings_is_a_gap(numbered):
    seq, later = 0 if numbered else None, STARTED_AT + timedelta(seconds=105)
    before = [build_message("la", seq=seq, until=10), *build_heartbeats(10, 100)]
    after = [build_message("la", started_at=later, seq=seq), *build_heartbeats(0, 100, started_at=later)]
    assert measure_slot(before + after, 0, 200).listened
    assert not measure_slot([*before, replace(after[0], after_loss=True), *after[1:]], 0, 200).listened


def test_a_span_waits_for_the_verdicts_of_its_open_windows():
    monitor = create_monitor()
    for message in [build_message("la disney la", seq=0), build_message("la", 5, seq=2)]:
        monitor.process_message(message)
    assert monitor.drain_output().spans == []
    monitor.process_message(build_message(FILLER, 6, seq=3))
    output = monitor.drain_output()
    assert (get_hits(output), get_covered_periods(output)) == ([("disney", 500)], [(0, 1000)])


@pytest.mark.parametrize(("outage", "listened"), [(14, True), (15, False), (55, False)])
def test_an_outage_of_fifteen_seconds_is_unmonitored(outage, listened):
    later = STARTED_AT + timedelta(seconds=300 + outage)
    messages = [
        *build_heartbeats(0, 300),
        build_message("la", started_at=later),
        *build_heartbeats(0, 300, started_at=later),
    ]
    assert measure_slot(messages, 0, 600).listened == listened


def test_heartbeats_fifteen_seconds_apart_are_coverage():
    assert measure_slot([build_message("", until=until) for until in range(15, 601, 15)], 0, 600).covered == 1


@pytest.mark.parametrize("until", [9e8, 86_000, 3600, 200])
@pytest.mark.parametrize("with_words", [False, True])
def test_a_corrupt_until_closes_no_window(until, with_words):
    corrupt = build_message("la" if with_words else "", 1, until=until)
    output = collect_output(
        [build_message("nedbank has"), corrupt, build_message("a loan", 2, until=5)], Matcher(["Nedbank +loan"])
    )
    assert (get_hits(output), get_covered_periods(output)) == ([("nedbank", 0)], [(0, 5000)])


def test_a_far_heartbeat_closes_windows_once_the_next_confirms_it():
    monitor = create_monitor()
    for message in [build_message("disney"), build_message("", until=3600)]:
        monitor.process_message(message)
    assert monitor.drain_output().verdicts == []
    monitor.process_message(build_message("", until=3610))
    assert get_hits(monitor.drain_output()) == [("disney", 0)]


def test_a_word_with_a_corrupt_time_leaves_a_gap():
    messages = [
        *build_heartbeats(0, 100),
        build_message("la", 100),
        build_message("la", 3e8),
        build_message("la", 101),
        *build_heartbeats(100, 200),
    ]
    assert not measure_slot(messages, 0, 200).listened


def test_a_started_at_in_the_far_future_gets_a_notice():
    [notice] = collect_output([build_message("la", started_at=STARTED_AT.replace(year=2999))]).notices
    assert (notice.notice_type, "2999" in notice.detail) == (NoticeType.CLOCK_JUMPED, True)


def test_time_with_no_signal_is_recorded_and_is_not_coverage():
    messages = build_heartbeats(0, 100) + build_heartbeats(100, 1000, no_signal=True) + build_heartbeats(1000, 1100)
    output = collect_output(messages)
    spans = [((span.started_at - T0) // 1000, (span.ended_at - T0) // 1000, span.no_signal) for span in output.spans]
    assert spans == [(0, 100, False), (100, 1000, True), (1000, 1100, False)]
    assert [notice.notice_type for notice in output.notices] == [NoticeType.NO_SIGNAL]
    silent, later = measure_slot(messages, 0, 1000), measure_slot(messages, 1000, 1100)
    assert (silent.listened, silent.no_signal, silent.covered) == (False, True, pytest.approx(0.1))
    assert (later.listened, later.no_signal) == (True, False)


def test_a_station_has_no_signal_only_while_none_of_its_feeds_has_one():
    monitor, other = create_monitor(), STARTED_AT + timedelta(seconds=1)
    for message in build_heartbeats(0, 100) + build_heartbeats(100, 200, no_signal=True):
        monitor.process_message(message)
    monitor.restore_partition(0, monitor.snapshot_partition(0))
    assert monitor.get_stations(0)["5FM"].get_no_signal_since() == T0 + 100_000
    for message in [build_message("la", 199, started_at=other), build_message("", until=210, no_signal=True)]:
        monitor.process_message(message)
    assert monitor.get_stations(0)["5FM"].get_no_signal_since() is None


def test_a_window_is_suspect_if_a_word_of_its_hit_is():
    words = [Word("disney", 0), Word("great", 1), Word("day", 2, suspect=True), Word("disney", 3)]
    assert [
        verdict.window.suspect for verdict in collect_output([replace(build_message(""), words=words)]).verdicts
    ] == [
        False,
        True,
        False,
    ]


@pytest.mark.parametrize("heartbeats", [False, True])
def test_a_long_run_of_suspect_words_is_not_coverage(heartbeats):
    messages = [build_message("la", at, until=at + 10 if heartbeats else None) for at in range(0, 300, 10)]
    messages[10:16] = map(mark_suspect, messages[10:16])
    monitor, reported = create_monitor(), []
    for message in messages:
        monitor.process_message(message)
        monitor.stall_station(0, "5FM")
        reported += monitor.drain_output().spans
    assert not any(span.started_at < T0 + 160_000 and span.ended_at > T0 + 100_000 for span in reported)
    assert measure_slot(messages, 0, 290).covered == pytest.approx(1 - 60 / 290)


def test_a_transcript_of_nothing_but_suspect_filler_covers_nothing():
    assert collect_output([mark_suspect(build_message("thank you")), *build_heartbeats(0, 300)]).spans == []


def test_one_suspect_phrase_among_trusted_words_is_no_gap():
    messages = [
        build_message("la"),
        mark_suspect(build_message("thank you", 5)),
        *build_heartbeats(0, 200),
        build_message("la", 200),
    ]
    assert get_covered_periods(collect_output(messages)) == [(0, 200_000)]


def test_a_restart_with_another_watchlist_keeps_the_coverage_before_the_open_windows():
    monitor, restarted = create_monitor(), create_monitor(Matcher(["Nedbank"]))
    monitor.process_message(build_message(f"{FILLER * 2} disney la"))
    restarted.restore_partition(0, monitor.snapshot_partition(0))
    restarted.finish_partition(0)
    [span] = restarted.drain_output().spans
    assert (span.started_at - T0, span.ended_at - T0, span.watchlist) == (0, 29_999, monitor.matcher.fingerprint)
