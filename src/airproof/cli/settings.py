"""Options from `AIRPROOF_*` variables and `airproof.toml`. Precedence: command line, variable, file."""

import tomllib
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from airproof.errors import ConfigurationError

SETTINGS_FILE = Path("airproof.toml")


def apply_settings(program: Any) -> None:
    """Set the environment variable and the default of each option of the click group `program`."""
    settings = _read_settings()
    shared = {name: value for name, value in settings.items() if not isinstance(value, dict)}
    sections = {name: value for name, value in settings.items() if isinstance(value, dict)}
    # A mistyped `db` must not silently send verdicts to another database.
    _require_known_names(shared, _get_option_names(program), "a setting")
    _require_known_names(sections, set(program.commands), "a command")
    for name, command in program.commands.items():
        section = sections.get(name, {})
        _require_known_names(section, _get_option_names(command), f"an option of `{name}`")
        for leaf in _iter_leaf_commands(command):
            defaults = leaf.context_settings["default_map"] = {}
            for key, option in _get_options(leaf).items():
                option.envvar = f"AIRPROOF_{key.upper().replace('-', '_')}"
                if (value := section.get(key, shared.get(key))) is not None:
                    defaults[option.name] = _format_argument(key, value, option)


def _read_settings() -> dict[str, Any]:
    try:
        return _hyphenate_keys(tomllib.loads(SETTINGS_FILE.read_text(encoding="utf-8-sig")))
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise ConfigurationError(f"{SETTINGS_FILE}: {error}") from None


def _hyphenate_keys(table: dict[str, Any]) -> dict[str, Any]:
    return {
        name.replace("_", "-"): _hyphenate_keys(value) if isinstance(value, dict) else value
        for name, value in table.items()
    }


def _format_argument(key: str, value: object, option: Any) -> str | list[str]:
    """Return `value` as command-line text, so that it gets the same validation."""
    if isinstance(value, list) and option.multiple:
        return [str(item) for item in value]
    if isinstance(value, list | dict):
        raise ConfigurationError(f"{SETTINGS_FILE}: `{key}` takes one value")
    return [str(value)] if option.multiple else str(value)


def _iter_leaf_commands(command: Any) -> Iterator[Any]:
    if not hasattr(command, "commands"):
        yield command
    for subcommand in getattr(command, "commands", {}).values():
        yield from _iter_leaf_commands(subcommand)


def _get_options(command: Any) -> dict[str, Any]:
    """Return the options of `command`, keyed by their first names."""
    return {option.opts[0][2:]: option for option in command.params if option.opts[0].startswith("--")}


def _get_option_names(command: Any) -> set[str]:
    return {name for leaf in _iter_leaf_commands(command) for name in _get_options(leaf)}


def _require_known_names(settings: dict[str, Any], known: set[str], description: str) -> None:
    for name in settings:
        if name not in known:
            hint = "".join(f"; did you mean `{close}`?" for close in get_close_matches(name, known, 1))
            raise ConfigurationError(f"{SETTINGS_FILE}: `{name}` is not {description}{hint}")
