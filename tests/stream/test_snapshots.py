import pytest
from msgspec import msgpack

from airproof.errors import AirproofError
from airproof.schemas.packing import pack_struct
from airproof.stream.snapshots import VERSION, read_station_names
from tests.broadcasts import build_message
from tests.stream.test_monitor import collect_output, create_monitor, get_hits

MESSAGES = [
    build_message("la la", seq=0),
    build_message("what a great", 1, seq=1, audio_url="a.mp3"),
    build_message("day", 3, seq=2, end=True),
]
STORED_KEYS = {
    "snapshot": "watchlist stations removals version",
    "station": "name takes messages reported last_word",
    "take": "sequence feed first_message latest_message lost stalled_at",
    "sequence": "next gaps digests undigested",
    "feed": "station span_start span_end heartbeats after_loss ended_spans no_signal_since suspect_since "
    "in_suspect_run dropped words starts durations confidences approximate suspect in_order_from sources candidates "
    "passage_index memory unconfirmed_until",
    "source": "position started_at language audio_url",
    "candidate": "position at whole_span watchlist provisional",
    "memory": "hits",
    "window": "station aired_at keyword words starts durations confidences first last loose approximate history "
    "language audio_url audio_offset advertiser watchlist company suspect",
    "history": "keyword_hits seconds_since_keyword same_neighbour capitalised",
}


def build_snapshot(messages):
    monitor = create_monitor()
    for message in messages:
        monitor.process_message(message)
    return msgpack.decode(monitor.snapshot_partition(0))


def test_no_stored_key_is_renamed_or_removed():
    snapshot = build_snapshot([build_message("visit disney today")])
    station = snapshot["stations"]["5FM"]
    [[recording_state]] = station["takes"].values()
    feed, window = recording_state["feed"], msgpack.decode(pack_struct(collect_output(MESSAGES).verdicts[0].window))
    stored = {
        "snapshot": snapshot,
        "station": station,
        "take": recording_state,
        "sequence": recording_state["sequence"],
        "feed": feed,
    }
    stored |= {"source": feed["sources"][0], "candidate": feed["candidates"][0], "memory": feed["memory"]}
    stored |= {"window": window, "history": window["history"]}
    for name, keys in STORED_KEYS.items():
        assert set(keys.split()) <= set(stored[name]), name


def test_an_unversioned_checkpoint_keeps_its_open_windows_and_its_repeats():
    snapshot = build_snapshot(MESSAGES[:2])
    recording_states = snapshot["stations"]["5FM"]["takes"]
    [(started_at, [recording_state])] = recording_states.items()
    recording_states[started_at] = recording_state | {
        "sequence": {"next": 2, "gaps": [], "checksums": {}, "reached": 2.0}
    }
    state, monitor = msgpack.encode([snapshot["watchlist"], snapshot["stations"]]), create_monitor()
    monitor.restore_partition(0, state)
    monitor.restore_partition(0, monitor.snapshot_partition(0))
    assert list(map(monitor.process_message, MESSAGES)) == [False, False, True]
    assert get_hits(monitor.drain_output()) == [("great day", 2000)]
    assert read_station_names(state) == read_station_names(monitor.snapshot_partition(0)) == {"5FM"}


@pytest.mark.parametrize(
    ("change", "error"), [({"version": VERSION + 1}, "upgrade it"), ({"extra": 1}, "unknown field `extra`")]
)
def test_a_checkpoint_that_cannot_be_read_whole_is_refused(change, error):
    with pytest.raises(AirproofError, match=error):
        create_monitor().restore_partition(0, msgpack.encode(build_snapshot(MESSAGES[:2]) | change))
