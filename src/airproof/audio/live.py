"""Read a live stream, and give each block its air time, until it is stopped.

A dedicated thread reads, so that a block's arrival time does not depend on the load of the recogniser.
"""

import time
from collections.abc import Callable, Iterator
from math import inf
from queue import Empty, Queue
from threading import Event, Lock, Thread

from tenacity import Retrying, retry_if_result, stop_when_event_set, wait_exponential

from airproof.audio import decoding
from airproof.audio.clock import AirTimeEstimator, TimedBlock
from airproof.audio.containers import describe_source
from airproof.audio.engine import SAMPLE_RATE, AudioBlock
from airproof.audio.hls import create_history
from airproof.audio.sources import connect_source
from airproof.errors import AirproofError, UnavailableError

BACKLOG_SECONDS = 600.0

_MIN_RETRY_SECONDS = 0.5
_MAX_RETRY_SECONDS = 8.0


class LiveStream:
    """Reconnects indefinitely. A failure of the first connection is an error, because the URL is probably wrong."""

    def __init__(self, url: str, stop: Event, warn: Callable[[str], None], seconds: float | None = None) -> None:
        self._url = url
        self._stop = stop
        self._warn = warn
        self._max_samples = (seconds or inf) * SAMPLE_RATE
        self._queue: Queue[TimedBlock | Exception | None] = Queue()
        """None follows each connection's last block."""
        self._clock = AirTimeEstimator()
        self._segment_history = create_history()
        self._clock_lock = Lock()
        self._received_samples = self._consumed_samples = 0
        self._last_arrival = 0.0

    def iterate_connections(self) -> Iterator[Iterator[TimedBlock]]:
        """Yield an iterator of blocks for each connection, until `stop` is set and the queue is drained."""
        Thread(target=self._run_reader, daemon=True).start()
        while not self._stop.is_set() or self._consumed_samples < self._received_samples:
            yield iter(self._take_block, None)

    def _take_block(self) -> TimedBlock | None:
        while True:
            try:
                item = self._queue.get(timeout=0.5)
            except Empty:
                if not self._stop.is_set():
                    continue
                self._end_connection()  # The reader thread may be blocked on an unresponsive server.
                continue
            if isinstance(item, Exception):
                raise item
            self._consumed_samples += len(item.block.samples) if item else 0
            return item

    def _run_reader(self) -> None:
        reconnect = Retrying(
            retry=retry_if_result(lambda cause: cause is None),
            wait=wait_exponential(2 * _MIN_RETRY_SECONDS, _MAX_RETRY_SECONDS),
            stop=stop_when_event_set(self._stop),
            sleep=self._sleep_unless_stopped,
            retry_error_callback=lambda _: None,
        )
        try:
            while (cause := reconnect(self._read_connection)) and not self._stop.is_set():
                self._warn(f"{cause}; reconnecting")
                self._sleep_unless_stopped(_MIN_RETRY_SECONDS)
                while (
                    self._received_samples - self._consumed_samples > BACKLOG_SECONDS * SAMPLE_RATE / 2
                    and not self._stop.wait(1)
                ):
                    pass
        except Exception as error:  # The consuming thread raises it again.
            self._end_connection()
            self._queue.put(error)

    def _sleep_unless_stopped(self, seconds: float) -> None:
        self._stop.wait(seconds)

    def _read_connection(self) -> str | None:
        """Return why the connection ended, or None if it gave no audio."""
        if self._stop.is_set():
            return None
        previous_count = self._received_samples
        try:
            cause = self._receive_blocks()
        except AirproofError as error:
            cause = str(error)
        if not self._received_samples and not self._stop.is_set():
            raise UnavailableError(cause)
        self._end_connection()
        return cause if self._received_samples > previous_count else None

    def _receive_blocks(self) -> str:
        name = describe_source(self._url)
        with connect_source(self._url, decoding.TIMEOUT_SECONDS, self._warn, self._segment_history) as connection:
            if not self._received_samples and connection.is_recording:
                return f"{name}: is a recording, not a live stream; give its start time with --started-at"
            is_hls, outage = connection.container is None, time.time() - self._last_arrival
            if self._received_samples:
                self._warn(f"{name}: reconnected after {outage:.0f} s")
            # HLS resumes at the next segment, so its audio never overlaps the previous connection's.
            self._clock = AirTimeEstimator(self._clock.released_until, 0.0 if is_hls else outage, trust_holes=is_hls)
            for block in connection.blocks:
                if self._stop.is_set():
                    break
                self._receive_block(block)
                if self._received_samples - self._consumed_samples > BACKLOG_SECONDS * SAMPLE_RATE:
                    return f"{name}: the engine is {BACKLOG_SECONDS:.0f} s behind, so some audio will be lost"
        return f"{name}: the stream ended"

    def _receive_block(self, block: AudioBlock) -> None:
        with self._clock_lock:
            self._last_arrival = time.time()
            self._received_samples += len(block.samples)
            for timed_block in self._clock.add_block(block, self._last_arrival):
                self._queue.put(timed_block)
        if self._received_samples >= self._max_samples:
            self._stop.set()

    def _end_connection(self) -> None:
        with self._clock_lock:
            for timed_block in (*self._clock.flush_blocks(), None):
                self._queue.put(timed_block)
