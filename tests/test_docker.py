"""The image and the compose file, as far as they can be checked with no Docker engine."""

import re
import shlex
import tomllib
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml

from airproof.cli.main import build_program
from airproof.cli.settings import apply_settings

ROOT = Path(__file__).parents[1]
SERVICES = yaml.safe_load((ROOT / "docker" / "compose.yaml").read_text())["services"]
AIRPROOF_SERVICES = {name: service for name, service in SERVICES.items() if "build" in service}
STEPS = [shlex.split(line) for line in (ROOT / "docker" / "Dockerfile").read_text().splitlines() if line[:1].isalpha()]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


@pytest.fixture
def parse_options(monkeypatch):
    """Return a function that resolves a service's options from its arguments, environment and airproof.toml."""
    monkeypatch.chdir(ROOT / "stream")

    def parse_arguments(name):
        for variable, value in AIRPROOF_SERVICES[name]["environment"].items():
            monkeypatch.setenv(variable, re.sub(r"\$\{.*\}", "", value))
        command, *arguments = AIRPROOF_SERVICES[name]["command"]
        program = build_program()
        apply_settings(program)
        parser = program.commands[command]
        return parser.make_context(command, arguments, **parser.context_settings).params

    return parse_arguments


@pytest.mark.parametrize("name", AIRPROOF_SERVICES)
def test_each_command_is_accepted_and_reaches_the_other_containers(name, parse_options):
    options = parse_options(name)
    assert urlsplit(options["db"]).hostname == "postgres"
    assert "postgres" in AIRPROOF_SERVICES[name]["depends_on"]
    if "kafka" in options:
        assert f"INTERNAL://{options['kafka']}" in SERVICES["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
        assert "kafka" in AIRPROOF_SERVICES[name]["depends_on"]


def test_alerts_read_what_the_monitor_publishes(parse_options):
    assert parse_options("alerts")["verdict_topic"] == parse_options("monitor")["verdict_topic"] is not None
    assert parse_options("alerts")["webhook"] is None


def test_the_desk_alone_can_save_the_watchlist_that_the_monitor_reads(parse_options):
    assert parse_options("desk")["watchlist"] == parse_options("monitor")["watchlist"]
    assert Path(parse_options("desk")["watchlist"]).is_file()
    for name, service in AIRPROOF_SERVICES.items():
        assert service["volumes"] == [f"../stream:{service['working_dir']}" + ("" if name == "desk" else ":ro")]


def test_health_checks_and_ports_are_where_the_commands_listen(parse_options):
    for name, port in (
        ("desk", parse_options("desk")["port"]),
        ("monitor", parse_options("monitor")["metrics"].split(":")[1]),
    ):
        assert f":{port}/healthz" in AIRPROOF_SERVICES[name]["healthcheck"]["test"][-1]
        assert AIRPROOF_SERVICES[name]["ports"][0].endswith(f":{port}")


def test_nothing_is_published_beyond_loopback_and_there_is_no_default_password():
    assert all(port.startswith("127.0.0.1:") for service in SERVICES.values() for port in service.get("ports", ()))
    assert SERVICES["postgres"]["environment"]["POSTGRES_PASSWORD"].startswith("${POSTGRES_PASSWORD:?")


def test_the_image_is_sent_all_that_the_wheel_needs_and_does_not_run_as_root():
    copied = {name for step in STEPS if step[0] == "COPY" and "--from" not in step[1] for name in step[1:-1]}
    sent = {line[1:] for line in (ROOT / ".dockerignore").read_text().splitlines() if line.startswith("!")}
    included = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
    assert {"pyproject.toml", "src", PROJECT["project"]["readme"], *included} <= copied == sent
    assert [name for name in copied if not (ROOT / name).exists()] == []
    assert any(".[alerts]" in step for step in STEPS)
    assert [step[1] for step in STEPS if step[0] == "USER"] == ["10001:10001"]
