"""A worker's offsets and timers for one assigned partition."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from airproof.kafka.cluster import TopicState
from airproof.schemas.notices import Notice, NoticeType
from airproof.store.checkpoints import Checkpoint
from airproof.stream.station import StationState

RETIRE_SECONDS = 86_400.0
"""A station that is silent for this long has its windows closed, and its state dropped."""


@dataclass(slots=True)
class StationSilence:
    message_count: int
    seconds: float = 0.0
    is_stalled: bool = False


@dataclass
class PartitionAssignment:
    partition: int
    next_offset: int
    checkpoint_due_at: float
    """The monotonic time of the next checkpoint."""
    has_changes: bool = True
    """The state has changed since the last checkpoint."""
    lag: int | None = None
    """None when the end offset is unknown."""
    saved_stations: set[str] = field(default_factory=set)
    """The stations in the last checkpoint."""
    silences: dict[str, StationSilence] = field(default_factory=dict)

    def update_silences(self, stations: Mapping[str, StationState], seconds: float) -> None:
        """Add `seconds` to the silence of each station with no new message. Silence grows only when `lag` is 0."""
        seconds = seconds if self.lag == 0 else 0.0
        silences = self.silences
        for name, station in stations.items():
            silence = silences.get(name)
            if silence is None:
                silences[name] = StationSilence(station.message_count)
            elif silence.message_count == station.message_count:
                silence.seconds += seconds
            else:
                silence.message_count, silence.seconds, silence.is_stalled = station.message_count, 0.0, False

    def pop_stalled_stations(self, stall_wait_seconds: float) -> list[str]:
        """Return the stations whose silence has reached `stall_wait_seconds`, each once per silence."""
        stalled = [
            name
            for name, silence in self.silences.items()
            if silence.seconds >= stall_wait_seconds and not silence.is_stalled
        ]
        for name in stalled:
            self.silences[name].is_stalled = True
        return stalled

    def pop_retired_stations(self) -> list[str]:
        retired = [name for name, silence in self.silences.items() if silence.seconds >= RETIRE_SECONDS]
        for name in retired:
            del self.silences[name]
        return retired


def describe_compaction(topic_name: str, partition: int, first: int, stop: int) -> Notice:
    detail = (
        f"offsets {first} to {stop - 1} are missing, and the topic may be compacted; their air time is unmonitored. "
        "Give the topic cleanup.policy=delete"
    )
    return Notice(NoticeType.OFFSETS_LOST, f"{topic_name}/{partition}", detail)


def get_resume_offset(
    topic_name: str, partition: int, checkpoint: Checkpoint, topic: TopicState
) -> tuple[int, list[Notice]]:
    """Return the offset to read from, with a notice if it is not the checkpoint's offset."""
    offset, first, end = checkpoint.next_offset, topic.start_offsets[partition], topic.end_offsets[partition]
    subject = f"{topic_name}/{partition}"
    if offset is None:
        return first, []
    if checkpoint.topic_id != topic.id:
        detail = f"the topic was deleted and recreated; anything after offset {offset} of the old one is lost"
        return first, [Notice(NoticeType.TOPIC_REPLACED, subject, detail)]
    if offset < first:
        detail = f"offsets {offset} to {first - 1} were deleted before they were read; their air time is unmonitored"
        return first, [Notice(NoticeType.OFFSETS_LOST, subject, detail)]
    if offset > end:
        detail = f"the partition ends at offset {end}, before the saved {offset}; it is read again from the start"
        return first, [Notice(NoticeType.OFFSETS_LOST, subject, detail)]
    return offset, []
