"""The proof-of-airing report for an advertiser: one printable HTML file with no script."""

from collections.abc import Iterable, Iterator
from io import StringIO

from jinja2 import Environment, PackageLoader, StrictUndefined

from airproof.reconciliation.local_time import format_booked_times, format_clock_time, format_date, to_local_datetime
from airproof.reports.finding_rows import format_duration, format_remarks, select_best_evidence
from airproof.reports.proof_evidence import DeskUrlResolver, get_recording, split_context
from airproof.reports.totals import TO_MAKE_GOOD, format_status, sum_findings, sum_findings_by
from airproof.schemas.bookings import Finding, Reconciliation, Status
from airproof.text.names import fold_name

_CHUNK_CHARACTERS = 200_000

_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals["Status"] = Status
_templates.filters.update(
    describe_status=format_status,
    format_booked_times=lambda booking: "–".join(format_booked_times(booking)),
    format_clock=format_clock_time,
    format_day=format_date,
    format_duration=format_duration,
    format_remarks=format_remarks,
    get_recording=get_recording,
    get_strongest_evidence=select_best_evidence,
    split_context=split_context,
    to_local_time=to_local_datetime,
)


def group_by_advertiser(findings: Iterable[Finding]) -> dict[str, list[Finding]]:
    """Group `findings` under each advertiser's first spelling. A finding with no advertiser uses its keyword."""
    groups: dict[str, tuple[str, list[Finding]]] = {}
    for finding in findings:
        name = finding.advertiser or (finding.slot.booking.keyword if finding.slot else finding.keyword)
        groups.setdefault(fold_name(name), (name, []))[1].append(finding)
    return dict(groups.values())


def render_proof(reconciliation: Reconciliation, advertiser: str, get_desk_url: DeskUrlResolver = None) -> str:
    """Return the HTML report for `reconciliation`, which must hold only the findings of `advertiser`."""
    return "".join(stream_proof(reconciliation, advertiser, get_desk_url))


def stream_proof(
    reconciliation: Reconciliation, advertiser: str, get_desk_url: DeskUrlResolver = None
) -> Iterator[str]:
    """Yield the report in chunks, so that a browser shows the totals before the remaining rows are rendered."""
    findings = reconciliation.findings
    spots = [finding for finding in findings if finding.slot]
    spots_by_station: dict[str, list[Finding]] = {}
    for spot in sorted(spots, key=lambda spot: (spot.station, spot.slot and spot.slot.starts_at)):
        spots_by_station.setdefault(spot.station, []).append(spot)
    fragments = _templates.get_template("proof.html").generate(
        advertiser=advertiser,
        as_of=to_local_datetime(reconciliation.as_of, findings[0].zone) if findings else None,
        terms=reconciliation.terms,
        days=sorted({spot.day for spot in spots}),
        total=sum_findings(findings),
        totals_by_booking=sum_findings_by(spots, lambda spot: (spot.slot and spot.slot.booking.name, spot.station)),
        shortfalls=[spot for spot in spots if spot.status in TO_MAKE_GOOD],
        spots_by_station=spots_by_station,
        extras=[finding for finding in findings if not finding.slot],
        get_desk_url=get_desk_url,
    )
    chunk = StringIO()
    for fragment in fragments:
        chunk.write(fragment)
        if chunk.tell() > _CHUNK_CHARACTERS:
            yield chunk.getvalue()
            chunk = StringIO()
    yield chunk.getvalue()
