"""airproof's own monitor, model and store, for another framework to host. The host keeps each station's state."""

import sys
from pathlib import Path

from airproof.ingest.watchlists import read_watchlist
from airproof.models.storage import load_model
from airproof.schemas.messages import decode_message
from airproof.store.database import connect_database
from airproof.store.output_batches import write_output_batch
from airproof.stream.monitor import Monitor

KAFKA, TOPIC, MESSAGES, DB, WATCHLIST, MODEL = sys.argv[1:]


class HostedMonitor:
    def __init__(self):
        self.monitor = Monitor(read_watchlist(Path(WATCHLIST)), load_model(MODEL or None))
        self.engine = connect_database(DB)
        self.remaining_count = int(MESSAGES)

    def process_payload(self, payload, state):
        """Return the station's state after processing `payload`."""
        self.monitor.drop_partition(0)
        if state:
            self.monitor.restore_partition(0, state)
        self.monitor.process_message(decode_message(payload))
        self.remaining_count -= 1
        return self.monitor.snapshot_partition(0)

    def store_output(self):
        """Score and write, in one batch, the windows that have closed."""
        with self.engine.begin() as connection:
            write_output_batch(connection, self.monitor.drain_output())
