"""Run the web application on a socket."""

import socket
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass

import uvicorn

from airproof.errors import ConfigurationError
from airproof.ingest.reloading import Reloadable
from airproof.models.storage import get_model_signature, load_model
from airproof.services.review_evidence import Explainer
from airproof.store.database import connect_database, disable_jit
from airproof.web.app import create_app
from airproof.web.context import AppContext, AppOptions


@dataclass(frozen=True, kw_only=True)
class ServerOptions(AppOptions):
    database_url: str
    model: str | None = None
    """A model directory, "none" to accept every hit, or None for the starter model."""
    host: str = "127.0.0.1"
    port: int = 8000
    public_url: str | None = None
    """The URL at which users reach the desk, if it is behind a proxy."""


def run_server(options: ServerOptions, print_message: Callable[[str], None]) -> None:
    """Serve until a signal arrives. `print_message` receives the desk's URL and any first-account link."""
    model = Reloadable[Explainer](
        "model", lambda: get_model_signature(options.model), lambda: load_model(options.model)
    )
    engine = disable_jit(connect_database(options.database_url, application="airproof desk"))
    context = AppContext(engine, model, options)
    if context.watchlist:
        context.watchlist.read_document()
    listener = _open_listener(options.host, options.port)
    base_url = options.public_url or _format_base_url(options.host, listener.getsockname()[1])
    first_account_link = None if context.users.list_users() else context.users.create_link(None, base_url)
    app = create_app(context)
    context.fill_caches()
    sys.setswitchinterval(0.001)  # After each query, a request waits this long for the refresh thread to yield the GIL.
    threading.Thread(target=context.run_refresh_loop, daemon=True).start()
    print_message(f"The desk is at {base_url}")
    if first_account_link:
        print_message(f"Make the first account at this one-time link: {first_account_link}")
    # No access log: the URL of a one-time link is a secret.
    config = uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=5)
    uvicorn.Server(config).run([listener])


def _open_listener(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = (error.strerror or "").partition(" (")[0]
        raise ConfigurationError(f"cannot listen on {host}, port {port}: {reason}; change --host or --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _format_base_url(host: str, port: int) -> str:
    url_host = "127.0.0.1" if host in ("0.0.0.0", "") else f"[{host}]" if ":" in host else host
    return f"http://{url_host}:{port}"
