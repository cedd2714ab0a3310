"""The sample company behind a real identity provider, the npm package `oidc-provider`, found through `NODE_PATH`."""

import asyncio
import shutil
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from reachbot._cli.sample import write_sample
from tests.harness import running_bot
from tests.servers.reach import free_port

SECRET = "a-client-secret"


def _node():
    node = shutil.which("node")
    if not node or subprocess.run([node, "-e", "require.resolve('oidc-provider')"], capture_output=True).returncode:
        pytest.skip("node finds no oidc-provider")
    return node


@asynccontextmanager
async def sample_with_provider(folder, secret=SECRET):
    """Everyone's address is verified but Bob's. The provider is on `localhost`, another site than the bot's."""
    node, port, config = _node(), free_port(), write_sample(folder)
    oidc = f"oidc: {{issuer: 'http://localhost:{port}', client_id: reach, client_secret: '{secret}'}}"
    config.write_text(config.read_text().replace("{type: web}", f"{{type: web, {oidc}}}"))
    async with running_bot(folder) as bot:
        command = [node, Path(__file__).with_suffix(".cjs"), str(port), f"{bot.url}/chat/acme/oidc/callback", secret]
        provider = await asyncio.create_subprocess_exec(*command, stdout=subprocess.PIPE)
        try:
            async for line in provider.stdout:
                if line == b"listening\n":
                    break
            yield bot
        finally:
            provider.kill()
            await provider.wait()
