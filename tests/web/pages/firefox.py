"""An ordinary Firefox over WebDriver BiDi. Playwright needs commands that its ESR release does not have."""

import asyncio
import json
import re
import shutil
from contextlib import asynccontextmanager

import aiohttp
import pytest

from tests.harness import until

ENTER = "\ue007"


class Tab:
    def __init__(self, socket):
        self._socket, self._context, self.errors = socket, None, []

    async def start(self):
        await self._send("session.new", capabilities={})
        await self._send("session.subscribe", events=["log.entryAdded"])
        self._context = (await self._send("browsingContext.create", type="tab"))["context"]

    async def goto(self, url):
        await self._send("browsingContext.navigate", context=self._context, url=url, wait="complete")

    async def evaluate(self, script):
        """Its result as BiDi writes it, or nothing if it throws or its page is left meanwhile."""
        options = {"expression": script, "target": {"context": self._context}, "awaitPromise": True}
        return (await self._send("script.evaluate", may_fail=True, **options)).get("result", {})

    async def find(self, selector, text=""):
        """Wait for a visible element that holds the text, on a page that has loaded."""
        script = f"""document.readyState == "complete" && [...document.querySelectorAll({json.dumps(selector)})]
            .find(each => each.checkVisibility() && each.innerText.includes({json.dumps(text)}))"""

        async def found():
            await asyncio.sleep(0.1)
            return (await self.evaluate(script)).get("sharedId")

        try:
            return await until(found, timeout=60)
        except TimeoutError:
            pytest.fail(f"no {selector} with {text!r} in {await self.evaluate('location + document.body.innerText')}")

    async def click(self, selector, text=""):
        origin = {"type": "element", "element": {"sharedId": await self.find(selector, text)}}
        presses = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        await self._act("pointer", [{"type": "pointerMove", "x": 0, "y": 0, "origin": origin}, *presses])

    async def type(self, selector, keys):
        await self.click(selector)
        await self._act("key", [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")])

    async def _act(self, device, actions):
        actions = [{"type": device, "id": device, "actions": actions}]
        await self._send("input.performActions", context=self._context, actions=actions)

    async def _send(self, method, may_fail=False, **params):
        await self._socket.send_json({"id": 1, "method": method, "params": params})
        while (message := await self._socket.receive_json())["type"] == "event":
            if message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        assert may_fail or message["type"] == "success", message
        return message.get("result", {})


@asynccontextmanager
async def firefox_tab(profile):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("there is no firefox on PATH")
    (profile / "user.js").write_text('user_pref("network.dns.disabled", true);\n')  # It calls home otherwise.
    command = [program, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
    with (log := profile / "output").open("w") as output:
        firefox = await asyncio.create_subprocess_exec(*command, stdout=output, stderr=output)
    try:
        address = await until(lambda: re.search(r"listening on (ws://\S+)\n", log.read_text()), timeout=90)
        async with aiohttp.ClientSession() as http, http.ws_connect(f"{address[1]}/session") as socket:
            await (tab := Tab(socket)).start()
            yield tab
    finally:
        firefox.kill()
        await firefox.wait()
