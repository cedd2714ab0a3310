"""Prometheus metrics. No label names a person, and none can take more than a fixed number of values."""

from typing import Generic, TypeVar

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

M = TypeVar("M", Counter, Gauge, Histogram)

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
MOST_SERIES = 5000
_BUCKETS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 60, 300)


class _Series(Generic[M]):
    """A metric's series by label values. Past `MOST_SERIES`, new ones share one whose labels are all `other`."""

    def __init__(self, metric: M) -> None:
        self._metric: M = metric
        self._known: dict[tuple[str, ...], M] = {}

    def __call__(self, *labels: str) -> M:
        if labels not in self._known:
            if len(self._known) >= MOST_SERIES:
                return self._metric.labels(*["other"] * len(labels))
            self._known[labels] = self._metric.labels(*labels)
        return self._known[labels]

    def remove(self, *labels: str) -> None:
        if self._known.pop(labels, None):
            self._metric.remove(*labels)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, text: str, *labels: str) -> _Series[Counter]:
            return _Series(Counter(name, text, ("tenant", *labels), registry=registry))

        def gauge(name: str, text: str, *labels: str) -> _Series[Gauge]:
            return _Series(Gauge(name, text, ("tenant", *labels), registry=registry))

        def histogram(name: str, text: str, *labels: str) -> _Series[Histogram]:
            return _Series(Histogram(name, text, ("tenant", *labels), registry=registry, buckets=_BUCKETS))

        self._turns = counter("reach_turns_total", "Messages handled.", "channel", "brain", "status")
        self._turn_seconds = histogram("reach_turn_seconds", "Time to handle a message.", "channel", "brain")
        self._calls = counter("reach_tool_calls_total", "Tool calls.", "tool", "status")
        self._call_seconds = histogram("reach_tool_seconds", "Time of a tool call.", "tool")
        self._requests = counter("reach_model_requests_total", "Requests to models.", "model", "outcome")
        self._request_seconds = histogram("reach_model_seconds", "Time of a request to a model.", "model")
        self._tokens = counter("reach_model_tokens_total", "Tokens used.", "model", "kind")
        self._cost = counter("reach_model_cost_total", "Money spent, by the configured prices.", "model")
        self._deliveries = counter("reach_deliveries_total", "Attempts to send a reply.", "channel", "outcome")
        self._breakers = gauge("reach_breaker_open", "1 while a tool's breaker is open.", "tool")
        self._channels = gauge("reach_channel_up", "1 while a channel is running.", "channel")
        self._config = Gauge(
            "reach_config_in_force", "0 while the last edit of the config is refused.", registry=registry
        )
        self._store = Gauge("reach_store_up", "0 while the store cannot be reached.", registry=registry)
        self.config(True)
        self.store(True)

    def turn(self, tenant: str, channel: str, brain: str, status: str, seconds: float) -> None:
        self._turns(tenant, channel, brain, status).inc()
        self._turn_seconds(tenant, channel, brain).observe(seconds)

    def call(self, tenant: str, tool: str, status: str, seconds: float) -> None:
        self._calls(tenant, tool, status).inc()
        self._call_seconds(tenant, tool).observe(seconds)

    def model(
        self,
        tenant: str,
        model: str,
        outcome: str,
        prompt_tokens: int,
        completion_tokens: int,
        cost: float,
        seconds: float,
    ) -> None:
        self._requests(tenant, model, outcome).inc()
        self._request_seconds(tenant, model).observe(seconds)
        self._tokens(tenant, model, "prompt").inc(prompt_tokens)
        self._tokens(tenant, model, "completion").inc(completion_tokens)
        self._cost(tenant, model).inc(cost)

    def delivery(self, tenant: str, channel: str, outcome: str) -> None:
        self._deliveries(tenant, channel, outcome).inc()

    def breaker(self, tenant: str, tool: str, is_open: bool) -> None:
        self._breakers(tenant, tool).set(is_open)

    def channel(self, tenant: str, channel: str, up: bool) -> None:
        self._channels(tenant, channel).set(up)

    def channel_removed(self, tenant: str, channel: str) -> None:
        self._channels.remove(tenant, channel)

    def config(self, in_force: bool) -> None:
        self._config.set(in_force)

    def store(self, up: bool) -> None:
        self._store.set(up)

    def render(self) -> bytes:
        """In the format that `CONTENT_TYPE` names. Safe to call from a thread."""
        return generate_latest(self.registry)
