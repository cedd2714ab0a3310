import json
import os
import pty
import re
import select
import signal
import socket
import sqlite3
import subprocess
import sys
import termios

import pytest
import yaml

from reachbot._audit.entries import Entry, audit
from reachbot._calls.queues import SET_ASIDE_PREFIX, Timer, UserMessage
from reachbot._calls.requests.lifecycle import CALL_PREFIX, CallJob
from reachbot._store import open_store
from reachbot._store.protocol import Commit, Put
from reachbot._types.messages import Chat
from reachbot._types.origin import Origin
from tests.fakes.business import closed_port


def state_of(sample, order):
    with sqlite3.connect(sample.with_name("orders.db")) as orders:
        return orders.execute("SELECT state FROM orders WHERE order_no = ?", [order]).fetchone()[0]


def test_help_lists_every_command(reach):
    listed = reach("--help").stdout
    for name in [
        "demo",
        "init",
        "check",
        "serve",
        "chat",
        "call",
        "explain",
        "eval",
        "audit",
        "trace",
        "login",
        "calls",
        "outbox",
        "erase",
        "import",
        "secret",
        "store",
    ]:
        assert re.search(rf"\b{name}\b", listed)


def test_the_demo_does_all_that_its_welcome_suggests(reach, tmp_path):
    lines = [
        "where is SO-2025-00003?",
        "上个月华东的销售额",
        *("cancel SO-2025-00001", "yes", "confirm"),
        *("refund 600 on SO-2025-00004", "Confirm", "/as carol", "approve", "/as alice"),
        *("send last week's sales report to Bob", "确认"),
        "login",
    ]
    done = reach("demo", lines=lines)
    assert (done.returncode, done.stderr, list(tmp_path.iterdir())) == (0, "", [])
    expected = [
        "is shipped",
        "销售额",
        "does not confirm",
        "is cancelled",
        "Approval needed",
        "Carol Diaz approved",
        "600.00",
        "Bob Miller in chat",
    ]
    assert re.search(".*".join(map(re.escape, expected)), done.stdout, re.S), done.stdout
    assert re.search(r"http://\S+/chat/acme", done.stdout)[0] + "/link#" in done.stdout


def test_a_real_terminal_edits_chinese_shows_an_outcome_once_and_is_restored_after_ctrl_c(sample):
    screen, terminal = pty.openpty()
    modes, shown = termios.tcgetattr(terminal), bytearray()

    def wait_for(words, then_type=""):
        start = len(shown)
        while not re.search(f"{words}.*alice> ".encode(), shown[start:], re.S):
            assert select.select([screen], [], [], 60)[0], shown.decode()
            shown.extend(os.read(screen, 4096))
        os.write(screen, then_type.encode())

    # A suite that runs in the background would hand down an ignored SIGINT.
    start = "from signal import *; signal(SIGINT, default_int_handler); import reachbot.__main__"
    command = [sys.executable, "-c", start, "chat", "--as", "alice", "-c", sample]
    environment = os.environ | {"LC_ALL": "C.UTF-8", "TERM": "dumb"}
    with subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal, env=environment) as chat:
        try:
            wait_for("", "cancel SO-2025-00001吗\x7f\n")
            wait_for("Confirm", "confirm\n")
            wait_for("is cancelled")
        finally:
            chat.send_signal(signal.SIGINT)
    assert (chat.returncode, shown.count(b"is cancelled"), termios.tcgetattr(terminal)) == (130, 1, modes)
    os.close(screen)
    os.close(terminal)


def test_init_writes_a_config_that_passes_review_and_overwrites_nothing(reach, tmp_path):
    assert reach("init", "new").returncode == 0
    checked = json.loads(reach("check", "-c", "new/reach.yaml", "--json").stdout)
    assert (checked["ok"], checked["warnings"]) == (True, [])
    assert not (tmp_path / "new/reach.db").exists()
    (tmp_path / "new/reach.yaml").write_text("mine")
    assert reach("init", "new").returncode == 2
    assert (tmp_path / "new/reach.yaml").read_text() == "mine"


@pytest.mark.parametrize(
    ("command", "old", "new", "says"),
    [
        ("serve", "writes: true", "write: true", "writes"),
        ("check", "      reports:", "      reprots:", "did you mean reports?"),
        ("check", "store: sqlite:///reach.db", "store: postgres://x", "sqlite:///"),
    ],
)
def test_a_config_error_names_the_line_and_the_likely_fix(reach, sample, command, old, new, says):
    text = sample.read_text()
    sample.write_text(text.replace(old, new))
    done, line = reach(command), text[: text.index(old)].count("\n") + 1
    assert done.returncode == 2 and f"reach.yaml:{line}" in done.stderr and says in done.stderr


