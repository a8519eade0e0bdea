"""One station's state, which routes each of its messages to a word buffer.

A recording is the messages with one `started_at`. One that begins where a buffer ends continues that buffer. Any other
gets its own buffer, so that a second recogniser or a corrupt date never mixes words into an existing one. A message
that reuses a `seq` for other content comes from another producer of the recording, which gets a buffer by the same
rule.
"""

from collections.abc import Iterator
from operator import attrgetter

from msgspec import Struct, field

from airproof.schemas.airtime import MINUTE, SECOND, AirTime, format_iso
from airproof.schemas.coverage import SPAN_GAP
from airproof.schemas.messages import Message, get_air_span
from airproof.schemas.notices import Notice, NoticeType
from airproof.stream.context import PipelineContext
from airproof.stream.sequence import MAX_DIGESTS, SequenceTracker, compute_digest
from airproof.stream.word_buffer import WordBuffer

MAX_FEEDS = 8
MAX_RECORDINGS = 64
_MAX_OVERLAP = 2 * SECOND
_ABANDONED_AFTER_MESSAGES = 10_000
_IDLE_AFTER_MESSAGES = 16
_get_latest_message = attrgetter("latest_message")


class RecordingState(Struct, forbid_unknown_fields=True):
    """One producer's messages of a recording. It outlives its buffer, to detect repeats after `end`."""

    sequence: SequenceTracker = field(default_factory=SequenceTracker, name="sequence")
    buffer: WordBuffer | None = field(default=None, name="feed")
    first_message: int = field(default=0, name="first_message")
    latest_message: int = field(default=0, name="latest_message")
    """Like `first_message`, a value of the station's `message_count`."""
    has_loss: bool = field(default=False, name="lost")
    """A message may be missing before the next one."""
    stalled_at: int = field(default=0, name="stalled_at")
    """The value of `latest_message` when its windows last got provisional verdicts."""


