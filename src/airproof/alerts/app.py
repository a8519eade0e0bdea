"""The Faust application: one agent on the verdict topic, a windowed table of each station's hits, and two timers."""

import asyncio
import logging
import os
import signal
import time
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any, NoReturn

import faust
from sqlalchemy import Connection, Engine

from airproof.alerts.credentials import build_credentials
from airproof.alerts.detection import AlertDetector, build_fault_alert
from airproof.alerts.dispatcher import WebhookDispatcher
from airproof.alerts.feed_status import FeedStatusTracker
from airproof.alerts.processor import AlertProcessor
from airproof.alerts.rules import AlertRules
from airproof.alerts.shortfalls import ShortfallDetector
from airproof.alerts.verdicts import BASELINE_DURATION, WINDOW_DURATION, FalseHitDetector
from airproof.alerts.webhook import Webhook
from airproof.ingest.reloading import Reloadable
from airproof.kafka.cluster import KafkaCluster
from airproof.kafka.lifecycle import ProcessState, ShutdownError
from airproof.logs import log_event
from airproof.reconciliation.zones import StationZones
from airproof.reports.finding_rows import format_duration
from airproof.schemas.airtime import MINUTE, SECOND, AirTime, get_current_time
from airproof.schemas.bookings import Booking, Terms
from airproof.schemas.notices import Notice
from airproof.store.alerts import read_latest_feed_alerts
from airproof.store.bookings import read_all_bookings
from airproof.text.names import fold_name

_TIMER_INTERVAL_SECONDS = 1.0
_MONITOR_SILENT_AFTER = 2 * MINUTE
_SHUTDOWN_TIMEOUT_SECONDS = 15.0


@dataclass
class AlertOptions:
    """What to alert on."""

    rules: Reloadable[AlertRules]
    bookings: Reloadable[list[Booking]]
    zones: StationZones
    terms: Terms
    silent_after: int
    false_hit_jump: float
    stations: Reloadable[set[str]] | None = None
    """Updates `zones` when the stations table changes."""


