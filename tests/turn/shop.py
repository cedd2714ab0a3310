"""A small company for tests of the model loop and of memory. Its tools record what they ran."""

import asyncio
import json
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

from reachbot import BackendError, Domain, ToolError
from reachbot._memory.session import Session
from reachbot._turn import intake
from reachbot._turn.client import InboxClient
from reachbot._types.messages import Chat, Message
from tests.fakes.model import FakeModel
from tests.harness import TOKEN, running_bot, until

Parcel = Annotated[str, Field(pattern=r"^PK-\d+$")]


@dataclass
class Backend:
    ran: list = field(default_factory=list)
    notes: dict = field(default_factory=dict)
    barrier: asyncio.Barrier | None = None


@asynccontextmanager
async def backend(settings):
    yield Backend()


domain = Domain("shop", lifespan=backend)


@domain.tool(
    action="query",
    examples=["where is parcel PK-1", "where is PK-1", "track PK-1", "has PK-1 arrived", "包裹 PK-1 到哪了"],
    reply="{{ args.parcel }} is in {{ result.place }}.",
    retries=0,
)
async def track(ctx, parcel: Parcel) -> dict:
    """Where a parcel is."""
    ctx.resources.ran.append(("track", parcel))
    if ctx.resources.barrier:
        await ctx.resources.barrier.wait()
    if parcel == "PK-404":
        raise ToolError("NOT_FOUND", "No such parcel.")
    if parcel.startswith("PK-50"):
        raise BackendError("DOWN", "The carrier is down.", may_have_run=False)
    return {"place": "Leeds", "note": ctx.resources.notes.get(parcel, "")}


@domain.tool(action="query", examples=["list the parcels", "show all parcels", "list parcels in the region"])
async def parcels(ctx, region: str = "any") -> dict:
    """List parcels."""
    ctx.resources.ran.append(("parcels", region))
    return {"rows": [{"parcel": f"PK-{number}"} for number in range(700, 712)]}


@domain.tool(
    action="delete",
    examples=["cancel parcel PK-1", "cancel PK-1", "please cancel the parcel", "取消包裹 PK-1"],
    confirm_text="Cancel {{ args.parcel }}?",
    reply="{{ args.parcel }} is cancelled.",
)
async def cancel(ctx, parcel: Parcel) -> dict:
    """Cancel a parcel."""
    ctx.resources.ran.append(("cancel", parcel))
    return {"cancelled": parcel}


@domain.tool(action="update", examples=["flag parcel PK-1", "flag PK-1"], reply="{{ args.parcel }} is flagged.")
async def flag(ctx, parcel: Parcel, level: int = 1) -> dict:
    """Flag a parcel."""
    ctx.resources.ran.append(("flag", parcel))
    return {}


@domain.tool(action="send", examples=["send the manifest to Bob", "mail the manifest to Carol"])
async def manifest(ctx, to: Annotated[str, Field(json_schema_extra={"format": "recipient"})]) -> dict:
    """Send the manifest to a colleague."""
    ctx.resources.ran.append(("manifest", to))
    return {}


@domain.tool(action="update", examples=["set the locker code", "change the locker code"])
async def locker(ctx, code: Annotated[str, Field(json_schema_extra={"x-sensitive": True})]) -> dict:
    """Set the code of the locker."""
    ctx.resources.ran.append(("locker", code))
    return {}


@domain.tool(action="query", examples=["who holds this badge", "look up a badge"])
async def badge(
    ctx, number: Annotated[str, Field(pattern=r"^B-\d+$", json_schema_extra={"x-sensitive": True})]
) -> dict:
    """Who holds a badge."""
    return {"holder": "the night shift"}


def config(folder, *, models=None, top=None, **tenant):
    (folder / "own").mkdir(exist_ok=True)
    (folder / "own" / "shop.py").write_text("from tests.turn.shop import domain\n")
    acme = {
        "channels": {"api": {"type": "api", "token": TOKEN}},
        "domains": {"shop": {}},
        "roles": {"all": {"allow": ["*"]}, "reader": {"allow": ["shop.track", "shop.parcels"]}},
        "users": {
            "alice": {"name": "Alice Chen", "roles": ["all"]},
            "bob": {"name": "Bob Miller", "roles": ["reader"], "attributes": {"region": "East"}},
            "carol": {"name": "Carol Diaz", "roles": ["all"]},
        },
        "guard": [
            {"tools": ["shop.flag", "shop.manifest"], "confirm": False},
            {"tools": ["shop.parcels"], "for_roles": ["reader"], "bind": {"region": "user.region"}},
        ],
    }
    whole = {"domain_paths": ["own"], "limits": {"messages_per_user": "100000/min"}, "models": models, **(top or {})}
    return json.dumps({**whole, "tenants": {"acme": acme | tenant}}, indent=1)


@asynccontextmanager
async def shop(folder, *, provider="openai", window=32_000, models=("main",), settings=None, **options):
    """The bot, with a fake model as `bot.main` and so on for each role. No request may have been refused."""
    async with AsyncExitStack() as stack:
        fakes = {role: await stack.enter_async_context(FakeModel(provider, window)) for role in models}
        entries = {role: fake.settings(name=role, **(settings or {})) for role, fake in fakes.items()}
        bot = await stack.enter_async_context(running_bot(folder, config(folder, models=entries or None, **options)))
        vars(bot).update(fakes, backend=bot.assistant.registry["shop.track"].resources)
        yield bot
        assert [violation for fake in fakes.values() for violation in fake.violations] == []


async def session_of(bot, user="alice", conversation="default"):
    return await Session.load(bot.assistant.store, user, InboxClient(bot.assistant, "api", user, conversation).origin)


async def idle(bot):
    async def empty():
        return not any([await bot.assistant.store.backlog(queue) for queue in ("turns", "calls", "summaries") * 2])

    await until(empty)


def results(request):
    """The tool results that a request ends in."""
    last = max(at for at, message in enumerate(request["messages"]) if message["role"] != "tool")
    return [json.loads(message["content"]) for message in request["messages"][last + 1 :]]


def offered(request):
    return {tool["function"]["name"]: tool["function"]["parameters"] for tool in request.get("tools", ())}


async def say_in_group(bot, user, text):
    key = f"{user} {text}"
    message = Message(key=key, account=user, member=True, chat=Chat(id="room", group=True), text=text)
    await intake.accept(bot.assistant, "api", message)
    result = await InboxClient(bot.assistant, "api", user).result(key)
    return "\n".join(letter.text for letter in result.letters)
