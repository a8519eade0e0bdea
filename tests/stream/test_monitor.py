from datetime import timedelta

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airproof.models.storage import load_model, load_pair_scorer
from airproof.schemas.messages import Word
from airproof.schemas.notices import NoticeType
from airproof.schemas.output import OutputBatch
from airproof.schemas.packing import pack_struct
from airproof.stream.monitor import Monitor, extract_windows, process_messages
from airproof.stream.station import MAX_FEEDS, MAX_RECORDINGS
from airproof.text.matcher import Matcher
from tests.broadcasts import STARTED_AT, T0, WATCHLIST, build_message, build_recording, interleave_messages

MATCHERS = [Matcher(WATCHLIST), Matcher(WATCHLIST[:2])]
FILLER = "la " * 30


def create_monitor(matcher=MATCHERS[0]):
    classifier = load_model("none")
    classifier.pair_scorer = load_pair_scorer()
    return Monitor(matcher, classifier)


def collect_output(messages, matcher=MATCHERS[0]):
    combined = OutputBatch()
    for output in process_messages(create_monitor(matcher), messages):
        for name in ("verdicts", "spans", "passages", "notices"):
            getattr(combined, name).extend(getattr(output, name))
    return combined


def get_hits(output):
    return [(verdict.window.keyword, verdict.window.aired_at - T0) for verdict in output.verdicts]


def pack_windows(verdicts):
    return sorted(pack_struct(verdict.window) for verdict in verdicts)


def get_covered_periods(output):
    return sorted({(span.started_at - T0, span.ended_at - T0) for span in output.spans})


@settings(max_examples=25)
@given(st.integers(0, 1000), st.sampled_from([1, 2, 7, 33, 200]), st.sampled_from(MATCHERS))
def test_any_chunking_and_interleaving_gives_the_same_windows(seed, size, matcher):
    recordings = [build_recording(station, 700, seed) for station in "ab"]
    expected = sorted(map(pack_struct, extract_windows(recordings, matcher)))
    output = collect_output(interleave_messages(recordings, size), matcher)
    assert len(expected) > 10
    assert pack_windows(output.verdicts) == expected
    for item in recordings:
        kept = [word for passage in output.passages if passage.station == item.station for word in passage.words]
        assert kept == [word.word for word in item.words]


@settings(max_examples=15)
@given(st.integers(0, 1000), st.sampled_from([1, 9]), st.sampled_from(MATCHERS))
def test_a_monitor_restored_after_every_message_gives_the_same_windows(seed, size, matcher):
    messages, state, verdicts = list(build_recording("a", 500, seed).iter_messages(size)), None, []
    for message in messages:
        fresh = create_monitor(matcher)
        if state:
            fresh.restore_partition(0, state)
        fresh.process_message(message)
        verdicts += fresh.drain_output().verdicts
        state = fresh.snapshot_partition(0)
    assert pack_windows(verdicts) == pack_windows(collect_output(messages, matcher).verdicts)


@settings(max_examples=15)
@given(st.integers(0, 1000), st.randoms(use_true_random=True))
def test_repeats_and_stalls_change_no_final_verdict(seed, rng):
    messages, monitor, final, standing = (
        list(build_recording("a", 300, seed).iter_messages(3)),
        create_monitor(),
        [],
        set(),
    )
    for index, message in enumerate(messages):
        assert monitor.process_message(message)
        if rng.random() < 0.2:
            assert not monitor.process_message(rng.choice(messages[: index + 1]))
        if rng.random() < 0.3:
            monitor.stall_station(0, "a")
        output = monitor.drain_output()
        final += output.verdicts
        standing -= set(output.withdrawn)
        standing |= {verdict.window.mention for verdict in output.provisional + output.verdicts}
    assert pack_windows(final) == pack_windows(collect_output(messages).verdicts)
    assert standing == {verdict.window.mention for verdict in final}


