"""The manual's examples run, its links lead somewhere, and what is generated is current."""

import asyncio
import filecmp
import inspect
import json
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from textwrap import dedent, indent

import pytest
import yaml
from jsonschema import Draft202012Validator

from reachbot._cli.common import opened_without_store
from reachbot._cli.sample import write_sample
from reachbot._config.loader import load_config
from reachbot._config.schema import Config
from reachbot.testing import evaluate
from tests.desk import call
from tests.harness import TOKEN, running_bot, until

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = sorted([*ROOT.glob("README*.md"), *DOCS.rglob("*.md"), *ROOT.glob("benchmarks/*.md")])
API = f"channels: {{api: {{type: api, token: {TOKEN}}}}}\n"


def blocks(page, language):
    return list(map(dedent, re.findall(rf"^ *```{language}\n(.*?)^ *```", (DOCS / page).read_text(), re.S | re.M)))


def config_examples():
    for page in sorted(str(page.relative_to(DOCS)) for page in DOCS.rglob("*.md")):
        for number, example in enumerate(map(yaml.safe_load, blocks(page, "yaml"))):
            if isinstance(example, dict) and "conversations" not in example:
                yield pytest.param(example, id=f"{page}-{number}")


@pytest.fixture(scope="module")
def sample_text(tmp_path_factory):
    return write_sample(tmp_path_factory.mktemp("sample")).read_text()


@pytest.fixture(scope="module")
def validator():
    return Draft202012Validator(json.loads((DOCS / "reach.schema.json").read_text()))


@pytest.mark.parametrize("example", list(config_examples()))
def test_each_yaml_example_loads_within_the_sample_company(example, sample_text, validator, tmp_path):
    config = yaml.load(sample_text, yaml.CSafeLoader)
    tenant = config["tenants"]["acme"]
    tenant["channels"]["slack"] = {"type": "slack", "bot_token": "xoxb-sample", "signing_secret": "sample"}
    tenant["destinations"]["sales"] = {"channel": "slack", "chat": "C024BE91L"}
    tenant["roles"]["director"] = {}
    for key, value in example.items():
        if key in Config.model_fields:
            config[key] = value
        else:
            tenant[key] = tenant.get(key, {}) | value if isinstance(value, dict) else value
    # The loader leaves the keys of channels and domains to their owners, whose models are in the editor's schema.
    validator.validate(config)
    text = yaml.dump(config, Dumper=yaml.CSafeDumper)
    values = {"STOCK_DATABASE": "sqlite:///stock.db", "EVENTS_REDIS": "redis://localhost"}
    names = re.findall(r"\$\{(\w+)\}", text)
    (tmp_path / ".env").write_text("".join(f"{name}={values.get(name, 'whsec_' + 'A' * 32)}\n" for name in set(names)))
    (tmp_path / "my_domains").mkdir()
    (tmp_path / "data.yaml").write_text("entities: {}")
    (tmp_path / "people.csv").write_text(blocks("approvals.md", "csv")[0])
    (tmp_path / "reach.yaml").write_text(text)
    assert load_config(tmp_path / "reach.yaml").config.tenants.keys() == config["tenants"].keys()


def test_the_contents_page_leads_to_every_page():
    def linked_from(page):
        return {(page.parent / name).resolve() for name in re.findall(r"\]\(([\w/.]+\.md)", page.read_text())}

    first = linked_from(DOCS / "README.md")
    assert set(DOCS.resolve().rglob("*.md")) - first.union(*map(linked_from, first)) <= {DOCS.resolve() / "README.md"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose)):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_reference_and_the_schema_are_current(tmp_path):
    # In a process of its own: typing caches unions, so what other tests imported can change their order.
    subprocess.run([sys.executable, shutil.copy(DOCS / "generate.py", tmp_path)], check=True)
    for name in ("reference.md", "reach.schema.json"):
        assert filecmp.cmp(DOCS / name, tmp_path / name, shallow=False), "run `python docs/generate.py`"


