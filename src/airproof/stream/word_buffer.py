"""The state of one continuous feed: it appends words and heartbeats, and emits windows, passages and spans.

A buffer has no clock of its own. A heartbeat far ahead closes no window until the next message confirms it.
"""

from bisect import bisect_left
from math import inf, nan

from msgspec import field

from airproof.schemas.airtime import DAY, MINUTE, AirTime, format_iso
from airproof.schemas.coverage import SPAN_GAP, AudioSource, Passage, subtract_period
from airproof.schemas.messages import Word
from airproof.schemas.notices import Notice, NoticeType
from airproof.schemas.windows import MAX_CONTEXT_WORD_COUNT, WINDOW_SPAN
from airproof.stream.context import PipelineContext
from airproof.stream.windowing import OpenWindow, WindowBuffer, WordSource

_MAX_WORD_SECONDS = 600.0
_MAX_UNCONFIRMED_JUMP = 2 * MINUTE


class WordBuffer(WindowBuffer):
    """Adds passages and heartbeats to the words and windows of its base class."""

    passage_index: int = field(default=0, name="passage_index")
    unconfirmed_until: AirTime | None = field(default=None, name="unconfirmed_until")
    """The last heartbeat, if it was too far ahead of `span_end` to be applied alone."""

    def set_source(self, started_at: AirTime, language: str | None, audio_url: str | None) -> None:
        """Record the recording that the next words belong to."""
        position = self.dropped_word_count + len(self.words)
        if self.sources and self.sources[-1].position == position:
            self.sources.pop()
        self.sources.append(WordSource(position, started_at, language, audio_url))

    def append_words(self, new_words: list[Word], started_at: AirTime, context: PipelineContext) -> list[str]:
        """Append words, close the windows that they complete, and return their texts. This is the hot path."""
        words, first_index, has_suspect = self.words, len(self.words), self.suspect_since is not None
        texts, times, durations, confidences = [], [], [], []
        for word in new_words:
            duration, confidence = word.duration, word.confidence
            texts.append(word.word)
            times.append(started_at + round(word.start * 1000.0))
            durations.append(duration if duration is not None and 0.0 <= duration <= _MAX_WORD_SECONDS else nan)
            confidences.append(confidence if confidence is not None and 0.0 <= confidence <= 1.0 else nan)
            if word.approximate:
                self.approximate.append(self.dropped_word_count + first_index + len(texts) - 1)
            if word.suspect:
                has_suspect = True
                self.suspect.append(self.dropped_word_count + first_index + len(texts) - 1)
        if self.unconfirmed_until is not None:
            self._confirm_until(times[0], context)
        matcher, candidates = context.matcher, self.open_windows
        positions = matcher.append_words(words, texts)
        self.starts.fromlist(times)
        self.durations.fromlist(durations)
        self.confidences.fromlist(confidences)

        ordered = sorted(times)  # Nearly in order already, so this is quicker than min and max.
        if ordered != times or (first_index and times[0] < self.starts[first_index - 1]):
            self.in_order_from = self.dropped_word_count + len(words)
        latest = ordered[-1] if ordered[-1] > self.span_end else self.span_end
        if (
            latest - self.span_end <= SPAN_GAP
            and latest - ordered[0] <= WINDOW_SPAN
            and latest - self.starts[self.passage_index] < MINUTE
            and len(words) - self.passage_index <= MAX_CONTEXT_WORD_COUNT
            and not has_suspect
        ):
            self.span_end = latest  # No word here can end the span or the passage.
        else:
            self._advance_by_word(times, first_index, context, new_words if has_suspect else None)

        for index in positions:
            whole_span = matcher.needs_span(words[index])
            candidates.append(
                OpenWindow(self.dropped_word_count + index, self.starts[index], whole_span, matcher.fingerprint)
            )
        if candidates:
            self._close_windows(context, times[-1], is_word_time=True)
        if len(words) > 2 * MAX_CONTEXT_WORD_COUNT:
            self.trim_words(context)
        return texts

    def _advance_by_word(
        self, times: list[AirTime], first_index: int, context: PipelineContext, new_words: list[Word] | None
    ) -> None:
        """Advance the span and the passage. `new_words` is given only if suspect words affect the span."""
        span_end, passage_stop, passage_deadline = self.span_end, -1, 0
        for index, at in enumerate(times, first_index):
            if at > span_end + SPAN_GAP or at < span_end - WINDOW_SPAN:
                self.span_end = span_end
                self._jump_to(at, index, context)
                span_end, passage_stop = at, -1
            elif at > span_end:
                span_end = at
            if new_words:
                self.span_end = span_end
                if new_words[index - first_index].suspect:
                    self.track_suspect_word(
                        context.matcher.fingerprint, at, is_first_word=not self.dropped_word_count + index
                    )
                else:
                    self.end_suspect_run(context.matcher.fingerprint)
            if at >= passage_deadline or index >= passage_stop:
                first = self.passage_index
                if at - self.starts[first] >= MINUTE or index - first >= MAX_CONTEXT_WORD_COUNT:
                    self._end_passage(index, context)
                passage_stop, passage_deadline = (
                    self.passage_index + MAX_CONTEXT_WORD_COUNT,
                    self.starts[self.passage_index] + MINUTE,
                )
        self.span_end = span_end

    def apply_heartbeat(self, until: AirTime, context: PipelineContext) -> None:
        """Advance air time to `until` with no words."""
        self.heartbeats = True
        if self.unconfirmed_until is not None:
            self._confirm_until(until, context)
        distance = until - self.span_end
        if distance > _MAX_UNCONFIRMED_JUMP:
            if distance > DAY:
                detail = f"until {format_iso(until)} is over a day after {format_iso(self.span_end)}; it is ignored"
                context.output.notices.append(Notice(NoticeType.CLOCK_JUMPED, self.station, detail))
                return
            if self.no_signal_since is None:
                self.unconfirmed_until = until
                return
        if distance > 0:
            self._advance_to(until, context)

    def _confirm_until(self, at: AirTime, context: PipelineContext) -> None:
        """Apply `unconfirmed_until` if `at`, the next time that the feed states, is not before it."""
        until, self.unconfirmed_until = self.unconfirmed_until, None
        if until is not None and self.span_end < until <= at:
            self._advance_to(until, context)

    def _advance_to(self, until: AirTime, context: PipelineContext) -> None:
        if until - self.span_end > SPAN_GAP and self.no_signal_since is None:
            self._jump_to(until, len(self.words), context)
        self.span_end = until
        if self.passage_index < len(self.words) and until - self.starts[self.passage_index] >= MINUTE:
            self._end_passage(len(self.words), context)
        if self.open_windows and until - self.open_windows[0].at > WINDOW_SPAN:
            self._close_windows(context, until)

    def close_all(self, context: PipelineContext, provisional: bool = False) -> None:
        """Close every window, the passage and the span. With `provisional`, the span stays open."""
        self._close_windows(context, None)
        self._end_passage(len(self.words), context)
        if not provisional:
            self.end_span(context.matcher.fingerprint)
            if self.after_loss:  # An empty span still marks the gap before it as a loss.
                self.ended_spans.append(self.build_loss_marker(context.matcher.fingerprint))
        self.report_span(context)

    def release_spans(self, context: PipelineContext) -> None:
        """Move the ended spans that hold no open window to the output."""
        first_open = min((open_window.at for open_window in self.open_windows), default=inf)
        context.output.spans += [span for span in self.ended_spans if span.ended_at < first_open]
        self.ended_spans = [span for span in self.ended_spans if span.ended_at >= first_open]

    def report_span(self, context: PipelineContext) -> None:
        """Add the span so far to the output. It keeps its start, so a later report replaces this one.

        It ends `SPAN_GAP` before the first open window, so that no spot there is reconciled as missed meanwhile.
        """
        self.release_spans(context)
        end = min([self.get_confirmed_end(), *(open_window.at - SPAN_GAP - 1 for open_window in self.open_windows)])
        context.output.spans += self.build_spans(context.matcher.fingerprint, end)

    def remove_period(self, since: AirTime, until: AirTime, watchlist: str) -> None:
        """Drop the coverage, open windows and unstored text that the feed holds from `since` up to `until`."""
        until = min(until, max([self.span_end, *self.starts]) + 1)
        if since < until and self.span_start < until:
            end = self.span_end
            self.end_span(watchlist, since)
            self.span_start, self.span_end, self.after_loss = until, max(until, end), True
        self.ended_spans = [part for span in self.ended_spans for part in subtract_period(span, since, until)]
        self.open_windows = [open_window for open_window in self.open_windows if not since <= open_window.at < until]
        while self.passage_index < len(self.words) and since <= self.starts[self.passage_index] < until:
            self.passage_index += 1

    def resume_after_outage(self, at: AirTime, context: PipelineContext) -> None:
        """Leave the time up to `at` out of the coverage."""
        self._jump_to(at, len(self.words), context)

    def resume_after_loss(self, at: AirTime, context: PipelineContext) -> None:
        """Leave the time up to `at` out of the coverage, and mark it as an outage however short it is."""
        self.resume_after_outage(at, context)
        self.after_loss = True

    def _jump_to(self, at: AirTime, index: int, context: PipelineContext) -> None:
        if not -WINDOW_SPAN <= at - self.span_end <= DAY:
            detail = (
                f"air time jumped from {format_iso(self.span_end)} to {format_iso(at)}; "
                "words are scored at the times they state"
            )
            context.output.notices.append(Notice(NoticeType.CLOCK_JUMPED, self.station, detail))
            self._end_passage(index, context)
        self.end_span(context.matcher.fingerprint)
        self.after_loss |= at < self.span_end - WINDOW_SPAN  # A word had a wrong time, which may have cost a hit.
        self.span_start = self.span_end = at

    def _end_passage(self, stop: int, context: PipelineContext) -> None:
        first, self.passage_index = self.passage_index, stop
        if first < stop:
            starts = self.starts[first:stop]
            sources = self._get_audio_sources(self.dropped_word_count + first, self.dropped_word_count + stop)
            context.output.passages.append(Passage(self.station, starts[0], self.words[first:stop], starts, sources))

    def _get_audio_sources(self, first: int, stop: int) -> tuple[AudioSource, ...]:
        """Return the recordings of the words at positions `first` up to `stop`."""
        by_index = {max(source.position - first, 0): source for source in self.sources if source.position < stop}
        if not any(source.audio_url for source in by_index.values()):
            return ()
        return tuple(AudioSource(index, source.started_at, source.audio_url) for index, source in by_index.items())

    def trim_words(self, context: PipelineContext) -> None:
        """Drop the words that no window or passage can need."""
        # The last word may yet open a window, when the next one shows that a phrase begins there.
        first_needed_index = (
            self.open_windows[0].position - self.dropped_word_count if self.open_windows else len(self.words) - 1
        )
        drop_count = min(first_needed_index - context.lookback_word_count, self.passage_index)
        if drop_count <= 0:
            return
        if context.pair_scorer:
            self.fluency.count_words(self.words, self.starts, self.dropped_word_count, drop_count, context.pair_scorer)
        del (
            self.words[:drop_count],
            self.starts[:drop_count],
            self.durations[:drop_count],
            self.confidences[:drop_count],
        )
        self.dropped_word_count += drop_count
        del self.approximate[: bisect_left(self.approximate, self.dropped_word_count)]
        del self.suspect[: bisect_left(self.suspect, self.dropped_word_count)]
        self.passage_index -= drop_count
        while len(self.sources) > 1 and self.sources[1].position <= self.dropped_word_count:
            del self.sources[0]
