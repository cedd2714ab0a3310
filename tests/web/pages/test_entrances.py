import pytest

from reachbot._store.protocol import StoreDownError
from reachbot._turn import intake
from tests.harness import running_bot
from tests.web.pages.visitors import config, tenant

pytestmark = pytest.mark.usefixtures("desk")
BROWSER = {"Accept": "text/html,*/*"}


async def test_a_browser_gets_a_page_at_any_address_and_a_program_gets_json(tmp_path, visitor):
    async with running_bot(tmp_path, config()) as bot:
        erin = await visitor(bot, "erin")
        for path, home in (("/", "/chat/acme"), ("/chat/", "/chat/acme"), ("/admin", "/admin/acme")):
            assert (await erin.get(path, headers=BROWSER)).url.path == home
        for path in ("/amdin", "/admin/acne", "/admin/acme/adit", "/chat/acme/x/y", "/chat/acme/messages"):
            page = await erin.get(path, headers=BROWSER)
            assert page.status in (404, 405) and "Back to the start" in page.body, path
            assert "default-src 'none'" in page.headers["Content-Security-Policy"]
        for path in ("/v1/acme/nope", "/hooks/acme/nope"):
            assert (await erin.get(path, headers=BROWSER)).content_type == "application/json"


async def test_the_first_page_names_no_tenant_to_a_stranger(tmp_path, visitor):
    async with running_bot(tmp_path, config(acme=tenant(), globex=tenant())) as bot:
        page = await (await visitor(bot)).get("/", headers={"Accept-Language": "zh-CN"})
        assert page.status == 200 and "你想去哪里" in page.body and "acme" not in page.body
        assert (await (await visitor(bot, "erin", "globex")).get("/")).url.path == "/chat/globex"


async def test_a_message_whose_fate_is_unknown_is_said_to_be_safe_to_send_again(tmp_path, visitor, monkeypatch):
    async def no_answer(*args, **options):
        raise StoreDownError("late")

    async with running_bot(tmp_path, config()) as bot:
        alice = await visitor(bot, "alice")
        monkeypatch.setattr(intake, "accept", no_answer)
        answer = await alice.say("close ticket T-1")
        assert answer.status == 503 and "may or may not have gone through" in answer.body
