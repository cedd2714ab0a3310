import pytest
from aiohttp import web

from reachbot._directory.sync import SyncError, sync_status
from reachbot._runtime.directory_sync import sync_now
from tests.directory.company import Provider, company, person
from tests.fakes.feishu_company import FakeFeishuCompany
from tests.fakes.slack import FakeSlack
from tests.harness import running_bot, until


async def sync(bot):
    return await sync_now(bot.runtime.tenants["acme"].version, force=False)


async def first_sync(bot):
    async def tried():
        return (status := await sync_status(bot.assistant.store)).tried and status

    return await until(tried)


@pytest.fixture
async def slack():
    async with FakeSlack() as slack:
        yield slack


@pytest.fixture
async def feishu():
    async with FakeFeishuCompany() as feishu:
        yield feishu


async def test_slack_s_members_and_groups_are_the_directory(tmp_path, slack):
    accounts = [slack.hire(f"p{number}") for number in range(45)]
    slack.hire("robot", is_bot=True), slack.hire("guest", is_restricted=True), slack.hire("new", is_invited_user=True)
    slack.user_groups["Finance"] = accounts[-1:]
    channels = {"slack": slack.settings | {"default_roles": ["clerk"]}}
    async with running_bot(tmp_path, company(tmp_path, {"slack": {"channel": "slack"}}, channels=channels)) as bot:
        await slack.connect(f"{bot.url}/hooks/acme/slack")
        await first_sync(bot)
        last = person(bot, "p44@example.com")
        assert (last.name, last.roles, last.accounts) == ("P44", {"clerk", "finance"}, {"slack": accounts[-1]})
        assert len(bot.assistant.directory.people) == 46

        await slack.deactivate(accounts[0])
        assert "is open" not in (await slack.ask(accounts[0], "show bill B-1")).text
        assert "is open" in (await slack.ask(accounts[1], "show bill B-1")).text

        def busy_once():
            del slack.answers["users.list"]
            return web.json_response({"ok": False, "error": "ratelimited"}, status=429, headers={"Retry-After": "0"})

        slack.answers["users.list"] = busy_once
        assert await sync(bot) == []
        slack.answers["usergroups.list"] = lambda: web.json_response({"ok": False, "error": "internal_error"})
        with pytest.raises(SyncError, match="internal_error"):
            await sync(bot)
        assert "finance" in person(bot, "p44@example.com").roles


async def test_an_account_links_itself_only_by_a_member_s_verified_and_unshared_address(tmp_path, slack):
    async with running_bot(tmp_path, company(tmp_path, channels={"slack": slack.settings})) as bot:
        await slack.connect(f"{bot.url}/hooks/acme/slack")
        await first_sync(bot)
        scim = Provider(bot)
        for name in ("ann", "guest", "outsider", "unconfirmed", "twin", "Twin2"):
            await scim.add(name, emails=[{"value": f"{name.rstrip('2')}@example.com", "type": "work"}])
        accounts = [slack.hire("ann"), slack.hire("guest", is_restricted=True), slack.hire("twin")]
        accounts += [slack.hire("unconfirmed", is_email_confirmed=False), slack.hire("again", "ann@example.com")]
        answers = [await slack.ask(account, "show bill B-1") for account in accounts]
        await slack.say(slack.hire("outsider"), "show bill B-1", outsider=True)
        assert ["is open" in each.text for each in answers] == [True, False, False, False, False]
        assert [(each.user, each.detail) for each in await bot.audit("status:account_linked")] == [
            ("ann", {"account": accounts[0]})
        ]


async def test_someone_who_never_wrote_is_linked_by_the_sync_and_stays_shut_out_after_leaving(tmp_path, slack):
    channels = {"slack": slack.settings | {"default_roles": ["clerk"]}}
    async with running_bot(tmp_path, company(tmp_path, channels=channels)) as bot:
        await slack.connect(f"{bot.url}/hooks/acme/slack")
        scim, account = Provider(bot), slack.hire("ann")
        key = await scim.add("ann@example.com")
        assert await until(lambda: person(bot, "ann@example.com").accounts) == {"slack": account}
        await scim.request("DELETE", f"/Users/{key}")
        await scim.add("ann@example.com")
        await sync(bot)
        assert "is open" not in (await slack.ask(account, "show bill B-1")).text
        assert person(bot, "ann@example.com~2").accounts == {}


@pytest.mark.parametrize("has_directory", [False, True])
async def test_a_listed_user_is_linked_only_if_the_config_has_a_directory(tmp_path, slack, has_directory):
    users = {"ann": {"email": "ann@example.com", "roles": ["clerk"]}}
    more = {} if has_directory else {"directory": None}
    async with running_bot(
        tmp_path, company(tmp_path, {}, users=users, channels={"slack": slack.settings}, **more)
    ) as bot:
        await slack.connect(f"{bot.url}/hooks/acme/slack")
        assert ("is open" in (await slack.ask(slack.hire("ann"), "show bill B-1")).text) == has_directory
        await bot.edit("ann@example.com", "another.ann@example.com")
        assert person(bot, "ann").accounts == {}


def feishu_company(folder, feishu):
    source = {"feishu": {"channel": "feishu"}, "attributes": {"team": "department"}}
    return company(folder, source, channels={"feishu": feishu.settings})


@pytest.mark.slow
async def test_feishu_s_departments_groups_and_leaders_are_the_directory(tmp_path, feishu):
    chief = feishu.hire("chief")
    finance = feishu.add_department("Finance", leader=chief)
    payroll = feishu.add_department("薪酬组", finance, leader=feishu.account("p0"))
    staff = [feishu.hire(f"p{number}", payroll) for number in range(60)]
    feishu.people[staff[59]]["leader_user_id"] = staff[1]
    feishu.groups["Board"] = [chief]
    async with running_bot(tmp_path, feishu_company(tmp_path, feishu)) as bot:
        await feishu.connect(f"{bot.url}/hooks/acme/feishu")
        await first_sync(bot)
        people = [person(bot, f"{name}@example.com") for name in ("p59", "p1", "p0", "chief")]
        assert [each.manager for each in people] == [*(each.id for each in people[1:]), None]
        assert (people[0].roles, people[0].attributes) == ({"clerk", "finance"}, {"team": "薪酬组"})
        assert people[3].roles == {"clerk", "director"}

        await feishu.dismiss(staff[5])
        assert person(bot, "p5@example.com").disabled
        feishu.people[staff[6]]["status"]["is_frozen"] = True
        feishu.contact_range = {finance, chief}
        assert [(each.after.id, each.status) for each in await sync(bot) if each.leaves] == [("p6@example.com", "left")]

        feishu.contact_range = {chief}
        with pytest.raises(SyncError, match="58 of 59"):
            await sync(bot)
        feishu.scopes.remove("contact:user.employee:readonly")
        with pytest.raises(SyncError, match="to see who has left"):
            await sync(bot)
        assert person(bot, "p1@example.com").roles


@pytest.mark.slow
async def test_a_feishu_account_links_itself(tmp_path, feishu):
    async with running_bot(tmp_path, company(tmp_path, channels={"feishu": feishu.settings})) as bot:
        await feishu.connect(f"{bot.url}/hooks/acme/feishu")
        await first_sync(bot)
        await Provider(bot).add("ann@example.com")
        assert "is open" not in (await feishu.ask(feishu.account("nobody"), "show bill B-1")).text
        assert "is open" in (await feishu.ask(feishu.hire("ann"), "show bill B-1")).text
