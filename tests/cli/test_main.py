"""Settings, and the errors for invalid options."""

import subprocess
import sys

import pytest
import services

from airproof.cli.main import COMMANDS, main
from airproof.kafka import cluster
from airproof.schemas.messages import encode_json
from tests.broadcasts import build_message

SCAN = ["scan", "words.jsonl", "--watchlist", "watchlist.txt", "--model", "none"]


@pytest.fixture
def run_cli(tmp_path, monkeypatch, capsys):
    """Return a function that runs the command line in this process."""
    monkeypatch.chdir(tmp_path)
    for name in ("AIRPROOF_DB", "AIRPROOF_KAFKA", "AIRPROOF_FORMAT"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "watchlist.txt").write_text("Disney")
    (tmp_path / "words.jsonl").write_bytes(encode_json(build_message("visit Disney")))

    def run_main(*arguments):
        monkeypatch.setattr(sys, "argv", ["airproof", *arguments])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code, *capsys.readouterr()

    return run_main


def test_precedence_is_command_line_then_variable_then_section_then_file(run_cli, tmp_path, monkeypatch):
    settings = tmp_path / "airproof.toml"
    settings.write_text('\ufeffdb = "file.db"\naccepted_error = 0.1\nkafka = "for another command"\n')
    assert "in file.db" in run_cli(*SCAN)[2]
    settings.write_text('db = "file.db"\n[scan]\ndb = "section.db"\n')
    assert "in section.db" in run_cli(*SCAN)[2]
    assert "disney" in run_cli("verdicts")[1]
    monkeypatch.setenv("AIRPROOF_DB", "variable.db")
    assert "in variable.db" in run_cli(*SCAN)[2]
    assert "in typed.db" in run_cli(*SCAN, "--db", "typed.db")[2]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ('watchlst = "a"', "`watchlst` is not a setting; did you mean `watchlist`?"),
        ('[scan]\nkafka = "a"', "`kafka` is not an option of `scan`"),
        ("[scna]", "`scna` is not a command"),
        ("db = a", "line 1"),
        ('db = ["a", "b"]', "`db` takes one value"),
        ("accepted-error = 3", "--accepted-error"),
    ],
)
def test_invalid_setting_is_named(run_cli, tmp_path, settings, expected):
    (tmp_path / "airproof.toml").write_text(settings)
    exit_code, _, error = run_cli(*SCAN)
    assert (bool(exit_code), expected in error, error.count("\n")) == (True, True, 1)


def test_forget_removes_nothing_without_yes(run_cli):
    run_cli(*SCAN)
    arguments = ["forget", "--station", "5FM", "--from", "2026-11-02T08:00Z", "--to", "2026-11-02T09:00Z"]
    assert "would remove 1 verdicts" in run_cli(*arguments)[2]
    assert "did you mean '5FM'?" in run_cli(*arguments, "--station", "5fm", "--yes")[2]
    assert "disney" in run_cli("verdicts")[1]
    run_cli(*arguments, "--yes")
    assert "disney" not in run_cli("verdicts")[1]


def test_model_setting_is_not_used_as_the_passage_model(run_cli, tmp_path):
    (tmp_path / "airproof.toml").write_text('model = "ours"')
    assert "Missing option '--passage-model'" in run_cli("passages", "classify", "heard.csv")[2]


def test_help_shows_no_setting(run_cli, tmp_path):
    (tmp_path / "airproof.toml").write_text('db = "postgresql://me:hunter2@host/db"')
    exit_code, output, _ = run_cli("scan", "--help")
    assert (exit_code, "--db" in output, "hunter2" in output) == (0, True, False)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["scan", "absent.ctm", *SCAN[2:]], "absent.ctm"),
        ([*SCAN, "--watchlist", "absent.txt"], "absent.txt"),
        ([*SCAN, "--model", "."], "model"),
        ([*SCAN, "--db", "postgresql://me:hunter2@127.0.0.1:{port}/db"], "cannot use the database at 127.0.0.1"),
        ([*SCAN, "--db", "postgresql://me:a@hunter2@127.0.0.1:{port}/db"], "%40"),
        ([*SCAN, "--db", "postgresql://me:hunter2/x@127.0.0.1:{port}/db"], "database|--db"),
        ([*SCAN, "--db", "mysql://me:hunter2@127.0.0.1:{port}/db"], "postgresql://"),
        ([*SCAN, "--db", "watchlist.txt"], "not a database"),
        ([*SCAN, "--db", "absent/folder.db"], "absent/folder.db"),
        (["scan", "words.jsonl"], "--watchlist"),
        (["verdicts", "--db", "absent.db"], "no database at absent.db"),
        (["verdicts", "--from", "2026-11-02 08:00"], "--from"),
        (["publish", "words.jsonl", "--kafka", "127.0.0.1:{port}"], "Connection refused"),
        (["publish", "words.jsonl", "--kafka", "127.0.0.1:{port}", "-X", "hunter2"], "NAME=VALUE"),
        (["publish", "words.jsonl", "--kafka", "127.0.0.1:{port}", "-X", "sasl.pasword=hunter2"], "sasl.pasword"),
        (["publish", "words.jsonl", "--kafka", "127.0.0.1:{port}", "--topic", "a b"], "cannot name a topic"),
        (["monitor", *SCAN[2:], "--kafka", "127.0.0.1:{port}"], "cannot use Kafka at 127.0.0.1"),
        (["replay", *SCAN[2:], "--kafka", "127.0.0.1:{port}", "--run", "live"], "never writes"),
        (["scna"], "scan"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_error_is_one_line_with_no_password(run_cli, monkeypatch, arguments, expected):
    monkeypatch.setattr(cluster.KafkaCluster.describe_topic, "__defaults__", (0.5,))
    port = services.find_free_port()
    exit_code, _, error = run_cli(*(argument.format(port=port) for argument in arguments))
    assert exit_code
    assert (error.count("\n"), "hunter2" in error) == (1, False)
    assert any(part in error for part in expected.split("|"))


def test_help_lists_every_command_and_imports_no_large_library():
    result = subprocess.run([sys.executable, "-Ximporttime", "-m", "airproof"], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "sqlalchemy", "confluent_kafka", "fastapi", "torch"}
    assert all(f"\n  {name} " in result.stdout for name in COMMANDS)
