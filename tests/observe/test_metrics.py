from prometheus_client.parser import text_string_to_metric_families

from reachbot._observe import metrics as metrics_module
from reachbot._observe.metrics import Metrics


def samples(metrics):
    families = text_string_to_metric_families(metrics.render().decode())
    return {(one.name, *sorted(one.labels.values())): one.value for family in families for one in family.samples}


def test_what_is_recorded_is_rendered_and_instances_are_apart():
    metrics = Metrics()
    metrics.turn("acme", "slack", "model", "resolved", 0.5)
    metrics.call("acme", 'odd"\nname', "ok", 0.25)
    metrics.model("acme", "m", "ok", 100, 20, 0.125, 2)
    metrics.delivery("acme", "slack", "sent")
    metrics.breaker("acme", "t", True)
    metrics.channel("acme", "slack", False)
    metrics.config(False)
    expected = {
        ("reach_turns_total", "acme", "model", "resolved", "slack"): 1,
        ("reach_turn_seconds_sum", "acme", "model", "slack"): 0.5,
        ("reach_tool_calls_total", "acme", 'odd"\nname', "ok"): 1,
        ("reach_model_tokens_total", "acme", "m", "prompt"): 100,
        ("reach_model_tokens_total", "acme", "completion", "m"): 20,
        ("reach_model_cost_total", "acme", "m"): 0.125,
        ("reach_deliveries_total", "acme", "sent", "slack"): 1,
        ("reach_breaker_open", "acme", "t"): 1,
        ("reach_channel_up", "acme", "slack"): 0,
        ("reach_config_in_force",): 0,
        ("reach_store_up",): 1,
    }
    assert samples(metrics).items() >= expected.items()
    assert b"acme" not in Metrics().render()


def test_invented_names_cannot_grow_the_series_without_end(monkeypatch):
    monkeypatch.setattr(metrics_module, "MOST_SERIES", 3)
    metrics = Metrics()
    for number in [*range(10), 0]:
        metrics.call("acme", f"t{number}", "ok", 1)
    counts = {key[-1]: value for key, value in samples(metrics).items() if key[0] == "reach_tool_calls_total"}
    assert counts == {"t0": 2, "t1": 1, "t2": 1, "other": 7}
