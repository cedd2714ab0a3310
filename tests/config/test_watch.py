import asyncio
import sys
from contextlib import aclosing, closing

import pytest

from reachbot._config import watch
from reachbot._config.loader import InvalidConfigError, load_config

HEAD = "tenants:\n  acme:\n    users: people.yaml\n    tools: tools/*.yaml\n"
GUARD = "    guard: [{tools: '*', deny: true}]\n"
TOOL = "{name: x.a, description: Where it is., action: query, http: {url: 'https://example.com/'}}\n"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="open files are known through inotify")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "tools").mkdir()
    (tmp_path / "reach.yaml").write_text(HEAD)
    (tmp_path / "people.yaml").write_text("al:\n")
    return tmp_path


@pytest.fixture
def polls(folder):
    """What the watcher yields in ten polls, with no waiting between them."""
    watcher = watch._Watcher(load_config(folder / "reach.yaml"))
    with closing(watcher.writers):
        yield lambda: [outcome for _ in range(10) if (outcome := watcher.poll())]


def acme(outcomes):
    (loaded,) = outcomes
    return loaded.config.tenants["acme"]


async def test_a_broken_edit_and_its_undoing_are_both_yielded(folder, monkeypatch):
    monkeypatch.setattr(watch, "POLL_SECONDS", 0.005)
    loaded = load_config(folder / "reach.yaml")
    async with asyncio.timeout(60), aclosing(watch.watch_config(loaded)) as edits:
        (folder / "reach.yaml").write_text(HEAD + "    gaurd: []\n")
        assert "reach.yaml:5: tenants.acme.gaurd: unknown key; did you mean guard?" in str(await anext(edits))
        (folder / "reach.yaml").write_text(HEAD)
        assert (await anext(edits)).digest == loaded.digest


def test_a_save_that_changes_nothing_yields_nothing(folder, polls):
    (folder / "reach.yaml").write_text(HEAD)
    assert polls() == []


def test_an_edit_of_any_file_is_seen_once(folder, polls):
    (folder / "draft").write_text("bo:\n")
    (folder / "draft").replace(folder / "people.yaml")
    assert list(acme(polls()).users) == ["bo"]
    (folder / "tools/new.yaml").write_text(TOOL)
    assert len(acme(polls()).tools) == 1
    (folder / "tools/new.yaml").unlink()
    assert acme(polls()).tools == ()


def test_supplying_what_a_broken_edit_lacked_mends_it(folder, polls):
    (folder / "reach.yaml").write_text(HEAD.replace("people", "staff"))
    assert [type(outcome) for outcome in polls()] == [InvalidConfigError]
    (folder / "staff.yaml").write_text("cy: {name: '${REACH_TEST_CY}'}\n")
    assert [type(outcome) for outcome in polls()] == [InvalidConfigError]
    (folder / ".env").write_text("REACH_TEST_CY=Cy\n")
    assert acme(polls()).users["cy"].name == "Cy"


def test_a_kubernetes_volume_swap_is_seen(folder, polls):
    def publish(version, text):
        (folder / version).mkdir()
        (folder / version / "reach.yaml").write_text(text)
        (folder / "..next").symlink_to(version)
        (folder / "..next").replace(folder / "..data")

    publish("..1", HEAD)
    (folder / "reach.yaml").unlink()
    (folder / "reach.yaml").symlink_to("..data/reach.yaml")
    assert polls() == []
    publish("..2", HEAD + GUARD)
    assert acme(polls()).guard[0].deny


@on_linux
@pytest.mark.parametrize("written_as", ["reach.yaml", "draft"])
def test_a_valid_first_half_is_not_loaded_while_the_file_is_open(folder, polls, written_as):
    with (folder / written_as).open("w") as file:
        print(HEAD, "# More to come", file=file, flush=True)
        (folder / written_as).replace(folder / "reach.yaml")
        assert polls() == []
        file.write(GUARD)
    assert acme(polls()).guard[0].deny


@on_linux
def test_included_files_are_waited_for_too_even_while_empty(folder, polls):
    (folder / "people.yaml").rename(folder / "people.yaml~")
    with (folder / "people.yaml").open("w") as people:
        assert polls() == []
        people.write("bo:\n")
    assert list(acme(polls()).users) == ["bo"]
    with (folder / "tools/new.yaml").open("w") as tools:
        print("-", TOOL, file=tools, flush=True)
        assert polls() == []
    assert len(acme(polls()).tools) == 1


def test_an_edit_of_a_data_model_alone_is_noticed(folder):
    (folder / "reach.yaml").write_text(HEAD + "    domains: {sales: {use: data, model: model.yaml}}\n")
    (folder / "model.yaml").write_text("entities: {}\n")
    watcher = watch._Watcher(load_config(folder / "reach.yaml"))
    (folder / "model.yaml").write_text("entities: {orders: {}}\n")
    with closing(watcher.writers):
        (edited,) = [outcome for _ in range(10) if (outcome := watcher.poll())]
    assert "orders" in str(edited.config.tenants["acme"].domains["sales"])
