import os

import pytest
from hypothesis import HealthCheck, settings

from reachbot._observe import secrets

pytest_plugins = ["tests.servers.databases"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Under CI every program that the tests need is installed, so a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped under CI: {report.longrepr}"
    return report


@pytest.fixture
def desk(tmp_path):
    from tests.desk import Desk

    return Desk(tmp_path)


@pytest.fixture(autouse=True)
def no_secrets_of_other_tests(monkeypatch):
    """The process remembers every secret that it has seen, and one test's password is another's plain word."""
    monkeypatch.setattr(secrets, "_known", secrets._Known())