class AlertApp:
    def __init__(
        self,
        cluster: KafkaCluster,
        topic: str,
        group: str,
        engine: Engine,
        webhook: Webhook | None,
        options: AlertOptions,
    ) -> None:
        self._cluster, self._topic, self._group, self._engine, self._options = cluster, topic, group, engine, options
        self._credentials = build_credentials(cluster.settings)
        cluster.ensure_topic(topic)
        self._topic_state = cluster.require_topic(topic)
        # A table's changelog must have as many partitions as its source, so a topic that grows starts a new table.
        self._table_name = f"hits-{len(self._topic_state.end_offsets)}"
        cluster.ensure_topic(f"{group}-{self._table_name}-changelog", len(self._topic_state.end_offsets))
        self._process_state = ProcessState()
        self._dispatcher = WebhookDispatcher(webhook, self._run_transaction, self._process_state) if webhook else None
        self._feed_status = FeedStatusTracker(options.silent_after)

    def run_until_stopped(self) -> NoReturn:
        """Run, then exit the process: with status 0 on SIGTERM or SIGINT, or 1 on a failure."""
        logging.getLogger().addHandler(logging.NullHandler())  # Faust logs each retry with a traceback.
        self._data_directory = TemporaryDirectory(prefix="airproof-alerts-")
        asyncio.run(self._run_app())

    async def _run_app(self) -> NoReturn:
        app, stop_event = self._create_faust_app(), asyncio.Event()
        hits = app.Table(self._table_name, partitions=len(self._topic_state.end_offsets)).tumbling(
            WINDOW_DURATION / SECOND, expires=BASELINE_DURATION / SECOND
        )
        detector = AlertDetector(
            self._feed_status,
            FalseHitDetector(_FaustHitCounts(hits), self._options.false_hit_jump),
            self._options.terms.length,
        )
        source = (self._cluster, self._topic, self._topic_state.id, self._group)
        processor = AlertProcessor(
            *source,
            detector,
            lambda: self._options.rules.current,
            self._run_transaction,
            self._dispatcher,
            self._process_state,
        )

        async def restore_state() -> None:
            self._feed_status.restore_alerts(await self._run_transaction(read_latest_feed_alerts))
            log_event("ready", topic=self._topic, group=self._group)
            tasks.append(self._start_task(self._seek_unread_partitions(app, processor)))

        async def consume_verdicts(stream: Any) -> None:
            storage_task = self._start_task(processor.store_batches(stream.ack))
            async for event in stream.noack().events():
                await self._run_or_exit(processor.process_event(event))
            await storage_task

        hits.on_recover(restore_state)
        app.agent(app.topic(self._topic, key_type=bytes, value_type=bytes), name="notice")(consume_verdicts)
        for signal_number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(signal_number, stop_event.set)
        tasks = [
            self._start_task(coroutine)
            for coroutine in (self._serve_faust(app), self._run_timers(processor), self._check_bookings(processor))
        ]
        delivery_task = (
            self._start_task(self._dispatcher.dispatch_alerts(lambda: self._is_delivery_leader(app)))
            if self._dispatcher
            else tasks[1]
        )
        await stop_event.wait()
        self._process_state.shutdown.request_shutdown()
        await asyncio.wait([self._start_task(app.stop()), delivery_task], timeout=_SHUTDOWN_TIMEOUT_SECONDS)
        log_event("stopped", **self._process_state.metrics.counters)
        self._exit_process(0)

    def _create_faust_app(self) -> Any:
        return faust.App(
            self._group,
            broker=[f"kafka://{server.strip().rpartition('://')[2]}" for server in self._cluster.servers.split(",")],
            broker_credentials=self._credentials,
            broker_client_id=self._cluster.settings.get("client.id", "airproof"),
            broker_session_timeout=int(self._cluster.settings.get("session.timeout.ms", 10_000)) / SECOND,
            broker_heartbeat_interval=1.0,
            broker_max_poll_records=2000,
            consumer_auto_offset_reset="earliest",
            env_prefix="AIRPROOF_FAUST_",  # Or another program's BROKER_URL would redirect this one.
            store="memory://",
            datadir=self._data_directory.name,
            table_cleanup_interval=3600.0,
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
            loop=asyncio.get_running_loop(),
        )

    async def _serve_faust(self, app: Any) -> None:
        await app.start()
        app.sensors.remove(app.monitor)  # Its statistics are for the web pages, which are off.
        await app.wait_until_stopped()
        if not self._process_state.shutdown.is_requested:
            raise app.crash_reason or RuntimeError("Faust stopped")

    async def _seek_unread_partitions(self, app: Any, processor: AlertProcessor) -> None:
        """After recovering its table, Faust may never deliver what waits in a partition with no committed offset."""
        await asyncio.sleep(_TIMER_INTERVAL_SECONDS)
        while app.rebalancing:
            await asyncio.sleep(_TIMER_INTERVAL_SECONDS)
        offsets = await processor.get_unread_offsets()
        for assigned in app.consumer.assignment():
            if assigned.topic == self._topic and assigned.partition in offsets and not app.rebalancing:
                await app.consumer.seek(assigned, offsets[assigned.partition])

    def _is_delivery_leader(self, app: Any) -> bool:
        """Return True if this instance has partition 0, or has no partition."""
        partitions = {
            assigned.partition for assigned in app.assignor.assigned_actives() if assigned.topic == self._topic
        }
        return 0 in partitions or not partitions

    async def _run_timers(self, processor: AlertProcessor) -> None:
        """Reload changed files, and raise a fault if the monitor's heartbeats stop."""
        heartbeat_timeout = max(self._options.silent_after, _MONITOR_SILENT_AFTER)
        heartbeat_count, received_at = 0, float("inf")
        while not self._process_state.shutdown.is_requested:
            notices: list[Notice] = []
            for reloadable in (self._options.rules, self._options.bookings, self._options.stations):
                if reloadable:
                    await asyncio.to_thread(reloadable.reload_if_changed, notices)
            processor.queue_alerts([build_fault_alert(notice.detail, notice.detail) for notice in notices])
            if (
                heartbeat_count != processor.detector.heartbeat_count
                or "database" in self._process_state.health.problems
            ):
                heartbeat_count, received_at = processor.detector.heartbeat_count, time.monotonic()
            elif heartbeat_count and time.monotonic() - received_at > heartbeat_timeout / SECOND:
                text = (
                    f"No heartbeat has come from the monitor for {format_duration(heartbeat_timeout)}: "
                    "it or Kafka may be down"
                )
                processor.queue_alerts([build_fault_alert("monitor", text)])
                received_at = float("inf")
            await asyncio.sleep(_TIMER_INTERVAL_SECONDS)

    async def _check_bookings(self, processor: AlertProcessor) -> None:
        shortfalls = ShortfallDetector(
            self._engine, self._options.zones, self._options.terms, self._feed_status.get_silent_until
        )
        while True:
            started_at = time.monotonic()
            try:
                bookings = _merge_bookings(
                    await self._run_transaction(read_all_bookings), self._options.bookings.current
                )
                check = partial(shortfalls.check_bookings, bookings, get_current_time())
                processor.queue_alerts(
                    await asyncio.to_thread(self._process_state.retry_with_backoff, "database", check)
                )
            except ShutdownError:
                return
            except Exception as error:
                log_event("checking bookings failed", logging.ERROR, reason=repr(error))
                processor.queue_alerts([build_fault_alert("bookings", f"Bookings could not be checked: {error!r}")])
            await asyncio.sleep(max(5 * _TIMER_INTERVAL_SECONDS, min(20 * (time.monotonic() - started_at), 60)))

    async def _run_transaction(self, operation: Callable[[Connection], Any]) -> Any:
        """Commit `operation` on a thread, retrying until the database is available."""

        def attempt_transaction() -> Any:
            with self._engine.begin() as connection:
                return operation(connection)

        return await asyncio.to_thread(self._process_state.retry_with_backoff, "database", attempt_transaction)

    def _start_task(self, coroutine: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        return asyncio.create_task(self._run_or_exit(coroutine))

    async def _run_or_exit(self, coroutine: Coroutine[Any, Any, None]) -> None:
        """Exit on any exception: Faust would commit the message. Unstored messages are read on restart."""
        try:
            await coroutine
        except ShutdownError:
            self._exit_process(0)
        except Exception as error:
            log_event("failed", logging.ERROR, reason=repr(error))
            self._exit_process(1)

    def _exit_process(self, status: int) -> NoReturn:
        self._data_directory.cleanup()
        os._exit(status)  # Faust's threads can outlive its stop.


class _FaustHitCounts:
    """A tumbling table as a `HitCountStore`. Only the agent can write, as its message gives the partition."""

    def __init__(self, windowed: Any) -> None:
        self._table_name, self._window = windowed.table, windowed.table.window
        self._stored = windowed.table.data

    def get_counts(self, station: str, start: AirTime) -> Sequence[int] | None:
        counts: Sequence[int] | None = self._stored.data.get((station, self._window.current(start / SECOND)))
        return counts

    def put_counts(self, station: str, start: AirTime, counts: Sequence[int]) -> None:
        self._table_name[station, self._window.current(start / SECOND)] = counts


def _merge_bookings(uploaded: Sequence[Booking], from_file: Sequence[Booking]) -> list[Booking]:
    """Return both lists, without the bookings of `from_file` that are also in `uploaded`."""
    uploaded_keys = {(fold_name(line.name), fold_name(line.station), fold_name(line.keyword)) for line in uploaded}
    return [
        *uploaded,
        *(b for b in from_file if (fold_name(b.name), fold_name(b.station), fold_name(b.keyword)) not in uploaded_keys),
    ]
