import asyncio

import pytest

from reachbot._config.loader import InvalidConfigError, load_config
from reachbot._directory import stored as stored_people
from reachbot._guard.rules import user_facts
from reachbot._store.protocol import Commit, Put
from tests.automation.company import stored, traced
from tests.directory.company import USER, Provider, company, person
from tests.fakes.oidc import FakeProvider
from tests.harness import running_bot, until
from tests.servers.redis import RedisServer
from tests.web.pages.visitors import Visitor, link_for


@pytest.fixture(params=["sqlite", "redis"])
def store(request):
    if request.param == "sqlite":
        yield "sqlite:///reach.db"
    else:
        with RedisServer() as server:
            yield server.url


async def test_a_leaver_is_shut_out_on_every_replica_and_comes_back_to_nothing(tmp_path, store):
    config = company(tmp_path, store=store, channels={"web": {"type": "web"}})
    async with running_bot(tmp_path, config) as one, running_bot(tmp_path) as other:
        scim, browser = Provider(one), Visitor(other.url)
        ann = await scim.add("ann")
        await until(lambda: person(other, "ann"))
        async with browser.http:
            await browser.follow(await link_for(other.assistant, "ann"))
            assert (await browser.fetch("/chat/acme/letters?after=0&wait=0")).status == 200
            await other.do("ann", "show me the takings every Monday at 9")
            card = (await other.say("ann", "pay 5 on B-1")).confirmation
            assert card and await stored(other, "ann")

            await scim.set(ann, "active", False)
            await until(lambda: person(other, "ann").disabled)
            assert (await other.say("ann", "show bill B-1")).status == 403
            (ended,) = await until(lambda: other.audit("status:shut_out"))
            assert ended.detail == {"credentials": 1, "requests": 1, "schedules": 1}

            await scim.set(ann, "active", True)
            await until(lambda: person(other, "ann").roles)
            assert (await browser.fetch("/chat/acme/letters?after=0")).status == 401
        assert (await other.decide("ann", card)).status == 409
        assert not await stored(other, "ann") and not traced(tmp_path)


async def test_two_replicas_cannot_give_out_one_name(tmp_path, store):
    async with running_bot(tmp_path, company(tmp_path, store=store)) as one, running_bot(tmp_path) as other:
        body = {"schemas": [USER], "userName": "ann"}
        made = await asyncio.gather(*(Provider(bot).request("POST", "/Users", body) for bot in (one, other) * 3))
        assert sorted(each.status for each in made) == [201] + [409] * 5


async def test_a_replica_that_missed_changes_reads_everything_again(tmp_path):
    async with running_bot(tmp_path, company(tmp_path)) as bot:
        behind, store = stored_people.StoredPeople(), bot.assistant.store
        await behind.catch_up(store)
        await Provider(bot).add("ann")
        await store.commit(Commit(puts=[Put(each.key, None, None) for each in await store.list("directory/change/")]))
        await Provider(bot).add("bo")
        await behind.catch_up(store)
        assert sorted(each.id for each in behind.people.values()) == ["ann", "bo"]


@pytest.mark.parametrize("fate", ["deleted", "renamed"])
async def test_a_name_that_is_reused_inherits_nothing(tmp_path, fate):
    users = {"chief": {"directory": "sam", "roles": ["director"]}}
    async with running_bot(tmp_path, company(tmp_path, users=users)) as bot:
        scim = Provider(bot)
        for name in ("ann", "sam"):
            key = await scim.add(name, externalId=name)
            if name == "ann":
                card = (await bot.say("ann", "pay 5 on B-1")).confirmation
            if fate == "deleted":
                await scim.request("DELETE", f"/Users/{key}")
            else:
                await scim.set(key, "userName", f"{name}.old")
            await scim.add(name, externalId=name)
        assert (await bot.decide("ann", card)).status == 403
        assert "B-1" not in (await bot.replies("ann")).text
        assert (await bot.say("ann", "show bill B-2")).calls == [("shop.bill", "ok")]
        if fate == "renamed":
            assert (await bot.decide("ann.old", card)).calls == [("shop.pay", "ok")]
        people = dict(bot.assistant.directory.people)
        assert people["sam~2"].roles == {"clerk"}
        assert people["chief"].roles == ({"clerk", "director"} if fate == "renamed" else set())
    async with running_bot(tmp_path) as restarted:
        assert restarted.assistant.directory.people == people


