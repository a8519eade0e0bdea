"""Serve a worker's Prometheus metrics and health checks over HTTP."""

import time
from collections.abc import Iterable, Iterator
from threading import Thread
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, make_server

from prometheus_client import CollectorRegistry, Histogram, Metric, ProcessCollector, make_wsgi_app
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.exposition import ThreadingWSGIServer
from prometheus_client.registry import Collector

from airproof.errors import ConfigurationError
from airproof.kafka.lifecycle import HealthState, Metrics

LIVENESS_TIMEOUT_SECONDS = 120.0
COUNTERS = {
    "messages": "Messages read from the words topic.",
    "repeats": "Messages dropped because an identical one had been read.",
    "rejects": "Messages that could not be read.",
    "words": "Words stored in passages.",
    "verdicts": "Final verdicts written.",
    "provisional_verdicts": "Verdicts written for the open windows of a stalled feed.",
    "checkpoints": "Checkpoints saved.",
    "retries": "Attempts that found the database or Kafka unavailable.",
    "rejoins": "Times that the worker dropped its partitions and joined the group again.",
}


def start_metrics_server(address: str, metrics: Metrics, health: HealthState) -> None:
    """Serve /metrics, /healthz and /readyz on a thread. `address` is HOST:PORT, or a port on loopback."""
    registry = CollectorRegistry()
    registry.register(_WorkerCollector(metrics, health))
    ProcessCollector(registry=registry)
    description = "From reading a batch of messages to committing its verdicts."
    metrics.observe_commit_seconds = Histogram("airproof_commit_seconds", description, registry=registry).observe
    metrics_app = make_wsgi_app(registry)

    def handle_request(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        path = environ["PATH_INFO"]
        if path == "/metrics":
            return list(metrics_app(environ, start_response))
        is_hung = time.monotonic() - health.active_at > LIVENESS_TIMEOUT_SECONDS
        liveness_problems = ["the worker's loop has stopped"] if is_hung else []
        checks = {"/healthz": liveness_problems, "/readyz": [*liveness_problems, *health.problems.values()]}
        problems = checks.get(path, ["try /metrics, /healthz or /readyz"])
        status = "404 Not Found" if path not in checks else "503 Service Unavailable" if problems else "200 OK"
        start_response(status, [("Content-Type", "text/plain; charset=utf-8")])
        return [("\n".join(problems or ["ok"]) + "\n").encode()]

    host, _, port = address.rpartition(":")
    try:
        server = make_server(host or "127.0.0.1", int(port), handle_request, ThreadingWSGIServer, _QuietRequestHandler)
    except (OSError, ValueError, OverflowError) as error:
        raise ConfigurationError(f"--metrics: cannot listen at {address}: {error}") from None
    Thread(target=server.serve_forever, daemon=True).start()


class _WorkerCollector(Collector):
    def __init__(self, metrics: Metrics, health: HealthState) -> None:
        self._metrics, self._health = metrics, health

    def collect(self) -> Iterator[Metric]:
        metrics = self._metrics
        for name, description in COUNTERS.items():
            yield CounterMetricFamily(f"airproof_{name}", description, metrics.counters[name])
        yield GaugeMetricFamily("airproof_stations", "Stations held by this worker.", metrics.station_count)
        yield GaugeMetricFamily("airproof_ready", "1 when the worker can read and write.", not self._health.problems)
        notices = CounterMetricFamily("airproof_notices", "Notices raised, by type.", labels=["trouble"])
        for notice_type, count in list(metrics.notice_counts.items()):
            notices.add_metric([notice_type], count)
        lag = GaugeMetricFamily("airproof_lag_messages", "Messages not yet read.", labels=["partition"])
        for partition, message_count in list(metrics.lag_by_partition.items()):
            lag.add_metric([str(partition)], message_count)
        yield from (notices, lag)


class _QuietRequestHandler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing: health probes arrive every few seconds."""
