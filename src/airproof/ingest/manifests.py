"""Expand directories, recordings tables and options into the input files and their metadata."""

import os
import re
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, TypeAlias

from airproof.errors import AirproofError, InputError
from airproof.ingest.duplicates import find_duplicate_files
from airproof.ingest.failures import MAX_REPORTED_LINES
from airproof.ingest.tables import InputRow, has_header, read_table
from airproof.ingest.times import parse_time

_OPTIONAL_COLUMNS = ("station", "started_at", "timezone", "language", "reference", "audio_url", "recording")
_ALIASES = {"file": "path", "filename": "path", "start": "started_at", "zone": "timezone"}
_TRANSCRIPT_SUFFIXES = (".json", ".jsonl", ".ndjson", ".ctm", ".srt", ".vtt", ".ttml", ".dfxp")
_TABLE_SUFFIXES = (".csv", ".xlsx", ".xlsm", ".xls", ".ods")
_IGNORED_SUFFIX = re.compile(
    r"\.(mp[234]|wav|flac|ogg|opus|m4a|aac|wma|ts|mkv|mov|avi|webm|png|jpe?g|pdf|md|html|toml|ini|log|db(-\w+)?)$"
)
_CELL = re.compile(r"'[^']*'")
_TIME_IN_NAME = re.compile(r"(?<!\d)(\d{4})-?(\d\d)-?(\d\d)[T_ -](\d\d)[-.:]?(\d\d)[-.:]?(\d\d)(Z?)(?![\d+]|-\d{4})")

ZoneLookup: TypeAlias = Callable[[str], str | None]
"""Returns the time zone of a station, or None if it has none of its own."""


class InputFile(NamedTuple):
    """An input file, with the metadata that its content may lack."""

    path: Path
    station: str | None = None
    started_at: datetime | None = None
    timezone: str | None = None
    language: str | None = None
    audio_url: str | None = None
    reference: Path | None = None
    recording: str | None = None
    """The name of the recording to read, in a file that contains several."""
    zone_lookup: ZoneLookup | None = None
    default_start: str | None = None
    """The unparsed `--started-at`, since its time zone may depend on the station."""

    def get_zone(self, station: str | None) -> str | None:
        """Return the time zone of the local times of `station`."""
        return (self.zone_lookup(station) if self.zone_lookup and station else None) or self.timezone

    def get_start(self) -> datetime:
        """Return `started_at`, else the default start, else the time in a name like `5FM.2019-09-26_15-46-00.json`."""
        if self.started_at:
            return self.started_at
        if self.default_start:
            try:
                return parse_time(self.default_start, self.get_zone(self.station))
            except AirproofError as error:
                raise InputError(f"--started-at: {error}") from None
        if match := _TIME_IN_NAME.search(self.path.name):
            return parse_time("{}-{}-{}T{}:{}:{}{}".format(*match.groups()), self.get_zone(self.station))
        raise InputError("does not say when it began; give --started-at, or list it in a recordings table")


def expand_input(defaults: InputFile, failures: list[str]) -> Iterator[InputFile]:
    """Yield the files that `defaults.path` expands to. `defaults` supplies any metadata that a file lacks."""
    try:
        if defaults.path.is_dir():
            yield from _expand_directory(defaults, failures)
        elif _is_table(defaults.path):
            yield from _expand_table(defaults, failures)
        else:
            yield defaults
    except AirproofError as error:
        failures.append(str(error))
    except OSError as error:
        failures.append(f"{defaults.path}: cannot be read: {error.strerror}")


def _get_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _is_table(path: Path) -> bool:
    if _get_suffix(path) in _TABLE_SUFFIXES:
        # whisper.cpp writes its segments as CSV too.
        return _lists_recordings(path) or not has_header(path, ("start", "end", "text"))
    return _get_suffix(path) in (".tsv", ".txt") and path.is_file() and _lists_recordings(path)


def _lists_recordings(path: Path) -> bool:
    return any(has_header(path, ("path", column), _ALIASES) for column in ("station", "started_at"))


