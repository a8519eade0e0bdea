"""Reconcile one keyword's booked spots on one station with its airings.

All spots and airings are solved in one assignment, because the choices interact: the spot that takes an airing
determines which spot remains for a doubtful hit, and which airing remains to be `wrong_time`. The weights below order
the objectives lexicographically: each exceeds any sum of the later ones.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from zoneinfo import ZoneInfo

from airproof.reconciliation.airings import Airing, group_airings
from airproof.reconciliation.assignment import find_unsaturated, solve_assignment
from airproof.reconciliation.local_time import to_local_datetime
from airproof.reconciliation.phrases import PassageLoader, PhraseRequirement, find_airings_with_phrases
from airproof.schemas.airtime import DAY, MINUTE, AirTime
from airproof.schemas.bookings import Evidence, Finding, Slot, Status, Terms

_AIRED = 1 << 336
_PENDING = 1 << 280
_PHRASES_MATCHED = 1 << 224
_DUE = 1 << 168  # An airing goes to a spot that would be missed before one that is unmonitored or can still air.
_WRONG_TIME = 1 << 112
_NEAR_MISS = 1 << 84
_SEPARATED = 1 << 56  # Last comes nearness to the booked times, in milliseconds.
_PROPOSAL_COST = 1 << 40  # A hit that is already in the queue is preferred, and then the likelier proposal.

NEAR_MISS_MARGIN = 15 * MINUTE
"""A doubtful hit this far beyond the tolerance holds a spot for review, since it may have aired at the wrong time."""


def reconcile_keyword(
    station: str,
    keyword: str,
    zone: ZoneInfo,
    slots: Sequence[Slot],
    evidence: Sequence[Evidence],
    load_passages: PassageLoader,
    terms: Terms,
) -> tuple[list[list[Finding]], list[Finding]]:
    """Return each slot's findings, one for each spot, and the extras.

    `slots` must be measured and `evidence` sorted by air time.
    """
    airings = group_airings(evidence, slots, terms)
    gains = _compute_gains(slots, airings, terms)
    _require_labels(slots, airings, gains)
    _add_wrong_times(slots, airings, gains, terms)
    _add_near_misses(slots, airings, gains, terms)
    missing = _weigh_phrases(slots, airings, gains, load_passages, terms)
    rows_by_slot: list[list[int]] = [[] for _ in slots]
    candidates: list[list[Evidence]] = [[] for _ in slots]
    unused = []
    for row, column in enumerate(solve_assignment(gains, [slot.booking.spots for slot in slots])):
        if column is not None:
            rows_by_slot[column].append(row)
        elif not airings[row].doubtful:
            unused.append(row)
        for option, gain in gains[row].items():
            if _PENDING // 2 < gain < _AIRED // 2:
                candidates[option] += airings[row].mentions

    aired: dict[int, Finding] = {}
    spots = []
    for column, slot in enumerate(slots):
        unfilled = Status.UPCOMING if not slot.over else Status.MISSED if slot.listened else Status.UNMONITORED
        findings = [
            Finding(unfilled, station, keyword, slot.booking.advertiser, zone, slot.day, slot, number + 1)
            for number in range(slot.booking.spots)
        ]
        filled = sorted((_get_status(gains[row][column]), row) for row in rows_by_slot[column])
        for finding, (status, row) in zip(findings, filled, strict=False):
            finding.status, finding.evidence = status, tuple(airings[row].mentions)
            finding.missing_phrases = missing.get((row, column), ())
            if status is Status.PENDING_REVIEW:
                finding.candidates = tuple(candidates[column] if gains[row][column] > _WRONG_TIME else finding.evidence)
            else:
                aired[row] = finding
        spots.append(findings)

    by_start = sorted(slots, key=lambda slot: slot.starts_at)
    starts = [slot.starts_at for slot in by_start]
    for row in unused:
        airing = airings[row]
        advertiser = by_start[max(bisect_right(starts, airing.at) - 1, 0)].booking.advertiser
        day = to_local_datetime(airing.at, zone).date()
        aired[row] = Finding(Status.EXTRA, station, keyword, advertiser, zone, day, evidence=tuple(airing.mentions))
    # Where every booking requires a label, a mention with another (the news, say) is no advert to keep apart from.
    labels = {slot.booking.label for slot in slots}
    adverts = (row for row in sorted(aired) if None in labels or any(map(airings[row].has_label, labels)))
    _flag_breaches([aired[row] for row in adverts])
    extras = [(aired[row], airings[row]) for row in unused]
    _offer_make_goods([finding for findings in spots for finding in findings], extras, terms)
    return spots, [extra for extra, _ in extras]


def _get_status(gain: int) -> Status:
    if gain > _AIRED // 2:
        return Status.AIRED
    return Status.WRONG_TIME if _WRONG_TIME // 2 < gain < _PENDING // 2 else Status.PENDING_REVIEW


def _compute_gains(slots: Sequence[Slot], airings: Sequence[Airing], terms: Terms) -> list[dict[int, int]]:
    """Return, for each airing, the gain of each slot whose booked times contain it."""
    gains: list[dict[int, int]] = [{} for _ in airings]
    confirmed = [airing.at for airing in airings if not airing.doubtful]
    doubtful_hits = [
        (hit.aired_at, row) for row in range(len(confirmed), len(airings)) for hit in airings[row].mentions
    ]
    for column, slot in enumerate(slots):
        start, end, separation = slot.starts_at, slot.ends_at, slot.booking.separation
        early, late = start - terms.tolerance, end + terms.tolerance
        due = _DUE * (slot.over + (slot.over and slot.listened))
        aired = _AIRED + due
        for row in range(bisect_left(confirmed, early), bisect_right(confirmed, late)):
            at = confirmed[row]
            gain = aired if start <= at < end else aired - max(start - at, at - end + 1)
            gains[row][column] = (
                gain - _SEPARATED if separation and _is_breach(airings[row].since, separation) else gain
            )
        for _, row in doubtful_hits[bisect_left(doubtful_hits, (early,)) : bisect_left(doubtful_hits, (late + 1,))]:
            joins = airings[row].joins
            if joins is None or joins > late:
                gains[row][column] = _PENDING + due - _get_proposal_cost(airings[row])
    return gains


def _get_proposal_cost(airing: Airing) -> int:
    return min(round((2 - hit.probability) * _PROPOSAL_COST) if hit.proposed else 0 for hit in airing.mentions)


def _require_labels(slots: Sequence[Slot], airings: Sequence[Airing], gains: list[dict[int, int]]) -> None:
    """Remove the pairings with the wrong passage label, and make those with no label yet pending review."""
    required = {column: slot.booking.label for column, slot in enumerate(slots) if slot.booking.label}
    for airing, options in zip(airings, gains, strict=True) if required else ():
        for column in [column for column in options if column in required]:
            label_matches = airing.has_label(required[column])
            if label_matches is False:
                del options[column]
            elif label_matches is None and not airing.doubtful:
                options[column] += _PENDING - _AIRED


def _add_wrong_times(
    slots: Sequence[Slot], airings: Sequence[Airing], gains: list[dict[int, int]], terms: Terms
) -> None:
    """Pair the airings that may stay unassigned with the slots of their day that may stay unfilled.

    Pairing all with all would give the same result, at a cost of the cube of a day's spots.
    """
    # Under strict phrases, which are weighed later, any pairing may yet be ruled out.
    min_gain = _AIRED * 2 if terms.strict_phrases else _AIRED // 2
    confirmed = (options for airing, options in zip(airings, gains, strict=True) if not airing.doubtful)
    in_time = [[column for column, gain in options.items() if gain > min_gain] for options in confirmed]
    rows, columns = find_unsaturated(in_time, [slot.booking.spots for slot in slots])
    times = [airings[row].at for row in rows]
    for column in columns:
        slot = slots[column]
        if slot.over and slot.listened:
            for row in rows[bisect_left(times, slot.day_starts_at) : bisect_left(times, slot.day_ends_at)]:
                distance = max(slot.starts_at - airings[row].at, airings[row].at - slot.ends_at)
                if distance > terms.tolerance and airings[row].has_label(slot.booking.label):
                    gains[row][column] = _WRONG_TIME - distance


def _add_near_misses(
    slots: Sequence[Slot], airings: Sequence[Airing], gains: list[dict[int, int]], terms: Terms
) -> None:
    """Pair each doubtful airing with the slots of its broadcast day that it is just outside."""
    rows = [row for row, airing in enumerate(airings) if airing.doubtful and airing.joins is None]
    rows = [row for row in rows if not all(hit.proposed for hit in airings[row].mentions)]
    times, margin = [airings[row].at for row in rows], terms.tolerance + NEAR_MISS_MARGIN
    for column, slot in enumerate(slots) if rows else ():
        if slot.over and slot.listened:
            since = max(slot.starts_at - margin, slot.day_starts_at)
            until = min(slot.ends_at + margin + 1, slot.day_ends_at)
            for row in rows[bisect_left(times, since) : bisect_left(times, until)]:
                distance = max(slot.starts_at - airings[row].at, airings[row].at - slot.ends_at)
                if distance > terms.tolerance and airings[row].has_label(slot.booking.label) is not False:
                    gains[row].setdefault(column, _NEAR_MISS - distance)


def _weigh_phrases(
    slots: Sequence[Slot],
    airings: Sequence[Airing],
    gains: list[dict[int, int]],
    load_passages: PassageLoader,
    terms: Terms,
) -> dict[tuple[int, int], tuple[str, ...]]:
    """Raise the gain of pairings whose required phrases were spoken. Return each pairing's missing phrases."""
    requirements = {
        column: [(phrase, slot.booking.length or terms.length) for phrase in slot.booking.must_say]
        for column, slot in enumerate(slots)
        if slot.booking.must_say
    }
    pairings = [
        (row, column)
        for row, options in enumerate(gains)
        if requirements
        for column in options
        if column in requirements
    ]
    airings_by_requirement: dict[PhraseRequirement, list[Airing]] = {}
    for row, requirement in dict.fromkeys(
        (row, requirement) for row, column in pairings for requirement in requirements[column]
    ):
        airings_by_requirement.setdefault(requirement, []).append(airings[row])
    matched = find_airings_with_phrases(airings_by_requirement, load_passages)
    missing = {}
    for row, column in pairings:
        if missing_phrases := tuple(
            requirement[0] for requirement in requirements[column] if airings[row] not in matched[requirement]
        ):
            missing[row, column] = missing_phrases
        if missing_phrases and terms.strict_phrases:
            del gains[row][column]
        elif gains[row][column] > _PENDING // 2:
            gains[row][column] += -_PHRASES_MATCHED if missing_phrases else _PHRASES_MATCHED
    return missing


