import os
import shutil
from textwrap import dedent, indent

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reachbot._config.loader import InvalidConfigError, load_config
from reachbot._config.problems import ConfigError, Problem
from reachbot._observe.secrets import scrub

CLEAN = """\
tenants:
  acme:
    channels:
      slack: {type: slack, default_roles: [staff]}
    roles:
      staff: {allow: [orders.get]}
    users:
      alice:
        name: 陈 Alice
        roles: [staff]
        accounts: {slack: U1}
    guard:
      - {tools: ["orders.*"], rate: 10/min}
"""
TOOL = "{name: %s, description: Where it is., action: query, http: {url: 'https://example.com/'}}"


@pytest.fixture
def load(tmp_path):
    def load(text, **others):
        for name, content in {"reach.yaml": text, **others}.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_config(tmp_path / "reach.yaml")

    return load


@pytest.fixture
def errors(load):
    def errors(text, **others):
        with pytest.raises(InvalidConfigError) as caught:
            load(text, **others)
        return str(caught.value).splitlines()

    return errors


def tenant(text):
    """Its first line is line 3."""
    return "tenants:\n  acme:\n" + indent(dedent(text).lstrip("\n"), "    ") + "\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "  \n").rstrip(),
        f"---\n{CLEAN}---\n",
        CLEAN.replace("name: ", "name:\t"),
        CLEAN.replace("[staff]", "staff"),
        CLEAN.replace("10/min", "10/minute"),
        CLEAN.replace("U1", "U1\u00a0"),
        CLEAN.replace("陈 Alice", '"陈\u00a0Alice"'),
        f"version: '1'\n{CLEAN}",
        CLEAN.replace("      - {tools", "      {tools"),
    ],
)
def test_a_file_as_people_save_it_means_the_same(load, saved):
    assert load(saved).config == load(CLEAN).config


@pytest.mark.parametrize(
    ("clean", "typed", "line", "cause"),
    [
        ("        name", "\tname", 9, "tab"),
        ("        name", "\u00a0" * 8 + "name", 9, "plain spaces"),
        ("        roles", "        \u3000roles", 10, "plain spaces"),
        ("name: ", "name：", 9, "full-width colon"),
        ("accounts: {slack: U1}", "email：a@example.com", 11, "full-width colon"),
        ("slack: U1", "slack：U1", 11, "full-width colon"),
        ('"orders.*"', "“orders.*”", 13, "curly quotes"),
        ("陈 Alice", "‘Alice’", 9, "curly quotes"),
        ("[orders.get]", "[orders.get，orders.list]", 6, "full-width comma"),
        ("U1", "${ID}", 11, '"${NAME}"'),
        ('"orders.*"', "*", 13, "put quotes"),
        ("陈 Alice", "{{ name }}", 9, "put quotes"),
        ("陈 Alice", '"SO-\\d+"', 9, "single"),
        ("陈 Alice", "Dept: Sales", 9, "quote text that has a colon"),
        ("陈 Alice", "!include x", 9, "tags"),
        ("name: ", "name:", 9, "space after the colon"),
        ("10/min", "'10/min", 13, "never closed"),
        ("[orders.get]}", "[orders.get]", 6, "brackets"),
        ("tenants:", "```yaml\ntenants:", 1, "``` lines"),
        ("    guard:", "<<<<<<< HEAD\n    guard:", 12, "merge conflict"),
        ("    guard:", "    users: {}\n    guard:", 12, "users is already set on line 7"),
        ("    guard:", "---\n    guard:", 13, "second document"),
        ("roles: [staff]\n", "roles: staff, admin\n", 10, "as a list"),
    ],
)
def test_a_slip_is_named_on_its_line(errors, clean, typed, line, cause):
    (only,) = errors(CLEAN.replace(clean, typed))
    assert only.startswith(f"reach.yaml:{line}: ") and cause in only


def test_another_encoding_is_named(errors):
    assert errors(CLEAN.encode("gbk"))[0].startswith("reach.yaml:9: this is not UTF-8")


def test_chinese_punctuation_in_prose_is_left_alone(load):
    rule = load(tenant("guard: [{tools: a, deny: true, message: “取消”已停用：请联系财务，谢谢}]")).config
    assert rule.tenants["acme"].guard[0].message == "“取消”已停用：请联系财务，谢谢"


@pytest.mark.parametrize(
    "typed",
    [
        "007",
        "1e5",
        "1.10",
        "12345",
        "-1001234567890",
        "+8613800",
        "0x1F",
        "1_000",
        "2025-01-31",
        "no",
        "12:30",
        "1e999",
    ],
)
def test_an_id_stays_as_typed(load, typed):
    loaded = load(CLEAN.replace("U1", typed).replace("alice", typed.replace(":", "")))
    assert loaded.config.tenants["acme"].users[typed.replace(":", "")].accounts == {"slack": typed}


