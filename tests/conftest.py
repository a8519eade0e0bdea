"""Real servers, real data and the real command line, for every test.

`kafka` and `postgres_url` use the servers at AIRPROOF_TEST_KAFKA and AIRPROOF_TEST_POSTGRES when those are set.
`kafka_server` and `postgres_server` are always private: a test may stop one, and must start it again.
"""

import gc
import os
import subprocess
import sys
import uuid
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest
import services
from hypothesis import HealthCheck, settings

settings.register_profile(
    "repeatable", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")

# Read now: tests are free to clear AIRPROOF_* from the environment.
RUNNING_KAFKA = os.environ.get("AIRPROOF_TEST_KAFKA")
RUNNING_POSTGRES = os.environ.get("AIRPROOF_TEST_POSTGRES")
IN_CI = os.environ.get("CI", "").lower() == "true"


def fail_skip_in_ci(report):
    if IN_CI and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped when CI=true. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return fail_skip_in_ci((yield))


def run_server(server):
    try:
        server.start()
    except services.NotInstalledError as error:
        pytest.skip(str(error))
    yield server
    server.remove()


@pytest.fixture(scope="session")
def kafka_server(tmp_path_factory):
    """A private broker, with a SASL_SSL listener at `sasl_address`."""
    yield from run_server(
        services.Kafka(tmp_path_factory.mktemp("kafka"), services.find_free_port(), services.find_free_port())
    )


@pytest.fixture(scope="session")
def postgres_server(tmp_path_factory):
    yield from run_server(services.Postgres(tmp_path_factory.mktemp("postgres"), services.find_free_port()))


@pytest.fixture(scope="session")
def kafka(request):
    """A broker's HOST:PORT."""
    return RUNNING_KAFKA or request.getfixturevalue("kafka_server").address


@pytest.fixture
def topic():
    """The name of a topic that does not exist yet."""
    return f"test.{uuid.uuid4().hex[:12]}"


@pytest.fixture
def postgres_url(request):
    """The URL of a new, empty database."""
    server = RUNNING_POSTGRES or request.getfixturevalue("postgres_server").url
    name = f"test_{uuid.uuid4().hex[:12]}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    yield urlsplit(server)._replace(path=f"/{name}").geturl()
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgres"])
def db_url(request, tmp_path):
    """An empty database of each kind in turn."""
    return f"sqlite:///{tmp_path / 'test.db'}" if request.param == "sqlite" else request.getfixturevalue("postgres_url")


@pytest.fixture(scope="session")
def shared():
    """The directory of corpora beside the checkout."""
    directory = Path(__file__).resolve().parents[2] / "shared"
    if not directory.is_dir():
        pytest.skip(f"no corpora at {directory}")
    return directory


@pytest.fixture
def airproof(tmp_path):
    """Run the command line in `tmp_path`, unaffected by the developer's own settings."""

    def run_command(*args, input=None, env=None, check=True):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("AIRPROOF_")}
        result = subprocess.run(
            [sys.executable, "-m", "airproof", *map(str, args)],
            cwd=tmp_path,
            env=inherited | {name: str(value) for name, value in (env or {}).items()},
            input=input or "",
            capture_output=True,
            encoding="utf-8",
        )
        if check and result.returncode:
            pytest.fail(f"airproof {' '.join(map(str, args))} exited with {result.returncode}:\n{result.stderr}")
        return result

    return run_command


def pytest_unconfigure():
    gc.unfreeze()  # Commands that ran in this process froze its objects, which torch's extensions report as leaks.
