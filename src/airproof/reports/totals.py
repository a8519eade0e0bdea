"""Sum findings into counts of booked and aired spots."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from msgspec import Struct, field

from airproof.schemas.bookings import Finding, Status

K = TypeVar("K", bound=Hashable)

TO_MAKE_GOOD = (Status.WRONG_TIME, Status.MISSED)


class FindingTotals(Struct):
    counts: Counter[Status] = field(default_factory=Counter)
    breaches: int = 0
    """Airings that lack a required phrase, or come too soon after another."""
    make_goods: int = 0
    owed: float | None = None
    """The rates of the spots that were missed or at the wrong time; None where no booking has a rate."""

    @property
    def booked(self) -> int:
        return self.counts.total() - self.counts[Status.EXTRA]

    def add_finding(self, finding: Finding) -> None:
        self.counts[finding.status] += 1
        if finding.too_close is not None or (finding.missing_phrases and not finding.candidates):
            self.breaches += 1
        if finding.make_good_for:
            self.make_goods += 1
        if finding.slot and (rate := finding.slot.booking.rate) is not None:
            self.owed = (self.owed or 0.0) + (rate if finding.status in TO_MAKE_GOOD else 0.0)

    def add_totals(self, other: "FindingTotals") -> None:
        self.counts.update(other.counts)
        self.breaches += other.breaches
        self.make_goods += other.make_goods
        if other.owed is not None:
            self.owed = (self.owed or 0.0) + other.owed

    def format_summary(self) -> str:
        """Return a summary such as `38 of 40 spots aired; 2 missed`."""
        parts = [f"{count:,} {format_status(status)}" for status in list(Status)[1:] if (count := self.counts[status])]
        if self.breaches:
            parts.append(f"{self.breaches:,} in breach of terms")
        aired = f"{self.counts[Status.AIRED]:,} of {self.booked:,} spot{'s' * (self.booked != 1)} aired"
        return f"{aired}; {', '.join(parts)}" if parts else aired


def format_status(status: Status) -> str:
    return "at the wrong time" if status is Status.WRONG_TIME else status.replace("_", " ")


def sum_findings(findings: Iterable[Finding]) -> FindingTotals:
    return sum_findings_by(findings, lambda _: None).get(None, FindingTotals())


def sum_findings_by(findings: Iterable[Finding], key: Callable[[Finding], K]) -> dict[K, FindingTotals]:
    """Return the totals for each value of `key`, in order of first occurrence."""
    by_group: dict[K, FindingTotals] = {}
    for finding in findings:
        if (group := key(finding)) not in by_group:
            by_group[group] = FindingTotals()
        by_group[group].add_finding(finding)
    return by_group
