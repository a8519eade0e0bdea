from datetime import date
from zoneinfo import ZoneInfo

from airproof.reports.proof import group_by_advertiser, render_proof
from airproof.schemas.bookings import Booking, Evidence, Finding, Reconciliation, Slot, Status, Terms


def build_extra(advertiser, audio_url):
    mention = Evidence("5FM", 0, "acme", False, 0.4, "try ack me today", "m", "Ann", 0, audio_url, 65.9)
    return Finding(Status.EXTRA, "5FM", "acme", advertiser, ZoneInfo("UTC"), date(1970, 1, 1), evidence=(mention,))


def test_a_report_names_the_reviewer_and_links_only_to_the_web_or_the_desk():
    findings = [
        build_extra("Acme Ltd", "/srv/private/monday.flac"),
        build_extra("ACME LTD", "javascript:play()"),
        build_extra(None, None),
    ]
    reports = group_by_advertiser(findings)
    assert list(reports) == ["Acme Ltd", "acme"]
    reconciliation = Reconciliation(reports["Acme Ltd"], [], 0, Terms())
    page = render_proof(reconciliation, "acme ltd")
    assert page.count("Confirmed by Ann on Thu 1 Jan 1970") == page.count("try ack me today") == 2
    assert "Recording monday.flac at 0:01:05" in page
    assert "/srv" not in page
    assert "<a " not in page
    assert '<a href="/verdicts/0"' in render_proof(reconciliation, "Acme Ltd", lambda hit: f"/verdicts/{hit.aired_at}")


def test_no_text_from_a_booking_a_feed_or_a_reviewer_is_markup():
    markup, day = '<x>"&', date(1970, 1, 1)
    slot = Slot(Booking(markup, markup, markup, day, day, 0, 1, 2), day, 0, 1, 0, 1)
    hits = [
        Evidence(markup, 0, "acme", False, 0.9, context, markup, reviewer, 0, url + markup, label=markup)
        for context, reviewer, url in (
            (f"{markup} {markup}acme {markup}", None, "https://a.example/"),
            (markup, markup, "/srv/"),
        )
    ]
    shared_fields = markup, markup, markup, ZoneInfo("UTC"), day
    findings = [Finding(Status.MISSED, *shared_fields, slot, 1)]
    findings += [Finding(Status.AIRED, *shared_fields, slot, 2, (hit,), missing_phrases=(markup,)) for hit in hits]
    findings += [Finding(Status.EXTRA, *shared_fields, evidence=(hit,), make_good_for=slot) for hit in hits]
    page = render_proof(Reconciliation(findings, [], 0, Terms()), markup, lambda _: markup)
    assert "<x" not in page and 'x&gt;"' not in page
    assert page.count("<mark>") == 2 and page.count('">Listen: ') == page.count("Listen at the desk") == 2
