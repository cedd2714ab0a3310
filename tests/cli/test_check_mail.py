import asyncio
import json

import yaml

from tests.fakes.smtp import FakeSmtp


async def test_the_mail_server_gets_a_token_from_the_tenants_credentials(reach, sample):
    async with FakeSmtp(sample.parent) as server:
        server.tokens = ["mail-token"]
        config = yaml.safe_load(sample.read_text())
        acme = config["tenants"]["acme"]
        acme["credentials"] = {"m365": {"type": "bearer", "token": "mail-token"}}
        acme["domains"]["reports"] = {"smtp": {**server.settings, "password": None, "credential": "m365"}}
        sample.write_text(yaml.safe_dump(config))
        done = await asyncio.to_thread(reach, "check", "--live", "--json")
    assert json.loads(done.stdout)["errors"] == []
