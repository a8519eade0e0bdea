"""Measure coverage: the time during which a station's feed was up and the watchlist contained a keyword."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, pairwise
from operator import attrgetter
from typing import TypeAlias

from airproof.schemas.airtime import AirTime
from airproof.schemas.bookings import Slot, Terms
from airproof.schemas.coverage import SPAN_GAP, Span

Period: TypeAlias = tuple[AirTime, AirTime]
WatchedPeriods: TypeAlias = Mapping[str, tuple[Period, ...]]
"""For each watchlist's fingerprint, when one keyword is watched on one station."""

ALWAYS: Period = (-(2**62), 2**62)
_get_extent = attrgetter("started_at", "ended_at", "heartbeats")


class Coverage:
    """One station's spans, under any of its spellings."""

    def __init__(self, spans: Sequence[Span], terms: Terms) -> None:
        self._spans = spans
        self._terms = terms
        self._all_spans = _SpanIndex(spans, terms.wordless_gap)
        self.watchlists = {span.watchlist for span in spans}
        self._indexes: dict[tuple[tuple[Period, ...], ...], _SpanIndex] = {
            ((ALWAYS,),) * len(self.watchlists): self._all_spans
        }

    def measure_slots(self, slots: Iterable[Slot], watched: WatchedPeriods) -> None:
        """Set `covered`, `unwatched`, `find_covered_periods` and `no_signal` on each of one keyword's `slots`."""
        span_index = self._get_watched_index(watched)
        for slot in slots:
            start, end = slot.starts_at, slot.ends_at
            if start == end:  # A spot at a fixed time has only its tolerance to air in.
                start, end = start - self._terms.tolerance, end + self._terms.tolerance + 1
            outage_duration = span_index.get_outages(slot.booking.length or self._terms.length).measure_overlap(
                start, end
            )
            covered_duration = span_index.covered.measure_overlap(start, end)
            slot.covered = 1 - outage_duration / (end - start)
            slot.unwatched = (
                span_index is not self._all_spans
                and covered_duration < self._all_spans.covered.measure_overlap(start, end)
            )
            # A recording made for just the booked times has its first and last words a little inside them.
            is_tolerated = outage_duration <= min(SPAN_GAP - 1, covered_duration // 10) and not (
                outage_duration and span_index.losses.measure_overlap(start, end)
            )
            slot.listened = not slot.unwatched and is_tolerated
            slot.no_signal = not is_tolerated and self.measure_no_signal(start, end) > 0

    def find_watchlists(self, since: AirTime, until: AirTime) -> set[str]:
        return {span.watchlist for span in self._spans if since <= span.ended_at and span.started_at <= until}

    def find_covered_periods(self, since: AirTime, until: AirTime) -> list[Period]:
        """Return the periods from `since` to `until` in which the feed was up, whatever the watchlist."""
        outages = self._all_spans.get_outages(self._terms.length).periods
        between = ((max(resumed, since), min(stopped, until)) for (_, resumed), (stopped, _) in pairwise(outages))
        return [(start, end) for start, end in between if start < end]

    def measure_no_signal(self, since: AirTime, until: AirTime) -> int:
        return self._all_spans.measure_no_signal(since, until)

    def _get_watched_index(self, watched: WatchedPeriods) -> "_SpanIndex":
        key = tuple(watched.get(watchlist, ()) for watchlist in self.watchlists)
        if key not in self._indexes:
            spans = [
                span._replace(started_at=max(span.started_at, start), ended_at=min(span.ended_at, end))
                for span in self._spans
                for start, end in watched.get(span.watchlist, ())
                if start <= span.ended_at and span.started_at <= end
            ]
            self._indexes[key] = _SpanIndex(spans, self._terms.wordless_gap)
        return self._indexes[key]


class _Periods:
    """Sorted, disjoint periods."""

    def __init__(self, periods: Sequence[Period]) -> None:
        self.periods = periods
        self._starts = [start for start, _ in periods]
        self._totals = [0, *accumulate(end - start for start, end in periods)]

    def measure_overlap(self, start: AirTime, end: AirTime) -> int:
        """Return the total duration of the periods between `start` and `end`."""
        return self._measure_before(end) - self._measure_before(start)

    def _measure_before(self, at: AirTime) -> int:
        started_count = bisect_right(self._starts, at)
        return (
            min(self._totals[started_count], self._totals[started_count - 1] + at - self._starts[started_count - 1])
            if started_count
            else 0
        )


class _SpanIndex:
    def __init__(self, spans: Sequence[Span], wordless_gap: int) -> None:
        self._wordless_gap = wordless_gap
        self._outages: dict[int, _Periods] = {}
        with_signal = [span for span in spans if not span.no_signal]
        self._joined = _join_spans(with_signal)
        self.covered = self._connected = _Periods([(start, end) for start, end, _ in self._joined])
        if len(with_signal) < len(spans):
            self._connected = _Periods([(start, end) for start, end, _ in _join_spans(spans)])
        after_loss = {span.started_at for span in spans if span.after_loss}
        between = ((stopped, resumed) for (_, stopped), (resumed, _) in pairwise(self._connected.periods[1:]))
        self.losses = _Periods([(stopped, resumed) for stopped, resumed in between if resumed in after_loss])

    def measure_no_signal(self, start: AirTime, end: AirTime) -> int:
        """Return for how long, from `start` to `end`, a feed was up and none had a signal."""
        return self._connected.measure_overlap(start, end) - self.covered.measure_overlap(start, end)

    def get_outages(self, length: int) -> _Periods:
        """Return the gaps that count as outages for a spot of `length` milliseconds."""
        if length not in self._outages:
            heartbeat_gap = min(length, SPAN_GAP - 1)
            self._outages[length] = _Periods(
                [
                    (stopped, resumed)
                    for (_, stopped, before), (resumed, _, after) in pairwise(self._joined)
                    if resumed - stopped > (heartbeat_gap if before or after else self._wordless_gap)
                    or self.losses.measure_overlap(stopped, resumed)
                    or self.measure_no_signal(stopped, resumed)
                ]
            )
        return self._outages[length]


def _join_spans(spans: Iterable[Span]) -> list[tuple[AirTime, AirTime, bool]]:
    """Return the union of `spans` as `(start, end, heartbeats)`, between an empty period at each end of time."""
    joined = [(ALWAYS[0], ALWAYS[0], False)]
    for start, end, heartbeats in sorted(map(_get_extent, spans)):
        previous_start, previous_end, _ = joined[-1]
        if start > previous_end:
            joined.append((start, end, heartbeats))
        elif end > previous_end:
            joined[-1] = (previous_start, end, heartbeats)
    return [*joined, (ALWAYS[1], ALWAYS[1], False)]
