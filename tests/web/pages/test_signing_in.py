import asyncio
import re
import sys

import pytest

from reachbot._audit.search import words
from tests.fakes.oidc import FakeProvider
from tests.fakes.slack import FakeSlack
from tests.harness import running_bot
from tests.web.pages.visitors import config, link_for, lose_reply, tenant

pytestmark = pytest.mark.usefixtures("desk")
ALICE = {"email": "alice@Example.com", "email_verified": True}
LINK = re.compile(r"/(?:chat|admin)/acme/link#[0-9a-f-]+")


async def signed_in(visitor):
    return (await visitor.get("/chat/acme", allow_redirects=False)).status == 200


async def test_a_link_survives_a_scanner_and_then_works_once_and_not_late(tmp_path, visitor):
    async with running_bot(tmp_path, config()) as bot:
        link, late = await link_for(bot.assistant, "alice"), await link_for(bot.assistant, "alice")
        scanner, *racers = [await visitor(bot) for _ in range(5)]
        assert (await scanner.get(link)).status == 200
        assert not await signed_in(scanner)

        answers = await asyncio.gather(*(each.follow(link) for each in racers))
        assert sorted(answer.status for answer in answers) == [200, 403, 403, 403]
        assert [entry.user for entry in await bot.audit("status:signed_in")] == ["alice"]

        bot.clock.ahead = 601
        for token in (late.partition("#")[2], "", "ff-" + "0" * 48, "王"):
            assert "has been used or has expired" in (await scanner.follow(f"/chat/acme/link#{token}")).body


async def test_a_session_ends_with_its_life_its_role_or_a_sign_out(tmp_path, visitor):
    async with running_bot(tmp_path, config(acme=tenant({"default_roles": ["support"]}))) as bot:
        alice, erin, leaver = [await visitor(bot, user) for user in ("alice", "erin", "erin")]
        assert [(await each.get("/admin/acme")).status for each in (alice, erin)] == [403, 200]

        cookies = {cookie.key: cookie.value for cookie in leaver.http.cookie_jar}
        await leaver.submit("/chat/acme/sign-out")
        leaver.http.cookie_jar.update_cookies(cookies)
        assert not await signed_in(leaver)

        await bot.edit('"roles": ["admin"]', '"roles": ["support"]')
        assert (await erin.get("/admin/acme")).status == 403
        await bot.edit('"name": "Alice Chen"', '"disabled": true')
        assert (await alice.say("help")).status == 401
        await bot.edit('"alice":', '"someone-else":')
        assert not await signed_in(alice)

        assert await signed_in(erin)
        bot.clock.ahead = 12 * 3600 + 1
        assert not await signed_in(erin)


async def test_a_post_needs_its_own_page_and_token(tmp_path, visitor):
    async with running_bot(tmp_path, config()) as bot:
        alice, erin = await visitor(bot, "alice"), await visitor(bot, "erin")
        for csrf in ("", erin.csrf, "王"):
            assert (await alice.submit("/chat/acme/sign-out", csrf=csrf)).status == 403
        path, token = (await link_for(bot.assistant, "erin")).split("#")
        for headers in ({"Origin": "https://elsewhere.example"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}):
            assert (await alice.request("POST", path, data={"token": token}, headers=headers)).status == 403
        assert "Alice Chen" in (await alice.get("/chat/acme")).body


async def test_behind_https_the_cookie_is_secure_and_bound_to_the_host(tmp_path, visitor):
    async with running_bot(tmp_path, config({"public_url": "https://reach.example.com"})) as bot:
        path, token = (await link_for(bot.assistant, "alice")).split("#")
        answer = await (await visitor(bot)).request("POST", path, data={"token": token}, allow_redirects=False)
    assert answer.headers["Set-Cookie"].startswith("__Host-")
    assert {"HttpOnly", "Secure", "SameSite=Lax", "Path=/"} <= set(answer.headers["Set-Cookie"].split("; "))


@pytest.mark.parametrize("demo", [True, False])
async def test_picking_a_person_works_only_in_the_demo_on_loopback(tmp_path, visitor, demo):
    async with running_bot(tmp_path, config(), demo=demo) as bot:
        guest = await visitor(bot)
        for headers in ({"Host": "reach.example.com"}, {"X-Forwarded-For": "192.0.2.1"}, {}):
            works = demo and not headers
            assert ("Erin Walsh" in (await guest.get("/chat/acme", headers=headers)).body) == works
            await guest.request("POST", "/chat/acme/demo", data={"user": "erin"}, headers=headers)
            assert bool(await bot.audit("status:signed_in")) == works


async def test_a_link_is_given_in_a_direct_chat_alone_and_no_admin_can_read_it(tmp_path, visitor):
    async with FakeSlack("webhook") as slack:
        acme = tenant()
        acme["channels"]["slack"] = slack.settings
        acme["users"]["alice"]["accounts"] = {"slack": slack.account("alice")}
        async with running_bot(tmp_path, config(acme=acme)) as bot:
            await slack.connect(f"{bot.url}/hooks/acme/slack")
            assert "direct chat" in (await slack.ask(slack.account("alice"), "login", group=True)).text
            assert "not given out" in (await bot.say("erin", "login")).text
            assert not await bot.audit("status:link_issued")

            link = LINK.search((await slack.ask(slack.account("alice"), "登录")).text)[0]
            turn = (await bot.audit("kind:turn"))[-1]
            assert "/link#***" in (await words(bot.assistant.store, turn)).replies[0]
            await lose_reply(bot.assistant, link)
            assert "/link#***" in (await (await visitor(bot, "erin")).get("/admin/acme/waiting")).body

            alice = await visitor(bot)
            assert "Alice Chen" in (await alice.follow(link)).body
            await alice.say("login")
            await alice.read_until("already signed in")


