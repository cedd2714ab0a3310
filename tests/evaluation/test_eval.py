import asyncio
import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from importlib.resources import files
from textwrap import dedent

import pytest

from reachbot._cli.common import CommandError
from reachbot._cli.sample import write_sample
from reachbot.testing import evaluate
from tests.fakes.model import FakeModel, call, garbage, say
from tests.turn.shop import config

CANCEL = """
conversations:
  - as: alice
    steps:
      - say: cancel SO-2025-00001
      - click: confirm
        expect: {tool: orders.cancel, status: ok}
"""


@pytest.fixture
def run(tmp_path):
    """Evaluates the text of a suite against the small shop."""

    async def evaluated(text, settings=None, **options):
        (tmp_path / "reach.yaml").write_text(config(tmp_path, **(settings or {})))
        (tmp_path / "evals.yaml").write_bytes(text if isinstance(text, bytes) else dedent(text).encode())
        return await evaluate(tmp_path / "evals.yaml", config=tmp_path / "reach.yaml", **options)

    return evaluated


def one_step(step, user="alice"):
    return f"conversations:\n  - as: {user}\n    steps:\n      - {step}\n"


def state_of_first_order(folder):
    with closing(sqlite3.connect(folder / "orders.db")) as database:
        return database.execute("SELECT state FROM orders WHERE order_no = 'SO-2025-00001'").fetchone()[0]


async def test_the_sample_suite_passes_and_changes_nothing(tmp_path):
    report = await evaluate(files("reachbot._cli.sample") / "evals.yaml", config=write_sample(tmp_path))
    assert report.passed, report
    assert state_of_first_order(tmp_path) == "new"
    assert not {"reach.db", "mail"} & {path.name for path in tmp_path.iterdir()}


async def test_a_write_is_real_only_when_asked_for(tmp_path):
    (tmp_path / "cancel.yaml").write_text(CANCEL)
    assert (await evaluate(tmp_path / "cancel.yaml", config=write_sample(tmp_path), real_writes=True)).passed
    assert state_of_first_order(tmp_path) == "void"


async def test_each_kind_of_expectation_can_fail(run):
    failing = {
        ("where is PK-1", "{tool: shop.cancel}"): "expected shop.cancel, got shop.track",
        ("where is PK-1", "{tool: none}"): "expected no call, got shop.track",
        ("where is PK-1", "{tool: shop.track, args: {parcel: PK-2}}"): "expected parcel to be PK-2, got PK-1",
        ("where is PK-1", "{status: pending}"): "expected the status pending, got ok",
        ("where is PK-1", "{refused: yes}"): "expected a refusal, got none",
        ("where is PK-500", "{refused: true}"): "expected a refusal, got none",
        ("where is PK-404", "{refused: no}"): "expected no refusal, got NOT_FOUND",
        ("where is PK-404", "{refused: DENIED}"): "expected the refusal DENIED, got NOT_FOUND",
        ("where is PK-1", "{asks: true}"): "expected a question, and none was asked",
        ("cancel the parcel", "{tool: shop.cancel}"): "expected a call of shop.cancel, got a question about it",
        ("where is PK-1", "{text: [leeds, York]}"): 'the reply lacks "York"',
        ("where is PK-1", "{not_text: LEEDS}"): 'the reply holds "LEEDS"',
    }
    lines = (f"- {{as: alice, steps: {{say: {text}, expect: {expect}}}}}" for text, expect in failing)
    report = await run("\n".join(["conversations:", *lines]))
    assert [step.problems for step in report.steps] == [(problem,) for problem in failing.values()]
    assert [step.place.rpartition(":")[2] for step in report.steps] == [str(line) for line in range(2, 14)]
    figures = report.as_json()
    assert (report.passed, figures["accuracy"], figures["tool_accuracy"]) == (False, 0, 0.5)
    assert {"expected": "shop.cancel", "got": "shop.track", "count": 1} in figures["confusions"]
    assert "shop.cancel taken for shop.track: 1" in str(report)


async def test_stubs_choices_second_clicks_and_fresh_starts(run):
    report = await run(
        """
        stubs:
          shop.track: {result: {place: York}}
        conversations:
          - as: alice
            stubs:
              shop.cancel: {error: {code: TOO_LATE}}
            steps:
              - say: where are PK-1 and PK-2
                expect: {text: PK-2 is in York}
              - say: cancel it
                expect: {asks: true}
              - click: pk-2
                expect: {tool: shop.cancel, args: {parcel: PK-2}, status: pending}
              - click: Confirm
                expect: {refused: TOO_LATE}
              - click: confirm
                expect: {refused: decided}
          - as: alice
            steps:
              - click: confirm
              - say: hello
                expect: {tool: none}
        """
    )
    assert [step.problems for step in report.steps] == [()] * 5 + [("no card has the button confirm",)]


