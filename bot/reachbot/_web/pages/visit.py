"""Who is asking for a page, and whether they may. Every route of the pages is declared through `Routes`."""

import asyncio
import hmac
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias
from urllib.parse import parse_qsl, urlencode, urlsplit

from aiohttp import web

from reachbot._config.web import is_loopback
from reachbot._console.visibility import ConsoleViewer
from reachbot._observe.logs import security_log
from reachbot._turn.assistant import Assistant
from reachbot._turn.client import InboxClient
from reachbot._turn.personal import login_tokens
from reachbot._types.channel import UnavailableError
from reachbot._types.digest import digest
from reachbot._types.people import Person
from reachbot._types.phrases import plain
from reachbot._types.text import Language
from reachbot._web.errors import HttpError
from reachbot._web.pages.rendering import Renderer
from reachbot._web.site import SITE

Access: TypeAlias = Literal["anyone", "signed in", "chat", "console", "admin"]
Handler: TypeAlias = Callable[["Visit"], Awaitable[web.StreamResponse]]

RENDERER = web.AppKey("renderer", Renderer)
CSRF_HEADER = "X-Reach-Csrf"
_LANGUAGES: Mapping[str, Language] = {"en": "en", "zh": "zh"}
_YEAR = 365 * 86400
_MOST_FIELDS = 20


class PageError(Exception):
    def __init__(self, status: int, code: str) -> None:
        """The phrase `web.error_<code>` explains it."""
        super().__init__(code)
        self.status, self.code = status, code


@dataclass(slots=True)
class Visit:
    request: web.Request
    assistant: Assistant
    person: Person | None = None
    account: str = ""
    shut_out: bool = False
    """They are signed in, but have no role any more."""

    @property
    def me(self) -> Person:
        assert self.person, "the route is for people who have signed in"
        return self.person

    @property
    def channel(self) -> str | None:
        return login_tokens.web_channel(self.assistant)[0]

    @property
    def admin(self) -> bool:
        return self.person is not None and self.assistant.directory.is_admin(self.person)

    @property
    def reads_console(self) -> bool:
        return self.person is not None and self.assistant.directory.reads_console(self.person)

    @property
    def viewer(self) -> ConsoleViewer:
        return ConsoleViewer(self.assistant, self.me)

    @property
    def chat_url(self) -> str:
        return f"/chat/{self.assistant.name}"

    @property
    def console_url(self) -> str:
        return f"/admin/{self.assistant.name}"

    @property
    def home(self) -> str:
        return self.chat_url if self.channel else self.console_url

    @property
    def area(self) -> str:
        """The chat or the console, whichever this address is in."""
        return self.console_url if self.request.path.startswith("/admin/") else self.home

    @property
    def demo(self) -> bool:
        """A name that merely resolves to loopback does not count, nor does a proxy on this machine."""
        request = self.request
        if not request.app[SITE].demo or "Forwarded" in request.headers or "X-Forwarded-For" in request.headers:
            return False
        return is_loopback(request.remote) and is_loopback(re.sub(r":\d+$", "", request.host).strip("[]"))

    @property
    def language(self) -> Language:
        own = self.person.language if self.person else browser_language(self.request)
        asked = (self.request.query.get("lang", ""), self.cookie("language"), own or "")
        return next((_LANGUAGES[each] for each in asked if each in _LANGUAGES), self.assistant.settings.language)

    @property
    def csrf(self) -> str:
        return digest("csrf", self.cookie("session"))

    def cookie(self, name: str) -> str:
        return self.request.cookies.get(self._cookie_name(name), "")

    def set_cookie(self, response: web.StreamResponse, name: str, value: str, life: float) -> None:
        response.set_cookie(
            self._cookie_name(name), value, max_age=int(life), httponly=True, samesite="Lax", secure=self._secure
        )

    async def field(self, name: str) -> str:
        """The pages' forms are URL-encoded UTF-8, so no other parser is put before strangers."""
        body = (await self.request.read()).decode(errors="replace")
        try:
            return dict(parse_qsl(body, max_num_fields=_MOST_FIELDS)).get(name, "").strip()
        except ValueError:
            raise PageError(400, "bad_request") from None

    def query(self, name: str) -> str:
        return self.request.query.get(name, "").strip()

    def number(self, name: str) -> int | None:
        text = self.request.query.get(name, "")
        if text and not (text.isascii() and text.isdigit() and len(text) < 16):
            raise PageError(400, "bad_request")
        return int(text) if text else None

    def identify(self, account: str) -> Person:
        return self.assistant.directory.identify(InboxClient(self.assistant, self.channel or "", account).origin)

    def holder(self, found: login_tokens.LoginToken | None) -> Person | None:
        """By the config as it is now. Someone who was taken out of `users` does not live on as a stranger."""
        if found is None:
            return None
        listed = self.assistant.directory.people.get(found.person_id)
        if not (listed or self._still_a_member(found.account)):
            return None
        person = listed or self.identify(found.account)
        return person if person.id == found.person_id and person.roles else None

    async def recognise(self) -> None:
        self.assistant = self.request.app[SITE].assistant(self.assistant.name) or self.assistant
        found = await login_tokens.look_up(self.assistant, "sign-in", self.cookie("session"))
        self.person, self.account = self.holder(found), found.account if found else ""
        self.shut_out = found is not None and self.person is None

    async def require(self, access: Access) -> None:
        await self.recognise()
        writes = self.request.method == "POST"
        if writes and not self._from_own_page():
            raise PageError(403, "stale")
        if access == "anyone":
            return
        if self.person is None:
            raise PageError(401, "signed_out")
        if writes or CSRF_HEADER in self.request.headers:
            given = self.request.headers.get(CSRF_HEADER) or await self.field("csrf")
            if not hmac.compare_digest(given.encode(errors="replace"), self.csrf.encode()):
                raise PageError(403, "stale")
        if access == "chat" and not (self.channel and self.identify(self.account).id == self.person.id):
            raise PageError(404, "no_chat")
        if access in ("console", "admin") and not self.reads_console:
            security_log.warning("{} was refused the console of {}", self.person.id, self.assistant.name)
            raise PageError(403, "no_console")
        if access == "admin" and not self.admin:
            raise PageError(403, "read_only")

    def name_of(self, person_id: str | None) -> str:
        person = self.assistant.directory.people.get(person_id or "")
        return person.name if person else person_id or ""

    async def render(self, template: str, **values: object) -> str:
        zone = self.person.timezone if self.person else None
        renderer = self.request.app[RENDERER]
        return await asyncio.to_thread(renderer.render, template, self.language, zone, {"visit": self, **values})

    async def page(self, template: str, *, status: int = 200, **values: object) -> web.Response:
        response = web.Response(text=await self.render(template, **values), content_type="text/html", status=status)
        if "lang" in self.request.query:
            self.set_cookie(response, "language", self.language, _YEAR)
        return response

    @property
    def _secure(self) -> bool:
        public_url = self.assistant.config.server.public_url or ""
        return public_url.startswith("https:") or self.request.headers.get("X-Forwarded-Proto") == "https"

    def _still_a_member(self, account: str) -> bool:
        """Under another claim than `email` their address is not kept, so any domain will do."""
        oidc = login_tokens.web_channel(self.assistant)[1].oidc
        return oidc is not None and any(
            oidc.claim != "email" or account.endswith(f"@{domain.lower()}") for domain in oidc.member_domains
        )

    def _cookie_name(self, name: str) -> str:
        return f"{'__Host-' if self._secure else ''}reach.{self.assistant.name}.{name}"

    def _from_own_page(self) -> bool:
        """Signing in has no session to carry a token, so what the browser says of the request's source counts too."""
        headers = self.request.headers
        if source := headers.get("Sec-Fetch-Site"):
            return source == "same-origin"
        own = (self.request.host, urlsplit(self.assistant.config.server.public_url or "").netloc or None)
        return "Origin" not in headers or headers["Origin"].partition("://")[2] in own


