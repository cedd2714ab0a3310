import os

import pytest
from hypothesis import HealthCheck, settings

from reachbot._cli import common
from reachbot._observe import secrets

pytest_plugins = ["tests.servers.databases"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# These start processes, database servers, a browser or the whole sample company, or repeat a suite for each platform.
SLOW = (
    *("blobs/", "cli/", "deploy/", "domains/", "evaluation/", "reliability/", "sql/", "web/pages/", "web/mcp/"),
    *("channels/test_end_to_end", "channels/test_every_platform", "channels/test_feishu.", "channels/test_attachments"),
    *("connectors/test_sql", "data/test_queries", "data/test_setting_up", "store/test_redis", "test_docs"),
    *("audit/test_whole_bot", "connectors/test_whole_bot", "data/test_whole_bot", "data/test_questions", "directory/"),
    *("automation/test_approvals", "calls/test_lifecycle", "plans/test_sample", "store/test_contract"),
    *("turn/test_everyday_chat", "intent/test_on_the_sample"),
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.removeprefix("tests/").startswith(SLOW):
            item.add_marker(pytest.mark.slow)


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


@pytest.fixture(autouse=True)
def commands_leave_the_process_running(monkeypatch):
    """A command that runs in the test's own process would take another test's thread for a hung tool, and exit."""
    monkeypatch.setattr(common, "_leave_hung_threads", lambda status: None)
