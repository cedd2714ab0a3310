import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from typer.testing import CliRunner

from reachbot._cli.secret import app
from reachbot._config import vault
from reachbot._config.loader import InvalidConfigError, load_config
from reachbot._observe.secrets import scrub


def reach_secret(*arguments, typed=None):
    return CliRunner().invoke(app, arguments, input=typed)


@pytest.fixture(autouse=True)
def key(tmp_path, monkeypatch):
    (tmp_path / "reach.yaml").write_text("tenants: {acme: {domains: {x: {value: '${CARRIER}'}}}}\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(vault.KEY_VARIABLE, key := reach_secret("new-key").stdout.strip())
    assert reach_secret("set", "CARRIER", typed="\ufeffs3cret=密码 1\r\n").exit_code == 0
    return key


@pytest.fixture
def value(tmp_path):
    return lambda: load_config(tmp_path / "reach.yaml").config.tenants["acme"].domains["x"]["value"]


def test_a_secret_is_stored_encrypted_and_read_by_the_config(tmp_path, value):
    file = tmp_path / vault.FILE_NAME
    assert (value(), scrub("s3cret=密码 1")) == ("s3cret=密码 1", "[hidden]")
    assert "s3cret" not in file.read_text() and file.stat().st_mode & 0o777 == 0o600
    assert file in load_config(tmp_path / "reach.yaml").files


def test_the_environment_comes_first_and_needs_no_key(monkeypatch, value):
    monkeypatch.delenv(vault.KEY_VARIABLE)
    with pytest.raises(InvalidConfigError, match=r"reach.yaml:1: .* set REACH_VAULT_KEY"):
        value()
    monkeypatch.setenv("CARRIER", "plain")
    assert value() == "plain"


def test_after_rotation_only_the_new_key_opens_it(monkeypatch, key, value):
    new = vault.new_key()
    monkeypatch.setenv(vault.KEY_VARIABLE, f"{new}, {key}")
    assert value() == "s3cret=密码 1"
    assert reach_secret("rotate").exit_code == 0
    monkeypatch.setenv(vault.KEY_VARIABLE, new)
    assert value() == "s3cret=密码 1"
    monkeypatch.setenv(vault.KEY_VARIABLE, key)
    with pytest.raises(InvalidConfigError, match="no key in REACH_VAULT_KEY opens CARRIER"):
        value()


@pytest.mark.parametrize(
    ("arguments", "typed", "other_key", "cause"),
    [
        (["set", "B"], "value", vault.new_key(), "no key in"),
        (["rotate"], None, vault.new_key(), "no key in"),
        (["set", "B"], "value", "not-a-key", "new-key"),
        (["set", "B=typed-here"], "value", None, "only a name"),
        (["set", "B"], "\n", None, "empty"),
        (["set", "B"], b"\xff", None, "UTF-8"),
        (["delete", "B"], None, None, "has no B"),
        (["list", "-c", "gone.yaml"], None, None, "gone.yaml"),
    ],
    ids=["set, wrong key", "rotate, wrong key", "bad key", "name=value", "empty", "bytes", "no such", "no config"],
)
def test_bad_usage_exits_2_and_changes_nothing(tmp_path, monkeypatch, key, arguments, typed, other_key, cause):
    before = (tmp_path / vault.FILE_NAME).read_bytes()
    monkeypatch.setenv(vault.KEY_VARIABLE, other_key or key)
    result = reach_secret(*arguments, typed=typed)
    assert (result.exit_code, (tmp_path / vault.FILE_NAME).read_bytes()) == (2, before)
    assert cause in result.stderr and "typed-here" not in result.output


def test_a_damaged_vault_is_never_overwritten(tmp_path):
    (tmp_path / vault.FILE_NAME).write_text("<<<<<<<")
    assert "damaged" in reach_secret("set", "B", typed="value").stderr
    assert (tmp_path / vault.FILE_NAME).read_text() == "<<<<<<<"


def test_a_secret_cannot_be_moved_to_another_name(tmp_path):
    with pytest.raises(vault.VaultError, match="another name"):
        vault.unseal("OTHER", vault.parse((tmp_path / vault.FILE_NAME).read_bytes())["CARRIER"])


def test_edits_at_the_same_time_lose_nothing(tmp_path):
    names = [f"N{number}" for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: vault.set_secret(tmp_path, name, "value"), names))
    reach_secret("delete", "CARRIER")
    assert reach_secret("list").stdout.split() == json.loads(reach_secret("list", "--json").stdout) == names
