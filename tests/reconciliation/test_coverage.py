from types import SimpleNamespace

import pytest

from airproof.reconciliation.coverage import ALWAYS, Coverage
from airproof.schemas.airtime import MINUTE, SECOND
from airproof.schemas.bookings import Slot, Terms
from airproof.schemas.coverage import Span


def test_short_silences_and_overlaps_are_joined_and_outages_are_not():
    minutes = [(0, 10), (5, 8), (10.2, 20), (30, 40)]
    coverage = Coverage([Span("s", round(start * MINUTE), end * MINUTE, True) for start, end in minutes], Terms())
    assert coverage.find_covered_periods(MINUTE, 35 * MINUTE) == [(MINUTE, 20 * MINUTE), (30 * MINUTE, 35 * MINUTE)]
    assert Coverage([], Terms()).find_covered_periods(0, MINUTE) == []


@pytest.mark.parametrize("after_loss", [False, True])
def test_a_short_gap_is_an_outage_only_if_a_message_was_lost_in_it(after_loss):
    spans = [Span("s", 0, 10 * MINUTE, True), Span("s", 10 * MINUTE + 5 * SECOND, 30 * MINUTE, True, "", after_loss)]
    around, later = (Slot(SimpleNamespace(length=None), None, n * MINUTE, (n + 10) * MINUTE, 0, 0) for n in (5, 15))
    Coverage(spans, Terms()).measure_slots([around, later], {"": (ALWAYS,)})
    assert (around.listened, later.listened) == (not after_loss, True)
