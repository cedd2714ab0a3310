import asyncio
import json
import socket
import sys

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from reachbot_domains.ops import checks, handlers, logs
from tests.domains.harness import refusal

CALM = {"cpu_percent": 100, "memory_percent": 100}


@pytest.fixture(autouse=True)
def short_cpu_sample(monkeypatch):
    monkeypatch.setattr(checks, "_CPU_SAMPLE_SECONDS", 0.01)


def python(code, *arguments):
    return [sys.executable, "-I", "-S", "-c", code, *arguments]


async def test_each_service_and_the_host_get_a_state(start):
    async def answer(request):
        await asyncio.sleep(0.02)
        return web.Response(status=int(request.match_info["status"]))

    app = web.Application()
    app.router.add_get("/{status}", answer)
    async with TestServer(app) as server:
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            root, nobody = f"127.0.0.1:{server.port}", f"127.0.0.1:{closed.getsockname()[1]}"
            expected = {
                "fine": ({"url": f"http://{root}/200?key=s3cret", "slow_ms": 60000}, "healthy"),
                "slow": ({"url": f"http://{root}/200", "slow_ms": 1}, "degraded"),
                "picky": ({"url": f"http://{root}/404"}, "degraded"),
                "failing": ({"url": f"http://{root}/503"}, "down"),
                "gone": ({"url": f"http://{nobody}/?key=s3cret"}, "down"),
                "no_tls": ({"url": f"https://{root}/200"}, "unknown"),
                "open": ({"tcp": root, "slow_ms": 60000}, "healthy"),
                "shut": ({"tcp": nobody}, "down"),
            }
            services = {name: service for name, (service, _) in expected.items()}
            ops = await start(ops={"services": services, "cpu_percent": 100, "memory_percent": 0.001})
            result = await ops.call("status")
    assert {check["name"]: check["state"] for check in result["checks"]} == {
        **{name: state for name, (_, state) in expected.items()},
        "cpu": "healthy",
        "memory": "degraded",
    }
    assert "s3cret" not in json.dumps(result)


