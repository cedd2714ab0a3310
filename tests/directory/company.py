"""A company whose people come from a directory, and an identity provider's side of SCIM."""

import json

from tests.automation.company import DOMAIN
from tests.harness import Answer

SCIM_TOKEN = "the-provider-s-token"
USER = "urn:ietf:params:scim:schemas:core:2.0:User"
GROUP = "urn:ietf:params:scim:schemas:core:2.0:Group"
ENTERPRISE = "urn:ietf:params:scim:schemas:extension:enterprise:2.0:User"
GROUPS = {"*": ["clerk"], "Finance": ["finance"], "Board": ["director"]}


def company(folder, source=None, *, users=(), channels=(), store="sqlite:///reach.db", **more):
    """The config's text. The source is SCIM unless another is given."""
    (folder / "domains").mkdir(exist_ok=True)
    (folder / "domains" / "shop.py").write_text(DOMAIN)
    tenant = {
        "channels": {"api": {"type": "api", "token": "test-api-token", "approvals": True}, **dict(channels)},
        "domains": {"shop": {}},
        "roles": {
            "clerk": {"allow": ["shop.*"]},
            "finance": {},
            "director": {},
            "admin": {"allow": ["*"], "console": True},
        },
        "users": users if isinstance(users, str) else {"erin": {"name": "Erin", "roles": ["admin"]}, **dict(users)},
        "directory": {"groups": GROUPS, **({"scim": {"token": SCIM_TOKEN}} if source is None else source)},
        **more,
    }
    config = {"domain_paths": ["domains"], "server": {"grace": 0.1}, "store": store, "tenants": {"acme": tenant}}
    return json.dumps(config, indent=1)


def person(bot, key):
    return bot.assistant.directory.people.get(key)


class Provider:
    def __init__(self, bot, token=SCIM_TOKEN):
        self.bot, self.url = bot, f"{bot.url}/scim/v2/acme"
        self.headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/scim+json; charset=utf-8"}

    async def request(self, method, path, body=None, **params):
        data = body if isinstance(body, bytes | None) else json.dumps(body)
        async with self.bot.http.request(
            method, self.url + path, data=data, params=params, headers=self.headers
        ) as got:
            assert got.status == 204 or got.content_type == "application/scim+json"
            return Answer(got.status, json.loads(await got.read() or "{}"))

    async def add(self, name, *, work=None, **more):
        body = {"schemas": [USER, ENTERPRISE], "userName": name, "active": True, ENTERPRISE: work or {}, **more}
        made = await self.request("POST", "/Users", body)
        assert made.status == 201, made
        return made["id"]

    async def add_group(self, name, *members):
        body = {"schemas": [GROUP], "displayName": name, "members": [{"value": each} for each in members]}
        made = await self.request("POST", "/Groups", body)
        assert made.status == 201, made
        return made["id"]

    async def patch(self, path, *operations):
        body = {"schemas": ["urn:ietf:params:scim:api:messages:2.0:PatchOp"], "Operations": operations}
        done = await self.request("PATCH", path, body)
        assert done.status in (200, 204), done

    async def set(self, key, path, value):
        await self.patch(f"/Users/{key}", {"op": "replace", "path": path, "value": value})
