"""Run the long-lived commands, `serve` and `alerts`, as subprocesses."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx2

TIMEOUT_SECONDS = 120


def wait_until(condition, description):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {description}"
        time.sleep(0.1)
    return result


@contextmanager
def start_command(arguments, directory, environment):
    """Run `airproof ARGUMENTS` until the block ends, then stop it with SIGTERM."""
    environment = {name: value for name, value in environment.items() if not name.startswith("AIRPROOF_")}
    command = [sys.executable, "-m", "airproof", *map(str, arguments)]
    with subprocess.Popen(command, cwd=directory, env=environment) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def start_desk(database_url, directory, environment, *options):
    """Yield an HTTP client of a desk on a free loopback port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with (
        start_command(["serve", "--db", database_url, "--port", port, *options], directory, environment) as process,
        httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=TIMEOUT_SECONDS, trust_env=False) as client,
    ):

        def is_listening():
            assert process.poll() is None, f"serve exited with status {process.returncode}"
            with suppress(httpx2.ConnectError):
                return client.get("/sign-in").is_success
            return False

        wait_until(is_listening, "the desk to listen")
        yield client
