"""A tenant's lessons. They are one record, so a replica learns all of them or none."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from pydantic import BaseModel, TypeAdapter

from reachbot._audit.entries import Entry, audit
from reachbot._calls.store_retries import retry_on_conflict
from reachbot._store.protocol import ABSENT, Commit, Put, TenantStore
from reachbot._types.digest import digest
from reachbot._types.text import caseless

TOPIC = "lessons"
"""The record's key, and what is signalled when it changes."""
MOST_LESSONS = 1000
LONGEST_LESSON = 300


class Lesson(BaseModel, frozen=True):
    """One more example of a tool."""

    text: str
    tool: str
    by: str
    at: float

    @property
    def id(self) -> str:
        return wording_id(self.text)


Lessons: TypeAlias = tuple[Lesson, ...]
_LESSONS: TypeAdapter[Lessons] = TypeAdapter(Lessons)


class TooManyLessonsError(Exception):
    pass


def wording_id(text: str) -> str:
    """The same for messages that differ only in case, width, spacing or their closing mark."""
    return digest(" ".join(caseless(text).split()).rstrip(".!?。~ "))[:24]


async def load_lessons(store: TenantStore) -> Lessons:
    record = await store.get(TOPIC)
    return _LESSONS.validate_json(record.value) if record else ()


def with_lesson(lessons: Sequence[Lesson], lesson: Lesson) -> Lessons:
    """It takes the place of one with the same words."""
    return (*(each for each in lessons if each.id != lesson.id), lesson)


async def teach(store: TenantStore, lesson: Lesson) -> None:
    """Raises `TooManyLessonsError`."""

    def added(lessons: Lessons, commit: Commit) -> Lessons:
        if len(after := with_lesson(lessons, lesson)) > MOST_LESSONS:
            raise TooManyLessonsError
        audit(commit, _entry("taught", lesson, lesson.by))
        return after

    await _change(store, added)


async def take_back(store: TenantStore, lesson_id: str, *, by: str) -> bool:
    """False if there is no such lesson."""

    def removed(lessons: Lessons, commit: Commit) -> Lessons:
        for lesson in lessons:
            if lesson.id == lesson_id:
                audit(commit, _entry("lesson_taken_back", lesson, by))
        return tuple(each for each in lessons if each.id != lesson_id)

    return await _change(store, removed)


async def _change(store: TenantStore, edit: Callable[[Lessons, Commit], Lessons]) -> bool:
    async def attempt() -> bool:
        record, commit = await store.get(TOPIC), Commit(signals=[TOPIC])
        before = _LESSONS.validate_json(record.value) if record else ()
        if (after := edit(before, commit)) == before:
            return False
        commit.puts.append(Put(TOPIC, _LESSONS.dump_json(after).decode(), None, record.version if record else ABSENT))
        await store.commit(commit)
        return True

    return await retry_on_conflict(attempt)


def _entry(status: str, lesson: Lesson, by: str) -> Entry:
    return Entry(kind="admin", status=status, user=by, tool=lesson.tool, detail={"example": lesson.text})
