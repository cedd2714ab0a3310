import asyncio

import httpx2
import pytest
from scim2_client.engines.httpx2 import SyncSCIMClient
from scim2_tester import Status, check_server

from tests.directory.company import ENTERPRISE, GROUP, USER, Provider, company, person
from tests.harness import running_bot


@pytest.fixture
async def scim(tmp_path):
    source = {"scim": {"token": "the-provider-s-token"}, "attributes": {"region": "department"}}
    async with running_bot(tmp_path, company(tmp_path, source)) as bot:
        yield Provider(bot)


@pytest.mark.slow
async def test_scim2_tester_finds_no_fault(scim):
    def check():
        with httpx2.Client(base_url=scim.url, headers=scim.headers, trust_env=False) as http:
            return check_server(SyncSCIMClient(http), seed=1)

    results = await asyncio.to_thread(check)
    assert [(each.title, each.reason) for each in results if each.status in (Status.ERROR, Status.CRITICAL)] == []
    assert sum(each.status is Status.SUCCESS for each in results) > 200


async def test_only_the_token_opens_it(scim):
    assert (await Provider(scim.bot, "test-api-token").request("GET", "/Users")).status == 401
    assert (await Provider(scim.bot, "").request("POST", "/Users", {"userName": "x"})).status == 401


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("POST", "/Users", b"{"),
        ("POST", "/Users", b"[]"),
        ("POST", "/Users", b"\xff"),
        ("POST", "/Users", b"[" * 100_000),
        ("POST", "/Users", {"schemas": [USER], "userName": " "}),
        ("POST", "/Users", {"schemas": [USER], "userName": "\ud800"}),
        ("POST", "/Users", {"schemas": [USER], "userName": "a", "emails": 3}),
        ("POST", "/Groups", {"schemas": [GROUP]}),
        ("GET", "/Users?filter=userName eq", None),
        ("GET", '/Users?filter=userName eq "\\x"', None),
        ("GET", "/Users?count=many", None),
    ],
    ids=range(11),
)
async def test_a_malformed_request_is_refused(scim, method, path, body):
    assert (await scim.request(method, path, body)).status == 400
    assert list(scim.bot.assistant.directory.people) == ["erin"]


async def test_okta_from_joining_to_leaving(scim):
    bot, query = scim.bot, {"filter": 'userName eq "Ann@example.com"', "startIndex": 1, "count": 100}
    assert (await scim.request("GET", "/Users", **query))["totalResults"] == 0
    profile = {
        "schemas": [USER],
        "userName": "ann@example.com",
        "name": {"givenName": "Ann", "familyName": "Lee"},
        "emails": [{"primary": True, "value": "ann@example.com", "type": "work"}],
        "locale": "en-US",
        "externalId": "00u1",
        "groups": [],
        "password": "1mz050nq",
        "active": True,
    }
    ann = (await scim.request("POST", "/Users", profile))["id"]
    assert (await scim.request("POST", "/Users", profile)).status == 409
    assert [each["id"] for each in (await scim.request("GET", "/Users", **query))["Resources"]] == [ann]
    assert "1mz050nq" not in str(await bot.assistant.store.list("", limit=1000))
    assert (person(bot, "ann@example.com").name, person(bot, "ann@example.com").roles) == ("Ann Lee", {"clerk"})

    group = await scim.add_group("Accounts")
    rename = {"op": "replace", "value": {"id": group, "displayName": "Finance"}}
    await scim.patch(f"/Groups/{group}", {"op": "add", "path": "members", "value": [{"value": ann, "display": "ann"}]})
    await scim.patch(f"/Groups/{group}", rename)
    assert person(bot, "ann@example.com").roles == {"clerk", "finance"}
    await scim.patch(f"/Groups/{group}", rename, {"op": "remove", "path": f'members[value eq "{ann}"]'})
    assert person(bot, "ann@example.com").roles == {"clerk"}
    whole = {"schemas": [GROUP], "id": group, "displayName": "Finance", "members": [{"value": ann}]}
    assert (await scim.request("PUT", f"/Groups/{group}", whole)).status == 200
    assert "finance" in person(bot, "ann@example.com").roles

    await scim.patch(f"/Users/{ann}", {"op": "replace", "value": {"active": False}})
    assert (await bot.say("ann@example.com", "show bill B-1")).status == 403
    assert (await scim.request("GET", f"/Users/{ann}"))["active"] is False
    assert (await scim.request("PUT", f"/Users/{ann}", {**profile, "id": ann})).status == 200
    assert (await bot.say("ann@example.com", "show bill B-1")).calls == [("shop.bill", "ok")]
    assert (await scim.request("PUT", f"/Users/{ann}", {**profile, "id": ann, "active": False})).status == 200
    assert person(bot, "ann@example.com").disabled
    assert [each.status for each in await bot.audit("kind:directory", "user:ann@example.com")] == [
        *("person_added", "group_joined", "group_left", "group_joined", "person_left", "person_returned", "person_left")
    ]


