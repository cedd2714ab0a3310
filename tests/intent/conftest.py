import asyncio

import pytest

from benchmarks.intent_company import sample_company
from reachbot._intent import Matcher
from reachbot._types.people import Recipient
from tests.intent.chat import Chat

_AWKWARD_NAMES = (
    Recipient(id="alex.k", kind="person", name="Alex Kim"),
    Recipient(id="alex.r", kind="person", name="Alex Roy"),
    Recipient(id="sam1", kind="person", name="Sam Lee"),
    Recipient(id="sam2", kind="person", name="Sam Lee"),
    Recipient(id="will", kind="person", name="Will May"),
    Recipient(id="sales", kind="destination", name="sales"),
)


@pytest.fixture(scope="session")
def company(tmp_path_factory):
    """The sample company's tools, and a matcher for them."""
    tools, recipients, _ = asyncio.run(sample_company(tmp_path_factory.mktemp("company")))
    return Matcher(tools, [*recipients, *_AWKWARD_NAMES], threshold=0.7), tools


@pytest.fixture
def chat(company):
    return Chat(*company)