async def test_a_models_confidence_and_tokens_are_reported_and_its_absence_fails(run):
    suite = """
        conversations:
          - {as: alice, steps: {say: get rid of PK-1, expect: {tool: shop.cancel}}}
          - {as: alice, steps: {say: get rid of PK-1, expect: {tool: shop.cancel}}}
          - {as: alice, steps: {say: get rid of PK-1, expect: {tool: shop.cancel, asks: true}}}
          - {as: alice, steps: {say: cancel PK-1 and PK-2, expect: {tool: shop.cancel}}}
    """
    async with FakeModel() as model:
        for tool, confidence in (("shop__cancel", 0.85), ("shop__track", 0.81)):
            model.script(call(tool, parcel="PK-1", intent_confidence=confidence), say("There."))
        model.script(call("shop__cancel", parcel="PK-1", intent_confidence=0.3), garbage())
        settings = {"models": {"main": model.settings()}}
        report = await run(suite, settings)
        without = await run(one_step("{say: cancel PK-1, expect: {status: pending}}"), settings, no_model=True)
    assert [bool(step.problems) for step in report.steps] == [False, True, False, True]
    figures = report.as_json()
    low, middle, *_ = figures["calibration"]
    assert (low["count"], low["confidence"], low["accuracy"]) == (1, 0.3, 1)
    assert (middle["count"], middle["confidence"], middle["accuracy"]) == (2, pytest.approx(0.83), 0.5)
    assert (figures["answered_by"], figures["tokens"] > 1000) == ({"model": 3, "matcher": 1}, True)
    assert (without.passed, len(model.requests)) == (True, 6)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("", ":1: expected `conversations:`"),
        (one_step("{say: hi, expect: {tool: none}}", "alcie"), ":2: as: there is no user alcie; did you mean alice?"),
        (one_step("{say: hi, expect: {tool: shop.trak}}"), ":4: tool: there is no tool shop.trak; did you mean"),
        (one_step("{say: hi, expect: {tool: shop.track, args: {id: 1}}}"), ":4: id: there is no argument id"),
        (one_step("{say: hi, expect: {txt: a}}"), ":4: txt: unknown key; did you mean text?"),
        (one_step("{say: hi, expect: {}}"), ":4: expect: this expects nothing"),
        (one_step("say: hi"), ":2: conversations: no step has an expect"),
        (one_step("{say: hi, click: confirm}"), ":4: steps: a step has either say or click"),
        (one_step("{say: hi, expect: {asks: true}}") + "stubs: {shop.x: {}}", ":5: shop.x: there is no tool"),
        (one_step('say: "hi'), ":4: the quote that opens here is never closed"),
    ],
)
async def test_a_bad_file_names_its_line(run, text, fault):
    with pytest.raises(CommandError) as raised:
        await run(text)
    assert f"evals.yaml{fault}" in str(raised.value)


async def test_a_file_as_people_save_it(run):
    text = one_step("say: 包裹 PK-1 到哪了\n        expect:\n          text: 1\n      - say: 2\n      - say: yes")
    report = await run(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert report.passed
    assert [step.step for step in report.steps[1:]] == ["alice: 2", "alice: yes"]


async def test_the_commands_exit_status_and_that_it_needs_no_pytest(tmp_path):
    (tmp_path / "reach.yaml").write_text(json.dumps({"tenants": {"acme": {"users": {"alice": {}}}}}))
    (tmp_path / "good.yaml").write_text(one_step("{say: hi, expect: {refused: no_role}}"))
    (tmp_path / "failing.yaml").write_text(one_step("{say: hi, expect: {refused: false}}"))
    main = "import sys; sys.modules['pytest'] = None; import reachbot.testing, reachbot.__main__"

    def reach(*arguments):
        command = [sys.executable, "-c", main, "eval", *arguments]
        return asyncio.to_thread(subprocess.run, command, cwd=tmp_path, capture_output=True, text=True, timeout=120)

    good, failing, bad = await asyncio.gather(
        reach("good.yaml"), reach("good.yaml", "failing.yaml", "--json"), reach("good.yaml", "missing.yaml")
    )
    assert (good.returncode, good.stdout.splitlines()[-1]) == (0, "1 of 1 steps passed (100.0%)")
    assert (failing.returncode, json.loads(failing.stdout)["accuracy"]) == (1, 0.5)
    assert (bad.returncode, bad.stderr) == (2, "missing.yaml: there is no such file\n")