@pytest.mark.parametrize("compliant", [False, True], ids=["default", "aadOptscim062020"])
async def test_entra_from_joining_to_leaving(scim, compliant):
    bot, manager = scim.bot, f"{ENTERPRISE}:manager"
    boss, chief = await scim.add("boss"), await scim.add("chief")
    ann = await scim.add("ann", work={"manager": boss, "department": "West"}, externalId="Ann", roles=[], x="?")
    assert (await scim.request("GET", f"/Users/{ann}"))[ENTERPRISE]["manager"]["value"] == boss
    assert (person(bot, "ann").manager, person(bot, "ann").attributes) == ("boss", {"region": "West"})

    edits = {'emails[type eq "work"].value': "ann@example.com", "name.givenName": "Anne", manager: chief}
    edits[f"{ENTERPRISE}:department"] = "East"
    one_each = [{"op": "Replace", "path": path, "value": value} for path, value in edits.items()]
    await scim.patch(f"/Users/{ann}", *([{"op": "replace", "value": edits}] if compliant else one_each))
    found = person(bot, "ann")
    assert (found.email, found.name, found.manager) == ("ann@example.com", "Anne", "chief")
    assert found.attributes == {"region": "East"}
    for query in ('emails[type eq "work"].value eq "ann@example.com"', 'externalId eq "Ann" and userName eq "ANN"'):
        assert [each["id"] for each in (await scim.request("GET", "/Users", filter=query))["Resources"]] == [ann]
    await scim.patch(f"/Users/{ann}", {"op": "Add", "path": "manager", "value": [{"value": boss}]})
    assert person(bot, "ann").manager == "boss"
    await scim.patch(f"/Users/{ann}", {"op": "Remove", "path": manager})
    assert person(bot, "ann").manager is None

    group = await scim.add_group("Finance")
    await scim.patch(f"/Groups/{group}", {"op": "Add", "path": "members", "value": [{"value": ann}, {"value": boss}]})
    listed = await scim.request("GET", "/Groups", filter='displayName eq "Finance"', excludedAttributes="members")
    assert [(each["id"], "members" in each) for each in listed["Resources"]] == [(group, False)]
    by_value = {"op": "Remove", "path": "members", "value": [{"$ref": None, "value": ann}]}
    await scim.patch(
        f"/Groups/{group}", {"op": "remove", "path": f'members[value eq "{ann}"]'} if compliant else by_value
    )
    assert [each.id for each in bot.assistant.directory.holders(["finance"])] == ["boss"]

    await scim.patch(f"/Users/{ann}", {"op": "Replace", "path": "active", "value": False if compliant else "False"})
    assert person(bot, "ann").roles == set()
    assert (await scim.request("DELETE", f"/Users/{boss}")).status == 204
    assert (await scim.request("GET", f"/Users/{boss}")).status == 404
    assert not (await scim.request("GET", f"/Groups/{group}")).get("members")
    assert person(bot, "boss").disabled


async def test_pages_are_stable_and_filters_that_need_no_index_work(scim):
    keys = sorted([await scim.add(f"user{number}") for number in range(5)])
    pages = [await scim.request("GET", "/Users", startIndex=start, count=2) for start in (1, 3, 5)]
    assert [each["id"] for page in pages for each in page["Resources"]] == keys
    assert [(page["totalResults"], page["itemsPerPage"]) for page in pages] == [(5, 2), (5, 2), (5, 1)]
    either = await scim.request("GET", "/Users", filter='userName eq "user1" or userName eq "user2"')
    assert either["totalResults"] == 2


async def test_a_second_group_cannot_take_a_name_that_gives_a_role(scim):
    await scim.add_group("Finance")
    assert (await scim.request("POST", "/Groups", {"schemas": [GROUP], "displayName": "FINANCE"})).status == 409


async def test_groups_within_groups_give_their_roles_until_they_are_deleted(scim):
    ann = await scim.add("ann")
    inner = await scim.add_group("Payroll", ann)
    outer = await scim.add_group("Finance", inner)
    await scim.patch(f"/Groups/{inner}", {"op": "add", "path": "members", "value": [{"value": outer}]})
    assert "finance" in person(scim.bot, "ann").roles
    await scim.request("DELETE", f"/Groups/{outer}")
    assert person(scim.bot, "ann").roles == {"clerk"}


async def test_a_manager_may_be_named_by_address_and_arrive_later(scim):
    await scim.add("ann", work={"manager": {"value": "Boss@example.com"}})
    boss = await scim.add("boss", emails=[{"value": "boss@example.com"}])
    assert person(scim.bot, "ann").manager == "boss"
    await scim.request("DELETE", f"/Users/{boss}")
    await scim.add("newcomer", emails=[{"value": "boss@example.com"}])
    assert person(scim.bot, "ann").manager == "boss"
