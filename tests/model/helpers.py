import json
from contextlib import asynccontextmanager

import pytest

from reachbot._config.models import ModelSettings
from reachbot._model.client import ModelClient, ModelError
from tests.fakes.model import FakeModel

ASK = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "订单 SO-1 在哪？"}]
TOOLS = [{"type": "function", "function": {"name": "orders__get", "parameters": {"type": "object"}}}]


@asynccontextmanager
async def talking(kind="openai", window=128_000, **settings):
    async with FakeModel(kind, window) as fake, client_of(fake.settings(**settings)) as client:
        yield fake, client


@asynccontextmanager
async def client_of(settings):
    client = ModelClient(ModelSettings.model_validate(settings))
    try:
        yield client
    finally:
        await client.close()


async def failure(client, messages=ASK):
    with pytest.raises(ModelError) as caught:
        await client.complete(messages, TOOLS)
    return caught.value


def with_results(messages, completion):
    results = [{"role": "tool", "tool_call_id": one.id, "content": "{}"} for one in completion.calls]
    return [*messages, json.loads(json.dumps(completion.message)), *results]
