import asyncio
import json

import yaml

from tests.fakes.model import FakeModel, fail


async def test_the_live_check_names_a_tool_that_the_model_refuses(reach, sample):
    async with FakeModel(respond=lambda body: fail(400, "Bad schema") if "orders__get" in str(body) else "OK") as model:
        sample.write_text(yaml.safe_dump({**yaml.safe_load(sample.read_text()), "models": {"main": model.settings()}}))
        done = await asyncio.to_thread(reach, "check", "--live", "--json")
    [error] = json.loads(done.stdout)["errors"]
    assert error.endswith("models.main: when offered orders__get: HTTP 400: Bad schema")
    assert model.violations == []
