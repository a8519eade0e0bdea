"""Write one proof-of-airing file for each advertiser."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from airproof.errors import NotFoundError
from airproof.reports.proof import group_by_advertiser, render_proof
from airproof.reports.totals import FindingTotals, sum_findings
from airproof.schemas.bookings import Reconciliation
from airproof.text.names import NameIndex
from airproof.text.tokens import fold_text

_MAX_STEM_LENGTH = 50


def write_proofs(
    reconciliation: Reconciliation, output_directory: Path, advertiser: str | None, bookings_name: str
) -> Iterator[tuple[Path, FindingTotals]]:
    """Write the proof of `advertiser`, or of every advertiser if it is None. Yield each file's path and totals.

    `bookings_name` identifies the source of the bookings in an error message.
    """
    findings_by_advertiser = group_by_advertiser(reconciliation.findings)
    names = NameIndex("advertiser", findings_by_advertiser)
    selected = None if advertiser is None else names.resolve_name(advertiser)
    if advertiser is not None and selected is None:
        raise NotFoundError(f"{bookings_name} books nothing for {advertiser!r}{names.format_suggestion(advertiser)}")
    output_directory.mkdir(parents=True, exist_ok=True)
    for name, stem in _assign_file_stems(findings_by_advertiser):
        if selected in (None, name):
            path, findings = output_directory / f"{stem}.html", findings_by_advertiser[name]
            path.write_text(render_proof(reconciliation._replace(findings=findings), name), encoding="utf-8")
            yield path, sum_findings(findings)


def _assign_file_stems(advertisers: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yield each advertiser with a unique file name stem."""
    used_stems: set[str] = set()
    for name in advertisers:
        stem = base_stem = "-".join(re.findall(r"\w+", fold_text(name)))[:_MAX_STEM_LENGTH] or "advertiser"
        while stem in used_stems:
            stem = f"{base_stem}-{len(used_stems) + 1}" if stem == base_stem else f"{stem}-2"
        used_stems.add(stem)
        yield name, stem
