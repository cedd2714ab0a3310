import asyncio
import csv
import io
import json

from aiohttp import web
from aiohttp.test_utils import RawTestServer
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from reachbot._audit.keys import load_keys
from reachbot._audit.search import words
from reachbot._audit.stats import hourly
from reachbot._audit.verifying import verify
from reachbot._cli.sample import write_sample
from reachbot._observe.spans import configure_spans
from reachbot._turn.personal.erasing import erase
from tests.audit.helpers import reach, sql
from tests.desk import config
from tests.fakes.model import FakeModel
from tests.harness import TOKEN, running_bot, until

LEASE = "server: {lease: 2s}"
API = f"api: {{type: api, token: {TOKEN}}}"


async def sealed(bot):
    async def report():
        found = await verify(bot.assistant.store, load_keys(bot.assistant.config.audit, "acme", create=True))
        return found.checkpoint and not found.unsealed and found

    return await until(report)


async def changes(bot, count):
    async def logged():
        entries = await bot.audit("kind:config")
        return len(entries) >= count and [entry.detail.get("changed") for entry in entries]

    return await until(logged)


def with_model(model):
    return config(top=f"intent: {{direct_answers: false}}\nmodels: {json.dumps({'main': model.settings()})}")


async def test_turns_are_sealed_with_a_key_that_stays_out_of_the_store_and_expire_in_time(tmp_path, desk):
    async with running_bot(tmp_path, config(top=LEASE, more="retention: {audit: 2m}")) as bot:
        await bot.do("alice", "close ticket T-1")
        await changes(bot, 1)
        report = await sealed(bot)
        assert (report.findings, report.expired) == ([], 0)
        key = (tmp_path / "reach.key").read_bytes().strip()
        assert not any(key in file.read_bytes() for file in tmp_path.glob("reach.db*"))
    async with running_bot(tmp_path) as bot:
        bot.clock.ahead = 121
        await bot.edit("2m", "119s")
        await bot.say("bob", "help")

        async def emptied():
            return not await bot.audit("user:alice")

        await until(emptied)
        assert (await sealed(bot)).findings == []


async def test_with_no_key_the_sums_are_still_kept(tmp_path, desk):
    async with running_bot(tmp_path, config(top="audit: {key_file: missing/reach.key}")) as bot:
        await bot.say("bob", "show ticket T-404")

        async def summed():
            return [hour.tools for hour in await hourly(bot.assistant.store, now=bot.clock(), hours=2) if hour.turns]

        assert await until(summed) == [{"tickets.get": (1, 0)}]


async def test_a_change_made_while_stopped_is_logged_once_and_without_values(tmp_path, desk):
    async with running_bot(tmp_path, config(top=LEASE)) as bot:
        await changes(bot, 1)
    edited = config(top=f"{LEASE}\nlimits: {{concurrent_turns: 5}}").replace(
        "[staff]}\n      carol", "[admin]}\n      carol"
    )
    async with running_bot(tmp_path, edited.replace("test-api", "new-api")) as bot, running_bot(tmp_path):
        await changes(bot, 2)
        await sealed(bot)
    async with running_bot(tmp_path) as bot:
        bot.token = "new-api-token"
        await bot.say("bob", "help")
        await sealed(bot)
        assert await changes(bot, 2) == [None, "channels.api, users.bob, limits.concurrent_turns"]


async def test_commands_with_no_server_are_sealed_and_verified(tmp_path):
    write_sample(tmp_path)
    assert (await reach(tmp_path, "call", "orders.get", "--as", "bob", "order_id=SO-2025-00001"))[0] == 0
    sql(tmp_path, "UPDATE entries SET body = replace(body, '00001', '00002') WHERE AUDIT")
    other = tmp_path / "other.yaml"
    other.write_text((tmp_path / "reach.yaml").read_text() + "audit: {key: not-the-key-that-sealed-it}")
    (_, exported), verified, with_other_key = await asyncio.gather(
        reach(tmp_path, "audit", "--user", "bob", "--since", "1h", "--format", "csv"),
        reach(tmp_path, "audit", "verify"),
        reach(tmp_path, "audit", "-c", other.name, "--json", "verify"),
    )
    (row,) = csv.DictReader(io.StringIO(exported))
    assert verified[0] == 1
    assert verified[1].startswith(f"Entry {row['seq']}: edited or reordered.\nFAILED")
    assert ", 0 not sealed yet" in verified[1]
    assert with_other_key[0] == 1
    assert [finding["fault"] for finding in json.loads(with_other_key[1])["findings"]] == ["wrong_key"]


async def test_erasing_a_person_takes_their_words_and_leaves_the_seal(tmp_path):
    write_sample(tmp_path)
    text = (tmp_path / "reach.yaml").read_text().replace('# api: {type: api, token: "${API_TOKEN}"}', API)
    async with running_bot(tmp_path, text) as bot:
        await bot.say("bob", "where is SO-2025-00003")
        (entry,) = await bot.audit("kind:turn")
        assert (await words(bot.assistant.store, entry)).message == "where is SO-2025-00003"
        await sealed(bot)
        await erase(bot.assistant, "bob", by="erin")
        assert await words(bot.assistant.store, entry) is None
        assert (await sealed(bot)).findings == []


async def test_a_turn_shows_in_its_trace_the_metrics_and_the_spans(tmp_path, desk, monkeypatch):
    spans = []

    async def collect(request):
        batch = ExportTraceServiceRequest.FromString(await request.read())
        spans.extend(batch.resource_spans[0].scope_spans[0].spans)
        return web.Response(content_type="application/x-protobuf")

    async with RawTestServer(collect) as collector, FakeModel() as model:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", str(collector.make_url("/v1/traces")))
        model.call("tickets__get", ticket_id="T-7").say("It is a printer jam.")
        stop_spans = configure_spans()
        try:
            async with running_bot(tmp_path, with_model(model)) as bot:
                trace_id = (await bot.say("bob", "show ticket T-7"))["trace_id"]
                async with bot.http.get(f"{bot.url}/metrics") as response:
                    metrics = await response.text()
                model.call("tickets__close", ticket_id="T-7").say("Please confirm.")
                asked = await bot.say("alice", "get rid of ticket T-7")
                await bot.decide("alice", asked.confirmation)
        finally:
            await asyncio.to_thread(stop_spans)

    samples = {
        (sample.name, *sorted(sample.labels.values())): sample.value
        for family in text_string_to_metric_families(metrics)
        for sample in family.samples
    }
    assert samples["reach_turns_total", "acme", "api", "model", "resolved"] == 1
    assert samples["reach_tool_calls_total", "acme", "ok", "tickets.get"] == 1
    assert samples["reach_model_requests_total", "acme", "fake", "ok"] == 2
    assert "bob" not in metrics

    *inner, turn = spans[:4]
    write, job = [span for span in spans if span.name in ("tool", "job")][-2:]
    assert [span.name for span in (*inner, turn, write, job)] == ["model", "tool", "model", "turn", "tool", "job"]
    assert write.parent_span_id == job.span_id
    assert asked["trace_id"] in [attribute.value.string_value for attribute in job.attributes]
    assert {span.parent_span_id for span in inner} == {turn.span_id}
    assert trace_id in [attribute.value.string_value for attribute in turn.attributes]

    status, printed = await reach(tmp_path, "trace", trace_id)
    steps = [line[12:].split(maxsplit=1) for line in printed.splitlines()[1:]]
    assert (status, [step for step, _ in steps]) == (0, ["message", "model", "model", "call", "turn", "reply"])
    assert (steps[0][1], steps[-1][1]) == ("bob on api: show ticket T-7", "It is a printer jam.")
