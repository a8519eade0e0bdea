"""A sliding-window limit on failed sign-in attempts."""

import math
import threading
from collections.abc import Callable
from itertools import count
from typing import NamedTuple

from cachetools import TTLCache

from airproof.errors import AirproofError
from airproof.schemas.airtime import MINUTE, SECOND, AirTime

WINDOW_LENGTH = 15 * MINUTE
MAX_PER_NAME_AND_ADDRESS = 5
MAX_PER_ADDRESS = 30
MAX_PER_NAME = 50
"""Above `MAX_PER_ADDRESS`, so that attempts from one address cannot lock a user out."""


class TooManyAttemptsError(AirproofError):
    """A limit on failed attempts is reached for the next `retry_after_seconds`."""

    def __init__(self, delay_milliseconds: int) -> None:
        super().__init__(f"Too many wrong passwords. Try again in {math.ceil(delay_milliseconds / MINUTE)} min.")
        self.retry_after_seconds = math.ceil(delay_milliseconds / SECOND)


class _SignInAttempt(NamedTuple):
    started_at: AirTime
    serial_number: int
    name: str
    address: str


class SignInThrottle:
    """An attempt counts as failed until it is cleared, so that concurrent attempts are limited too."""

    def __init__(self, clock: Callable[[], AirTime]) -> None:
        self._clock, self._serial_numbers = clock, count()
        self._attempts = TTLCache[_SignInAttempt, None](maxsize=math.inf, ttl=WINDOW_LENGTH, timer=clock)
        self._lock = threading.Lock()

    def record_attempt(self, name: str, address: str) -> None:
        """Count an attempt for `name` from `address`, or raise `TooManyAttemptsError` if a limit is reached."""
        with self._lock:
            now, recent = self._clock(), sorted(self._attempts)
            for_name = [attempt for attempt in recent if attempt.name == name]
            for attempts, limit in (
                ([attempt for attempt in for_name if attempt.address == address], MAX_PER_NAME_AND_ADDRESS),
                ([attempt for attempt in recent if attempt.address == address], MAX_PER_ADDRESS),
                (for_name, MAX_PER_NAME),
            ):
                if len(attempts) >= limit:
                    raise TooManyAttemptsError(attempts[-limit].started_at + WINDOW_LENGTH - now)
            self._attempts[_SignInAttempt(now, next(self._serial_numbers), name, address)] = None

    def clear_attempts(self, name: str, address: str) -> None:
        with self._lock:
            for attempt in list(self._attempts):
                if (attempt.name, attempt.address) == (name, address):
                    self._attempts.pop(attempt, None)
