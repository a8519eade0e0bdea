"""Match a station's booked slots to the keywords of its watchlists."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from airproof.reconciliation.coverage import WatchedPeriods
from airproof.reconciliation.watchlist_history import WatchlistHistory
from airproof.schemas.bookings import Slot
from airproof.schemas.coverage import Span
from airproof.text.names import fold_name


def group_by_folded_keyword(slots: Sequence[Slot]) -> Iterable[list[Slot]]:
    groups: dict[str, list[Slot]] = {}
    for slot in slots:
        groups.setdefault(fold_name(slot.booking.keyword), []).append(slot)
    return groups.values()


def group_by_stored_keyword(slots: Sequence[Slot], station: str, watching: WatchlistHistory) -> dict[str, list[Slot]]:
    """Group `slots` by stored keyword. A booking with no advertiser gets the one in the watchlist."""
    groups: dict[str, list[Slot]] = {}
    as_booked = None
    for slot in slots:
        if slot.booking is not as_booked:
            as_booked = booking = slot.booking
            keyword = watching.keywords.resolve_name(as_booked.keyword) or as_booked.keyword.casefold()
            if as_booked.advertiser is None:
                advertisers = watching.get_advertisers(station, keyword)
                booking = replace(as_booked, advertiser=advertisers.pop() if len(advertisers) == 1 else None)
        slot.booking = booking
        groups.setdefault(keyword, []).append(slot)
    return groups


def describe_watchlist_problems(
    slots: Sequence[Slot], station: str, keyword: str, watching: WatchlistHistory, latest_span: Span | None
) -> Iterator[str]:
    """Yield a warning if `keyword` is not watched during `slots`, and one if its advertiser is ambiguous.

    The coverage of `slots` must have been measured. `latest_span` is the station's most recent span.
    """
    unwatched = _iter_unwatched_slots(slots, watching.get_periods(station, keyword), latest_span)
    if spot_count := sum(slot.booking.spots for slot in unwatched):
        hint = "" if watching.keywords.resolve_name(keyword) else watching.keywords.format_suggestion(keyword)
        yield (
            f"the keyword {slots[0].booking.keyword!r} is not on the watchlist of {station} for the times of "
            f"{spot_count:,} booked spot{'s' * (spot_count != 1)}{hint}; add it if you have not, then scan again"
        )
    advertisers = watching.get_advertisers(station, keyword)
    if len(advertisers) > 1 and any(slot.booking.advertiser is None for slot in slots):
        yield (
            f"the watchlists give {keyword!r} to {' and '.join(map(repr, sorted(advertisers)))}, so its "
            "bookings belong to neither; name the advertiser in the bookings"
        )


def _iter_unwatched_slots(slots: Sequence[Slot], watched: WatchedPeriods, latest: Span | None) -> Iterator[Slot]:
    """Yield the slots in which the keyword was not watched, or will not be unless the station's watchlist changes."""
    for slot in slots:
        if slot.over and slot.unwatched:
            yield slot
        elif latest is not None and not (slot.over and slot.covered):
            periods = watched.get(latest.watchlist, ())
            if not any(since <= slot.starts_at and slot.ends_at <= until for since, until in periods):
                yield slot
