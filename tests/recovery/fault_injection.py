"""`fault_injection.py SIGNAL before|after STEP N COMMAND...` runs airproof, and signals it at the Nth call of STEP."""

import os
import signal
import sys
from itertools import count

from airproof.cli.main import main
from airproof.kafka import sink
from airproof.schemas.announcements import announce
from airproof.store.checkpoints import CheckpointStore
from airproof.store.output_batches import write_output_batch

STEPS = {
    "write_rows": (sink, write_output_batch),
    "announce_verdict": (sink, announce),
    "flush_announcements": (sink.TransactionalSink, sink.TransactionalSink.flush_announcements),
    "send_heartbeats": (sink.TransactionalSink, sink.TransactionalSink.send_heartbeats),
    "claim": (CheckpointStore, CheckpointStore.claim_partitions),
    "save": (CheckpointStore, CheckpointStore.save_checkpoint),
}
signal_name, timing, step, call_number = sys.argv[1:5]
del sys.argv[1:5]
(owner, function), call_counter = STEPS[step], count(1)


def call_with_fault(*arguments):
    is_due = next(call_counter) == int(call_number)
    if is_due and timing == "before":
        os.kill(os.getpid(), signal.Signals[signal_name])
    result = function(*arguments)
    if is_due and timing == "after":
        os.kill(os.getpid(), signal.Signals[signal_name])
    return result


setattr(owner, function.__name__, call_with_fault)
main()
