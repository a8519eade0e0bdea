"""The health, metrics and shutdown flag of a long-running process, and the waits that update them."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_random_exponential

from airproof.kafka.cluster import KafkaUnavailableError
from airproof.logs import log_event
from airproof.store.database import DatabaseUnavailableError

T = TypeVar("T")

_RETRY_CONDITION = retry_if_exception_type((DatabaseUnavailableError, KafkaUnavailableError))
_BACKOFF = wait_random_exponential(multiplier=0.05, min=0.025, max=3.0)
_WARNING_INTERVAL_SECONDS = 15.0
_SHUTDOWN_POLL_SECONDS = 0.05


class ShutdownError(Exception):
    """Shutdown was requested while the process was waiting for a server."""


@dataclass
class ShutdownSignal:
    is_requested: bool = False
    """A plain flag: a signal handler sets it, and so must not take the lock of a `threading.Event`."""

    def request_shutdown(self, *_: object) -> None:
        """Set the flag. It can be passed to `signal.signal`."""
        self.is_requested = True


@dataclass
class HealthState:
    """Liveness and readiness."""

    active_at: float = field(default_factory=time.monotonic)
    """The monotonic time of the latest loop iteration or retry."""
    problems: dict[str, str] = field(default_factory=lambda: {"group": "not in the consumer group yet"})
    """Why the process is not ready, by component."""
    _logged_at: dict[str, float] = field(default_factory=dict)

    def record_activity(self) -> float:
        """Set `active_at` to the current time, and return it."""
        self.active_at = time.monotonic()
        return self.active_at

    def report_problem(self, component: str, reason: str) -> None:
        """Mark `component` as unavailable, and log that at most once per `_WARNING_INTERVAL_SECONDS`."""
        self.problems[component] = reason
        if time.monotonic() - self._logged_at.get(component, -_WARNING_INTERVAL_SECONDS) >= _WARNING_INTERVAL_SECONDS:
            self._logged_at[component] = time.monotonic()
            log_event("waiting", logging.WARNING, part=component, reason=reason)

    def clear_problem(self, component: str) -> None:
        self.problems.pop(component, None)
        if self._logged_at.pop(component, None):
            log_event("recovered", part=component)


@dataclass
class Metrics:
    counters: Counter[str] = field(default_factory=Counter)
    notice_counts: Counter[str] = field(default_factory=Counter)
    lag_by_partition: dict[int, int] = field(default_factory=dict)
    station_count: int = 0
    observe_commit_seconds: Callable[[float], None] = lambda seconds: None


@dataclass(frozen=True)
class ProcessState:
    """Each wait keeps the process live in `health`, and raises `ShutdownError` once shutdown is requested."""

    health: HealthState = field(default_factory=HealthState)
    metrics: Metrics = field(default_factory=Metrics)
    shutdown: ShutdownSignal = field(default_factory=ShutdownSignal)

    def sleep_seconds(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not self.shutdown.is_requested:
            remaining_seconds = deadline - self.health.record_activity()
            if remaining_seconds <= 0:
                return
            time.sleep(min(_SHUTDOWN_POLL_SECONDS, remaining_seconds))
        raise ShutdownError

    def create_shutdown_check(self, grace_seconds: float) -> Callable[[], None]:
        """Return a function to call during another wait. It does not raise in the first `grace_seconds`."""
        deadline = time.monotonic() + grace_seconds

        def check_shutdown() -> None:
            if self.health.record_activity() > deadline and self.shutdown.is_requested:
                raise ShutdownError

        return check_shutdown

    def retry_with_backoff(self, component: str, operation: Callable[[], T]) -> T:
        """Call `operation` until the database or Kafka is available. Failures are reported under `component`."""

        def report_failure(attempt: RetryCallState) -> None:
            self.health.report_problem(component, str(attempt.outcome and attempt.outcome.exception()))
            self.metrics.counters["retries"] += 1

        retrying = Retrying(self.sleep_seconds, retry=_RETRY_CONDITION, wait=_BACKOFF, before_sleep=report_failure)
        result = retrying(operation)
        self.health.clear_problem(component)
        return result
