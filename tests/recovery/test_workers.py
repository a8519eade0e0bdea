"""Workers that die, freeze, join and leave."""

import random
import signal
import time
from pathlib import Path
from threading import Thread

import msgspec
import pytest

from airproof.schemas.announcements import VerdictAnnouncement
from tests.recovery.deployment import SOAK, build_message_parts, wait_until


def assert_announced_as_stored(deployment):
    final = [
        each
        for each in deployment.read_announcements()
        if isinstance(each, VerdictAnnouncement) and not each.provisional
    ]
    announced = {(each.station, each.aired_at, each.keyword, each.context) for each in final}
    assert announced == set(deployment.query_rows("SELECT station, aired_at, keyword, context FROM verdicts"))
    assert len({each.id for each in final}) == len(announced)


def remove_seq(messages):
    """With no `seq`, a message that a worker reads twice would double its words."""
    return [msgspec.structs.replace(message, seq=None) for message in messages]


def send_gradually(messages):
    for message in messages:
        time.sleep(0.004)
        yield message


def test_sigkill_at_random_moments(deployment):
    rng, kills = random.Random(1), 50 if SOAK else 3
    parts = [remove_seq(part) for part in build_message_parts(kills, 150 * kills)]
    for part in parts:
        worker = deployment.start_worker("--verdict-topic", deployment.verdict_topic)
        worker.wait_for_event("assigned")
        producer = Thread(target=deployment.send_messages, args=[send_gradually(part)])
        producer.start()
        time.sleep(rng.uniform(0, 1.3))
        worker.kill()
        producer.join()
    deployment.sent = [message for part in parts for message in part]
    deployment.drain_topic("--verdict-topic", deployment.verdict_topic)
    deployment.assert_equals_scan()
    assert_announced_as_stored(deployment)


def test_a_crash_between_any_two_steps_of_a_commit(deployment):
    steps = [
        ("after", "claim", 1),
        ("after", "write_rows", 1),
        ("before", "announce_verdict", 3),
        ("before", "flush_announcements", 2),
        ("after", "save", 2),
        ("before", "send_heartbeats", 3),
    ]
    for part, step in zip(build_message_parts(len(steps)), steps, strict=True):
        deployment.send_messages(remove_seq(part))
        # A static member rejoins at once, where a new one would wait for the dead one's session to end.
        static_member_options = ("--verdict-topic", deployment.verdict_topic, "-X", "group.instance.id=one")
        assert (
            deployment.start_worker(*static_member_options, fault=("SIGKILL", *step)).process.wait(120)
            == -signal.SIGKILL
        )
    deployment.drain_topic(*static_member_options)
    deployment.assert_equals_scan()
    assert_announced_as_stored(deployment)


def test_sigterm_saves_open_windows_and_exits_cleanly(deployment):
    first, second = build_message_parts(2)
    deployment.send_messages(remove_seq(first))
    worker = deployment.start_worker("--checkpoint-every", "600")
    wait_until(lambda: worker.read_metric("airproof_messages_total") == len(first))
    worker.stop()
    assert deployment.query_rows("SELECT sum(next_offset) FROM checkpoints") == [(len(first),)]
    deployment.send_messages(remove_seq(second))
    assert deployment.drain_topic().read_events("stopped")[0]["messages"] == len(second)
    deployment.assert_equals_scan()


def test_workers_join_and_leave_while_windows_are_open(deployment):
    parts = iter(map(remove_seq, build_message_parts(4)))
    first = deployment.start_worker()
    deployment.send_messages(next(parts))
    first.wait_for_event("assigned")
    second = deployment.start_worker()
    deployment.send_messages(next(parts))
    assert len(second.wait_for_event("assigned")["partitions"]) == 2
    deployment.send_messages(next(parts))
    first.stop()
    deployment.send_messages(next(parts))
    deployment.wait_for_checkpoints()
    second.stop()
    deployment.assert_equals_scan()


def test_a_dead_worker_s_stations_move_to_a_living_one(deployment):
    first, second = map(remove_seq, build_message_parts(2))
    workers = [deployment.start_worker(), deployment.start_worker()]
    wait_until(lambda: len(deployment.query_rows("SELECT DISTINCT owner FROM checkpoints")) == 2)
    deployment.send_messages(first)
    workers[0].kill()
    deployment.send_messages(second)
    deployment.wait_for_checkpoints()
    assert len(deployment.query_rows("SELECT DISTINCT owner FROM checkpoints")) == 1
    deployment.assert_equals_scan()


@pytest.mark.parametrize("step", [("after", "write_rows", 1), ("after", "flush_announcements", 2)], ids=str)
def test_a_frozen_worker_is_fenced(deployment, step):
    first, second, third = map(remove_seq, build_message_parts(3))
    deployment.send_messages(first)
    frozen = deployment.start_worker(fault=("SIGSTOP", *step))
    wait_until(lambda: Path(f"/proc/{frozen.process.pid}/stat").read_text().rpartition(")")[2].split()[0] == "T")
    successor = deployment.start_worker()
    deployment.send_messages(second)
    deployment.wait_for_checkpoints()
    frozen.process.send_signal(signal.SIGCONT)
    assert "another worker has claimed" in frozen.wait_for_event("rejoining")["reason"]
    successor.stop()
    deployment.send_messages(third)
    deployment.wait_for_checkpoints()
    deployment.assert_equals_scan()