async def test_a_service_that_never_answers_is_down(start, monkeypatch):
    monkeypatch.setattr(checks, "_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        service = {"url": f"http://127.0.0.1:{mute.getsockname()[1]}", "slow_ms": 1, "aliases": "网站"}
        ops = await start(ops={"services": {"site": service}})
        assert (await ops.reply("status", service="网站")).endswith("| site | down | no answer in time |")


async def test_tools_with_nothing_to_work_on_are_off(start):
    assert (await start(ops={"services": {"a": {"file": "a"}}})).offered == {"status", "patrol"}


async def test_a_patrol_reports_changes_only_and_proposes_but_never_restarts(start, tmp_path):
    services = {"queue": {"file": "up", "restart": ["touch", "restarted"]}, "manual": {"file": "up"}}
    ops = await start(site={"use": "ops", "services": services, **CALM})
    (tmp_path / "up").touch()
    assert await ops.reply("patrol") == ""
    (tmp_path / "up").unlink()
    assert (await ops.reply("patrol")).startswith("- **queue** is down (not running); it was healthy.\n- **manual**")
    assert await ops.reply("patrol") == ""
    (tmp_path / "up").touch()
    assert "is healthy (running); it was down." in await ops.reply("patrol")
    assert ops.ctx.proposed == [("site.restart", {"service": "queue"})]
    assert not (tmp_path / "restarted").exists()


async def test_a_restart_runs_its_arguments_as_written_without_the_bots_secrets(start, tmp_path, monkeypatch):
    monkeypatch.setenv("BOT_TOKEN", "s3cret")
    command = python("import os, sys; open('up', 'w').write(sys.argv[1] + os.getenv('BOT_TOKEN', ''))", "$HOME; *")
    ops = await start(ops={"services": {"queue": {"file": "up", "restart": command}, "manual": {"file": "up"}}})
    assert await ops.card("restart", service="queue") == "Restart queue? It is down now (not running)."
    assert (await ops.reply("restart", service="queue")).endswith("It is healthy now (running).")
    assert (tmp_path / "up").read_text() == "$HOME; *"
    assert (await refusal(ops.preview("restart", service="manual"))).code == "NOT_RESTARTABLE"
    assert (await refusal(ops.preview("restart", service="other"))).code == "INVALID_ARGUMENTS"


@pytest.mark.parametrize(
    ("command", "seconds", "code", "may_have_run"),
    [
        (["./missing"], 60, "RESTART_FAILED", False),
        (python("raise SystemExit(3)"), 60, "RESTART_FAILED", True),
        (python("import time; time.sleep(60)"), 0.05, "RESTART_TIMED_OUT", True),
    ],
)
async def test_a_failed_restart_says_whether_it_ran(start, monkeypatch, command, seconds, code, may_have_run):
    monkeypatch.setattr(handlers, "RESTART_SECONDS", seconds)
    ops = await start(ops={"services": {"queue": {"file": "up", "restart": command}}})
    error = await refusal(ops.call("restart", service="queue"))
    assert (error.code, error.may_have_run) == (code, may_have_run)


async def test_a_log_search_shows_the_latest_lines_of_a_bounded_tail(start, tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "TAIL_BYTES", 1000)
    (tmp_path / "app.log").write_bytes(b"".join(b"ERROR %03d \xff *a.b\r\n" % n for n in range(500)))
    ops = await start(ops={"logs": {"app": "app.log", "gone": "gone.log"}})
    reply = await ops.reply("logs", keyword="报错")
    assert reply.startswith('Lines with "error" in the end of **app**: 55. The last 10 are below.\n\n- ERROR 490')
    assert reply.endswith("- ERROR 499 \ufffd \\*a.b\n\nI cannot read the log **gone**.")
    assert [found["count"] for found in (await ops.call("logs", keyword=".*", log="app"))["logs"]] == [0]


async def test_secrets_in_a_log_are_neither_shown_nor_found(start, tmp_path):
    lines = ["x password=s3cret", 'x {"api_key": "a s3cret"}', "x Authorization: Bearer s3cret", "x db://me:s3cret@db"]
    (tmp_path / "app.log").write_text("\n".join(lines))
    ops = await start(ops={"logs": {"app": "app.log"}})
    [found] = (await ops.call("logs", keyword="x"))["logs"]
    assert found["lines"] == ["x password=***", 'x {"api_key": ***}', "x Authorization: Bearer ***", "x db://me:***@db"]
    assert (await ops.call("logs", keyword="s3"))["logs"][0]["count"] == 0


@pytest.mark.parametrize(
    "line",
    [
        "SECRET_KEY=s3cret",
        "aws_secret_access_key = s3cret",
        "Uid=me;Pwd=s3cret",
        "Cookie: theme=dark; session=s3cret",
        "Authorization: Token s3cret",
        r'{"body": "{\"password\": \"s3cret\"}"}',
        r'{"password": "a\"s3cret"}',
    ],
)
def test_secrets_are_masked_as_programs_log_them(tmp_path, line):
    (tmp_path / "app.log").write_text(f"ERROR {line}")
    [shown] = logs.search("app", tmp_path / "app.log", ["error"]).lines
    assert "s3cret" not in shown


@pytest.mark.parametrize(
    ("services", "message"),
    [
        ({"a": {}}, "exactly one of"),
        ({"a": {"tcp": "db"}}, "host and port"),
        ({"a": {"url": "shop.example.com"}}, "write a URL"),
        ({"a": {"file": "a", "restart": "systemctl restart a"}}, "as a list"),
        ({"cpu": {"file": "a"}}, "built-in check"),
    ],
)
async def test_wrong_settings_name_their_cause(start, services, message):
    with pytest.raises(ValueError, match=message):
        await start(ops={"services": services})