async def test_the_config_can_let_an_api_token_fetch_links(tmp_path, visitor):
    async with running_bot(tmp_path, config(acme=tenant({"links_from": ["api"]}))) as bot:
        link = LINK.search((await bot.say("erin", "sign in")).text)[0]
        assert "Erin Walsh" in (await (await visitor(bot)).follow(link)).body


async def test_reach_login_opens_the_console_of_a_tenant_with_no_web_chat(tmp_path, visitor):
    text = "tenants: {acme: {roles: {admin: {console: true}}, users: {erin: {roles: [admin]}}}}"
    async with running_bot(tmp_path, text) as bot:
        command = (sys.executable, "-m", "reachbot", "login", "--as", "erin")
        process = await asyncio.create_subprocess_exec(*command, cwd=tmp_path, stdout=asyncio.subprocess.PIPE)
        printed = (await process.communicate())[0].decode()
        assert printed.startswith("http://127.0.0.1:8080/admin/acme/link#")
        erin = await visitor(bot)
        assert "Overview" in (await erin.follow(LINK.search(printed)[0])).body
        assert (await erin.get("/chat/acme")).status == 404


@pytest.fixture
async def company(tmp_path):
    async with FakeProvider() as provider:
        web = {"default_roles": ["support"], "oidc": {**provider.settings, "member_domains": ["example.com"]}}
        async with running_bot(tmp_path, config(acme=tenant(web))) as bot:
            provider.redirect_uri, provider.person = f"{bot.url}/chat/acme/oidc/callback", ALICE
            yield bot, provider


async def test_the_provider_signs_in_listed_people_and_members_and_nobody_else(company, visitor):
    bot, provider = company

    async def arrive(person, onward="/chat/acme"):
        provider.person = person
        return await (await visitor(bot)).get("/chat/acme/oidc", params={"next": onward})

    assert 'href="/chat/acme/oidc?next=%2Fadmin%2Facme"' in (await (await visitor(bot)).get("/admin/acme")).body
    assert "Alice Chen" in (await arrive(ALICE)).body
    assert (await arrive(ALICE, "/chat/acme?lang=zh")).url.query == {"lang": "zh"}
    assert (await arrive(ALICE, f"{provider.url}/keys")).url.path == "/chat/acme"
    assert (await arrive({**ALICE, "email": "new@example.com"})).status == 200
    assert (await arrive({**ALICE, "email": "new@elsewhere.example"})).status == 403
    assert (await arrive({**ALICE, "email": "erin"})).status == 403
    assert (await arrive(None)).status == 403
    provider.thin_tokens = True
    assert "Alice Chen" in (await arrive(ALICE)).body

    await bot.edit('"name": "Erin Walsh"', '"email": "alice@example.com"')
    assert (await arrive(ALICE)).status == 403
    await bot.edit('"member_domains"', '"claim": "preferred_username", "member_domains"')
    assert "Console" in (await arrive({"preferred_username": "erin"})).body


async def test_a_token_that_is_wrong_in_any_way_signs_nobody_in(company, visitor):
    bot, provider = company
    guest = await visitor(bot)
    faults = ({"iss": "other"}, {"aud": "other"}, {"nonce": "other"}, {"exp": 1}, {"email_verified": False})
    for provider.overrides in faults:
        assert (await guest.get("/chat/acme/oidc")).status == 502, provider.overrides
    provider.overrides, provider.signing_key = {}, provider.new_key()
    assert (await guest.get("/chat/acme/oidc")).status == 502
    assert not await signed_in(guest)


async def test_only_the_browser_that_set_out_can_come_back_from_the_provider(company, visitor):
    bot, _ = company
    own, other = await visitor(bot), await visitor(bot)
    await other.get("/chat/acme/oidc", allow_redirects=False)
    outward = await own.get("/chat/acme/oidc", allow_redirects=False)
    async with own.http.get(outward.headers["Location"], allow_redirects=False) as answer:
        back = answer.headers["Location"].removeprefix(bot.url)
    assert [(await each.get(back)).status for each in (other, await visitor(bot), own, own)] == [403, 403, 200, 403]


@pytest.mark.parametrize("domains", ['["ample.com"]', "[]"])
async def test_a_member_is_signed_out_with_their_domain(company, visitor, domains):
    bot, provider = company
    alice, member = await visitor(bot), await visitor(bot)
    await alice.get("/chat/acme/oidc")
    provider.person = {**ALICE, "email": "new@example.com"}
    await member.get("/chat/acme/oidc")
    assert await signed_in(member)
    await bot.edit('["example.com"]', domains)
    assert (await signed_in(alice), await signed_in(member)) == (True, False)


async def test_a_garbled_form_or_host_is_refused(company, visitor):
    guest = await visitor(company[0])
    for kind, body in (
        ("multipart/form-data; boundary=a", b"--a\r\nno header\r\n\r\nx\r\n--a--\r\n"),
        ("application/x-www-form-urlencoded; charset=none", b"token=\xff"),
        ("application/x-www-form-urlencoded", b"a=1&" * 1000),
    ):
        answer = await guest.request("POST", "/chat/acme/link", data=body, headers={"Content-Type": kind})
        assert answer.status in (400, 403), kind
    assert (await guest.get("/chat/acme/oidc", headers={"Host": "a:b"}, allow_redirects=False)).status == 400
