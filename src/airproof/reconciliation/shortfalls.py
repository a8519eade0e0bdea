"""Select the slots in which a candidate could change a finding."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from airproof.schemas.bookings import Finding, Slot, Status, Terms


def count_short_spots(spots: Sequence[Sequence[Finding]], terms: Terms) -> dict[Slot, int]:
    """Return the slots to search, each with the number of spots that it lacks. `spots` has one list for each slot.

    A full slot counts as one short if a short slot could use one of its airings, since a candidate would free that.
    """
    short_counts: dict[Slot, int] = {}
    movable = []
    for findings in spots:
        if (slot := findings[0].slot) and slot.over and slot.covered and not slot.unwatched:
            if short_count := sum(not _is_filled(finding, slot, terms) for finding in findings):
                short_counts[slot] = short_count
            else:
                movable += [(finding.evidence[0].aired_at, slot) for finding in findings]
    movable.sort(key=lambda airing: airing[0])
    times, pending = [at for at, _ in movable], list(short_counts)
    for slot in pending:
        first = bisect_left(times, slot.starts_at - terms.tolerance)
        for _, full_slot in movable[first : bisect_right(times, slot.ends_at + terms.tolerance)]:
            if full_slot not in short_counts:
                short_counts[full_slot] = 1
                pending.append(full_slot)
    return short_counts


def _is_filled(finding: Finding, slot: Slot, terms: Terms) -> bool:
    """A doubtful hit outside the booked times does not fill a spot: a review can only make it `wrong_time`."""
    if finding.status is not Status.PENDING_REVIEW:
        return finding.status is Status.AIRED
    since, until = slot.starts_at - terms.tolerance, slot.ends_at + terms.tolerance
    return any(since <= hit.aired_at <= until for hit in finding.evidence)
