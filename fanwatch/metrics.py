"""`/metrics` for Prometheus. No label takes its values from spans, so the number of series is fixed."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from dashboard.text import SECOND_NS
from fanout.report import Rule, Verdict
from ingest.receiver import ReceiverStats
from store import Store
from store.alerts import AlertState, Backlog
from store.totals import totals

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class Metrics(Collector):
    """Runs, findings and spend are gauges, since a late span may change a verdict and runs are pruned."""

    def __init__(
        self, store: Store | None, destinations: list[str], ingest: Callable[[], ReceiverStats] | None
    ) -> None:
        self._store, self._destinations, self._ingest = store, destinations, ingest
        self._registry = CollectorRegistry(auto_describe=False)
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def render(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        if self._store:
            yield from _audits(self._store)
            yield from _outbox(self._store, self._destinations)
        if self._ingest:
            yield from _ingest(self._ingest())


def _audits(store: Store) -> Iterator[Metric]:
    stored = totals(store.engine)
    yield _gauge_by("runs", "Stored runs.", "verdict", _all_of(Verdict, stored.runs))
    yield _gauge_by("findings", "Findings in stored runs.", "rule", _all_of(Rule, stored.findings))
    yield _gauge_by("alerts", "Stored alerts.", "state", _all_of(AlertState, stored.alerts))
    spend = stored.spend
    tokens = {
        "input": spend.input_tokens,
        "output": spend.output_tokens,
        "cache_read": spend.cache_read_tokens,
        "cache_write": spend.cache_write_tokens,
    }
    yield _gauge("spend_usd", "Dollars spent by stored runs, without unpriced calls.", float(spend.usd))
    yield _gauge_by("spend_tokens", "Tokens of stored runs. Input includes the cache.", "type", tokens)
    yield _gauge("unpriced_calls", "Calls in stored runs with no price or no usage.", spend.unpriced_calls)
    stats, waiting_since_ns = store.spans.stats(), store.spans.waiting_since_ns()
    yield _gauge("spans", "Stored spans.", stats.spans)
    yield _gauge("audit_pending", "Traces that await an audit.", stats.pending)
    yield _gauge("audit_lag_seconds", "Age of the oldest span that awaits an audit.", _age(waiting_since_ns))


def _outbox(store: Store, destinations: list[str]) -> Iterator[Metric]:
    backlogs = {name: Backlog(name, 0, 0, 0, None) for name in destinations}
    backlogs |= {backlog.destination: backlog for backlog in store.alerts.backlog()}
    figures: list[tuple[str, str, Callable[[Backlog], float]]] = [
        ("outbox_depth", "Alert messages that await delivery.", lambda backlog: backlog.queued),
        ("outbox_oldest_seconds", "Age of the oldest of them.", lambda backlog: _age(backlog.oldest_queued_ns)),
        ("outbox_failed", "Alert messages that were given up.", lambda backlog: backlog.failed),
    ]
    for name, meaning, of in figures:
        yield _gauge_by(name, meaning, "destination", {to: of(backlog) for to, backlog in backlogs.items()})


def _ingest(stats: ReceiverStats) -> Iterator[Metric]:
    spans = {"accepted": stats.spans_accepted, "rejected": stats.spans_rejected}
    for name, counts in (("spans", spans), ("requests", {"accepted": 0} | stats.requests)):
        counter = CounterMetricFamily(f"fanwatch_ingest_{name}", f"OTLP {name} since the start.", labels=["outcome"])
        for outcome, number in counts.items():
            counter.add_metric([outcome], number)
        yield counter
    yield _gauge("ingest_queue_bytes", "Received bytes that await their commit.", stats.queued_bytes)
    yield _gauge("ingest_healthy", "1 while the last commit of spans succeeded.", stats.healthy)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"fanwatch_{name}", meaning, value=value)


def _gauge_by(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    gauge = GaugeMetricFamily(f"fanwatch_{name}", meaning, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], value)
    return gauge


def _all_of(names: Iterable[str], counts: Mapping[str, int]) -> dict[str, int]:
    """Zeros too, so that the first hidden gap shows as a rise."""
    return {str(name): counts.get(name, 0) for name in names}


def _age(since_ns: int | None) -> float:
    return max(time.time_ns() - since_ns, 0) / SECOND_NS if since_ns else 0