def _expand_directory(defaults: InputFile, failures: list[str]) -> Iterator[InputFile]:
    files = [path for path in _walk_directory(defaults.path, failures) if not _IGNORED_SUFFIX.search(path.name.lower())]
    tables = [path for path in files if _get_suffix(path) in (*_TABLE_SUFFIXES, ".tsv")]
    manifests = [path for path in tables if _lists_recordings(path)]
    listed = [entry for path in manifests for entry in expand_input(defaults._replace(path=path), failures)]
    listed_paths = {os.path.realpath(path) for entry in listed for path in (entry.path, entry.reference) if path}
    if manifests:
        unlisted = [
            path
            for path in files
            if _get_suffix(path) in _TRANSCRIPT_SUFFIXES and os.path.realpath(path) not in listed_paths
        ]
    else:
        # Labels, watchlists and bookings are often kept with the transcripts.
        other_tables = {
            path for path in tables if any(has_header(path, (column,)) for column in ("keyword", "station"))
        }
        unlisted = [path for path in files if path not in other_tables]
    if not manifests and not unlisted:
        raise InputError(f"{defaults.path}: holds no transcripts")
    yield from listed
    duplicates = find_duplicate_files(unlisted, {entry.path for entry in listed})
    yield from (defaults._replace(path=path) for path in unlisted if path not in duplicates)


def _walk_directory(directory: Path, failures: list[str]) -> Iterator[Path]:
    def record_error(error: OSError) -> None:
        failures.append(f"{error.filename}: cannot be read: {error.strerror}")

    visited = set()
    for root, subdirectories, names in os.walk(directory, onerror=record_error, followlinks=True):
        if (real_path := os.path.realpath(root)) in visited:
            subdirectories.clear()
            continue
        visited.add(real_path)
        subdirectories[:] = sorted(filter(_is_visible, subdirectories))
        yield from (Path(root, name) for name in sorted(filter(_is_visible, names)))


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "~$", "__MACOSX")) and name.lower() != "thumbs.db"


def _expand_table(defaults: InputFile, failures: list[str]) -> Iterator[InputFile]:
    table = read_table(defaults.path, ("path",), _OPTIONAL_COLUMNS, _ALIASES)
    if not table.rows:
        raise InputError(f"{defaults.path}: lists no recordings")
    rows_by_error: dict[str, list[tuple[InputRow, str]]] = {}
    for row in table:
        try:
            yield _parse_entry(row, defaults)
        except AirproofError as error:
            error_key = _CELL.sub("", str(error).removeprefix(row.location))
            rows_by_error.setdefault(error_key, []).append((row, str(error)))
    # One error, such as a missing time zone, often repeats in every row.
    for (_, message), *other_rows in rows_by_error.values():
        lines = ", ".join(str(row.line) for row, _ in other_rows[:MAX_REPORTED_LINES]) + ", …" * (
            len(other_rows) > MAX_REPORTED_LINES
        )
        failures.append(
            f"{message} ({len(other_rows) + 1:,} rows have this error: also {lines})" if other_rows else message
        )


def _parse_entry(row: InputRow, defaults: InputFile) -> InputFile:
    if zone := row.get_zone("timezone"):
        defaults = defaults._replace(timezone=zone.key, zone_lookup=None)
    station = row.get_text("station") or defaults.station
    if row.is_date_only("started_at") and row.table.delimiter:  # A workbook gives midnight as a bare date.
        raise row.build_error("started_at", f"{row.get_text('started_at')!r} has no time of day")
    return InputFile(
        _resolve_path(defaults.path, row.require_text("path")),
        station,
        row.get_datetime("started_at", defaults.get_zone(station)),
        defaults.timezone,
        row.get_text("language") or None,
        row.get_text("audio_url") or None,
        _resolve_path(defaults.path, row.get_text("reference")) if row.get_text("reference") else None,
        row.get_text("recording") or None,
        defaults.zone_lookup,
        defaults.default_start,
    )


def _resolve_path(table: Path, cell: str) -> Path:
    """Resolve `cell` relative to the directory of `table`. It may have Windows separators."""
    return table.parent / cell.replace("\\", "/")
