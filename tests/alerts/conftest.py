import json
import os
import subprocess
import sys
import threading
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from airproof.schemas.announcements import Heartbeat, VerdictAnnouncement

START = datetime(2026, 3, 2, 6, tzinfo=UTC)


@pytest.fixture
def build_verdict():
    def build(second, keyword="acme", station="5FM", genuine=True, **fields):
        defaults = {"probability": 0.9, "needs_review": False, "provisional": False, "excerpt": f"try [{keyword}] now"}
        return VerdictAnnouncement(
            *(f"{station}{keyword}{second}", station, START + timedelta(seconds=second), keyword),
            **{"verdict": "genuine" if genuine else "false", "context": "", "scores": {}, "model": "m"}
            | defaults
            | fields,
        )

    return build


@pytest.fixture
def build_heartbeat():
    def build(sent_second, listened_second, quiet=0, station="5FM", caught_up=True, ended=False, no_signal_since=None):
        sent_at, until = (START + timedelta(seconds=second) for second in (sent_second, listened_second))
        lost_at = None if no_signal_since is None else START + timedelta(seconds=no_signal_since)
        return Heartbeat(station, sent_at, until, until, quiet, caught_up, ended, lost_at)

    return build


def wait_until(condition, describe_expected, timeout_seconds=120):
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {describe_expected()}"
        time.sleep(0.05)
    return result


class WebhookReceiver(ThreadingHTTPServer):
    """A webhook on loopback. `get_status` returns the status for an alert, or None to drop the connection."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), WebhookHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook/t0ken"
        self.get_status = lambda alert: 200
        self.attempted_ids, self.accepted, self.requests, self.targets = [], {}, {}, []

    def wait_for(self, count, kind="mention"):
        def get_alerts_of_kind():
            return [alert for alert in list(self.accepted.values()) if alert["kind"] == kind]

        wait_until(
            lambda: len(get_alerts_of_kind()) >= count,
            lambda: f"{count} of {kind}; there are {len(get_alerts_of_kind())}",
        )
        return get_alerts_of_kind()

    def wait_for_attempts(self, count):
        wait_until(lambda: len(self.attempted_ids) >= count, lambda: f"{count} tries")


class WebhookHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        alert = json.loads(body)
        status = self.server.get_status(alert)
        self.server.targets.append(self.path)
        self.server.attempted_ids.append(alert["id"])
        if status is None:
            self.close_connection = True
            return
        if status == 200:
            self.server.requests[alert["id"]] = self.headers, body
            self.server.accepted[alert["id"]] = alert
        self.send_response(status)
        if status == 429:
            self.send_header("Retry-After", "1")
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with WebhookReceiver() as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


class AlertsProcess(subprocess.Popen):
    def __init__(self, arguments, log, setup_code):
        self.log = log
        program = f"{setup_code}\nfrom airproof.cli.main import main\nmain()"
        env = {name: value for name, value in os.environ.items() if not name.startswith("AIRPROOF_")}
        with log.open("w") as output:
            super().__init__([sys.executable, "-c", program, *arguments], cwd=log.parent, env=env, stderr=output)

    def wait_for(self, event):
        wait_until(lambda: f'"event":"{event}"' in self.log.read_text() or self.poll() is not None, self.log.read_text)
        assert f'"event":"{event}"' in self.log.read_text(), self.log.read_text()
        return self


@pytest.fixture
def start_alerts(tmp_path, topic, receiver):
    """Start `airproof alerts`, after running the Python in `setup_code` in its process."""
    pytest.importorskip("faust")
    processes = []

    def start_process(kafka, db, *options, setup_code=""):
        default_options = ["--kafka", kafka, "--verdict-topic", topic, "--db", db, "--webhook", receiver.url]
        default_options += ["-X", "session.timeout.ms=6000", "--webhook-rate", "5000"]
        processes.append(
            AlertsProcess(
                ["alerts", *default_options, *map(str, options)], tmp_path / f"alerts{len(processes)}.log", setup_code
            )
        )
        return processes[-1].wait_for("ready")

    yield start_process
    for app in processes:
        app.kill()
        app.wait()
