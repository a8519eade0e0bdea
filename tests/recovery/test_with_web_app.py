"""A running desk and a running monitor, which share only a watchlist file and a database."""

import re
import subprocess
import sys
from contextlib import contextmanager

import httpx2

from tests.broadcasts import build_message


@contextmanager
def open_reviewer_client(deployment):
    options = ["--db", deployment.db, "--watchlist", deployment.watchlist]
    options += ["--model", "none", "--timezone", "UTC", "--port", "0"]
    command = [sys.executable, "-m", "airproof", "serve", *options]
    with subprocess.Popen(command, cwd=deployment.directory, stderr=subprocess.PIPE, text=True) as server:
        try:
            address, link = (server.stderr.readline().split()[-1] for _ in range(2))
            with httpx2.Client(base_url=address, follow_redirects=True, timeout=60) as client:
                client.post(
                    link, data={**parse_hidden_fields(client.get(link)), "name": "Ann", "password": "a long password"}
                )
                yield client
        finally:
            server.terminate()


def parse_hidden_fields(page):
    return dict(re.findall('name="(csrf|version)" value="(.*?)"', page.text))


def test_a_keyword_added_in_the_web_app_is_matched_by_the_monitor_and_fulfils_a_booking(deployment):
    deployment.watchlist.write_text("Disney\n")
    worker = deployment.start_worker()
    before, after = build_message("Zenith and Disney", end=True), build_message("Disney and Zenith", 100, end=True)
    with open_reviewer_client(deployment) as desk:
        deployment.send_messages([before])
        deployment.wait_for_checkpoints()
        sheet = "booking,station,keyword,date,from,to,spots\nZ1,5FM,Zenith,2026-11-02,08:00,09:00,1"
        page = desk.post(
            "/campaigns", data=parse_hidden_fields(desk.get("/campaigns")), files={"file": ("z.csv", sheet)}
        )
        assert "is not on the watchlist" in page.text
        assert "0 of 1 spot aired" in desk.get("/campaign?name=Zenith").text

        edit = {**parse_hidden_fields(desk.get("/watchlist")), "text": "Disney\nZenith\n"}
        desk.post("/watchlist/text", data=edit).raise_for_status()
        worker.wait_for_event("reloaded")
        deployment.send_messages([after])
        deployment.wait_for_checkpoints()
        assert deployment.query_rows("SELECT audio_offset > 100 FROM verdicts WHERE keyword = 'zenith'") == [(True,)]
        assert "1 of 1 spot aired" in desk.get("/campaign?name=Zenith").text
