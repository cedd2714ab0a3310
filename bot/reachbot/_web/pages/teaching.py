"""The console's pages for reviewing what went wrong, and teaching the matcher."""

import asyncio

from aiohttp import web

from reachbot._console.lesson_preview import conversation_files, preview_lesson
from reachbot._console.review import dismiss, to_review
from reachbot._teaching import lessons
from reachbot._teaching.export import as_config
from reachbot._teaching.lessons import LONGEST_LESSON, Lesson, TooManyLessonsError
from reachbot._tools.spec import ToolSpec
from reachbot._web.pages.visit import PageError, Routes, Visit, redirect
from reachbot._web.site import SITE

_MOST_ROWS = 100

routes = Routes("/admin/{tenant}", "admin")


@routes.add("GET", "/misses", "console")
async def review(visit: Visit) -> web.Response:
    store = visit.assistant.store
    taught = await lessons.load_lessons(store)
    return await visit.page(
        "misses.html",
        items=await to_review(store),
        most=_MOST_ROWS,
        tools=_teachable(visit),
        lessons=taught[::-1],
        exported=as_config(taught, visit.assistant.settings.mcp_servers),
    )


@routes.add("POST", "/dismissals/{id:[0-9a-f]{24}}")
async def dismiss_message(visit: Visit) -> web.Response:
    await dismiss(visit.assistant, visit.request.match_info["id"], by=visit.me.id)
    return redirect(f"{visit.console_url}/misses", done="dismissed")


@routes.add("POST", "/lesson-preview")
async def preview(visit: Visit) -> web.Response:
    """It changes nothing, and is a POST so that a person's words stay out of addresses and their logs."""
    assistant, loaded, lesson = visit.assistant, visit.request.app[SITE].loaded, await _lesson(visit)
    found = None
    if _is_fit(visit, lesson):
        alone, known = len(loaded.config.tenants) == 1, await lessons.load_lessons(assistant.store)
        files = await asyncio.to_thread(conversation_files, loaded.folder, assistant.name, only_tenant=alone)
        found = await asyncio.to_thread(preview_lesson, assistant, known, lesson, files)
    return await visit.page(
        "lesson.html", lesson=lesson, preview=found, tools=_teachable(visit), longest=LONGEST_LESSON
    )


@routes.add("POST", "/lessons")
async def teach(visit: Visit) -> web.Response:
    if not _is_fit(visit, lesson := await _lesson(visit)):
        raise PageError(400, "bad_request")
    try:
        await lessons.teach(visit.assistant.store, lesson)
    except TooManyLessonsError:
        raise PageError(409, "too_many_lessons") from None
    return redirect(f"{visit.console_url}/misses", done="taught")


@routes.add("POST", "/lessons/{id}")
async def take_back(visit: Visit) -> web.Response:
    if not await lessons.take_back(visit.assistant.store, visit.request.match_info["id"], by=visit.me.id):
        raise PageError(404, "handled")
    return redirect(f"{visit.console_url}/misses", done="taken_back")


async def _lesson(visit: Visit) -> Lesson:
    text = " ".join("".join(each if each.isprintable() else " " for each in await visit.field("text")).split())
    return Lesson(text=text, tool=await visit.field("tool"), by=visit.me.id, at=visit.assistant.clock())


def _is_fit(visit: Visit, lesson: Lesson) -> bool:
    return 0 < len(lesson.text) <= LONGEST_LESSON and any(tool.name == lesson.tool for tool in _teachable(visit))


def _teachable(visit: Visit) -> list[ToolSpec]:
    """A tool with a parser of its own does not go by examples."""
    return [tool for tool in visit.assistant.registry.values() if not (tool.is_indirect or tool.understand)]