def test_a_window_is_thirty_words_each_side_within_thirty_seconds():
    words = [Word("early", 0), *(Word(f"w{i}", 31 + i / 10) for i in range(5)), Word("Disney", 32, 0.4, 0.8)]
    words += [Word(f"x{i}", 33 + i / 10, -1, 7) for i in range(40)]
    [verdict] = collect_output([msgspec.structs.replace(build_message(""), words=words)]).verdicts
    window = verdict.window
    assert window.words == [word.word for word in words[1:37]]
    assert (window.aired_at, window.first, window.last, window.audio_offset) == (T0 + 32_000, 5, 6, 32)
    assert window.confidences[5] == pytest.approx(0.8)
    assert window.durations[6] != window.durations[6]
    assert window.confidences[6] != window.confidences[6]


@pytest.mark.parametrize(
    ("closing_message", "closes"),
    [
        (build_message(FILLER, 1), True),
        (build_message("la " * 29, 1), False),
        (build_message("", until=30.1), True),
        (build_message("", until=30), False),
        (build_message("la", 30.1), True),
        (build_message("", end=True), True),
        (build_message(FILLER, 1, station="other"), False),
    ],
)
def test_what_closes_a_window(closing_message, closes):
    monitor = create_monitor()
    monitor.process_message(build_message("disney"))
    monitor.process_message(closing_message)
    assert get_hits(monitor.drain_output()) == ([("disney", 0)] if closes else [])


def test_a_provisional_verdict_that_later_words_rule_out_is_withdrawn():
    monitor = create_monitor()
    monitor.process_message(build_message("an apple"))
    monitor.stall_station(0, "5FM")
    [provisional] = monitor.drain_output().provisional
    monitor.process_message(build_message("pie", 1, end=True))
    output = monitor.drain_output()
    assert (output.withdrawn, output.verdicts) == ([provisional.window.mention], [])


def test_a_continuing_recording_does_not_break_a_phrase():
    later = STARTED_AT + timedelta(seconds=60)
    [verdict] = collect_output(
        [build_message("what a great", 58.5, audio_url="a"), build_message("day", 0, started_at=later, audio_url="b")]
    ).verdicts
    assert (verdict.window.context, verdict.window.audio_url) == ("what a great day", "a")


def test_two_feeds_of_one_station_are_scored_separately():
    other = STARTED_AT + timedelta(seconds=1)
    output = collect_output(
        [
            build_message("one two three four five six seven great"),
            build_message("day disney", 3, started_at=other),
            build_message("rain", 4),
        ]
    )
    assert [verdict.window.context for verdict in output.verdicts] == ["day disney"]
    assert [notice.notice_type for notice in output.notices] == [NoticeType.SECOND_FEED]


def test_late_and_out_of_order_words_are_scored_at_their_own_time():
    output = collect_output(
        [
            build_message("one", 0, seq=0),
            build_message(FILLER, 100, seq=2),
            build_message("disney late", 5, seq=1),
            build_message("disney", 116, seq=3),
        ]
    )
    assert get_hits(output) == [("disney", 5000), ("disney", 116_000)]


def test_a_recogniser_that_restarts_its_clock_and_numbers_loses_no_word():
    output = collect_output(
        [
            build_message("disney one", 0, seq=0),
            build_message("two", 500, seq=1),
            build_message("three disney", 0, seq=0),
        ]
    )
    assert get_hits(output) == [("disney", 0), ("disney", 500)]
    assert [notice.notice_type for notice in output.notices] == [NoticeType.RESTARTED]


@pytest.mark.parametrize(
    "corrupt",
    [
        build_message("la", started_at=STARTED_AT + timedelta(days=3650)),
        build_message("la", 3e8),
        build_message("", until=3e8),
    ],
    ids=["started_at", "start", "until"],
)
def test_a_message_dated_years_ahead_loses_no_later_hit_and_adds_no_coverage(corrupt):
    monitor = create_monitor()
    for message in [build_message("one two"), corrupt, build_message("now disney", 2), build_message(FILLER, 3)]:
        monitor.process_message(message)
    monitor.report_coverage(0)
    output = monitor.drain_output()
    assert get_hits(output) == [("disney", 2500)]
    assert sum(stop - first for first, stop in get_covered_periods(output)) <= 17_500


def test_coverage_follows_heartbeats_and_breaks_at_an_outage():
    heartbeats = [build_message("", until=until) for until in (10, 20, 30, 300, 310)]
    assert get_covered_periods(collect_output([build_message("one"), *heartbeats])) == [(0, 30_000), (300_000, 310_000)]


