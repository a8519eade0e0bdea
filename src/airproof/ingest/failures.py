"""Collect read errors, and raise them after the remaining input has been processed."""

from collections.abc import Callable, Iterable

from airproof.errors import InputError

MAX_REPORTED_LINES = 10
"""The number of bad lines reported individually per file. Later ones are only counted."""
MAX_REPORTED_FAILURES = 100


class BadLineCollector:
    """Appends one file's bad lines to `failures`, in bounded memory. `warn` is called immediately for each."""

    def __init__(self, name: str, failures: list[str], warn: Callable[[str], None] | None = None) -> None:
        self.name = name
        self.count = 0
        self._failures = failures
        self._warn = warn
        self._summary_index = 0

    def add_line(self, line: int, problem: str) -> None:
        self.count += 1
        failure = f"{self.name}, line {line}: {problem}"
        if self._warn:
            self._warn(failure)
        if self.count <= MAX_REPORTED_LINES + 1:
            self._summary_index = len(self._failures)
            self._failures.append(failure)
        else:
            self._failures[self._summary_index] = (
                f"{self.name}: {self.count - MAX_REPORTED_LINES:,} more bad lines, up to line {line}"
            )


def raise_failures(failures: Iterable[str]) -> None:
    """Raise one `InputError` that lists `failures`, unless it is empty."""
    distinct = list(dict.fromkeys(failures))
    if len(distinct) > MAX_REPORTED_FAILURES:
        distinct[MAX_REPORTED_FAILURES:] = [f"and {len(distinct) - MAX_REPORTED_FAILURES:,} more"]
    if distinct:
        raise InputError(" | ".join(distinct))
