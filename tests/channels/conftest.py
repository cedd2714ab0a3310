import pytest

from reachbot_channels._common import cards, reconnect


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    """A platform on loopback needs no time to recover, or to take an answer."""
    monkeypatch.setattr(reconnect, "FIRST_WAIT", 0.02)
    monkeypatch.setattr(cards, "ANSWER_SECONDS", 0.05)
