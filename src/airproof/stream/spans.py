"""The air time that one feed covers.

The current span runs from `span_start` to `span_end`, and grows with each word and heartbeat. It ends at a time
jump, a lost message, a change of signal, or a long run of suspect words. An ended span waits in `ended_spans` until
every hit in it has a verdict, so that coverage is never stored ahead of its verdicts.
"""

from msgspec import Struct, field

from airproof.schemas.airtime import MINUTE, AirTime
from airproof.schemas.coverage import SPAN_GAP, Span

_SUSPECT_HOLD = MINUTE
"""How long coverage after a suspect word stays unreported, in case the word begins a long run."""


class SpanTracker(Struct, forbid_unknown_fields=True):
    """The coverage part of a feed's state. Each `watchlist` parameter is the fingerprint of the one in force."""

    station: str = field(name="station")
    span_start: AirTime = field(name="span_start")
    span_end: AirTime = field(name="span_end")
    heartbeats: bool = field(default=False, name="heartbeats")
    after_loss: bool = field(default=False, name="after_loss")
    ended_spans: list[Span] = field(default_factory=list, name="ended_spans")
    no_signal_since: AirTime | None = field(default=None, name="no_signal_since")
    suspect_since: AirTime | None = field(default=None, name="suspect_since")
    """The time of the first suspect word after the last trusted word."""
    in_suspect_run: bool = field(default=False, name="in_suspect_run")
    """The suspect words have lasted long enough that nothing is coverage before the next trusted word."""

    def build_spans(self, watchlist: str, end: AirTime) -> list[Span]:
        """Return the current span cut at `end`, or no span if that is empty or in a run of suspect words."""
        end, no_signal = min(end, self.span_end), self.no_signal_since is not None
        if end <= self.span_start or (self.in_suspect_run and not no_signal):
            return []
        return [Span(self.station, self.span_start, end, self.heartbeats, watchlist, self.after_loss, no_signal)]

    def build_loss_marker(self, watchlist: str) -> Span:
        return Span(self.station, self.span_end, self.span_end, self.heartbeats, watchlist, after_loss=True)

    def get_confirmed_end(self) -> AirTime:
        """Return the time before which no later suspect word can remove coverage."""
        if self.suspect_since is None or self.no_signal_since is not None:
            return self.span_end
        return self.suspect_since if self.span_end - self.suspect_since <= _SUSPECT_HOLD else self.span_end

    def end_span(self, watchlist: str, end: AirTime | None = None) -> None:
        """End the current span at `end` (default `span_end`), and start the next at `span_end`."""
        self.ended_spans += self.build_spans(watchlist, self.span_end if end is None else end)
        self.restart_span()

    def restart_span(self) -> None:
        """Discard the current span, and start the next at `span_end`."""
        self.after_loss &= self.span_start == self.span_end
        self.span_start = self.span_end

    def set_signal(self, watchlist: str, no_signal: bool) -> None:
        """Record that the receiver lost or regained its signal at `span_end`."""
        self.end_span(watchlist)
        self.no_signal_since = self.span_end if no_signal else None

    def track_suspect_word(self, watchlist: str, at: AirTime, is_first_word: bool) -> None:
        """Stop coverage once suspect words have lasted `SPAN_GAP`, or at once if the feed has no trusted word."""
        if self.suspect_since is None:
            self.suspect_since = at
        if not self.in_suspect_run and (is_first_word or at - self.suspect_since >= SPAN_GAP):
            self.end_span(watchlist, self.get_confirmed_end())
            self.in_suspect_run = True

    def end_suspect_run(self, watchlist: str) -> None:
        """Resume coverage at `span_end`, where a trusted word follows suspect words."""
        if self.in_suspect_run and self.suspect_since is not None:
            self.end_span(watchlist)
            self.after_loss |= self.span_end - self.suspect_since >= SPAN_GAP
        self.suspect_since, self.in_suspect_run = None, False
