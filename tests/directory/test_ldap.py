import json
import subprocess
import sys
from uuid import uuid4

import pytest

from reachbot._config.directory import Ldap
from reachbot._directory.ldap import read_ldap
from reachbot._directory.sync import SyncError, sync_status
from reachbot._runtime.directory_sync import sync_now
from tests.automation.company import said_to
from tests.directory.company import company, person
from tests.harness import running_bot, until
from tests.servers.ldap import BASE, PASSWORD, READER, LdapServer

pytestmark = pytest.mark.slow


@pytest.fixture
def server():
    with LdapServer() as server:
        yield server


def settings(server, **more):
    return {"url": server.url, "bind_dn": READER, "password": PASSWORD, "base_dn": BASE, **more}


def read(server, groups=(), **more):
    return {each.user_name: each for each in read_ldap(Ldap(**settings(server, **more)), ["department"], groups)}


async def sync(bot, force=False):
    return await sync_now(bot.runtime.tenants["acme"].version, force=force)


def test_managers_and_groups_within_groups_are_read(server):
    boss = server.add_person("boss")
    ann = server.add_person(
        "ann", displayName="安 Lee", manager=boss.upper().replace(",", ", "), departmentNumber="West"
    )
    payroll = server.add_group("Payroll", ann, f"cn=Finance,{BASE}")
    server.add_group("Finance", payroll)
    people = read(server, groups=["CN=Payroll, DC=example, DC=com"])
    assert people["ann"].groups == ("CN=Payroll, DC=example, DC=com", "Finance", "Payroll", "West")
    assert (people["ann"].name, people["ann"].fields) == ("安 Lee", {"department": "West"})
    assert (people["ann"].manager, people["boss"].groups) == (people["boss"].key, ())


def test_active_directory_s_attributes_are_understood(server):
    guid = uuid4()
    server.add_person(
        "a", sAMAccountName="ALee", objectGUID=guid.bytes_le, primaryGroupID=513, accountExpires=2**63 - 1
    )
    server.add_person("off", userAccountControl=514)
    server.add_person("expired", userAccountControl=512, accountExpires=132_000_000_000_000_000)
    server.add_group("Domain Users", READER, objectSid=bytes(24) + (513).to_bytes(4, "little"))
    people = read(server)
    assert (people["ALee"].key, people["ALee"].groups) == (str(guid), ("Domain Users",))
    assert [name for name, each in people.items() if each.active] == ["ALee"]


def test_the_server_s_certificate_is_checked(server, tmp_path):
    server.add_person("ann")
    assert list(read(server, url=server.url.replace("127.0.0.1", "localhost"), ca_file=server.ca_file)) == ["ann"]
    with pytest.raises(SyncError, match="doesn't match"):
        read(server, ca_file=server.ca_file)
    with LdapServer() as other, pytest.raises(SyncError, match="CERTIFICATE_VERIFY_FAILED"):
        read(server, url=server.url.replace("127.0.0.1", "localhost"), ca_file=other.ca_file)


@pytest.mark.parametrize(
    ("slip", "words"),
    [({"password": "wrong"}, "is refused"), ({"base_dn": f"ou=x,{BASE}"}, "noSuchObject"), ({"people": "("}, "filter")],
)
def test_a_wrong_setting_is_named(server, slip, words):
    with pytest.raises(SyncError, match=words):
        read(server, **slip)


async def test_a_list_that_the_server_cuts_short_changes_nothing(tmp_path):
    with LdapServer(limit=520) as server:
        for number in range(510):
            server.add_person(f"p{number}")
        async with running_bot(tmp_path, company(tmp_path, {"ldap": settings(server)})) as bot:
            await until(lambda: len(bot.assistant.directory.people) == 511)
            server.admin.delete(f"uid=p0,{BASE}")
            for number in range(510, 530):
                server.add_person(f"p{number}")
            with pytest.raises(SyncError, match="sizeLimitExceeded"):
                await sync(bot)
            assert len(bot.assistant.directory.holders(["clerk"])) == 510 and not person(bot, "p510")
            await bot.heard("erin", "sizeLimitExceeded")


async def test_with_the_server_down_the_last_good_copy_serves_and_admins_hear_once(tmp_path, server):
    server.add_person("ann")
    async with running_bot(tmp_path, company(tmp_path, {"ldap": settings(server, every="100ms")})) as bot:
        await until(lambda: person(bot, "ann"))
    server.stop()
    async with running_bot(tmp_path) as bot:
        assert (await bot.say("ann", "show bill B-1")).calls == [("shop.bill", "ok")]
        await bot.heard("erin", "last good copy")
        with pytest.raises(SyncError):
            await sync(bot)
        status = await sync_status(bot.assistant.store)
        assert "could not be read" in status.failure and status.succeeded < status.tried
        server.start()
        await bot.heard("erin", "syncing again")
        assert len(await said_to(bot, "erin")) == 2


async def test_a_renamed_entry_is_the_same_person_and_a_new_one_of_that_name_is_not(tmp_path, server):
    ann, _ = server.add_person("ann"), server.add_person("bo")
    async with running_bot(tmp_path, company(tmp_path, {"ldap": settings(server)})) as bot:
        await until(lambda: person(bot, "ann"))
        server.admin.modify_dn(ann, "uid=anne")
        server.admin.delete(f"uid=bo,{BASE}")
        server.add_person("bo")
        changes = sorted((each.after.id, each.status) for each in await sync(bot))
        assert changes == [("ann", "changed"), ("bo", "left"), ("bo~2", "added")]
        assert await sync(bot) == []


def test_the_commands_show_refuse_force_and_explain(tmp_path, server):
    def reach(*arguments):
        return subprocess.run(
            [sys.executable, "-m", "reachbot", *arguments], cwd=tmp_path, capture_output=True, text=True
        )

    people = [server.add_person(f"p{number}") for number in range(20)]
    server.add_group("Finance", people[19])
    (tmp_path / "reach.yaml").write_text(company(tmp_path, {"ldap": settings(server)}))
    assert "20 added. This was a dry run" in reach("directory", "sync", "--dry-run").stdout
    assert len(json.loads(reach("directory", "sync", "--json").stdout)) == 20
    assert "the group Finance gives the role finance" in reach("explain", "--as", "p19").stdout
    server.admin.delete(people[0])
    server.admin.delete(people[1])
    server.change(people[2], userAccountControl=514)
    refused = reach("directory", "sync")
    assert refused.returncode == 1 and "3 of 20 people" in refused.stderr
    assert "3 left." in reach("directory", "sync", "--force").stdout
