"""Posting to a webhook on loopback: rate, order, Retry-After, proxies, signed URLs and private CAs."""

import asyncio
import os
import selectors
import shutil
import socket
import ssl
import subprocess
import threading
from datetime import timedelta
from itertools import pairwise

import pytest

from airproof.errors import AirproofError
from airproof.kafka.lifecycle import ProcessState
from airproof.schemas.airtime import HOUR, SECOND
from airproof.schemas.alerts import Alert, AlertKind, DeliveryStatus
from airproof.store.alerts import RoutedAlert, read_due_alerts, write_alerts
from airproof.store.database import connect_database

pytest.importorskip("faust")
from airproof.alerts import dispatcher
from airproof.alerts.credentials import build_credentials
from airproof.alerts.webhook import PostError, Webhook, parse_retry_after

FAULT = Alert("fault", AlertKind.FAULT, "", 0, "text")


@pytest.fixture(autouse=True)
def clear_proxy_variables(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def post_alert(url, alert=FAULT):
    async def post_once():
        webhook = Webhook(url, None)
        async with webhook.open_session() as session:
            return await webhook.post_alert(session, alert)

    return asyncio.run(post_once())


def store_alerts(connection, alerts, due_at=0):
    write_alerts(connection, [RoutedAlert(alert, None, DeliveryStatus.WAITING) for alert in alerts], due_at)


def create_mentions(count):
    return [Alert(f"mention{index}", AlertKind.MENTION, "5FM", index, "text") for index in range(count)]


class VirtualTimeLoop(asyncio.SelectorEventLoop):
    """Its clock jumps to the next timer, so a test of rates neither waits nor depends on the machine's speed."""

    seconds = 0.0

    def __init__(self):
        selector = selectors.DefaultSelector()
        selector.select = self.advance_clock
        super().__init__(selector)

    def advance_clock(self, timeout):
        self.seconds += timeout
        return []

    def time(self):
        return self.seconds


@pytest.fixture
def dispatch_alerts(tmp_path, monkeypatch):
    """Dispatch `alerts` for a minute of virtual time, and return the time and alert id of each post."""
    engine, state, posts = connect_database(str(tmp_path / "alerts.db")), ProcessState(), []

    async def run_transaction(work):
        with engine.begin() as connection:
            return work(connection)

    def run_dispatcher(alerts, respond=lambda connection, post_count: None, **options):
        webhook, loop = Webhook("http://127.0.0.1/", None, **options), VirtualTimeLoop()

        async def record_post(session, alert):
            posts.append((loop.time(), alert.id))
            return await run_transaction(lambda connection: respond(connection, len(posts)))

        webhook.post_alert = record_post
        monkeypatch.setattr(dispatcher, "get_current_time", lambda: round(loop.time() * SECOND))
        loop.call_later(60, state.shutdown.request_shutdown)
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(run_transaction(lambda connection: store_alerts(connection, alerts)))
            runner.run(dispatcher.WebhookDispatcher(webhook, run_transaction, state).dispatch_alerts(lambda: True))
        return posts

    return run_dispatcher


def test_default_rate_is_one_post_a_second_and_a_fault_overtakes_mentions(dispatch_alerts):
    def raise_fault(connection, post_count):
        if post_count == 3:
            store_alerts(connection, [FAULT], 2 * SECOND)

    times, ids = zip(*dispatch_alerts(create_mentions(20), raise_fault), strict=True)
    assert [later - earlier for earlier, later in pairwise(times)] == pytest.approx([1] * 20)
    assert ids.index("fault") == 3 and len(set(ids)) == 21


def test_rate_is_configurable(dispatch_alerts):
    posts = dispatch_alerts(create_mentions(33), posts_per_second=8)
    assert [time for time, _ in posts] == pytest.approx([index / 8 for index in range(33)])


@pytest.mark.parametrize(("retry_after", "resume_seconds"), [(20 * SECOND, 20), (None, 1.25)])
def test_429_pauses_every_post_and_loses_no_alert(dispatch_alerts, retry_after, resume_seconds):
    error = PostError("HTTP 429", 429, retry_after)
    posts = dispatch_alerts(create_mentions(8), lambda _, count: error if count == 2 else None, posts_per_second=4)
    assert posts[2][0] >= resume_seconds
    assert len(posts) == 9 and len({name for _, name in posts}) == 8


def test_every_other_kind_is_due_before_mentions(db_url):
    urgent = [Alert(kind.value, kind, kind.value, 0, "text") for kind in AlertKind if kind is not AlertKind.MENTION]
    with connect_database(db_url).begin() as connection:
        store_alerts(connection, create_mentions(30))
        store_alerts(connection, urgent, SECOND)
        *first, last = (alert.kind for alert, _ in read_due_alerts(connection, SECOND, len(urgent) + 1))
    assert (set(first), last) == ({alert.kind for alert in urgent}, AlertKind.MENTION)


def test_only_a_rejected_payload_backs_off_beyond_30_seconds():
    backoffs = [dispatcher.get_backoff(PostError("", status), 12) for status in (None, 404, 503, 400)]
    assert backoffs == [30 * SECOND] * 3 + [HOUR]


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("30", timedelta(seconds=40)),
        ("1.5", timedelta(seconds=11.5)),
        ("Thu, 01 Jan 1970 00:02:00 GMT", timedelta(minutes=2)),
        ("999999999999", timedelta(hours=1, seconds=10)),
        *((header, None) for header in ("", "soon", "nan", "inf", "Thu, 01 Jan 99999 00:02:00 GMT")),
    ],
)
def test_retry_after_is_seconds_or_a_date(header, expected):
    assert parse_retry_after(header, 10 * SECOND) == (expected and expected.total_seconds() * SECOND)


