"""Group mentions into airings. Several mentions in one advert, or in parallel recordings, are one airing."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Sequence
from itertools import pairwise
from operator import attrgetter

from msgspec import Struct

from airproof.reconciliation.overlaps import MAX_RECORDING_LAG, RecordingOverlaps, have_similar_contexts
from airproof.schemas.airtime import AirTime
from airproof.schemas.bookings import Evidence, Slot, Terms
from airproof.schemas.passages import get_label_key

_get_start = attrgetter("at")


class Airing(Struct, eq=False, gc=False):
    """The genuine mentions within a spot's length of the first, or doubtful ones that a review could make so."""

    at: AirTime
    mentions: list[Evidence]
    doubtful: bool
    since: int | None = None
    """The time since the previous confirmed airing."""
    joins: AirTime | None = None
    """For a doubtful airing, the confirmed one that follows so closely that the two would be one."""

    def has_label(self, label: str | None) -> bool | None:
        """Return True if `label` is None or a mention has it, None if a mention is unlabelled, and else False."""
        if label is None:
            return True
        labels = {mention.label and get_label_key(mention.label) for mention in self.mentions}
        return get_label_key(label) in labels or (None if None in labels else False)


def group_airings(evidence: Sequence[Evidence], slots: Sequence[Slot], terms: Terms) -> list[Airing]:
    """Return the confirmed airings, then the doubtful ones. `evidence` is sorted, for one keyword and station."""
    get_length, overlaps = _build_length_lookup(slots, terms), RecordingOverlaps(evidence)
    confirmed = _group_mentions([mention for mention in evidence if not mention.doubtful], get_length, overlaps)
    starts = [airing.at for airing in confirmed]

    def find_confirmed_airing(mention: Evidence, index: int, step: int) -> Airing | None:
        """Return the nearest confirmed airing from `index` that is not from a recording parallel to the mention's."""
        while 0 <= index < len(confirmed):
            if not (overlaps and overlaps.are_parallel(confirmed[index].mentions, [mention])):
                return confirmed[index]
            if abs(confirmed[index].at - mention.aired_at) > MAX_RECORDING_LAG:
                break
            index += step
        return None

    def is_isolated(mention: Evidence) -> bool:
        previous = find_confirmed_airing(mention, bisect_right(starts, mention.aired_at) - 1, -1)
        return previous is None or mention.aired_at > previous.at + get_length(previous.at)

    isolated = [mention for mention in evidence if mention.doubtful and is_isolated(mention)]
    doubtful = _group_mentions(isolated, get_length, overlaps)
    for airing in doubtful:
        following = find_confirmed_airing(airing.mentions[0], bisect_left(starts, airing.at), 1)
        if following and following.at <= airing.at + get_length(airing.at):
            airing.joins = following.at
    if overlaps:
        confirmed, doubtful = _merge_duplicates(confirmed, doubtful, get_length, overlaps)
    for previous, airing in pairwise(confirmed):
        airing.since = airing.at - previous.at
    return confirmed + doubtful


def _group_mentions(
    mentions: Sequence[Evidence], get_length: Callable[[AirTime], int], overlaps: RecordingOverlaps
) -> list[Airing]:
    """Group mentions by time. Parallel recordings have different clocks, so their mentions are never grouped."""
    airings: list[Airing] = []
    open_airings: list[tuple[AirTime, Airing]] = []
    for mention in mentions:
        for ends_at, airing in open_airings:
            if mention.aired_at <= ends_at and not (overlaps and overlaps.are_parallel(airing.mentions, [mention])):
                airing.mentions.append(mention)
                break
        else:
            airings.append(Airing(mention.aired_at, [mention], mention.doubtful))
            open_airings = [item for item in open_airings if item[0] >= mention.aired_at] if overlaps else []
            open_airings.append((mention.aired_at + get_length(mention.aired_at), airings[-1]))
    return airings


def _merge_duplicates(
    confirmed: Sequence[Airing],
    doubtful: Sequence[Airing],
    get_length: Callable[[AirTime], int],
    overlaps: RecordingOverlaps,
) -> tuple[list[Airing], list[Airing]]:
    """Merge each airing into the earliest that it duplicates. A doubtful duplicate of a confirmed airing is dropped.

    A merged airing takes at most one airing from each recording, so back-to-back airings stay apart.
    """
    merged: list[Airing] = []
    members: dict[Airing, list[Evidence]] = {}

    def find_original(airing: Airing) -> Airing | None:
        length = get_length(airing.at)
        max_lag = max(length, MAX_RECORDING_LAG)
        first, stop = (bisect_left(merged, at, key=_get_start) for at in (airing.at - max_lag, airing.at + max_lag + 1))
        for other in sorted(merged[first:stop], key=lambda other: other.doubtful):
            if overlaps.are_parallel(members[other], airing.mentions) and (
                abs(airing.at - other.at) <= length or have_similar_contexts(members[other], airing.mentions)
            ):
                return other
        return None

    merged_starts = {}
    for airing in (*confirmed, *doubtful):
        # A doubtful airing that joins a confirmed one is part of it, and so has no duplicate of its own.
        original = find_original(airing) if airing.joins is None else None
        if original is None:
            insort(merged, airing, key=_get_start)
            members[airing] = list(airing.mentions) if airing.joins is None else []
        else:
            members[original] += airing.mentions
            if original.doubtful == airing.doubtful:
                original.mentions = sorted((*original.mentions, *airing.mentions), key=attrgetter("aired_at"))
        if not airing.doubtful:
            merged_starts[airing.at] = (original or airing).at
        elif airing.joins is not None:
            airing.joins = merged_starts[airing.joins]
    return [airing for airing in merged if not airing.doubtful], [airing for airing in merged if airing.doubtful]


def _build_length_lookup(slots: Sequence[Slot], terms: Terms) -> Callable[[AirTime], int]:
    """Return a function from air time to spot length: the longest booked for that time, else that day, else any.

    The longest is used so that one long advert is never counted as two short ones.
    """
    lengths = sorted({slot.booking.length or terms.length for slot in slots}, reverse=True)
    if len(lengths) == 1:
        return lambda _: lengths[0]
    booked = [(slot.starts_at - terms.tolerance, slot.ends_at + terms.tolerance + 1) for slot in slots]
    days = [(slot.day_starts_at, slot.day_ends_at) for slot in slots]
    edges = sorted({edge for period in booked + days for edge in period})
    steps = [lengths[0]] * (len(edges) + 1)
    slot_lengths = [slot.booking.length or terms.length for slot in slots]
    for periods in (days, booked):
        for length, (start, end) in sorted(set(zip(slot_lengths, periods, strict=True))):
            low, high = bisect_right(edges, start), bisect_right(edges, end)
            steps[low:high] = [length] * (high - low)
    return lambda at: steps[bisect_right(edges, at)]