class StationState(Struct, forbid_unknown_fields=True):
    name: str = field(name="name")
    recordings: dict[AirTime, list[RecordingState]] = field(default_factory=dict, name="takes")
    """By `started_at`, oldest producer first."""
    message_count: int = field(default=0, name="messages")
    """The number of messages accepted."""
    reported_message_count: int = field(default=0, name="reported")
    """The message count when the station's coverage was last reported."""
    last_word_at: AirTime | None = field(default=None, name="last_word")

    def iter_recordings(self) -> Iterator[RecordingState]:
        return (recording for recordings in self.recordings.values() for recording in recordings)

    def get_buffers(self) -> list[WordBuffer]:
        return [recording.buffer for recording in self.iter_recordings() if recording.buffer]

    def get_progress(self) -> tuple[AirTime | None, AirTime | None]:
        """Return the air time that the latest active recording has reached, and that of the last word."""
        latest = max(self.iter_recordings(), key=_get_latest_message)
        return latest.buffer.span_end if latest.buffer else self.last_word_at, self.last_word_at

    def get_no_signal_since(self) -> AirTime | None:
        """Return the air time since which no current feed has had a signal, or None."""
        listened_until = self.get_progress()[0] or 0
        times = [
            buffer.no_signal_since for buffer in self.get_buffers() if abs(buffer.span_end - listened_until) <= MINUTE
        ]
        return None if None in times else max((at for at in times if at is not None), default=None)

    def process_message(self, message: Message, context: PipelineContext, counts_as_coverage: bool) -> bool:
        """Process `message`. Return False if it is a repeat."""
        if message.after_loss:
            self.record_loss()
        started_at, seq = round(message.started_at.timestamp() * SECOND), message.seq
        recordings = self.recordings.get(started_at)
        if recordings is None:
            recording = self._add_recording(message, started_at, context)
        elif seq is None or (seq == recordings[0].sequence.next_seq and len(recordings) == 1):
            recording = recordings[-1]
        elif selected := self._select_recording(recordings, message, seq, started_at, context):
            recording = selected
        else:
            return False
        is_first, has_loss, recording.has_loss = not recording.latest_message, recording.has_loss, False
        if seq is not None:
            expected = recording.sequence.next_seq
            # A late message covers only its own words, so there is a gap on each side of it.
            has_loss, recording.has_loss = seq != expected or (has_loss and is_first), seq < expected
        self.message_count = recording.latest_message = self.message_count + 1

        buffer = recording.buffer or self._open_buffer(recording, message, started_at, is_first, context)
        if has_loss:
            buffer.resume_after_loss(get_air_span(message)[0], context)
        if counts_as_coverage:
            texts = self._append_message(buffer, message, started_at, context)
        else:
            buffer.end_span(context.matcher.fingerprint)
            span_count = len(buffer.ended_spans)
            texts = self._append_message(buffer, message, started_at, context)
            del buffer.ended_spans[span_count:]
            buffer.restart_span()
        if seq is not None:
            recording.sequence.add_message(seq, compute_digest(message, texts))
        if buffer.ended_spans:
            buffer.release_spans(context)
        if message.end:
            for other in self.recordings[started_at]:
                if other is recording or other.latest_message < recording.first_message:  # This producer replaced it.
                    self._close_buffer(other, context)
        if is_first or not self.message_count % _ABANDONED_AFTER_MESSAGES:
            self._evict_recordings(context)
        return True

    def record_loss(self) -> None:
        """Record that a message may be lost. A producer whose next `seq` follows its last shows that it lost none."""
        for recording in self.iter_recordings():
            recording.has_loss = True

    def close_buffers(self, context: PipelineContext) -> None:
        for recording in self.iter_recordings():
            self._close_buffer(recording, context)

    def _close_buffer(self, recording: RecordingState, context: PipelineContext) -> None:
        if recording.buffer:
            recording.buffer.close_all(context)
            recording.buffer = None

    def _append_message(
        self, buffer: WordBuffer, message: Message, started_at: AirTime, context: PipelineContext
    ) -> list[str]:
        """Append the content of `message` to `buffer`, and return the texts of its words."""
        source = buffer.sources[-1]
        language, audio_url = message.language or source.language, message.audio_url or source.audio_url
        if language != source.language or audio_url != source.audio_url:
            buffer.set_source(started_at, language, audio_url)
        if message.no_signal:
            if buffer.no_signal_since is None:
                buffer.set_signal(context.matcher.fingerprint, no_signal=True)
                detail = f"no sound from {format_iso(buffer.span_end)}; the time until it returns is unmonitored"
                context.output.notices.append(Notice(NoticeType.NO_SIGNAL, self.name, detail))
        elif buffer.no_signal_since is not None and get_air_span(message)[1] > buffer.span_end:
            buffer.set_signal(context.matcher.fingerprint, no_signal=False)
        texts = []
        if message.words:
            texts = buffer.append_words(message.words, started_at, context)
            self.last_word_at = buffer.starts[-1]
        if message.until is not None:
            buffer.apply_heartbeat(started_at + round(message.until * SECOND), context)
        return texts

    def _add_recording(self, message: Message, started_at: AirTime, context: PipelineContext) -> RecordingState:
        if started_at > context.max_started_at:
            detail = f"started_at {format_iso(started_at)} is in the future; words are scored at the times they state"
            context.output.notices.append(Notice(NoticeType.CLOCK_JUMPED, self.name, detail))
        # The lost message may be the last of the previous recording, or the first of this one.
        previous = max(self.iter_recordings(), key=_get_latest_message, default=RecordingState())
        lost = previous.has_loss and (previous.buffer is not None or message.seq is None)
        recording = RecordingState(first_message=self.message_count + 1, has_loss=lost)
        self.recordings.setdefault(started_at, []).append(recording)
        return recording

    def _select_recording(
        self,
        recordings: list[RecordingState],
        message: Message,
        seq: int,
        started_at: AirTime,
        context: PipelineContext,
    ) -> RecordingState | None:
        """Return the state of the producer that sent `message`, or None if `message` is a repeat."""
        digest = compute_digest(message, [word.word for word in message.words])
        eligible = [recording for recording in recordings if recording.sequence.next_seq == seq]
        if any(recording.sequence.has_received(message, seq, digest) for recording in recordings):
            # Two producers can send identical messages, and each needs its own copy as context.
            eligible = [recording for recording in eligible if recording.buffer and not self._is_idle(recording)]
            if not eligible:
                return None
        eligible = eligible or [
            recording
            for recording in recordings
            if seq > recording.sequence.next_seq or recording.sequence.is_awaiting(seq)
        ]
        if not eligible:
            detail = f"the recording of {format_iso(started_at)} used seq {seq} again; its messages are scored as new"
            context.output.notices.append(Notice(NoticeType.RESTARTED, self.name, detail))
            recording = self._add_recording(message, started_at, context)
            recording.sequence.next_seq = seq
            return recording
        recording = min(eligible, key=lambda recording: self._rank_recording(recording, message))
        if recording.latest_message < recordings[-1].first_message:
            detail = f"two producers send the recording of {format_iso(started_at)}; a mention may have two verdicts"
            context.output.notices.append(Notice(NoticeType.SECOND_FEED, self.name, detail))
        return recording

    def _rank_recording(self, recording: RecordingState, message: Message) -> tuple[int, ...]:
        """Rank the likeliest sender of `message` lowest. Producers that are otherwise equal take turns."""
        if not recording.buffer:
            return 2, -recording.latest_message
        source, distance = recording.buffer.sources[-1], get_air_span(message)[0] - recording.buffer.span_end
        return (
            message.audio_url not in (None, source.audio_url) or message.language not in (None, source.language),
            not -_MAX_OVERLAP <= distance <= SPAN_GAP,
            self._is_idle(recording),
            recording.latest_message,
        )

    def _is_idle(self, recording: RecordingState) -> bool:
        return self.message_count - recording.latest_message > _IDLE_AFTER_MESSAGES

    def _open_buffer(
        self, recording: RecordingState, message: Message, started_at: AirTime, is_first: bool, context: PipelineContext
    ) -> WordBuffer:
        at, is_restarted = get_air_span(message)[0], len(self.recordings[started_at]) > 1
        others = [(other, other.buffer) for other in self.iter_recordings() if other.buffer]
        resumed_at = at if is_restarted else started_at
        for other, buffer in others:
            overlaps = is_restarted and at <= (
                buffer.starts[-1] if message.words and buffer.starts else buffer.span_end
            )
            if is_first and not overlaps and -_MAX_OVERLAP <= resumed_at - buffer.span_end <= MINUTE:
                other.buffer = None
                if not is_restarted and started_at - buffer.span_end >= SPAN_GAP:
                    buffer.resume_after_outage(started_at, context)
                break
        else:
            span_start = started_at if 0 <= at - started_at <= SPAN_GAP and is_first and not message.seq else at
            buffer = WordBuffer(self.name, span_start, span_start)
            if not is_restarted and any(
                other.span_start - MINUTE <= at <= other.span_end + MINUTE for _, other in others
            ):
                detail = (
                    f"two recordings cover {format_iso(at)}; each is scored apart, so a mention may have two verdicts"
                )
                context.output.notices.append(Notice(NoticeType.SECOND_FEED, self.name, detail))
        buffer.set_source(started_at, message.language, message.audio_url)
        recording.buffer = buffer
        return buffer

    def _evict_recordings(self, context: PipelineContext) -> None:
        """Close the buffers, and drop the recording states, that are least recently used."""
        buffer_count = digest_count = 0
        expired = set()
        for rank, recording in enumerate(sorted(self.iter_recordings(), key=_get_latest_message, reverse=True)):
            buffer_count += recording.buffer is not None
            if buffer_count > MAX_FEEDS or self.message_count - recording.latest_message >= _ABANDONED_AFTER_MESSAGES:
                self._close_buffer(recording, context)
            if recording.buffer is None and (rank >= MAX_RECORDINGS or digest_count >= MAX_DIGESTS):
                expired.add(recording.latest_message)
            digest_count += len(recording.sequence.digests)
        if expired:
            kept = {
                at: [t for t in recordings if t.latest_message not in expired]
                for at, recordings in self.recordings.items()
            }
            self.recordings = {at: recordings for at, recordings in kept.items() if recordings}