def test_response_gives_status_and_retry_after(receiver):
    receiver.get_status = lambda _: 429
    error = post_alert(receiver.url)
    assert error.status == 429 and error.retry_after is not None


def test_signed_url_is_sent_unchanged(receiver):
    target = "/a%2Fb/./%7Ex?sp=%2Ftriggers%2Frun&sig=a%2Bb%3d+c&empty="
    assert post_alert(receiver.url + target + " é") is None
    assert receiver.targets == [f"/hook/t0ken{target}%20%C3%A9"]


def test_stored_credentials_are_not_posted(receiver):
    url = "https://user:SECRET@cdn.example/a.mp3?token=SECRET"
    post_alert(receiver.url, Alert("id", AlertKind.MENTION, "5FM", 0, f"at {url}", {"audio_url": url}))
    assert receiver.accepted["id"]["details"] == {"audio_url": "https://cdn.example/a.mp3"}
    assert b"SECRET" not in receiver.requests["id"][1]


@pytest.mark.parametrize(
    ("variable", "scheme"), [("HTTP_PROXY", "http://"), ("http_proxy", ""), ("ALL_PROXY", "http://")]
)
def test_proxy_variables_apply_unless_no_proxy_names_the_host(receiver, monkeypatch, variable, scheme):
    """The receiver is also the proxy: a request to a proxy has an absolute URL as its target."""
    monkeypatch.setenv(variable, f"{scheme}me:pw@127.0.0.1:{receiver.server_port}")
    assert post_alert(f"{receiver.url}?sig=%2F") is None
    assert receiver.requests["fault"][0]["Proxy-Authorization"] == "Basic bWU6cHc="
    monkeypatch.setenv("NO_PROXY", "localhost,127.0.0.1")
    assert post_alert(receiver.url) is None
    assert receiver.targets == [f"{receiver.url}?sig=%2F", "/hook/t0ken"]


def test_https_webhook_asks_the_proxy_for_a_tunnel(receiver, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{receiver.server_port}")
    assert post_alert(receiver.url.replace("http:", "https:")).reason == "HTTP 501 from the proxy"


def test_socks_proxy_is_refused_without_being_quoted(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks5://me:SECRET@127.0.0.1:1")
    with pytest.raises(AirproofError, match=r"^ALL_PROXY must be an http:// or https:// address, or NO_PROXY [^@]*$"):
        Webhook("https://127.0.0.1/", None)


@pytest.fixture
def tls_receiver(receiver, tmp_path, monkeypatch):
    """Serve TLS with a certificate from `ca.pem`, a CA without keyUsage, under Python 3.13's default flags."""
    if not shutil.which("openssl"):
        pytest.skip("no openssl on PATH")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {0}.key -out {0}.pem"
    leaf = "-subj /CN=leaf -addext subjectAltName=IP:127.0.0.1 -CA ca.pem -CAkey ca.key"
    for name, options in (("ca", "-subj /CN=ca"), ("leaf", leaf)):
        subprocess.run(f"{command.format(name)} {options}".split(), cwd=tmp_path, check=True, capture_output=True)
    server_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server_context.load_cert_chain(tmp_path / "leaf.pem", tmp_path / "leaf.key")
    server = type(receiver)()
    server.socket = server_context.wrap_socket(server.socket, server_side=True)
    create_default_context = ssl.create_default_context

    def create_strict_context(*args, **kwargs):
        context = create_default_context(*args, **kwargs)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", create_strict_context)
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def test_private_ca_without_key_usage_is_accepted_once_trusted(tls_receiver, tmp_path, monkeypatch):
    def perform_handshake(context):
        with socket.create_connection(tls_receiver.server_address) as connection:
            context.wrap_socket(connection, server_hostname="127.0.0.1").close()

    ca_file, url = str(tmp_path / "ca.pem"), tls_receiver.url.replace("http:", "https:")
    with pytest.raises(ssl.SSLCertVerificationError, match="key usage"):
        perform_handshake(ssl.create_default_context(cafile=ca_file))
    perform_handshake(build_credentials({"security.protocol": "SSL", "ssl.ca.location": ca_file}).context)
    assert post_alert(url).reason == "the certificate is not trusted: unable to get local issuer certificate"
    monkeypatch.setenv("SSL_CERT_FILE", ca_file)
    assert post_alert(url) is None
