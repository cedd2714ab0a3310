import re
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from reachbot._config.loader import load_config
from reachbot._observe.metrics import Metrics
from reachbot._web.app import application
from reachbot._web.uploads import LARGEST_FILE

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
INTERNAL = {"metrics", "healthz", "readyz", "openapi.json"}


def documents(name):
    return list(YAML(typ="safe").load_all(DEPLOY / name))


@pytest.fixture
def config(monkeypatch):
    for name, value in re.findall(r"(?m)^(\w+)=(.*)$", (DEPLOY / ".env.example").read_text()):
        monkeypatch.setenv(name, value or f"made-up-{name}-0123456789")
    return load_config(DEPLOY / "config" / "reach.yaml").config


def test_the_config_loads_from_the_example_s_variables_and_suits_replicas(config):
    assert config.store.get_secret_value().startswith("redis://")
    assert config.audit.key


def test_nothing_kills_a_replica_within_its_grace(config):
    compose = documents("compose.yaml")[0]["services"]["reach-1"]["stop_grace_period"]
    pod = documents("kubernetes/reach.yaml")[0]["spec"]["template"]["spec"]
    pause = int(pod["containers"][0]["lifecycle"]["preStop"]["exec"]["command"][-1])
    (unit,) = re.findall(r"TimeoutStopSec=(\d+)", (DEPLOY / "reach.service").read_text())
    assert min(int(compose[:-1]), pod["terminationGracePeriodSeconds"] - pause, int(unit)) > config.server.grace


@pytest.mark.parametrize("name", ["nginx.conf", "kubernetes/ingress.yaml"])
def test_the_proxies_pass_the_largest_upload(name):
    assert int(re.search(r"body.size:? (\d+)m", (DEPLOY / name).read_text())[1]) << 20 >= LARGEST_FILE


def test_the_ingress_has_every_route_but_the_internal_ones():
    served = {resource.canonical.split("/")[1] for resource in application(None).router.resources()}
    (rule,) = documents("kubernetes/ingress.yaml")[0]["spec"]["rules"]
    assert {each["path"][1:] for each in rule["http"]["paths"]} == served - INTERNAL - {"{area}"}  # chat or admin


@pytest.mark.parametrize("path", ["deploy/prometheus/rules.yaml", "docs/monitoring.md"])
def test_only_metrics_that_exist_are_named(path):
    known = set(re.findall(r"# TYPE (reach_\w+)", Metrics().render().decode()))
    named = set(re.findall(r"\b(reach_\w+?)(?:_sum|_count)?\b", (ROOT / path).read_text()))
    assert named
    assert named <= known