async def test_an_entry_adds_to_a_person_only_if_it_says_so(tmp_path):
    users = {
        "boss": {"directory": "B.Smith", "roles": ["director"], "attributes": {"manager": "the board"}},
        "off": {"directory": "cy", "disabled": True},
        "bo": {"roles": ["finance"]},
    }
    async with running_bot(tmp_path, company(tmp_path, users=users)) as bot:
        scim = Provider(bot)
        await scim.add("ann", work={"manager": "b.smith"})
        await scim.add("dan", work={"manager": await scim.add("Bo", displayName="Another Bo")})
        await scim.add("b.smith", displayName="Bea Smith", work={"manager": await scim.add("cy")})
        assert sorted(bot.assistant.directory.people) == ["ann", "bo", "boss", "dan", "erin", "off"]
        assert (person(bot, "boss").name, person(bot, "boss").roles) == ("Bea Smith", {"clerk", "director"})
        assert (person(bot, "ann").manager, person(bot, "dan").manager) == ("boss", None)
        assert [user_facts(person(bot, key))["manager"] for key in ("ann", "boss")] == ["boss", "the board"]
        assert person(bot, "off").roles == set()
        assert (person(bot, "bo").name, person(bot, "bo").roles) == ("bo", {"finance"})
        await bot.heard("erin", "gives to someone else: Bo")


async def test_a_changed_person_costs_no_reload_and_the_matcher_learns_their_name(tmp_path):
    async with running_bot(tmp_path, company(tmp_path)) as bot:
        scim, before = Provider(bot), bot.assistant
        ann, _ = await scim.add("ann"), await scim.add("bo")
        bo = person(bot, "bo")
        await scim.set(ann, "displayName", "Annika Lindqvist")
        await until(lambda: "Annika Lindqvist" in [each.name for each in bot.assistant.matcher.recipients])
        assert bot.assistant.directory.recipient("annika").id == "ann"
        assert bot.assistant.guard is before.guard and person(bot, "bo") is bo


async def test_a_group_gets_its_roles_from_the_config_as_it_is_now(tmp_path):
    async with running_bot(tmp_path, company(tmp_path)) as bot:
        await Provider(bot).add("ann", work={"department": "Treasury"})
        await bot.edit('"Finance"', '"treasury"')
        assert person(bot, "ann").roles == {"clerk", "finance"}


@pytest.mark.slow
async def test_oidc_finds_the_same_person_and_not_by_a_name_that_they_gave_up(tmp_path):
    async def signs_in(**claims):
        provider.person, browser = claims, Visitor(bot.url)
        async with browser.http:
            return "Ann Lee" in (await browser.get("/chat/acme/oidc")).body

    async with FakeProvider() as provider:
        config = company(tmp_path, channels={"web": {"type": "web", "oidc": {**provider.settings, "claim": "email"}}})
        async with running_bot(tmp_path, config) as bot:
            provider.redirect_uri, scim = f"{bot.url}/chat/acme/oidc/callback", Provider(bot)
            ann = await scim.add("ann", displayName="Ann Lee", emails=[{"value": "A.Lee@example.com"}])
            assert await signs_in(email="a.lee@example.com", email_verified=True)
            await bot.edit('"email"', '"preferred_username"')
            await scim.set(ann, "userName", "alee")
            assert [await signs_in(preferred_username=name) for name in ("alee", "ann")] == [True, False]


LDAP = {"url": "ldaps://dc", "bind_dn": "cn=x", "password": "a-password", "base_dn": "dc=x"}


@pytest.mark.parametrize(
    ("source", "users", "words"),
    [
        ({"groups": {"Sales": ["seller"]}}, {}, "there is no role seller"),
        ({"scim": {"token": "a-token"}, "ldap": LDAP}, {}, "one source"),
        ({"ldap": {**LDAP, "password": ""}}, {}, "password"),
        ({"ldap": {**LDAP, "url": "dc.example.com"}}, {}, "write an address"),
        ({"ldap": LDAP, "attributes": {"phone": "telephoneNumber"}}, {}, "people can edit their own"),
        ({"scim": {"token": "a-token"}, "attributes": {"nick": "nickName"}}, {}, "only admins can edit"),
        ({"slack": {"channel": "api"}}, {}, "there is no slack channel api"),
        ({}, {"al": {"manager": "erni"}}, "did you mean erin"),
        ({}, {"al": {"deputy": "al"}}, "nobody is their own deputy"),
        ({}, {"al": {"directory": "al"}}, "names no source"),
        (None, {"al": {"directory": "x"}, "bo": {"directory": "X"}}, "al is this person too"),
    ],
)
def test_a_slip_in_the_config_is_named(tmp_path, source, users, words):
    (tmp_path / "reach.yaml").write_text(company(tmp_path, source, users=users))
    with pytest.raises(InvalidConfigError, match=words):
        load_config(tmp_path / "reach.yaml")
