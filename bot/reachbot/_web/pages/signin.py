"""The ways in, and the way out."""

import asyncio
import hmac
import secrets
from importlib import import_module
from urllib.parse import quote, unquote

from aiohttp import web

from reachbot._audit.entries import Entry, audit
from reachbot._config.web import Oidc
from reachbot._observe.logs import security_log
from reachbot._store.protocol import Commit
from reachbot._turn.personal import login_tokens
from reachbot._types.people import Person
from reachbot._web.pages.visit import PageError, Routes, Visit, redirect

_TIME_AT_PROVIDER = 900

routes = Routes("/{area:chat|admin}/{tenant}", "anyone")


@routes.add("GET", "/sign-in")
async def ways_in(visit: Visit) -> web.Response:
    people = [each for each in visit.assistant.directory.people.values() if each.roles] if visit.demo else []
    settings = login_tokens.web_channel(visit.assistant)[1]
    onward = _own_page(visit, visit.request.query.get("next", ""))
    response = await visit.page("sign_in.html", people=people, settings=settings, next=onward)
    # A link is asked for elsewhere, and does not know where they were going.
    visit.set_cookie(response, "next", quote(onward, safe=""), _TIME_AT_PROVIDER)
    return response


@routes.add("GET", "/link")
async def offer_link(visit: Visit) -> web.Response:
    return await visit.page("link.html")


@routes.add("POST", "/link")
async def use_link(visit: Visit) -> web.Response:
    found = await login_tokens.look_up(visit.assistant, "link", await visit.field("token"), use_up=True)
    if not (person := visit.holder(found)):
        security_log.warning("a sign-in link for {} was refused", visit.assistant.name)
        raise PageError(403, "no_role" if found else "link")
    return await _sign_in(visit, person, person.id, "link", _onward(visit, person, unquote(visit.cookie("next"))))


@routes.add("POST", "/demo")
async def become(visit: Visit) -> web.Response:
    person = visit.assistant.directory.people.get(await visit.field("user"))
    if not (visit.demo and person and person.roles):
        raise PageError(404, "not_found")
    return await _sign_in(visit, person, person.id, "demo", _onward(visit, person, await visit.field("next")))


@routes.add("GET", "/oidc")
async def to_provider(visit: Visit) -> web.Response:
    """The attempt lives in a cookie, so that a stranger's request stores nothing."""
    settings, secret = await _provider_settings(visit), secrets.token_hex(32)
    from reachbot._web.pages.oidc import Attempt

    response = redirect(await Attempt(settings, secret, _callback_url(visit)).start())
    onward = _own_page(visit, visit.request.query.get("next", ""))
    visit.set_cookie(response, "oidc", f"{secret}.{quote(onward, safe='')}", _TIME_AT_PROVIDER)
    return response


@routes.add("GET", "/oidc/callback")
async def from_provider(visit: Visit) -> web.Response:
    settings, query = await _provider_settings(visit), visit.request.query
    from reachbot._web.pages.oidc import Attempt

    secret, _, onward = visit.cookie("oidc").partition(".")
    attempt = Attempt(settings, secret, _callback_url(visit))
    if not (secret and hmac.compare_digest(query.get("state", "").encode(errors="replace"), attempt.state.encode())):
        raise PageError(403, "attempt")
    if "code" not in query:
        security_log.warning("the identity provider signed nobody in: {!r}", query.get("error", "")[:100])
        raise PageError(403, "declined")
    name, email = await attempt.finish(query["code"])
    person, account = person_named(visit, settings, name, email)
    response = await _sign_in(visit, person, account, "oidc", _own_page(visit, unquote(onward)))
    visit.set_cookie(response, "oidc", "", 0)
    return response


@routes.add("POST", "/sign-out", "signed in")
async def sign_out(visit: Visit) -> web.Response:
    await login_tokens.look_up(visit.assistant, "sign-in", visit.cookie("session"), use_up=True)
    response = redirect(f"{visit.area}/sign-in")
    visit.set_cookie(response, "session", "", 0)
    return response


async def _sign_in(visit: Visit, person: Person, account: str, way: str, onward: str) -> web.Response:
    assistant, commit, life = visit.assistant, Commit(), login_tokens.web_channel(visit.assistant)[1].session_life
    await login_tokens.look_up(assistant, "sign-in", visit.cookie("session"), use_up=True)
    token = login_tokens.issue(assistant, commit, "sign-in", person.id, account, life)
    audit(commit, Entry(kind="security", status="signed_in", user=person.id, channel=visit.channel, code=way))
    await assistant.store.commit(commit)
    response = redirect(onward)
    visit.set_cookie(response, "session", token, life)
    if visit.cookie("next"):
        visit.set_cookie(response, "next", "", 0)
    return response


def person_named(visit: Visit, settings: Oidc, name: str, email: str) -> tuple[Person, str]:
    """Who the provider means, and their account. An address that two users share names neither."""
    directory, people = visit.assistant.directory, visit.assistant.directory.people
    owners = directory.with_email(name) if settings.claim == "email" else []
    account = owners[0].id if owners else directory.id_of(name)
    person = visit.identify(account)
    if person.id in people:
        vouched = len(owners) == 1 if settings.claim == "email" else directory.goes_by(person, name)
    else:
        vouched = email.rpartition("@")[2] in map(str.lower, settings.member_domains)
    if not (vouched and person.roles):
        security_log.warning("{!r} has no role in {}, or is more than one user", name, visit.assistant.name)
        raise PageError(403, "no_role")
    return person, account


async def _provider_settings(visit: Visit) -> Oidc:
    if not (settings := login_tokens.web_channel(visit.assistant)[1].oidc):
        raise PageError(404, "not_found")
    # authlib is slow to import, and the loop must not wait for it.
    await asyncio.to_thread(import_module, f"{__package__}.oidc")
    return settings


def _callback_url(visit: Visit) -> str:
    try:
        site = visit.assistant.config.server.public_url or str(visit.request.url.origin())
    except ValueError:
        raise PageError(400, "bad_request") from None
    return f"{site.rstrip('/')}{visit.chat_url}/oidc/callback"


def _onward(visit: Visit, person: Person, path: str) -> str:
    return _own_page(visit, path) if visit.assistant.directory.reads_console(person) else visit.home


def _own_page(visit: Visit, path: str) -> str:
    """Where to go after signing in: never to another site."""
    own = path.partition("?")[0].split("/")[:3] in (visit.chat_url.split("/"), visit.console_url.split("/"))
    return (
        path if own and path.isascii() and path.isprintable() and ".." not in path and len(path) < 1000 else visit.area
    )
