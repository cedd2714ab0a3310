"""The console's pages about who may do what, and why."""

import asyncio

from aiohttp import web

from reachbot._console.access import rule_in_words, tool_access
from reachbot._console.people import people_like
from reachbot._tools.spec import ToolSpec
from reachbot._types.people import Person
from reachbot._types.text import caseless
from reachbot._web.pages.visit import PageError, Routes, Visit
from reachbot._web.site import SITE

_MOST_ROWS = 200

routes = Routes("/admin/{tenant}", "console")


@routes.add("GET", "/access")
async def access(visit: Visit) -> web.Response:
    assistant, loaded = visit.assistant, visit.request.app[SITE].loaded
    directory, settings = assistant.directory, assistant.settings
    if key := visit.query("user"):
        if not (person := directory.people.get(key)):
            raise PageError(404, "not_found")
        return await _of_person(visit, person)
    people = await asyncio.to_thread(people_like, directory, settings, visit.query("person"))
    if visit.query("person") and len(people) == 1:
        return await _of_person(visit, people[0])
    holders = {name: Person(id="", name="", roles=directory.with_inherited([name])) for name in settings.roles}
    return await visit.page(
        "access.html",
        offered={name: assistant.guard.offered(holder, group=False) for name, holder in holders.items()},
        rules=[(loaded.locate(each.path), each.rule) for each in assistant.guard.rules],
        in_words=rule_in_words,
        people=people,
        tools=_tools(visit),
        most=_MOST_ROWS,
    )


async def _of_person(visit: Visit, person: Person) -> web.Response:
    assistant, loaded, tools = visit.assistant, visit.request.app[SITE].loaded, _tools(visit)
    granted = assistant.guard.offered(person, group=False)
    shown = sorted(tools, key=lambda tool: tool.name not in granted)[:_MOST_ROWS]
    accesses = await asyncio.to_thread(
        lambda: [tool_access(loaded, assistant, person, tool.name, visit.language) for tool in shown]
    )
    groups = assistant.directory.grants(person)
    return await visit.page(
        "person.html", person=person, accesses=accesses, groups=groups, tools=tools, most=_MOST_ROWS
    )


def _tools(visit: Visit) -> list[ToolSpec]:
    wanted = caseless(visit.query("tool"))
    return [
        tool
        for name, tool in visit.assistant.registry.items()
        if wanted in caseless(f"{name} {tool.label(visit.language)}") and not tool.companion_of
    ]
