import asyncio
import os
import subprocess
import sys

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from reachbot._observe.secrets import hide
from reachbot._observe.spans import configure_spans, span


@pytest.fixture(autouse=True)
def no_collector(monkeypatch):
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)


async def test_spans_reach_a_collector_nested_and_scrubbed(monkeypatch):
    received = []

    async def collect(request):
        received.append((request.path, await request.read()))
        return web.Response(content_type="application/x-protobuf")

    hide("span-secret-1")
    async with RawTestServer(collect) as collector:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", str(collector.make_url("")))
        shutdown = configure_spans()
        with span("turn", tenant="acme", brain=None) as note:
            with pytest.raises(ValueError), span("tool", name="span-secret-1"):
                raise ValueError("span-secret-1")
            note(steps=2)
        await asyncio.to_thread(shutdown)

    assert all(path == "/v1/traces" and b"span-secret-1" not in body for path, body in received)
    batches = [ExportTraceServiceRequest.FromString(body).resource_spans[0].scope_spans[0] for _, body in received]
    tool, turn = [one for batch in batches for one in batch.spans]
    assert (tool.parent_span_id, tool.status.message) == (turn.span_id, "ValueError")
    assert [attribute.key for attribute in turn.attributes] == ["tenant", "steps"]


def test_with_no_endpoint_nothing_of_opentelemetry_is_imported():
    code = """if True:
        import sys
        from reachbot._observe.spans import configure_spans, span
        shutdown = configure_spans()
        with span("turn") as note:
            note(steps=1)
        shutdown()
        sys.exit("opentelemetry" in sys.modules)
    """
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
