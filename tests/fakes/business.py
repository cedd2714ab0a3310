"""A company's web services on loopback, and the YAML in the docs that calls them."""

import asyncio
import base64
import inspect
import json
import re
import socket
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qs, unquote_plus

from aiohttp import web

DOCS = Path(__file__).parents[2] / "docs"


def recipe(page, heading, url=None):
    """The first YAML under a heading, with `url` for each host under example.com and a value for each secret."""
    section = re.split(rf"(?m)^#+ {re.escape(heading)}$", (DOCS / page).read_text("utf-8"))[1]
    text = re.search(r"(?s)```yaml\n(.*?)```", section)[1]
    text = re.sub(r"\$\{(\w+_(?:TOKEN|KEY|SECRET|PASSWORD))\}", lambda match: match[1].lower(), text)
    return re.sub(r"https://\w+\.example\.com", url, text) if url else text


@contextmanager
def closed_port():
    """Bound but not listening, so it refuses connections and nobody else can take it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


async def eventually(condition):
    async with asyncio.timeout(60):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


@dataclass
class Seen:
    method: str
    target: str
    """The path and query as they were sent."""
    headers: object
    query: object
    body: bytes
    form: dict
    request: web.Request

    @property
    def json(self):
        assert re.fullmatch(r"application/([\w.-]+\+)?json(;.*)?", self.headers["Content-Type"])
        return json.loads(self.body)


def status(code, body=None, **headers):
    return lambda _: web.json_response(body, status=code, headers=headers)


def raw(body, content_type="application/json", **headers):
    return lambda _: web.Response(body=body, headers={"Content-Type": content_type, **headers})


def drop(seen):
    """Read the request, then close the connection without a word."""
    seen.request.transport.close()
    return web.Response()


async def hang(_):
    await asyncio.Event().wait()


class Business:
    """`on(path, *answers)` serves the answers in turn, and the last from then on. Each is JSON or a function."""

    def __init__(self):
        self.seen = []
        self._answers = {}

    def on(self, path, *answers):
        self._answers[path] = list(answers)

    def at(self, path):
        return [seen for seen in self.seen if seen.request.path == path]

    @asynccontextmanager
    async def serving(self, tls=None):
        app = web.Application(client_max_size=32 * 2**20)
        app.router.add_route("*", "/{path:(?s:.*)}", self._handle)
        runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1, access_log=None)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        self.port = runner.addresses[0][1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        try:
            yield self
        finally:
            await runner.cleanup()

    async def _handle(self, request):
        form = {}
        for name, value in (await request.post()).items():
            if isinstance(value, web.FileField):
                with value.file as file:
                    value = (value.filename, value.content_type, file.read().decode(errors="surrogateescape"))
            form[name] = value
        body = await request.read()
        self.seen.append(
            seen := Seen(request.method, request.raw_path, request.headers, request.query, body, form, request)
        )
        answers = self._answers.get(request.path) or self._answers.get("*") or [status(404)]
        answer = answers.pop(0) if len(answers) > 1 else answers[0]
        answer = answer(seen) if callable(answer) else answer
        answer = await answer if inspect.isawaitable(answer) else answer
        return answer if isinstance(answer, web.StreamResponse) else web.json_response(answer)


class Issuer:
    """An OAuth2 token endpoint for the client `bot`. Only its newest token is valid."""

    def __init__(self, secret, expires_in=3600):
        self.tokens, self.scope = [], None
        self._secret, self._expires_in = secret, expires_in

    def __call__(self, seen):
        form = {name: value for name, (value,) in parse_qs(seen.body.decode()).items()}
        client = (form.get("client_id"), form.get("client_secret"))
        if header := seen.headers.get("Authorization"):
            client = tuple(map(unquote_plus, base64.b64decode(header.removeprefix("Basic ")).decode().split(":")))
        if seen.method != "POST" or form.get("grant_type") != "client_credentials":
            return web.json_response({"error": "unsupported_grant_type"}, status=400)
        if client != ("bot", self._secret):
            return web.json_response({"error": "invalid_client"}, status=401)
        self.scope = form.get("scope")
        self.tokens.append(f"issued-token-{len(self.tokens)}")
        return {"access_token": self.tokens[-1], "token_type": "Bearer", "expires_in": self._expires_in}

    def revoke(self):
        self.tokens.append("never-issued")

    def guarding(self, answer):
        def guarded(seen):
            if seen.headers.get("Authorization") != f"Bearer {self.tokens[-1]}":
                return web.json_response({"error": "invalid_token"}, status=401)
            return answer(seen) if callable(answer) else answer

        return guarded
