import asyncio
import json
import subprocess
import sys
from functools import partial

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from hypothesis import given
from hypothesis import strategies as st

from reachbot import SendError
from reachbot.testing import MemoryHost, eventually
from reachbot_channels._common import reconnect
from reachbot_channels._common.http import LazySession, network_errors, status_error
from reachbot_channels._common.payloads import parse_json
from reachbot_channels._common.reconnect import Backoff, stay_connected
from reachbot_channels._common.tasks import InHand
from reachbot_channels._common.tokens import TokenCache
from tests.fakes.platform import FakePlatform

TEXT = st.text('a"\\\n\x00订😀')
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT


def nested(depth):
    return '{"a":' + "[" * (depth - 1) + "]" * (depth - 1) + "}"


@pytest.mark.parametrize(
    "raw",
    ["", "[]", '{"a": NaN}', '{"a": -Infinity}', '{"a": 1e999}', r'{"a": "\ud800"}', '{"a": "\ud800"}', b'{"\xff": 1}'],
    ids=ascii,
)
def test_json_that_is_not_strict_is_refused(raw):
    with pytest.raises(ValueError):
        parse_json(raw)


def test_json_may_be_nested_64_deep():
    assert parse_json(nested(64))
    for depth in (65, 100_000):
        with pytest.raises(ValueError):
            parse_json(nested(depth))


@given(st.dictionaries(TEXT, st.recursive(SCALARS, st.lists, max_leaves=5), max_size=3))
def test_strict_json_reads_as_it_was_written(document):
    assert parse_json(json.dumps(document)) == document


async def test_a_token_is_fetched_once_for_many_callers_and_again_before_it_expires():
    now, fetched = [0], []

    async def fetch():
        fetched.append(f"token{len(fetched)}")
        await asyncio.sleep(0)
        return fetched[-1], 7200

    tokens = TokenCache(fetch, clock=lambda: now[0])
    assert set(await asyncio.gather(*(tokens.get() for _ in range(20)))) == {"token0"}
    now[0] = 7000
    assert await tokens.get() == "token1"
    tokens.discard("token0")
    assert await tokens.get() == "token1"
    tokens.discard("token1")
    assert await tokens.get() == "token2"


async def test_work_in_hand_is_bounded_outlives_a_fault_and_is_cancelled_at_the_end():
    in_hand, begun, gate = InHand(1), [], asyncio.Event()

    async def work(name):
        begun.append(name)
        await (gate if name == "faulty" else asyncio.Event()).wait()
        raise KeyError

    await in_hand.start(partial(work, "faulty"))
    starting = asyncio.create_task(in_hand.start(partial(work, "endless")))
    await eventually(lambda: begun)
    assert begun == ["faulty"] and not starting.done()
    gate.set()
    await starting
    await in_hand.finish(0.01)
    assert begun == ["faulty", "endless"] and asyncio.all_tasks() == {asyncio.current_task()}


def test_backoff_grows_to_its_bound_and_starts_again(monkeypatch):
    monkeypatch.setattr(reconnect, "FIRST_WAIT", 1)
    backoff = Backoff()
    for most in (1, 2, 4, 8, 16, *[30] * 2000):
        assert most / 2 <= backoff.delay() <= most
    backoff.reset()
    assert backoff.delay() <= 1


async def test_a_connection_is_tried_again_whatever_it_raised_and_the_report_quotes_nothing():
    host = MemoryHost()

    async def connect():
        raise KeyError("wss://example.com/?ticket=hush")

    task = asyncio.create_task(stay_connected(connect, host))
    await eventually(lambda: len(host.problems) >= 2)
    task.cancel()
    assert set(host.problems) == {"the connection failed: KeyError"}


async def test_a_call_that_never_left_differs_from_one_that_was_cut_off_and_neither_quotes_its_url():
    async def fate(url, **options):
        with pytest.raises(SendError) as failure, network_errors(**options):
            await session.get().post(url)
        assert "hush" not in str(failure.value) and failure.value.__suppress_context__
        return failure.value.fate

    async def hang_up(request):
        return FakePlatform.hang_up(request)

    session, app = LazySession("http://127.0.0.1"), web.Application()
    app.router.add_post("/", hang_up)
    async with TestServer(app) as server:
        url = server.make_url("/?token=hush")
        assert [await fate(url), await fate(url, repeatable=True)] == ["doubtful", "never_sent"]
    assert [await fate(url), await fate("hush")] == ["never_sent", "refused"]
    await session.close()


@pytest.mark.parametrize(
    ("status", "fate"),
    [(429, "never_sent"), (413, "bad_content"), (401, "refused"), (404, "refused"), (502, "doubtful")],
)
def test_a_bare_status_has_a_fate(status, fate):
    assert status_error(status).fate == fate


@pytest.mark.parametrize(("header", "seconds"), [("7", 7), ("0.5", 0.5), ("9" * 400, 3600), ("nan", None), ("", None)])
def test_retry_after_is_read_with_a_bound(header, seconds):
    assert status_error(429, retry_after=header).retry_after == seconds


def test_the_testing_package_imports_without_pytest():
    subprocess.run(
        [sys.executable, "-c", "import sys; sys.modules['pytest'] = None; import reachbot.testing"], check=True
    )
