"""The sample company's data and documents through the SDK's client."""

import json

import pytest
import yaml

from reachbot._cli.sample import write_sample
from tests.harness import running_bot
from tests.web.mcp.clients import call, client_of

BONUS = "how big is the bonus pool this year?"


@pytest.mark.slow
async def test_rows_hidden_fields_and_the_roles_of_documents_hold(tmp_path):
    config = yaml.safe_load(write_sample(tmp_path).read_text())
    acme = config["tenants"]["acme"]
    acme["channels"]["mcp"] = {"type": "mcp"}
    acme["guard"] = [rule for rule in acme["guard"] if "request" not in rule.get("when", "")]
    acme["domains"]["knowledge"]["sources"].append({"path": "finance", "roles": ["finance"]})
    (tmp_path / "finance").mkdir()
    (tmp_path / "finance" / "bonuses.md").write_text("# Bonus pool\n\nThe bonus pool this year is 900,000 dollars.\n")
    async with running_bot(tmp_path, json.dumps(config)) as bot:
        async with client_of(bot, "carol") as carol:
            everyone = (await call(carol, "data.query", measures=["lines.sales"], by=["reps"]))["result"]["rows"]
            assert "900,000" in str(await call(carol, "knowledge.ask", question=BONUS))
        async with client_of(bot, "grace") as grace:
            tools = (await grace.list_tools()).tools
            assert [tool.name for tool in tools] == ["data.list", "data.query", "knowledge.ask", "reach.status"]
            own = (await call(grace, "data.query", measures=["lines.sales"], by=["reps"]))["result"]["rows"]
            assert len(everyone) == 3 and own == [row for row in everyone if row["reps"] == "Grace Liu"]
            customers = await call(grace, "data.list", entity="customers")
            assert {row["customers.rep"] for row in customers["result"]["rows"]} == {"Grace Liu"}
            misspelt = await call(grace, "data.list", entity="customers", fields=["customers.credit_limt"])
            assert "credit_limit" not in str([tools, customers, misspelt])
            assert (await call(grace, "data.list", entity="customers", sort="-credit_limit"))["code"] == "FIELD_HIDDEN"
            closed = await call(grace, "knowledge.ask", question=BONUS)
            assert closed["status"] == "ok" and "900,000" not in str(closed) and "bonuses" not in str(closed)
