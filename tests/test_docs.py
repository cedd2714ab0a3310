"""The manual's examples run, its links lead somewhere, and what is generated is current."""

import json
import re
import runpy
from pathlib import Path
from textwrap import indent

import pytest
import yaml
from jsonschema import Draft202012Validator

from reachbot._cli.common import opened_without_store
from reachbot._cli.sample import write_sample
from tests.desk import call
from tests.harness import TOKEN, running_bot

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = sorted([*ROOT.glob("README*.md"), *DOCS.rglob("*.md"), *ROOT.glob("benchmarks/*.md")])
API = f"channels: {{api: {{type: api, token: {TOKEN}}}}}\n"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.S | re.M)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose)):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_reference_and_the_schema_are_current():
    for name, text in runpy.run_path(str(DOCS / "generate.py"))["generated"]().items():
        assert (DOCS / name).read_text() == text, "run `python docs/generate.py`"


def test_the_editors_schema_takes_good_configs_and_flags_a_misspelt_key(tmp_path):
    validator = Draft202012Validator(json.loads((DOCS / "reach.schema.json").read_text()))
    for text in (write_sample(tmp_path).read_text(), blocks("configuration.md", "yaml")[0]):
        validator.validate(yaml.safe_load(text))
        for key in ("writes", "allow", "timezone"):
            assert not validator.is_valid(yaml.safe_load(text.replace(f"{key}:", f"{key}s:")))


async def test_the_configuration_example_loads(tmp_path):
    config = write_sample(tmp_path)
    config.write_text(blocks("configuration.md", "yaml")[0])
    (tmp_path / ".env").write_text("SLACK_BOT_TOKEN=xoxb-sample\nSLACK_APP_TOKEN=xapp-sample\n")
    async with opened_without_store(config) as runtime:
        assert runtime.assistant("acme").guard.grants["staff"] | runtime.assistant("acme").guard.grants["support"] == {
            "orders.get",
            "orders.list",
            "orders.cancel",
        }


async def test_the_permissions_examples_hold(tmp_path):
    sample = yaml.safe_load(write_sample(tmp_path).read_text())["tenants"]["acme"]
    domains = f"domains: {json.dumps({'orders': sample['domains']['orders']})}\n"
    tenant = API + domains + "".join(blocks("permissions.md", "yaml"))
    async with running_bot(tmp_path, "tenants:\n  acme:\n" + indent(tenant, "    ")) as bot:
        assert (await call(bot, "alice", "orders.list", region="West")).arguments["region"] == "East"
        assert (
            await call(bot, "alice", "orders.refund", order_id="SO-2025-00004", amount=6000)
        ).said == "Ask the finance team."
        assert (await bot.say("bob", "help")).status == 403


async def test_the_api_example_gets_the_answer_shown(tmp_path):
    config = write_sample(tmp_path)
    sample = yaml.safe_load(config.read_text())
    sample["tenants"]["acme"] |= yaml.safe_load(blocks("api.md", "yaml")[0])
    (tmp_path / ".env").write_text(f"API_TOKEN={TOKEN}\n")
    async with running_bot(tmp_path, yaml.safe_dump(sample)) as bot:
        answer = await bot.request("POST", "messages", data=re.search(r"-d '(.*)'", blocks("api.md", "sh")[0])[1])
    shown = json.loads(blocks("api.md", "json")[0])
    assert answer.keys() == shown.keys()
    assert answer["intent"] | {"confidence": 0} == shown["intent"] | {"confidence": 0}
    assert answer["calls"][0].items() >= shown["calls"][0].items()
    assert answer["replies"][0].keys() >= shown["replies"][0].keys()


async def test_the_domain_example_works(tmp_path):
    (tmp_path / "my_domains").mkdir()
    (tmp_path / "my_domains/tickets.py").write_text(blocks("domains/writing.md", "python")[0])
    async with running_bot(tmp_path, blocks("domains/writing.md", "yaml")[0] + indent(API, "    ")) as bot:
        asked = await bot.say("alice", "关闭工单Ｔ－１７")
        assert "Close ticket T-17 (Printer jam)." in asked.text
        assert (await bot.decide("alice", asked.confirmation)).text == "工单 T-17 已关闭。"
        assert (await bot.say("alice", "close ticket T-17")).text == "No open ticket has this number."