def browser_language(request: web.Request) -> Language | None:
    return _LANGUAGES.get(request.headers.get("Accept-Language", "")[:2])


def redirect(location: str, **query: str) -> web.Response:
    return web.Response(status=303, headers={"Location": f"{location}?{urlencode(query)}" if query else location})


class Routes(list[web.RouteDef]):
    def __init__(self, prefix: str, access: Access) -> None:
        self._prefix, self._access = prefix, access

    def add(self, method: str, path: str, access: Access | None = None) -> Callable[[Handler], Handler]:
        def declare(handler: Handler) -> Handler:
            async def guarded(request: web.Request) -> web.StreamResponse:
                return await _serve(request, access or self._access, handler)

            self.append(web.route(method, self._prefix + path, guarded))
            return handler

        return declare


async def _serve(request: web.Request, access: Access, handler: Handler) -> web.StreamResponse:
    if not (assistant := request.app[SITE].assistant(request.match_info["tenant"])):
        raise web.HTTPNotFound(text="There is no such tenant.")
    visit = Visit(request, assistant)
    try:
        await visit.require(access)
        return await handler(visit)
    except PageError as error:
        return await refuse(visit, error)
    except UnavailableError:
        return await refuse(visit, PageError(503, "maybe_stored" if request.method == "POST" else "unavailable"))


async def refuse(visit: Visit, error: PageError) -> web.Response:
    request, message = visit.request, plain(f"web.error_{error.code}", visit.language)
    if CSRF_HEADER in request.headers:
        return HttpError(error.status, error.code, message).response
    if error.code == "signed_out":
        return redirect(f"{visit.area}/sign-in", next=request.raw_path if request.method == "GET" else visit.area)
    return await visit.page("error.html", status=error.status, message=message)
