"""What programs may rely on. A name can be added here, and never taken away."""

import string
import subprocess
import sys
from importlib.resources import files

import pytest

import reachbot
import reachbot.testing
from reachbot._types.phrases import phrase_book


def test_what_reachbot_exports():
    channels = "Button Capabilities Card Channel ChannelHost Chat Click ClickResult Message SendError UnavailableError"
    domains = "BackendError Domain File Period Person Recipient TaskIntent ToolContext ToolError"
    results = "Attachment Column Form FormField Interpretation RowRule Table"
    organisation = "DirectoryEntry ExternalApproval ExternalDecision"
    assert sorted(reachbot.__all__) == sorted(f"{channels} {organisation} {domains} {results} Settings".split())


def test_what_reachbot_testing_exports():
    channels = (
        "AttachingPlatform AttachmentContract ChannelContract Delivery MemoryHost Platform Shown eventually running"
    )
    assert sorted(reachbot.testing.__all__) == sorted([*channels.split(), "FormContract", "FormPlatform", "evaluate"])


def test_importing_it_loads_no_sdk_and_no_test_tool():
    code = "import sys, reachbot, reachbot.testing; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"openai", "redis", "slack_bolt", "telegram", "lark_oapi", "sqlalchemy"} & set(loaded)


@pytest.mark.parametrize(
    "area", sorted(path.name.removesuffix(".toml") for path in (files("reachbot_prompts") / "phrases").iterdir())
)
def test_every_phrase_comes_in_both_languages_with_the_same_blanks(area):
    for name, phrase in phrase_book(area).items():
        english, chinese = (
            {blank for _, blank, _, _ in string.Formatter().parse(phrase[each]) if blank} for each in ("en", "zh")
        )
        assert english == chinese, name