def test_call_passes_the_guard_and_a_write_needs_its_confirmation(reach, sample):
    cancel = ("call", "orders.cancel", "order_id=so-2025-00001")
    denied = reach(*cancel, "--as", "bob", "--confirm", "--json")
    assert (denied.returncode, json.loads(denied.stdout)["status"]) == (1, "denied")
    assert reach(*cancel, "--as", "alice").returncode == 1
    assert state_of(sample, "SO-2025-00001") != "void"
    done = reach(*cancel, "--as", "alice", "--confirm")
    assert done.returncode == 0 and "is cancelled" in done.stdout and "already waiting" not in done.stdout
    assert len(json.loads(reach("audit", "--status", "OK", "--json").stdout)) == 1
    assert reach("audit", "--user", "alise").stdout == "No entry matches; did you mean alice?\n"
    assert reach("audit", "--tool", "orders.*").returncode == 2
    assert state_of(sample, "SO-2025-00001") == "void"
    unknown = reach(*cancel, "--as", "alise")
    assert unknown.returncode == 2 and "did you mean alice?" in unknown.stderr


def test_a_card_waits_in_the_terminal_across_a_restart(reach, sample):
    reach("chat", "--as", "alice", lines=["cancel SO-2025-00002"])
    assert state_of(sample, "SO-2025-00002") != "void"
    assert "is cancelled" in reach("chat", "--as", "alice", lines=["confirm"]).stdout


def test_explain_names_the_lines_that_decide(reach, sample):
    lines = sample.read_text().splitlines()
    tools = {each["tool"]: each for each in json.loads(reach("explain", "--as", "frank", "--json").stdout)["tools"]}
    cited = [lines[int(reason["line"].split(":")[1]) - 1] for reason in tools["reports.send"]["reasons"]]
    assert "regional:" in cited[0] and any("bind:" in line for line in cited)
    assert (tools["reports.send"]["confirm"], tools["orders.cancel"]["allowed"]) == (True, False)
    some = json.loads(reach("explain", "--as", "frank", "reports.*", "--json").stdout)["tools"]
    assert [each["tool"] for each in some] == ["reports.sales", "reports.send", "reports.export"]


def test_check_names_a_weak_token_and_the_tools_that_a_domains_settings_leave(reach, sample):
    text = sample.read_text().replace("writes: true", "writes: false")
    sample.write_text(text.replace("web: {type: web}", "api: {type: api, token: secret}"))
    warnings = reach("check").stdout
    assert "channels.api.token: this is short enough to guess" in warnings
    assert "orders.refund is switched off by its domain's settings, and needs writes: true, columns.total" in warnings


def test_check_names_rules_that_do_not_mean_what_they_say(reach, sample):
    remarks = {
        "args.order_no == 'x'": "no such argument: orders.get; did you mean order_id?",
        "user.region == 'West'": "those who have none: alice, bob, carol, dave, erin, …",
        "chat.is_group": "did you mean group?",
        "now.hours > 1": "did you mean hour?",
        "now.weekday == 5": "write now.weekday()",
        "'Purge' in request": "write 'purge'",
    }
    sound = [
        "args.note is defined and args.note == args.region",
        "'note' in args and args.note == user.get('region')",
        "user.region | default('') == args.order_id or now.weekday() > 4 or chat.group or 'admin' in user.roles",
    ]
    config = yaml.safe_load(sample.read_text())
    config["tenants"]["acme"]["guard"] = [{"tools": "orders.get", "when": w, "deny": True} for w in [*remarks, *sound]]
    sample.write_text(yaml.safe_dump(config))
    warnings = json.loads(reach("check", "--json").stdout)["warnings"]
    assert [remark for warning, remark in zip(warnings, remarks.values(), strict=True) if remark not in warning] == []


def test_check_reviews_each_tool(reach, tmp_path):
    (tmp_path / "reach.yaml").write_text("""
tenants:
  acme:
    roles: {staff: {allow: ["parcels.*", parcel.trak]}}
    guard: [{tools: [parcels.drop], confirm: false}, {tools: [nothing], deny: true}]
    tools:
      - name: parcels.track
        description: Where a parcel is now, by its number.
        action: query
        examples: [where is parcel PK-1, track parcel PK-2, track parcel XY-77]
        parameters: {type: object, properties: {id: {type: string, pattern: '^PK-\\d+$'}}, required: [id]}
        http: {method: GET, url: "http://127.0.0.1:9/{id}"}
      - name: parcels.find
        description: Looks for a parcel in the depot.
        action: query
        examples: [where is parcel PK-1, search the depot]
        http: {method: GET, url: "http://127.0.0.1:9/"}
      - name: parcels.drop
        description: Drops.
        action: delete
        parameters: {type: object, properties: {id: {type: string}, bin: {pattern: 'B\\d'}}, required: [id]}
        reply: "{id} of {{ args.bins }} is {{ status }}."
        http: {method: DELETE, url: "http://127.0.0.1:9/{id}"}
      - "*.yml"
""")
    done = reach("check")
    assert done.returncode == 0
    for remark in (
        "thin description",
        "no examples",
        "no format hint",
        "XY-77",
        "matches parcels.",
        "waives",
        "parcel.trak",
        "guards nothing",
        "takes any bin",
        "write {{ args.id }}",
        "did you mean bin?",
        "did you mean result.status?",
        "no file matches *.yml",
    ):
        assert remark in done.stdout


