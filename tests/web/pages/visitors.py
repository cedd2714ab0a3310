"""People who use the pages over plain HTTP, and the help desk that they work at."""

import html
import json
import re
import secrets

import aiohttp

from reachbot._calls.replies.notifier import OutboxItem
from reachbot._calls.replies.undelivered import Undelivered, keep
from reachbot._store.protocol import Commit
from reachbot._turn.personal.login_tokens import new_link
from reachbot._types.messages import Chat
from reachbot._types.origin import Origin
from tests.harness import TOKEN


def tenant(web=(), **more):
    channels = {"api": {"type": "api", "token": TOKEN}}
    return {
        "channels": channels if web is None else {**channels, "web": {"type": "web", **dict(web)}},
        "domains": {"tickets": {}},
        "roles": {"support": {"allow": ["tickets.*"]}, "admin": {"allow": ["*"], "console": True}},
        "users": {
            "alice": {"name": "Alice Chen", "email": "Alice@example.com", "roles": ["support"]},
            "erin": {"name": "Erin Walsh", "roles": ["admin"]},
        },
        **more,
    }


def company(**more):
    """With an auditor, and two who can approve."""
    own = tenant(**more)
    own["roles"] |= {"auditor": {"console": "read"}, "finance": {"allow": ["tickets.get"]}}
    own["users"] |= {
        "audrey": {"name": "Audrey Lin", "roles": ["auditor"]},
        "carol": {"name": "Carol Diaz", "roles": ["finance"], "attributes": {"team": "Payables"}},
        "dave": {"name": "Dave Okafor", "roles": ["finance"]},
    }
    own["users"]["alice"]["aliases"] = ["陈经理"]
    own["channels"]["api"]["approvals"] = True
    return own


def config(server=(), **tenants):
    server = {"grace": 0.1, **dict(server)}
    return json.dumps({"domain_paths": ["domains"], "server": server, "tenants": tenants or {"acme": tenant()}})


async def link_for(assistant, user):
    """Its path and fragment."""
    commit = Commit()
    link = new_link(assistant, commit, assistant.directory.people[user], by="test")
    await assistant.store.commit(commit)
    return "/" + link.split("/", 3)[3]


async def lose_reply(assistant, text):
    to, commit = Origin(channel="slack", chat=Chat(id="C1")), Commit()
    delivery = OutboxItem(id=secrets.token_hex(16), to=to, trace_id="lost", language="en", since=1e9, text=text)
    keep(assistant, commit, Undelivered(delivery=delivery, reason="channel_not_found"))
    await assistant.store.commit(commit)
    return delivery.id


def words_of(page):
    """What a page says, on one line."""
    main = re.sub(r"(?s)<(select|datalist).*?</\1>", "", page.body.partition("<main")[2].partition(">")[2])
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", main)).split())


class Visitor:
    def __init__(self, url):
        self.url, self.csrf = url, ""
        self.http = aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True))

    async def request(self, method, path, **options):
        """The response, with its text as `.body`."""
        async with self.http.request(method, self.url + path, **options) as response:
            response.body = await response.text()
        if found := re.search(r'name="csrf" value="(\w+)"', response.body):
            self.csrf = found[1]
        return response

    async def get(self, path, **options):
        return await self.request("GET", path, **options)

    async def submit(self, path, **fields):
        return await self.request("POST", path, data={"csrf": self.csrf, **fields})

    async def follow(self, link):
        path, token = link.split("#")
        return await self.submit(path, token=token)

    async def fetch(self, path, body=None):
        """As the chat's script does."""
        return await self.request("POST" if body else "GET", path, json=body, headers={"X-Reach-Csrf": self.csrf})

    async def say(self, text, message_id=None):
        return await self.fetch("/chat/acme/messages", {"id": message_id or secrets.token_hex(16), "text": text})

    async def read_until(self, words):
        shown, cursor = "", 0
        while words not in shown:
            answer = json.loads((await self.fetch(f"/chat/acme/letters?after={cursor}")).body)
            shown, cursor = shown + answer["html"], answer["cursor"]
        return shown

    async def read(self, path):
        page = await self.get(f"/admin/acme{path}")
        assert page.status == 200, page.body
        return words_of(page)
