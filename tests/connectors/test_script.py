import asyncio
import sys

import psutil
import pytest

from tests.fakes.business import eventually, recipe

ECHO = "print(json.dumps({'argv': sys.argv[1:], 'stdin': json.load(sys.stdin), 'env': dict(os.environ)}))"


@pytest.fixture
def script(tool, tmp_path):
    def script(code, arguments="", more="", name="run.py"):
        (tmp_path / name).write_text(f"#!{sys.executable} -S\nimport json, os, sys, time\n{code}\n")
        (tmp_path / name).chmod(0o755)
        return tool(f"script: {{command: [./{name}, {arguments}], {more}}}")

    return script


async def test_the_recipe_runs_a_program_beside_the_config(declare, script):
    code = "assert os.environ['LEDGER_PASSWORD']\nprint('{\"owed\": 1200}') if sys.argv[2] == 'C-7' else sys.exit(3)"
    await script(code, name="owed.py")
    tools = await declare(recipe("connectors/data.md", "script"))

    assert await tools.reply("invoices.total", customer="C-7") == "C-7 owes 1,200.00."
    assert (await tools.failure("invoices.total", customer="C-8"))[1] == "refused"
    assert tools.message == "There is no such customer."


async def test_arguments_stay_arguments_and_the_environment_is_clean(script, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-for-scripts")
    text = "two words; $HOME `date` | 中文"
    seen = await (await script(ECHO, "'{a}', '{b}'", "env: {MODE: fast}")).call("t", a=text, b=["x", -2])

    assert seen["argv"] == [text, "x", "-2"]
    assert seen["stdin"] == {"a": text, "b": ["x", -2]}
    asker = {"REACH_USER", "REACH_TENANT", "REACH_INVOCATION_ID", "REACH_TRACE_ID"}
    assert set(seen["env"]) == {"PATH", "LANG", "MODE", *asker}


async def test_a_value_cannot_become_an_option(script):
    tools = await script(ECHO, "'{a}', '--note={b}', --, '{b}'")
    assert await tools.failure("t", a="--all") == ("UNSAFE_ARGUMENT", "refused")
    assert await tools.failure("t", a="x\0y") == ("UNSAFE_ARGUMENT", "refused")
    assert (await tools.call("t", b="-x"))["argv"] == ["", "--note=-x", "--", "-x"]


@pytest.mark.parametrize(
    "command",
    [
        "env, /bin/sh, -c",
        "env, LEVEL=1, sh, -c",
        "env, sudo, -u, deploy, sh, -ec",
        "env, bash, -euo, pipefail, -c",
        "env, python3, -W, ignore, -c",
    ],
)
async def test_a_value_cannot_become_code_however_the_interpreter_is_started(tool, mistake, command):
    assert "would be run as code" in await mistake(tool(f"script: {{command: [{command}, 'echo {{a}}']}}"))


async def test_a_value_may_follow_the_code(tool):
    tools = await tool("""script: {command: [env, sh, -o, errexit, -c, 'echo "$1"', sh, '{a}']}""")
    assert await tools.call("t", a='["$(id)"]') == ["$(id)"]


async def test_a_word_may_be_the_name_of_an_interpreter_by_chance(script):
    tools = await script(ECHO, "get, node, '{a}'")
    assert (await tools.call("t", a="n1"))["argv"] == ["get", "node", "n1"]


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("sys.exit(1)", "BACKEND_ERROR"),
        ("print('Done!')", "UNREADABLE_RESPONSE"),
        ("while True: print('x' * 65536)", "RESPONSE_TOO_LARGE"),
        ("held = bytearray(100 << 20); print('{}')", "BACKEND_ERROR"),
    ],
)
async def test_a_script_that_fails_may_have_run(script, code, error):
    assert await (await script(code, more="memory_mb: 64")).failure("t") == (error, "unknown")


async def test_much_input_and_much_complaint_block_nothing(script):
    tools = await script("sys.stderr.write('x' * 1_000_000); print('{}')")
    assert await tools.call("t", a="y" * 1_000_000) == {}


@pytest.mark.parametrize("parent_hangs", [True, False])
async def test_children_are_killed_when_the_script_is_cancelled_or_ends(script, tmp_path, parent_hangs):
    code = (
        "if not (child := os.fork()): time.sleep(100); sys.exit()\nos.mkdir(f'child-{child}'); print('{}', flush=True)"
    )
    call = asyncio.create_task((await script(code + "; time.sleep(100)" * parent_hangs)).call("t"))
    await eventually(lambda: any(tmp_path.glob("child-*")))
    if parent_hangs:
        call.cancel()
    await asyncio.wait([call])

    def dead():
        try:
            return psutil.Process(int(next(tmp_path.glob("child-*")).name[6:])).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    await eventually(dead)
    assert call.cancelled() if parent_hangs else call.result() == {}