def with_servers_at(sample, port):
    """The sample company, with everything that can be a server at one port of this machine."""
    config = yaml.safe_load(sample.read_text())
    acme, url = config["tenants"]["acme"], f"http://127.0.0.1:{port}"
    acme["domains"]["orders"]["database"] = f"postgresql://bot:db-s3cret@127.0.0.1:{port}/shop"
    acme["domains"]["reports"] = {"smtp": {"host": "127.0.0.1", "port": port, "sender": "bot@example.com"}}
    acme["credentials"] = {"sso": {"type": "oauth2", "token_url": url, "client_id": "bot", "client_secret": "s3cret!"}}
    sample.write_text(yaml.safe_dump(config))
    return config


def test_check_without_live_contacts_nothing(reach, sample, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        config, url = with_servers_at(sample, port), f"http://127.0.0.1:{port}"
        monkeypatch.setenv("HF_ENDPOINT", url)
        config |= {"store": f"redis://127.0.0.1:{port}", "intent": {"embedding": "acme/vectors"}}
        config["models"] = {"main": {"base_url": url, "name": "m"}}
        acme = config["tenants"]["acme"]
        acme["mcp_servers"] = {"wiki": {"url": url}, "notes": {"command": ["touch", "started"]}}
        acme["roles"]["staff"]["allow"] += ["wiki.search", "wikki.search"]
        sample.write_text(yaml.safe_dump(config))
        checked = json.loads(reach("check", "--json").stdout)
        assert not select.select([server], [], [], 0)[0] and not sample.with_name("started").exists()
    [warning] = checked["warnings"]
    assert checked["ok"] and "wikki.search" in warning


def test_check_live_fails_for_each_system_that_is_down(reach, sample):
    with closed_port() as port:
        with_servers_at(sample, port)
        done = reach("check", "--live", "--json")
    failed = {error.split(": ")[1].removeprefix("tenants.acme.") for error in json.loads(done.stdout)["errors"]}
    assert (done.returncode, failed) == (1, {"domains.orders", "domains.reports", "credentials.sso"})
    assert "s3cret" not in done.stdout + done.stderr


async def test_work_that_was_set_aside_is_listed_without_its_words(reach, sample):
    assert reach("calls", "set-aside").stdout == "Nothing was set aside.\n"
    call = json.loads(reach("call", "orders.cancel", "order_id=SO-2025-00001", "--as", "alice", "--json").stdout)
    origin = Origin(channel="terminal", chat=Chat(id="c"), account="bob")
    store = await open_store("sqlite:///reach.db", folder=sample.parent)
    acme, commit = store.tenant("acme"), Commit()
    [stored] = await acme.list(CALL_PREFIX)
    call_id = stored.key.removeprefix(CALL_PREFIX)
    jobs = {
        "calls": CallJob(call_id=call_id).model_dump_json(),
        "outbox.slack": "{",
        "timers": Timer(kind="schedule", subject="patrol").model_dump_json(),
        "turns": UserMessage(origin=origin, trace_id="t2", key="k", text="my words", received=0).model_dump_json(),
    }
    commit.puts += [Put(f"{SET_ASIDE_PREFIX}{queue}/token", job, 60) for queue, job in jobs.items()]
    audit(commit, Entry(kind="turn", status="failed", code="set_aside", user="wang", trace_id="t1"))
    await acme.commit(commit)
    await store.close()
    assert [tuple(row.values()) for row in json.loads(reach("calls", "set-aside", "--json").stdout)] == [
        ("turns", "crashed", "wang", "", "t1"),
        ("calls", "failed", "alice", f"orders.cancel {call_id}", call["trace_id"]),
        ("outbox.slack", "failed", None, "unreadable", ""),
        ("timers", "failed", None, "schedule patrol", ""),
        ("turns", "failed", "bob", "spoken", "t2"),
    ]
