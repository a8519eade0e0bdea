"""Progress bars for long operations, shown on standard error if it is a terminal."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

T = TypeVar("T")


def track_progress(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """Yield `items`, and show how many have been consumed."""
    if not sys.stderr.isatty():
        yield from items
        return
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        yield from progress.track(items, total=total, description=description)
