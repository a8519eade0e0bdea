"""Post stored alerts to a webhook at its rate limit, faults first, until each is accepted."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from http import HTTPStatus
from typing import Any, NamedTuple, TypeAlias

import aiohttp
from aiolimiter import AsyncLimiter
from sqlalchemy import Connection

from airproof.alerts.webhook import PostError, Webhook
from airproof.kafka.lifecycle import ProcessState
from airproof.schemas.airtime import HOUR, SECOND, AirTime, get_current_time
from airproof.schemas.alerts import Alert
from airproof.store.alerts import DeliveryFailure, read_due_alerts, record_attempts

TransactionRunner: TypeAlias = Callable[[Callable[[Connection], Any]], Awaitable[Any]]

_MAX_BACKOFF = 30 * SECOND
_HOURLY_AFTER_ATTEMPTS = 500
_PAYLOAD_REJECTED = (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE, HTTPStatus.UNPROCESSABLE_ENTITY)
_MAX_CONCURRENCY = 16
_MAX_BATCH_SIZE = 250
_TIMER_RESOLUTION_SECONDS = 0.01
_IDLE_SECONDS = 1.0


class _DeliveryBatch(NamedTuple):
    due: Iterator[tuple[Alert, int]]
    delivered: list[str]
    failures: list[DeliveryFailure]


class WebhookDispatcher:
    """A batch holds about one second of posts, so a new fault never waits behind a backlog of mentions.

    A batch ends at its first failure, so a receiver that is down gets few requests.
    """

    def __init__(self, webhook: Webhook, run_transaction: TransactionRunner, process_state: ProcessState) -> None:
        self._webhook, self._run_transaction, self._process_state = webhook, run_transaction, process_state
        rate = webhook.posts_per_second
        burst_size = math.ceil(rate * _TIMER_RESOLUTION_SECONDS)
        self._limiter = AsyncLimiter(burst_size, burst_size / rate)
        self._batch_size = min(math.ceil(rate), _MAX_BATCH_SIZE)
        self._paused_until: AirTime = 0
        self.alerts_stored = asyncio.Event()

    async def dispatch_alerts(self, is_leader: Callable[[], bool]) -> None:
        """Post while `is_leader()`. Return once a stop is requested and the current batch is recorded."""
        async with self._webhook.open_session() as session:
            while not self._process_state.shutdown.is_requested:
                self.alerts_stored.clear()
                ready = is_leader() and get_current_time() >= self._paused_until
                if not (ready and await self._post_batch(session)):
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self.alerts_stored.wait(), _IDLE_SECONDS)

    async def _post_batch(self, session: aiohttp.ClientSession) -> bool:
        """Return True if any alert was delivered."""
        due = await self._run_transaction(
            lambda connection: read_due_alerts(connection, get_current_time(), self._batch_size)
        )
        if not due:
            return False
        batch = _DeliveryBatch(iter(due), [], [])
        await asyncio.gather(*(self._post_until_failure(session, batch) for _ in due[:_MAX_CONCURRENCY]))
        await self._run_transaction(
            lambda connection: record_attempts(connection, batch.delivered, batch.failures, get_current_time())
        )
        self._process_state.metrics.counters["delivered"] += len(batch.delivered)
        if batch.failures:
            self._process_state.health.report_problem("webhook", batch.failures[0].error)
        else:
            self._process_state.health.clear_problem("webhook")
        return bool(batch.delivered)

    async def _post_until_failure(self, session: aiohttp.ClientSession, batch: _DeliveryBatch) -> None:
        for alert, attempt_count in batch.due:
            await self._limiter.acquire()
            if batch.failures or self._process_state.shutdown.is_requested:
                return
            error = await self._webhook.post_alert(session, alert)
            if error is None:
                batch.delivered.append(alert.id)
                continue
            retry_at = get_current_time() + get_backoff(error, attempt_count)
            batch.failures.append(DeliveryFailure(alert.id, error.reason, retry_at))
            if error.retry_after or error.status == HTTPStatus.TOO_MANY_REQUESTS:
                self._paused_until = max(
                    self._paused_until, error.retry_after or min(retry_at, get_current_time() + _MAX_BACKOFF)
                )
            return


def get_backoff(error: PostError, attempt_count: int) -> int:
    """Return the milliseconds until an alert's next attempt, given its `attempt_count` before this failure.

    The backoff of a rejected payload keeps doubling, so that its retries do not use up the webhook's rate limit.
    """
    if attempt_count >= _HOURLY_AFTER_ATTEMPTS:
        return HOUR
    return min(SECOND << attempt_count, HOUR if error.status in _PAYLOAD_REJECTED else _MAX_BACKOFF)