def test_the_editors_schema_takes_good_configs_and_flags_a_misspelt_key(sample_text, validator):
    for text in (sample_text, blocks("configuration.md", "yaml")[0]):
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
    tenant = API + domains + "".join(blocks("permissions.md", "yaml")[:2])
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
    (tmp_path / "my_domains/tickets.py").write_text("\n".join(blocks("domains/writing.md", "python")))
    async with running_bot(tmp_path, blocks("domains/writing.md", "yaml")[0] + indent(API, "    ")) as bot:
        asked = await bot.say("alice", "关闭工单Ｔ－１７")
        assert "Close ticket T-17 (Printer jam)." in asked.text
        assert (await bot.decide("alice", asked.confirmation)).text == "工单 T-17 已关闭。"
        assert (await bot.say("alice", "close ticket T-17")).text == "No open ticket has this number."
        await bot.do("alice", "undo")
        assert (await bot.say("alice", "list the open tickets"))["replies"][0]["tables"][0]["rows"] == [
            ["T-17", "Printer jam"]
        ]


async def test_the_quickstart_answers_from_an_imported_database(tmp_path):
    database = f"sqlite:///{write_sample(tmp_path).with_name('orders.db')}"
    importer = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "reachbot", "import", "sql", database, stdout=subprocess.PIPE
    )
    (tmp_path / "data.yaml").write_bytes((await importer.communicate())[0])
    (tmp_path / ".env").write_text(f"DATABASE_URL={database}\n")
    async with running_bot(tmp_path, blocks("quickstart.md", "yaml")[0] + indent(API, "    ")) as bot:
        assert "orders" in (await bot.say("alice", "what can I ask?")).text.lower()
        assert (await bot.say("alice", "how many orders")).calls == [("data.query", "ok")]
        assert (await bot.say("alice", "as Excel"))["replies"][-1]["files"]


@pytest.mark.parametrize("page", ["../README.md", "../README.zh-CN.md"])
async def test_each_line_of_the_readmes_transcript_is_understood(tmp_path, page):
    config = write_sample(tmp_path).read_text().replace("web: {type: web}", f"api: {{type: api, token: {TOKEN}}}")
    lines = re.findall(r"^(\w+)> (.*)", blocks(page, "text")[0], re.M)
    async with running_bot(tmp_path, config) as bot:
        assert (
            [(await bot.say(*line, plan=True))["intent"]["status"] for line in lines] == ["resolved"] * len(lines) != []
        )


async def test_the_evaluation_example_passes_and_leaves_only_the_cache(tmp_path):
    config = write_sample(tmp_path)
    (tmp_path / "evals.yaml").write_text(blocks("evaluation.md", "yaml")[0])
    before = set(tmp_path.iterdir())
    report = await evaluate(tmp_path / "evals.yaml", config=config)
    assert report.passed, report
    assert set(tmp_path.iterdir()) - before == {tmp_path / ".reach"}


async def test_the_task_example_delivers_its_result(tmp_path):
    head = 'from reachbot import *\ndomain = Domain("tickets")\nasync def stock_of(warehouse): return 617\n'
    (tmp_path / "my_domains").mkdir()
    (tmp_path / "my_domains/tickets.py").write_text(head + blocks("tasks.md", "python")[0])
    async with running_bot(tmp_path, blocks("domains/writing.md", "yaml")[0] + indent(API, "    ")) as bot:
        await bot.say("alice", "count the stock")
        await until_told(bot, r"1,?234")


async def test_the_event_example_reaches_alice(tmp_path):
    config = write_sample(tmp_path).read_text().replace("web: {type: web}", f"api: {{type: api, token: {TOKEN}}}")
    async with running_bot(tmp_path, config) as bot:
        script = blocks("events.md", "python")[0].replace("http://127.0.0.1:8080", bot.url)
        sender = await asyncio.create_subprocess_exec(sys.executable, "-c", script, cwd=tmp_path)
        assert await sender.wait() == 0
        await until_told(bot, "Order SO-2025-00003 is late")


async def until_told(bot, pattern):
    async def told():
        return re.search(pattern, json.dumps(await bot.request("GET", "replies?user=alice")))

    await until(told)


def test_the_channel_example_is_a_whole_channel(tmp_path):
    (tmp_path / "pager.py").write_text(blocks("channels/writing.md", "python")[0])
    assert not inspect.isabstract(runpy.run_path(str(tmp_path / "pager.py"))["PagerChannel"])
