"""Keeps a running tenant's matcher in step with its lessons, on whichever replica they were taught."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from reachbot._intent import Matcher
from reachbot._store.protocol import StoreDownError, TenantStore
from reachbot._teaching.lessons import TOPIC, Lessons, load_lessons
from reachbot._teaching.taught_matcher import lessons_of
from reachbot._turn.assistant import Assistant
from reachbot._turn.lessons import matcher_with

_FIRST_READ = 2.0
_LOOK_AGAIN = 5.0
"""A reload that began before a lesson was learnt puts a matcher without it in force."""


class LessonFollower:
    """Holds the lessons as they were last read, so that a reload of the config needs no store."""

    def __init__(self) -> None:
        self._lessons: Lessons | None = None

    async def known(self, store: TenantStore) -> Lessons:
        """If the store is down at the start, `follow` catches up later."""
        if self._lessons is None:
            with suppress(StoreDownError, TimeoutError):
                async with asyncio.timeout(_FIRST_READ):
                    self._lessons = await load_lessons(store)
        return self._lessons or ()

    async def follow(self, current: Callable[[], Assistant], use: Callable[[Matcher], None]) -> None:
        store = current().store
        async with store.watch(TOPIC) as changed:
            changed.set()
            while True:
                if changed.is_set():
                    changed.clear()
                    self._lessons = await load_lessons(store)
                assistant, lessons = current(), self._lessons or ()
                if lessons_of(assistant.matcher) != lessons:
                    matcher = await asyncio.to_thread(matcher_with, assistant, lessons)
                    if current() is assistant:
                        use(matcher)
                    continue
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LOOK_AGAIN):
                        await changed.wait()