def test_a_superseded_feed_gets_provisional_verdicts_once():
    monitor, given = create_monitor(), []
    monitor.process_message(build_message("one two three four five six seven eight disney"))
    for at in (0, 1, 2):
        monitor.process_message(build_message("la la", at, started_at=STARTED_AT + timedelta(seconds=1)))
        monitor.report_coverage(0)
        given.append([verdict.window.keyword for verdict in monitor.drain_output().provisional])
    assert given == [[], ["disney"], []]


def test_coverage_is_not_reported_ahead_of_verdicts():
    monitor = create_monitor()
    for message in [build_message(FILLER * 2), build_message("disney la la", 30)]:
        monitor.process_message(message)
    monitor.report_coverage(0)
    assert get_covered_periods(monitor.drain_output()) == [(0, 14_999)]
    monitor.stall_station(0, "5FM")
    assert get_covered_periods(monitor.drain_output()) == [(0, 31_000)]


@pytest.mark.parametrize("numbered", [True, False])
def test_the_time_of_a_lost_message_is_a_gap_however_short(numbered):
    monitor = create_monitor()
    monitor.process_message(build_message("one two", 0, seq=0 if numbered else None))
    monitor.record_loss(0, "5FM")
    monitor.process_message(build_message("five six", 3, seq=2 if numbered else None))
    monitor.finish_partition(0)
    spans = [(span.started_at - T0, span.ended_at - T0, span.after_loss) for span in monitor.drain_output().spans]
    assert spans == [(0, 500, False), (3000, 3500, True)]


def test_a_rejected_record_between_consecutive_seq_numbers_is_no_gap():
    monitor = create_monitor()
    monitor.process_message(build_message("one two", 0, seq=0))
    monitor.record_loss(0, "5FM")
    monitor.process_message(build_message("three four", 1, seq=1, end=True))
    assert get_covered_periods(monitor.drain_output()) == [(0, 1500)]


def test_seq_numbers_reused_for_new_words_are_not_repeats():
    heartbeats = [build_message("", until=seq, seq=seq) for seq in range(20)]
    stepped_back = [build_message("la", seq, seq=seq) for seq in range(40)] + [build_message("disney", 41, seq=35)]
    assert get_hits(collect_output(stepped_back)) == [("disney", 41_000)]
    assert get_hits(
        collect_output(
            [*heartbeats, build_message("la la", 21, seq=20), *heartbeats, build_message("disney", 21, seq=20)]
        )
    ) == [("disney", 21_000)]


def test_a_message_that_does_not_count_as_coverage_is_still_scored():
    monitor = create_monitor()
    monitor.process_message(build_message(f"disney {FILLER}"), counts_as_coverage=False)
    monitor.finish_partition(0)
    output = monitor.drain_output()
    assert (get_hits(output), output.spans) == ([("disney", 0)], [])


def test_an_open_window_keeps_the_watchlist_that_opened_it():
    monitor = create_monitor()
    monitor.process_message(build_message("disney and nedbank"))
    monitor.change_watchlist(Matcher(["Nedbank"]))
    monitor.process_message(build_message("disney and nedbank", 2, end=True))
    output = monitor.drain_output()
    assert get_hits(output) == [("disney", 0), ("nedbank", 3000)]
    assert [span.watchlist for span in output.spans] == [verdict.window.watchlist for verdict in output.verdicts]


def test_a_station_s_state_stays_bounded():
    monitor, sizes = create_monitor(), []
    for minute in range(1500):
        monitor.process_message(
            build_message(f"disney {FILLER * 3}", started_at=STARTED_AT + timedelta(minutes=minute), seq=0)
        )
        monitor.process_message(
            build_message("stray", station="corrupt", started_at=STARTED_AT + timedelta(days=minute), seq=0)
        )
        monitor.drain_output()
        if minute in (499, 1499):
            sizes.append(len(monitor.snapshot_partition(0)))
    corrupt = monitor.get_stations(0)["corrupt"]
    assert (len(corrupt.get_buffers()), len(corrupt.recordings)) == (MAX_FEEDS, MAX_RECORDINGS)
    assert sizes[1] < 1.05 * sizes[0]
