"""Reload a watchlist, model or other input when it changes, and keep the current value if loading fails."""

from collections.abc import Callable
from typing import Generic, TypeVar

from airproof.errors import AirproofError
from airproof.logs import log_event
from airproof.schemas.notices import Notice, NoticeType

T = TypeVar("T")


class Reloadable(Generic[T]):
    """`get_version` must be cheap. Its result changes when `load` would return another value."""

    def __init__(self, subject: str, get_version: Callable[[], object], load: Callable[[], T]) -> None:
        self._subject, self._get_version, self._load = subject, get_version, load
        self._attempted_version = self._seen_version = get_version()
        self.current = load()

    def reload_if_changed(self, notices: list[Notice]) -> bool:
        """Return True if `current` was replaced. A failed load appends to `notices`."""
        previous_version, self._seen_version = self._seen_version, self._get_version()
        # A file may still be being written, so its version must be the same in two consecutive calls.
        if self._seen_version == self._attempted_version or self._seen_version != previous_version:
            return False
        self._attempted_version = self._seen_version
        try:
            self.current = self._load()
        except (AirproofError, OSError) as error:
            notices.append(Notice(NoticeType.RELOAD_REFUSED, self._subject, f"{error}; the one in use stays"))
            return False
        log_event("reloaded", subject=self._subject)
        return True
