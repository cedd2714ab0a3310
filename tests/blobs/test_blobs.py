"""One contract for a folder and a real S3 server, and people's files on each and on neither."""

import asyncio
import os
import secrets
import sys
import time

import pytest

from reachbot import File, UnavailableError
from reachbot._audit.archive.store import ArchivingStore
from reachbot._blobs import open_blobs
from reachbot._blobs.files import GRACE, FileStore
from reachbot._config.loader import InvalidConfigError, load_config
from reachbot._config.problems import ConfigError
from reachbot._runtime.cleanup import clear_leftovers
from reachbot._store import open_store
from reachbot._store.protocol import Commit, Put
from reachbot._types.origin import personal_key
from tests.audit import test_archive as archive
from tests.harness import running_bot, until
from tests.servers.s3 import SECRET_KEY, S3Server, free_ports

SHEET = File(name="订单 \ud83d.xlsx", media_type="application/zip", content=bytes(range(256)) * 100)
DAY = 86400


@pytest.fixture(scope="session")
def s3_server():
    with S3Server() as server:
        yield server


@pytest.fixture(autouse=True)
def no_account_of_the_machine(monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def s3(s3_server, no_account_of_the_machine, monkeypatch):
    for name, value in s3_server.environment.items():
        monkeypatch.setenv(name, value)
    return f"s3://reach/{secrets.token_hex(4)}"


@pytest.fixture(params=["folder", "s3"])
def location(request, tmp_path):
    return request.getfixturevalue("s3") if request.param == "s3" else str(tmp_path / "blobs")


@pytest.fixture
def blobs(location):
    return open_blobs(location, "acme")


@pytest.fixture
async def store(tmp_path):
    store = await open_store("sqlite:///reach.db", folder=tmp_path)
    yield store.tenant("acme")
    await store.close()


async def keys(blobs, prefix=""):
    return sorted([blob.key async for batch in blobs.list(prefix) for blob in batch])


async def saved(files, store, person, ttl=DAY):
    file_id = await files.save(commit := Commit(), person, SHEET, ttl)
    await store.commit(commit)
    return file_id


def config(location, tenant="acme"):
    return f"blobs: '{location}'\ntenants: {{{tenant}: {{}}}}\n"


@pytest.mark.parametrize("size", [0, 1, 20 << 20])
async def test_what_was_put_last_is_read_whole_until_it_is_deleted(blobs, size):
    content = os.urandom(size)
    assert await blobs.get("a/b.bin") is None
    await blobs.put("a/b.bin", b"earlier")
    await blobs.put("a/b.bin", content)
    assert await blobs.get("a/b.bin") == content
    for _ in range(2):
        await blobs.delete("a/b.bin")
    assert (await blobs.get("a/b.bin"), await keys(blobs)) == (None, [])


async def test_a_prefix_is_whole_parts_of_one_tenants_keys(blobs, location):
    other = open_blobs(location, "acme-2")
    await other.put("a/1", b"theirs")
    assert await blobs.get("a/1") is None
    for key in ("a/1", "a/b/2", "ab/3"):
        await blobs.put(key, b"ours")
    assert await keys(blobs, "a") == await keys(blobs, "a/") == ["a/1", "a/b/2"]
    for prefix in ("a", "a", "nothing", "ab/3"):
        await blobs.delete_prefix(prefix)
    assert await keys(blobs) == ["ab/3"]
    await blobs.delete_prefix("")
    assert (await keys(blobs), await other.get("a/1")) == ([], b"theirs")


@pytest.mark.parametrize("key", ["..", "../globex/a", "a/../../b", "/a", "/", "a//b", "a\\b", "%2e%2e/a", "a\n", "a\0"])
async def test_no_key_leads_out_of_the_tenant(blobs, key):
    for attempt in (blobs.put(key, b""), blobs.get(key), blobs.delete(key), blobs.delete_prefix(key), keys(blobs, key)):
        with pytest.raises(ValueError, match="key"):
            await attempt


async def refusals(blobs):
    attempts = blobs.put("a/b", b"x"), blobs.get("a/b"), blobs.delete("a/b"), blobs.delete_prefix("a"), keys(blobs)
    errors = await asyncio.gather(*attempts, return_exceptions=True)
    assert all(isinstance(error, UnavailableError) for error in errors), errors
    return [str(error) for error in errors]


async def test_a_folder_that_cannot_be_used_is_down_and_not_empty(tmp_path):
    (tmp_path / "file").touch()
    assert all("Not a directory" in each for each in await refusals(open_blobs(str(tmp_path / "file"), "acme")))


async def test_a_wrong_key_or_bucket_is_down_and_not_empty(s3, monkeypatch):
    with pytest.raises(UnavailableError, match="NoSuchBucket"):
        await open_blobs("s3://mistyped", "acme").get("a")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", f"not-{SECRET_KEY}")
    assert set(await refusals(open_blobs(s3, "acme"))) == {f"Cannot use {s3}/acme: SignatureDoesNotMatch"}


async def test_a_server_that_hangs_or_is_gone_is_down(s3, s3_server, monkeypatch):
    blobs = open_blobs(s3, "acme")
    s3_server.pause()
    try:
        with monkeypatch.context() as patch:
            patch.setattr("reachbot._blobs.protocol.TIMEOUT", 0.1)
            assert all("no answer in time" in each for each in await refusals(blobs))
    finally:
        s3_server.resume()
    await blobs.put("c", b"back")
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_ports(1)[0]}")
    await refusals(open_blobs(s3, "acme"))


