"""The `airproof` entry point: dispatch to a command, and print an error that the user can correct as one line."""

import io
import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated, Any, NoReturn

import typer

from airproof.cli import (
    alerts,
    campaigns,
    compare,
    evaluate,
    explain,
    forget,
    label,
    listen,
    monitor,
    passages,
    proof,
    publish,
    reconcile,
    record,
    rejects,
    replay,
    report,
    scan,
    serve,
    status,
    topics,
    train,
    try_query,
    users,
    verdicts,
    words,
)
from airproof.cli.output import print_note
from airproof.cli.settings import apply_settings
from airproof.errors import AirproofError

COMMANDS: dict[str, Callable[..., None] | typer.Typer] = {
    "scan": scan.run_scan,
    "verdicts": verdicts.run_verdicts,
    "forget": forget.run_forget,
    "words": words.run_words,
    "try": try_query.run_try,
    "publish": publish.run_publish,
    "monitor": monitor.run_monitor_worker,
    "status": status.run_status,
    "rejects": rejects.run_rejects,
    "replay": replay.run_replay,
    "record": record.run_record,
    "compare": compare.run_compare,
    "label": label.run_label,
    "train": train.run_train,
    "evaluate": evaluate.run_evaluate,
    "report": report.run_report,
    "explain": explain.run_explain,
    "reconcile": reconcile.run_reconcile,
    "proof": proof.run_proof,
    "serve": serve.run_serve,
    "users": users.app,
    "campaigns": campaigns.app,
    "alerts": alerts.run_alerts,
    "passages": passages.app,
    "listen": listen.run_listen,
    "topics": topics.app,
}

_PACKAGES_BY_EXTRA = {
    "train": ("catboost", "gensim", "sklearn", "scipy", "spacy", "torch"),
    "alerts": ("faust", "aiokafka", "aiohttp", "aiolimiter"),
    "audio": (
        "av",
        "pocketsphinx",
        "faster_whisper",
        "espeakng_loader",
        "huggingface_hub",
        "safetensors",
        "dtaidistance",
        "certifi",
        "cryptography",
        "httpx",
        "m3u8",
        "kaldi_native_fbank",
    ),
}


def build_program() -> Any:
    """Return the click group that has every command."""
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_parse_global_options)
    for name, command in COMMANDS.items():
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return typer.main.get_command(app)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    arguments = sys.argv[1:] or ["--help"]
    try:
        program = build_program()
        if "--help" not in arguments:  # Help shows defaults, and a setting may hold a password.
            apply_settings(program)
        exit_code = program.main(arguments, prog_name="airproof", standalone_mode=False)
    except AirproofError as error:
        _exit_with_error(str(error))
    except typer.TyperException as error:
        if "\n" in error.message:  # A group of commands, showing its help.
            sys.exit(error.message)
        _exit_with_error(error.format_message(), error.exit_code)
    except typer.Abort:
        _exit_with_error("cancelled")
    except OSError as error:
        _exit_with_error(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        extra = next((extra for extra, packages in _PACKAGES_BY_EXTRA.items() if package in packages), None)
        if extra is None:
            raise
        _exit_with_error(f"this needs {package}: in airproof's directory, run pip install '.[{extra}]'")
    sys.exit(exit_code if isinstance(exit_code, int) else 0)


def _show_version(is_requested: bool) -> None:
    if is_requested:
        print(f"airproof {version('airproof')}")
        raise typer.Exit


def _parse_global_options(
    show_version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Score the keyword hits of broadcast speech recognition, and prove that booked adverts aired.

    Every option can also come from an AIRPROOF_* variable, or from airproof.toml in the current directory.
    """


def _exit_with_error(reason: str, exit_code: int = 1) -> NoReturn:
    print_note(f"airproof: {reason}")
    sys.exit(exit_code)