def test_a_number_is_a_number_where_any_value_may_stand(load):
    user = load(tenant("users: {al: {attributes: {limit: 1e3, rate: 0.10, level: 3, badge: 007}}}")).config
    assert user.tenants["acme"].users["al"].attributes == {"limit": 1000.0, "rate": 0.1, "level": 3, "badge": "007"}


def test_a_section_left_empty_is_empty_and_null_is_no_limit(load):
    text = """
        domains:
          reports:
        guard:
        tools:
        users:
        roles: {staff: , all: {allow: }}
        budgets: {turn: {steps: null}}
    """
    acme = load("server:\n" + tenant(text)).config.tenants["acme"]
    assert (acme.domains, acme.guard, acme.tools, acme.users) == ({"reports": {}}, (), (), {})
    assert (acme.roles["staff"].allow, acme.roles["all"].allow) == ((), ())
    assert (acme.budgets.turn.steps, acme.budgets.turn.time) == (None, 300)


def test_every_problem_is_reported_at_once_with_its_fix(errors):
    text = """
        timezon: UTC
        channels: {terminal: {type: api, users: [bobb]}, slack: {type: slack, default_roles: staf}}
        roles: {staff: {inherits: boss}, boss: {inherits: [staff]}}
        users:
          alice: {accounts: {slack: 7, slak: U2}, name: "${REACH_TEST_UNSET}"}
          bob: {accounts: {slack: "7"}, disabled: perhaps}
        destinations: {bob: {channel: teams, chat: C1}}
        guard:
          - {tool: a, deny: true}
          - {tools: a, for_roles: [Staff], approvers: {roles: [finance]}, message: {fr: Non}}
    """
    assert [line.replace("tenants.acme.", "").removeprefix("reach.yaml:") for line in errors(tenant(text))] == [
        "3: timezon: unknown key; did you mean timezone?",
        "4: channels.slack.default_roles: there is no role staf; did you mean staff?",
        "4: channels.terminal.users[0]: there is no user bobb; did you mean bob?",
        "4: channels.terminal: this name is kept for `reach chat`: choose another",
        "5: roles.staff.inherits: roles inherit in a circle: staff → boss → staff",
        "7: users.alice.accounts.slak: no channel has this name; did you mean slack?",
        "7: users.alice.name: ${REACH_TEST_UNSET} is not set, or is empty: "
        "set it in the environment, .env or the vault (`reach secret set`)",
        "8: users.bob.accounts.slack: alice has this account too: an account belongs to one person",
        "8: users.bob.disabled: expected true or false",
        "9: destinations.bob.channel: there is no channel teams; the channels are slack, terminal",
        "9: destinations.bob: a user has this key too: rename one of them",
        "11: guard[0].tool: unknown key; did you mean tools?",
        "12: guard[1].approvers.roles[0]: there is no role finance; the roles are boss, staff",
        "12: guard[1].for_roles[0]: there is no role Staff; did you mean staff?",
        "12: guard[1].message.fr: expected 'en' or 'zh'",
    ]


@pytest.mark.parametrize(
    "entry",
    ["api_key:sk-typed-secret", "api_key sk-typed-secret", "api_key: [sk-typed-secret]", 'api_key: "sk-typed-secret'],
)
def test_no_error_quotes_a_secret(errors, entry):
    report = errors(f"models: {{main: {{base_url: 'http://m/v1', name: m, {entry}}}}}\n{CLEAN}")
    assert report[0].startswith("reach.yaml:1: ") and "typed-secret" not in str(report)


def test_variables_come_from_the_environment_then_dotenv_and_stay_text(load, monkeypatch):
    monkeypatch.setenv("REACH_TEST_A", "a: [b]\n${REACH_TEST_B}")
    text = "server: {port: '${REACH_TEST_PORT}'}\n" + tenant(
        "users: {al: {aliases: ['${REACH_TEST_A}', '<${REACH_TEST_B}>', '$${HOME}', '${{ total }}']}}"
    )
    dotenv = "\ufeffREACH_TEST_PORT=81\r\nREACH_TEST_A=unused\r\nexport REACH_TEST_B='p${x}#1' # note\r\n"
    config = load(text, **{".env": dotenv}).config
    assert config.server.port == 81
    assert config.tenants["acme"].users["al"].aliases == (
        "a: [b]\n${REACH_TEST_B}",
        "<p${x}#1>",
        "${HOME}",
        "${{ total }}",
    )
    assert "REACH_TEST_B" not in os.environ


def test_a_missing_variable_is_one_error_that_names_it(errors):
    text = "server: {port: '${REACH_TEST_UNSET}'}\nstore: ${REACH_TEST_UNSET}\n" + tenant("users: ${REACH_TEST_UNSET}")
    assert ["${REACH_TEST_UNSET} is not set" in line for line in errors(text)] == [True] * 3


def test_a_broken_dotenv_line_is_named(errors):
    assert errors(CLEAN, **{".env": "A=1\n\nTOKEN: x y\n"}) == [".env:3: write NAME=value, with straight quotes if any"]


