"""The review and booking flows in real Chromium, by keyboard alone."""

import re
import shutil

import numpy as np
import pytest
import soundfile

from airproof.store import credentials

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        pytest.skip("no chromium on PATH")
    expect.set_options(timeout=30_000)
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser, desk, base_url):
    """Signed in through the first start's link. A script error, or a request to another host, fails the test."""
    page, errors = browser.new_page(base_url=base_url), []
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: "Content Security Policy" in message.text and errors.append(message.text))
    page.on("request", lambda request: request.url.startswith((base_url, "data:")) or errors.append(request.url))
    with desk.engine.begin() as connection:
        link = credentials.issue_credential(connection, "link", None, desk.now)
    page.goto(f"/welcome/{link}")
    expect(page.get_by_label("Name")).to_be_focused()
    page.keyboard.type("ann")
    page.keyboard.press("Tab")
    page.keyboard.type("correct horse battery")
    press_and_navigate(page, "Enter")
    yield page
    page.close()
    assert errors == []


def press_and_navigate(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def focus_with_tab(page, target):
    for _ in range(40):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab never reaches {target}")


def test_a_reviewer_works_through_the_queue(page, desk):
    soundfile.write(desk.directory / "audio" / "show.wav", 0.2 * np.sin(np.arange(60 * 8000) / 5), 8000)
    desk.store_hit("06:00", "coke")
    desk.store_hit("07:00", "zest", label="news")
    desk.store_hit("08:00", "acme", label="advert", audio_url="show.wav", audio_offset=30.0)
    page.reload()
    press_and_navigate(page, "r")
    hit, last_decision, audio = page.locator("mark"), page.locator(".last-decision"), page.locator("audio")
    expect(hit).to_have_text("acme")
    expect(page.locator(".wave")).to_have_attribute("d", re.compile("M.{1000}"))
    expect(audio).to_have_js_property("paused", False)
    expect(page.locator(".spoken")).to_be_visible()
    assert audio.evaluate("audio => audio.played.start(0)") == pytest.approx(27, abs=0.1)
    audio.evaluate(
        "audio => audio.addEventListener('seeking', () => (audio.seekTarget = Math.floor(audio.currentTime)))"
    )
    page.keyboard.press("r")
    expect(audio).to_have_js_property("seekTarget", 27)

    page.keyboard.down("f")
    expect(hit).to_have_text("zest")
    page.keyboard.down("f")  # Auto-repeat must not review the next hit.
    page.keyboard.up("f")
    page.keyboard.press("u")
    expect(hit).to_have_text("acme")
    page.keyboard.press("g")
    expect(last_decision).to_contain_text("acme genuine")
    page.keyboard.press("1")
    expect(page.locator("[aria-pressed=true]")).to_contain_text("advert")
    page.keyboard.press("s")
    expect(hit).to_have_text("coke")
    page.keyboard.press("F")
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()
    page.keyboard.press("b")
    expect(hit).to_have_text("zest")

    page.context.set_offline(True)
    page.keyboard.press("g")
    expect(page.get_by_text("That was not saved")).to_be_visible()
    page.context.set_offline(False)
    stored = desk.create_user_client("bob").call_api("verdicts").json()["items"]
    assert [(v["keyword"], v["review"], v["reviewer"], v["label"]) for v in stored] == [
        ("acme", "genuine", "ann", "advert"),
        ("zest", None, None, "advert"),
        ("coke", "false", "ann", None),
    ]


def test_a_booking_is_uploaded_reconciled_and_reported_and_every_page_fits_a_phone(page, desk):
    desk.store_coverage("00:00", "23:00")
    desk.store_hit("06:10", probability=0.99)
    doubtful = desk.store_hit("06:40")
    sheet = desk.directory / "june.csv"
    sheet.write_text("booking,station,keyword,date,from,to,spots\nA1,5FM,Acme,2026-06-01,08:00,09:00,2\n")
    page.on("filechooser", lambda _: None)  # Register early: interception starts asynchronously.
    focus_with_tab(page, page.get_by_role("link", name="Campaigns"))
    press_and_navigate(page, "Enter")
    focus_with_tab(page, page.get_by_label("A sheet of bookings"))
    with page.expect_file_chooser() as chooser:
        page.keyboard.press("Space")
    chooser.value.set_files(sheet)
    focus_with_tab(page, page.get_by_role("button", name="Upload bookings"))
    press_and_navigate(page, "Enter")
    expect(page.get_by_role("status")).to_have_text("Saved 1 line booking 2 spots.")
    page.keyboard.press("j")
    press_and_navigate(page, "Enter")
    expect(page.locator("#summary")).to_have_text("1 of 2 spots aired; 1 pending review")
    page.keyboard.type("jj")
    press_and_navigate(page, "Enter")
    page.keyboard.press("g")
    expect(page.locator(".history")).to_contain_text("ann")
    press_and_navigate(page, "c")
    expect(page.locator("#summary")).to_have_text("2 of 2 spots aired")
    press_and_navigate(page, "p")
    expect(page.locator("body")).to_contain_text("Confirmed by ann")

    desk.store_hit("09:00", words=["a" * 200] * 5)
    page.set_viewport_size({"width": 360, "height": 740})
    for path in ("/", "/review", "/verdicts", f"/verdicts/{doubtful}", "/campaign?name=Acme Ltd", "/watchlist"):
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path


def test_a_reviewer_confirms_a_sound_alike_and_accepts_its_alias(page, desk):
    soundfile.write(desk.directory / "audio" / "show.wav", 0.2 * np.sin(np.arange(300 * 8000) / 5), 8000)
    desk.store_coverage("05:00", "09:00")
    for time, spelling in (("06:01", "Akmee"), ("06:20", "Acmy"), ("06:40", "Akmee")):
        desk.store_words(time, f"come to {spelling} for all that you need")
    desk.store_hit("06:04", "zest", probability=0.9, audio_url="show.wav", audio_offset=240.0)
    desk.create_user_client("bob").upload_bookings("A1,Acme Ltd,5FM,Acme,2026-06-01,08:00,10:00,3")
    page.goto("/review")
    expect(page.locator("mark")).to_have_text("Akmee")
    expect(page.locator(".reasons")).to_contain_text("heard “Akmee”, sounds like acme")
    expect(page.locator("audio")).to_have_attribute("src", re.compile("/audio#t=57.8$"))
    page.keyboard.press("g")
    expect(page.locator(".alias")).to_contain_text("It confirms 1 other hit with this spelling.")
    page.keyboard.press("a")
    expect(page.locator(".alias")).to_have_count(0)
    expect(page.locator("mark")).to_have_text("Acmy")
    page.keyboard.press("f")
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()
    page.goto("/campaign?name=Acme Ltd")
    expect(page.locator("#summary")).to_have_text("2 of 3 spots aired; 1 missed")
    page.goto("/watchlist")
    expect(page.locator(".entries")).to_contain_text('"Acme" OR "Akmee"')


def test_an_unplayable_recording_can_be_opened_in_a_new_tab(page, desk):
    (desk.directory / "audio" / "broken.wav").write_bytes(b"not audio")
    hit = desk.store_hit("06:00", audio_url="broken.wav")
    page.goto(f"/verdicts/{hit}")
    link = page.get_by_role("link", name="Open it in a new tab")
    expect(link).to_have_attribute("href", f"/verdicts/{hit}/audio")
    expect(link).to_have_attribute("target", "_blank")
