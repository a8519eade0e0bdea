"""The assignment of airings to spots, against a search of every assignment written from the rules alone."""

from collections import Counter
from datetime import date
from zoneinfo import ZoneInfo

from hypothesis import given, settings
from hypothesis import strategies as st

from airproof.reconciliation.reconcile import NEAR_MISS_MARGIN, reconcile_keyword
from airproof.schemas.airtime import MINUTE
from airproof.schemas.bookings import Booking, Evidence, Slot, Status, Terms

TERMS = Terms()
DAY = 50 * MINUTE  # Short, so that a few random minutes span two.
RANKED = (Status.AIRED, Status.PENDING_REVIEW)
NEAR_MISS = "a doubtful hit just outside the booked times"


@st.composite
def draw_slot(draw):
    day, start = draw(st.integers(0, 1)) * DAY, draw(st.integers(0, 29)) * MINUTE
    end = start + draw(st.integers(0, 20)) * MINUTE
    label = draw(st.sampled_from([None, None, "advert"]))
    booking = Booking("b", "s", "k", date.min, date.min, start, end, draw(st.integers(1, 2)), label=label)
    mostly = st.sampled_from([True, True, True, False])
    return Slot(booking, date.min, day + start, day + end, day, day + DAY, draw(mostly), draw(mostly))


# Two minutes apart, so that each is an airing by itself.
hits = st.dictionaries(
    st.integers(0, 49).map(lambda step: step * 2 * MINUTE),
    st.tuples(st.sampled_from([False, False, True]), st.sampled_from(["advert", "advert", "news", None])),
    max_size=7,
).map(
    lambda actual: [
        Evidence("s", at, "k", is_doubtful, 0.9, "", "m", label=to) for at, (is_doubtful, to) in sorted(actual.items())
    ]
)


def get_pairing_status(hit, slot):
    required_label = slot.booking.label
    if required_label and hit.label not in (required_label, None):
        return None
    is_confirmed = not hit.doubtful and not (required_label and hit.label is None)
    if slot.starts_at - TERMS.tolerance <= hit.aired_at <= slot.ends_at + TERMS.tolerance:
        return Status.AIRED if is_confirmed else Status.PENDING_REVIEW
    if is_confirmed and slot.over and slot.listened and slot.day_starts_at <= hit.aired_at < slot.day_ends_at:
        return Status.WRONG_TIME
    distance = max(slot.starts_at - hit.aired_at, hit.aired_at - slot.ends_at) - TERMS.tolerance
    is_due = slot.over and slot.listened and slot.day_starts_at <= hit.aired_at < slot.day_ends_at
    return NEAR_MISS if hit.doubtful and is_due and distance <= NEAR_MISS_MARGIN else None


def enumerate_outcomes(spots, unused):
    if not spots:
        yield []
        return
    for hit in [None, *unused]:
        if (status := hit and get_pairing_status(hit, spots[0])) or hit is None:
            for rest in enumerate_outcomes(spots[1:], [other for other in unused if other is not hit]):
                yield [status, *rest]


def score_outcome(spots, statuses):
    """Return a sort key: most aired, then most pending, then most due spots filled, then fewest missed."""
    due = sum(s.over + (s.over and s.listened) for s, status in zip(spots, statuses, strict=True) if status in RANKED)
    return *map(statuses.count, RANKED), due, statuses.count(Status.WRONG_TIME), statuses.count(NEAR_MISS)


@settings(max_examples=500)
@given(st.lists(draw_slot(), min_size=1, max_size=4), hits)
def test_no_assignment_satisfies_more_spots(booked, evidence):
    by_slot, extras = reconcile_keyword("s", "k", ZoneInfo("UTC"), booked, evidence, lambda _: [], TERMS)
    findings = [finding for findings in by_slot for finding in findings]
    spots = [slot for slot in booked for _ in range(slot.booking.spots)]
    assert [finding.slot for finding in findings] == spots

    best = max(score_outcome(spots, outcome) for outcome in enumerate_outcomes(spots, evidence))
    outcomes = [get_pairing_status(each.evidence[0], each.slot) if each.evidence else None for each in findings]
    assert score_outcome(spots, outcomes) == best
    for finding, slot, outcome in zip(findings, spots, outcomes, strict=True):
        if finding.evidence:
            assert finding.status is (Status.PENDING_REVIEW if outcome is NEAR_MISS else outcome)
        else:
            assert finding.status == ("upcoming" if not slot.over else "missed" if slot.listened else "unmonitored")
    uses = Counter(hit for finding in findings + extras for hit in finding.evidence)
    assert all(uses[hit] <= 1 if hit.doubtful else uses[hit] == 1 for hit in evidence)