def test_loading_hides_secrets_and_nothing_else(load):
    text = "models: {main: {base_url: 'http://m', name: m, api_key: inline-key-1}}\n" + tenant(
        "domains: {x: {bot_token: '${T1}', company: '${T2}', database: 'postgresql://u:pass%40word-1@db/x'}}"
    )
    load(text, **{".env": "T1=dotenv-token-1\nT2=Initrode-Ltd"})
    assert scrub("inline-key-1 dotenv-token-1 pass@word-1 Initrode-Ltd") == "[hidden] [hidden] [hidden] Initrode-Ltd"


def test_users_and_tools_come_from_files_that_keep_their_lines(load, tmp_path):
    files = {
        "people.yaml": "# Everyone\nal: {name: Al}\n",
        "tools/b.yaml": f"- {TOOL % 'x.b'}\n- {TOOL % 'x.c'}\n",
        "tools/a.yaml": TOOL % "x.a",
        "tools/empty.yaml": "",
        "tools/.#a.yaml": "[",
    }
    loaded = load(tenant(f"users: people.yaml\ntools:\n  - tools/*.yaml\n  - {TOOL % 'x.d'}"), **files)
    acme = ("tenants", "acme")
    assert [tool.name for tool in loaded.config.tenants["acme"].tools] == ["x.a", "x.b", "x.c", "x.d"]
    assert loaded.locate((*acme, "users", "al", "email")) == "people.yaml:2"
    assert loaded.locate((*acme, "tools", 2, "http", "url")) == "tools/b.yaml:2"
    assert loaded.locate((*acme, "tools", 3)) == "reach.yaml:6"
    assert loaded.locate((*acme, "guard", 0)) == "reach.yaml:2"
    assert (
        loaded.describe(ConfigError(Problem((*acme, "users", "al"), "no")))
        == "people.yaml:2: tenants.acme.users.al: no"
    )
    assert set(loaded.files) == {tmp_path / name for name in ["reach.yaml", *files] if "#" not in name}


def test_problems_of_included_files_are_reported_together(errors):
    report = errors(
        tenant("users: people.yaml\ntools: [bad.yaml, gone.yaml, typo/*.yaml]"), **{"bad.yaml": "a: 1\n\tb: 2"}
    )
    assert [line.split(";")[0].replace("tenants.acme.", "") for line in report] == [
        "bad.yaml:2: this line is indented with a tab: use spaces",
        "reach.yaml:3: users: there is no file people.yaml",
        "reach.yaml:4: tools: the folder of typo/*.yaml does not exist",
        "reach.yaml:4: tools: there is no file gone.yaml",
    ]


def test_an_empty_users_file_is_refused_unless_it_says_so(load, errors):
    assert errors(tenant("users: people.yaml"), **{"people.yaml": "# Exported nightly\n"}) == [
        "reach.yaml:3: tenants.acme.users: people.yaml is empty; write {} in it to list nobody"
    ]
    assert load(tenant("users: people.yaml"), **{"people.yaml": "{}"}).config.tenants["acme"].users == {}


def test_the_digest_follows_the_contents_and_not_the_place(load, tmp_path, tmp_path_factory):
    text = tenant("users: people.yaml")
    digest = load(text, **{"people.yaml": "al:"}).digest
    replica = shutil.copytree(tmp_path, tmp_path_factory.mktemp("replica"), dirs_exist_ok=True)
    assert load_config(replica / "reach.yaml").digest == digest != load(text, **{"people.yaml": "bo:"}).digest


def test_anchors_and_merges_work(load):
    users = (
        load(tenant("users: {al: &al {name: Al, language: zh}, bo: {name: Bo, <<: *al}}")).config.tenants["acme"].users
    )
    assert (users["bo"].name, users["bo"].language) == ("Bo", "zh")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (
            lambda: "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)),
            "aliases expand",
        ),
        (lambda: "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(1100)), "64 levels"),
        (lambda: "a: &a [*a]", "no anchor"),
        (lambda: "a: " + "[" * 100_000, "64 levels"),
        (lambda: "#" * (20 * 2**20 + 1), "20 MiB"),
        (lambda: "", "expected keys"),
        (lambda: "- a", "expected keys"),
        (lambda: "tenants:", "cannot be empty"),
    ],
)
def test_what_is_no_config_is_refused(errors, make, cause):
    assert cause in errors(make())[0]


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    for path, cause in [(tmp_path / "reach.yaml", "reach init"), (tmp_path, "not a file")]:
        with pytest.raises(InvalidConfigError, match=cause):
            load_config(path)


@settings(max_examples=300)
@given(st.integers(0, len(CLEAN)), st.integers(0, 30), st.text(" \n\t:-[]{},'\"&*!|>#$~?<“：a1\0", max_size=4))
def test_any_damage_gives_a_config_or_an_error_with_a_line(load, start, length, typed):
    try:
        assert load(CLEAN[:start] + typed + CLEAN[start + length :]).config.tenants
    except InvalidConfigError as error:
        assert error.faults and all(fault.line for fault in error.faults)