def _is_breach(since: int | None, separation: int) -> bool:
    return since is not None and since < separation


def _flag_breaches(aired: Sequence[Finding]) -> None:
    """Flag each airing that follows another more closely than the booking of either allows."""
    previous_time, previous_separation = None, 0
    for finding in aired:
        at = finding.evidence[0].aired_at
        separation = (finding.slot and finding.slot.booking.separation) or 0
        if previous_time is not None and _is_breach(at - previous_time, max(previous_separation, separation)):
            finding.too_close = at - previous_time
        previous_time, previous_separation = at, separation


def _offer_make_goods(spots: Sequence[Finding], extras: Sequence[tuple[Finding, Airing]], terms: Terms) -> None:
    """Propose each extra for the oldest missed spot within `make_good_days` with no proposal, else the latest."""
    missed: dict[str | None, list[Slot]] = {}
    for slot in sorted((spot.slot for spot in spots if spot.slot and spot.status is Status.MISSED), key=_get_end):
        missed.setdefault(slot.booking.label, []).append(slot)
    for label, slots in missed.items():
        offer_count = 0
        for extra, airing in extras:
            first = bisect_left(slots, airing.at - terms.make_good_days * DAY, key=_get_end)
            last = bisect_right(slots, airing.at, key=_get_end)
            if first < last and not extra.make_good_for and airing.has_label(label):
                offer_count = min(max(offer_count, first) + 1, last)
                extra.make_good_for = slots[offer_count - 1]
                extra.advertiser = extra.make_good_for.booking.advertiser


def _get_end(slot: Slot) -> AirTime:
    return slot.ends_at
