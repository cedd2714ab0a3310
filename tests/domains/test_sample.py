import re
from datetime import UTC, datetime

import pytest

from reachbot._cli.sample import write_sample
from reachbot._config.loader import load_config
from reachbot._tools.templates import markdown_template, plain_template
from reachbot._types.text import has_chinese


@pytest.fixture
def acme(tmp_path, start):
    domains = load_config(write_sample(tmp_path)).config.tenants["acme"].domains

    async def open_one(name):
        opened = await start(**{name: domains[name], **domains})
        opened.ctx.now = datetime.now(UTC)
        return opened

    return open_one


async def test_the_sample_has_known_first_orders_and_recent_ones_everywhere(acme):
    orders = await acme("orders")
    first = [await orders.call("get", order_id=f"SO-2025-0000{n}") for n in (1, 2, 3, 4)]
    assert [order["status"] for order in first] == ["pending", "pending", "shipped", "delivered"]
    assert first[3]["total"] > 600
    assert (await orders.call("list", period="last 2 days"))["total"]
    for region in ("East", "West", "North", "South"):
        assert (await orders.call("list", region=region, period="last week"))["total"]
        for status in ("pending", "shipped", "delivered", "cancelled"):
            assert (await orders.call("list", region=region, status=status))["total"]


async def test_the_sample_service_is_down_until_it_is_restarted(acme):
    ops = await acme("ops")
    assert "printer stopped" in await ops.reply("logs", keyword="error")
    assert (await ops.preview("restart", service="打印机"))["state"] == "down"
    assert (await ops.call("restart", service="printer"))["state"] == "healthy"


def test_what_is_commented_out_can_be_switched_on(tmp_path):
    path = write_sample(tmp_path)
    text = re.sub(r"^( *)# (?= *\w+:( \{|$))", r"\1", path.read_text(), flags=re.MULTILINE)
    path.write_text(text)
    (tmp_path / ".env").write_text("".join(f"{name}=sample\n" for name in re.findall(r"\$\{(\w+)\}", text)))
    config = load_config(path).config
    assert config.models.light.name == "gpt-4o-mini"
    assert list(config.tenants["acme"].channels) == ["web", "slack", "api"]


def test_the_sample_overwrites_nothing(tmp_path):
    (tmp_path / "orders.db").write_text("mine")
    with pytest.raises(FileExistsError, match=r"orders\.db"):
        write_sample(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("name", ["orders", "reports", "ops"])
async def test_every_tool_is_worded_in_both_languages(acme, name):
    domain = await acme(name)
    assert domain.offered >= set(domain.tools) - {"reopen"}
    for tool in domain.tools.values():
        chinese = sum(map(has_chinese, tool.examples))
        assert min(chinese, len(tool.examples) - chinese) >= 12
        assert set(map(has_chinese, tool.counter_examples)) == {True, False}
        assert tool.description
        for language in ("en", "zh"):
            assert has_chinese(tool.title[language]) == has_chinese(tool.reply[language]) == (language == "zh")
            markdown_template(tool.reply[language])
            if tool.writes:
                plain_template(tool.confirm_text[language])
