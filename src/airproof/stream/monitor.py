"""The monitor: a state machine from messages to verdicts, with no socket, database or clock.

Files, live topics, replay and training all get their windows here, so they cannot disagree. Stations are grouped by
partition, because a partition is the unit that a worker is assigned, checkpoints and releases.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, KeysView, Mapping
from itertools import chain

from airproof.models.storage import load_pair_scorer
from airproof.schemas.airtime import AirTime
from airproof.schemas.coverage import subtract_period
from airproof.schemas.messages import Message
from airproof.schemas.output import OutputBatch
from airproof.schemas.packing import pack_struct, unpack_struct
from airproof.schemas.recordings import Recording
from airproof.schemas.verdicts import MentionClassifier, ReviewOffset, ReviewOffsetLookup, Verdict
from airproof.schemas.windows import DEFAULT_CONTEXT_WORD_COUNT, MAX_CONTEXT_WORD_COUNT, Window
from airproof.stream.context import PipelineContext
from airproof.stream.snapshots import Removal, Snapshot, decode_snapshot
from airproof.stream.station import RecordingState, StationState
from airproof.stream.word_buffer import WordBuffer
from airproof.text.matcher import Matcher

BATCH_SIZE = 2000
"""The maximum number of windows that are scored in one call."""


class Monitor:
    def __init__(
        self, matcher: Matcher, classifier: MentionClassifier, get_review_offset: ReviewOffsetLookup | None = None
    ) -> None:
        self._get_review_offset = get_review_offset
        self._context = PipelineContext(
            matcher, _clamp_context_word_count(classifier.context_word_count), classifier.pair_scorer
        )
        self._classifier = classifier
        self._partitions: defaultdict[int, dict[str, StationState]] = defaultdict(dict)
        self._stalled_windows: list[Window] = []

    @property
    def matcher(self) -> Matcher:
        return self._context.matcher

    @property
    def classifier(self) -> MentionClassifier:
        return self._classifier

    @property
    def closed_windows(self) -> list[Window]:
        """The windows that the next `drain_output` will score."""
        return self._context.windows

    @property
    def is_batch_full(self) -> bool:
        """True when the number of pending windows and passages reaches `BATCH_SIZE`."""
        return len(self._context.windows) + len(self._context.output.passages) >= BATCH_SIZE

    def process_message(self, message: Message, partition: int = 0, counts_as_coverage: bool = True) -> bool:
        """Process `message`. Return False if it is a repeat."""
        stations = self._partitions[partition]
        station = stations.get(message.station)
        if station is None:
            station = stations[message.station] = StationState(message.station)
        return station.process_message(message, self._context, counts_as_coverage)

    def drain_output(self) -> OutputBatch:
        """Score the closed windows, and return all output since the previous call."""
        context = self._context
        output, context.output = context.output, OutputBatch()
        output.verdicts, context.windows = self._score_in_batches(context.windows), []
        output.provisional, self._stalled_windows = self._score_in_batches(self._stalled_windows), []
        return output

    def report_coverage(self, partition: int) -> None:
        """Add the coverage of the stations that had a message since the last report to the output.

        A buffer that got none of its station's messages meanwhile has been superseded by a newer one, so it is stalled.
        """
        active_stations = [
            station
            for station in self._partitions[partition].values()
            if station.message_count > station.reported_message_count
        ]
        for station in active_stations:
            self._context.output.last_words[station.name] = station.last_word_at
            for recording in station.iter_recordings():
                if recording.buffer and recording.latest_message > station.reported_message_count:
                    recording.buffer.report_span(self._context)
                elif recording.stalled_at != recording.latest_message:
                    self._stall_recording(recording)
            station.reported_message_count = station.message_count

    def get_stations(self, partition: int) -> Mapping[str, StationState]:
        return self._partitions[partition]

    def get_station_names(self) -> dict[int, KeysView[str]]:
        """Return the names of the stations held, by partition."""
        return {partition: stations.keys() for partition, stations in self._partitions.items()}

    def stall_station(self, partition: int, name: str) -> None:
        """Give a station's open windows provisional verdicts, and keep them open."""
        for recording in self._partitions[partition][name].iter_recordings():
            self._stall_recording(recording)  # Again after a restart, in case the verdicts were never announced.

    def record_loss(self, partition: int, name: str | None = None) -> None:
        """Record that messages of station `name` (default: any) were lost, so that their time is not coverage."""
        stations = self._partitions[partition]
        for station in stations.values() if name is None else filter(None, [stations.get(name)]):
            station.record_loss()

    def retire_station(self, partition: int, name: str) -> None:
        """Close a station's windows and drop its state."""
        self._partitions[partition].pop(name).close_buffers(self._context)

    def finish_partition(self, partition: int) -> None:
        """Close every window of `partition` at the end of its input."""
        for station in self._partitions.pop(partition, {}).values():
            self._context.output.last_words[station.name] = station.last_word_at
            station.close_buffers(self._context)

    def change_watchlist(self, matcher: Matcher) -> None:
        """Use `matcher` from the next word on. Open windows keep the watchlist that opened them."""
        context = self._context
        buffers = [
            buffer for stations in self._partitions.values() for s in stations.values() for buffer in s.get_buffers()
        ]
        for buffer in buffers:
            buffer.end_span(context.matcher.fingerprint)
            buffer.release_spans(context)
        in_use = {open_window.watchlist for buffer in buffers for open_window in buffer.open_windows}
        known = {**context.earlier_matchers, context.matcher.fingerprint: context.matcher}
        context.earlier_matchers = {name: earlier for name, earlier in known.items() if name in in_use}
        context.matcher = matcher

    def change_model(self, classifier: MentionClassifier) -> None:
        self._classifier, self._context.context_word_count = (
            classifier,
            _clamp_context_word_count(classifier.context_word_count),
        )
        self._context.pair_scorer = classifier.pair_scorer

    def set_max_started_at(self, at: AirTime) -> None:
        """Give a notice for each new recording that starts after `at`."""
        self._context.max_started_at = at

    def apply_removal(self, partition: int, removal: Removal, uncommitted_output: OutputBatch) -> None:
        """Drop the air time of `removal` from the partition's state and from `uncommitted_output`."""
        name, since, until = removal
        if not (station := self._partitions[partition].get(name)):
            return
        for buffer in station.get_buffers():
            buffer.remove_period(since, until, self._context.matcher.fingerprint)
        for verdicts in (uncommitted_output.verdicts, uncommitted_output.provisional):
            verdicts[:] = [v for v in verdicts if v.window.station != name or not since <= v.window.aired_at < until]
        uncommitted_output.passages = [
            p for p in uncommitted_output.passages if p.station != name or not since <= p.started_at < until
        ]
        parts = (
            subtract_period(span, since, until) if span.station == name else [span] for span in uncommitted_output.spans
        )
        uncommitted_output.spans = list(chain.from_iterable(parts))

    def snapshot_partition(self, partition: int) -> bytes:
        """Serialise a partition's stations. Pending output is not included, so store the two together."""
        stations = self._partitions[partition]
        for station in stations.values():
            for buffer in station.get_buffers():
                buffer.trim_words(self._context)
        return pack_struct(Snapshot(self._context.matcher.fingerprint, stations))

    def restore_partition(self, partition: int, snapshot: bytes) -> None:
        saved = decode_snapshot(snapshot)
        self._partitions[partition] = saved.stations
        if saved.watchlist != self._context.matcher.fingerprint:
            # The saved watchlist is not loaded, so it covers no window that is still open.
            for station in saved.stations.values():
                for buffer in station.get_buffers():
                    buffer.end_span(saved.watchlist, min((each.at - 1 for each in buffer.open_windows), default=None))
        for removal in saved.removals:
            self.apply_removal(partition, removal, OutputBatch())

    def drop_partition(self, partition: int) -> None:
        self._partitions.pop(partition, None)

    def _stall_recording(self, recording: RecordingState) -> None:
        if not recording.buffer:
            return
        recording.stalled_at = recording.latest_message
        trial_context, output = (
            PipelineContext(self._context.matcher, self._context.context_word_count, self._context.pair_scorer),
            self._context.output,
        )
        trial_context.earlier_matchers = self._context.earlier_matchers
        unpack_struct(pack_struct(recording.buffer), WordBuffer).close_all(trial_context, provisional=True)
        self._stalled_windows += trial_context.windows
        output.passages += trial_context.output.passages
        output.spans += trial_context.output.spans
        output.withdrawn += trial_context.output.withdrawn
        for open_window in recording.buffer.open_windows:
            open_window.provisional = tuple(w.keyword for w in trial_context.windows if w.aired_at == open_window.at)

    def _score_in_batches(self, windows: list[Window]) -> list[Verdict]:
        batches = (windows[first : first + BATCH_SIZE] for first in range(0, len(windows), BATCH_SIZE))
        return [
            verdict
            for batch in batches
            for verdict in self._classifier.score_windows(batch, self._get_review_offsets(batch))
        ]

    def _get_review_offsets(self, windows: list[Window]) -> list[ReviewOffset] | None:
        lookup, model = self._get_review_offset, self._classifier.name
        return [lookup(model, window.station, window.aired_at) for window in windows] if lookup else None


def process_messages(monitor: Monitor, messages: Iterable[Message]) -> Iterator[OutputBatch]:
    """Run `monitor` over a finite stream in bounded memory, and yield its output batches."""
    for message in messages:
        monitor.process_message(message)
        if monitor.is_batch_full:
            yield monitor.drain_output()
    monitor.finish_partition(0)
    yield monitor.drain_output()


def extract_windows(
    recordings: Iterable[Recording], matcher: Matcher, context_word_count: int = DEFAULT_CONTEXT_WORD_COUNT
) -> Iterator[Window]:
    """Yield the windows that a monitor would score, without scoring them."""
    for recording in recordings:
        context, station = (
            PipelineContext(matcher, _clamp_context_word_count(context_word_count), load_pair_scorer()),
            StationState(recording.station),
        )
        for message in recording.iter_messages():
            station.process_message(message, context, True)
        yield from context.windows


def _clamp_context_word_count(requested_count: int) -> int:
    return min(max(requested_count, DEFAULT_CONTEXT_WORD_COUNT), MAX_CONTEXT_WORD_COUNT)