@pytest.mark.parametrize("with_blobs", [True, False])
async def test_a_file_is_its_owners_from_its_commit_until_they_are_erased(store, blobs, with_blobs):
    files = FileStore(store, blobs if with_blobs else None)
    file_id = await files.save(commit := Commit(), "slack:U1/张", SHEET, DAY)
    assert await files.load("slack:U1/张", file_id) is None
    await store.commit(commit)
    bobs = await saved(files, store, "bob")
    assert await files.load("slack:U1/张", file_id) == SHEET
    assert await files.load("bob", file_id) is await files.load("bob", "../" + bobs) is None
    assert (len((await store.get(personal_key("bob", "files", bobs))).value) < 200) == with_blobs

    await files.erase("slack:U1/张")
    assert (await files.load("slack:U1/张", file_id), await files.load("bob", bobs)) == (None, SHEET)
    await files.erase("bob")
    assert (await keys(blobs), await store.list("")) == ([], [])


async def test_files_from_before_blobs_were_set_still_open(store, blobs):
    file_id = await saved(FileStore(store, None), store, "bob")
    assert await FileStore(store, blobs).load("bob", file_id) == SHEET


async def test_a_sweep_removes_what_expired_was_erased_or_was_never_committed(store, blobs):
    files = FileStore(store, blobs)
    await blobs.put("files/notes.txt", b"not ours")
    kept, expired, erased = [await saved(files, store, "bob", ttl) for ttl in (DAY, 0.001, DAY)]
    await files.save(Commit(), "bob", SHEET, DAY)
    await store.commit(Commit(puts=[Put(personal_key("bob", "files", erased), None, None)]))

    await files.sweep(time.time())
    assert len(await keys(blobs)) == 5
    await files.sweep(time.time() + GRACE + 60)
    assert {key.rpartition("/")[2] for key in await keys(blobs)} == {kept, "notes.txt"}
    assert (await files.load("bob", kept), await files.load("bob", expired)) == (SHEET, None)


async def test_a_server_sweeps_its_tenants_and_then_those_that_were_removed(tmp_path):
    blobs = open_blobs(str(tmp_path / "kept"), "acme")

    async def swept():
        return not await keys(blobs)

    await FileStore(None, blobs).save(Commit(), "bob", SHEET, DAY)
    async with running_bot(tmp_path, config("kept"), ahead=2 * GRACE) as bot:
        await until(swept)
        await clear_leftovers(bot.runtime.store, bot.runtime.assistants())
        await saved(bot.assistant.files, bot.assistant.store, "bob", ttl=0.001)
    assert not await swept()
    async with running_bot(tmp_path, config("kept", "globex"), ahead=31 * DAY):
        await until(swept)
    await blobs.put("audit/segment", b"archived")
    async with running_bot(tmp_path, config("kept", "globex"), ahead=366 * DAY):
        await until(swept)


async def test_check_live_tries_the_blobs_and_leaves_nothing(tmp_path, s3):
    async def check(location):
        (tmp_path / "reach.yaml").write_text(config(location))
        command = sys.executable, "-m", "reachbot", "check", "--live"
        process = await asyncio.create_subprocess_exec(*command, cwd=tmp_path, stderr=asyncio.subprocess.PIPE)
        return (await process.communicate())[1].decode(), process.returncode

    assert (await check(s3))[1] == 0
    assert await keys(open_blobs(s3, "acme")) == []
    errors, status = await check("s3://mistyped")
    assert status == 1 and "blobs: Cannot use s3://mistyped/acme" in errors


@pytest.mark.parametrize("text", ["", "s3://", "s3:/b", "S3://b", "gs://b", "s3://id:hunter2@b", "s3://b/../c"])
def test_a_location_that_is_neither_is_refused_without_quoting_it(tmp_path, text):
    (tmp_path / "reach.yaml").write_text(config(text))
    with pytest.raises(InvalidConfigError, match="a folder or s3://bucket/prefix") as caught:
        load_config(tmp_path / "reach.yaml")
    assert "hunter2" not in str(caught.value)


async def test_s3_without_its_extra_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "obstore", None)
    with pytest.raises(ConfigError) as caught:
        async with running_bot(tmp_path, config("s3://reach")):
            pass
    assert "pip install '.[s3]'" in str(caught.value.problems)


def test_s3_names_the_variable_that_is_missing_or_wrong(monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", "127.0.0.1:1")
    with pytest.raises(ValueError, match="set AWS_ACCESS_KEY_ID"):
        open_blobs("s3://reach", "acme")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "made-up")
    with pytest.raises(ValueError, match="AWS_ENDPOINT_URL must be a URL"):
        open_blobs("s3://reach", "acme")


async def test_a_range_is_a_slice(blobs):
    await blobs.put("a/b", b"0123456789")
    assert [await blobs.get_range("a/b", *span) for span in ((2, 5), (8, 20), (10, 20))] == [b"234", b"89", b""]
    assert await blobs.get_range("a/c", 0, 1) is None


async def test_the_audit_log_moves_there_and_grows(blobs, store):
    log = ArchivingStore(store, blobs)
    for _ in range(2):
        await archive.converse(log, 5)
        before = await archive.everything(log)
        await archive.move(log)
    await archive.sweep(log)
    assert (await store.read("audit"), await archive.everything(log)) == ([], before)
    assert len(await keys(blobs, "audit/audit")) == 1
