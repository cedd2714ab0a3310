"""The sources of one `knowledge` domain: it follows their changes, and searches those that a person may see."""

import asyncio
import re
import threading
import time
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from loguru import logger
from numpy.typing import NDArray

from reachbot._documents.folder_index import DocumentSource, FolderIndex
from reachbot._documents.index import PassageIndex
from reachbot._documents.parser_process import ParserProcess
from reachbot._documents.passages import Passage
from reachbot._documents.ranking import ANSWERS, RankedPassage, rank
from reachbot._model.embedding import Embedder
from reachbot._types.data_sources import SettingsFinding
from reachbot._types.language_packs import entry
from reachbot._types.text import LANGUAGES, own_script

EVERY = 15.0
"""Seconds between looks at the folders."""
_FIRST_LOOK = 1.0
_LOOKS_APART = 300
"""A question sets off a look of its own once this many times the last one's duration has passed."""
_PATIENCE = 8.0
"""Seconds from the start of a look for which questions wait for it."""
_QUICK_EMBEDDING = 2.0


@dataclass(frozen=True, slots=True)
class SearchResult:
    passages: list[tuple[RankedPassage, DocumentSource | None]]
    """The best first, each with its source unless it is a note."""
    unreadable: int
    """How many of this person's files could not be read."""
    still_reading: bool

    @property
    def best(self) -> RankedPassage | None:
        """The passage that answers, if one does."""
        return self.passages[0][0] if self.passages and self.passages[0][0].relevance >= ANSWERS else None


class Library:
    """The resources of a `knowledge` domain. Its constructor blocks."""

    def __init__(self, sources: Sequence[DocumentSource], cache: Path | None, embedder: Embedder | None = None) -> None:
        self._folders = [FolderIndex(source, sources, cache) for source in sources]
        self._embedder = embedder
        self._parser = ParserProcess()
        self._refreshing, self._embedding, self._stopping = threading.Lock(), threading.Lock(), threading.Event()
        self._round: asyncio.Task[bool | None] | None = None
        self._round_began = self._next_look = 0.0
        self._notes, self._notes_lock = PassageIndex(), threading.Lock()
        self._indexed_notes: frozenset[Passage] = frozenset()

    async def search(self, question: str, roles: Collection[str], notes: Sequence[Passage] = ()) -> SearchResult:
        """Folders that are quick to look through are looked through first."""
        if time.monotonic() >= self._next_look:
            look = self._look()
            await asyncio.wait([look], timeout=max(0.0, self._round_began + _PATIENCE - time.monotonic()))
        return await asyncio.to_thread(self.search_now, question, roles, notes)

    def search_now(
        self, question: str, roles: Collection[str] = (), notes: Sequence[Passage] = (), limit: int = 5
    ) -> SearchResult:
        """In what has been read so far. Blocks."""
        folders = [each for each in self._folders if not each.source.roles or not each.source.roles.isdisjoint(roles)]
        sources = {each.index: each.source for each in folders}
        self._index_notes(frozenset(notes))
        ranked = rank([*sources, self._notes], question, self._vector(question), limit)
        # The first is the one that is quoted, so one that answers goes before one that only scores well.
        first = next(
            (each for each in ranked[:3] if each.relevance >= ANSWERS and each.score > 0.8 * ranked[0].score), None
        )
        ranked.sort(key=lambda each: each is not first)
        return SearchResult(
            passages=[(each, sources.get(each.index)) for each in ranked],
            unreadable=sum(len(each.problems) for each in folders),
            still_reading=not all(each.is_current for each in folders),
        )

    def restricts(self, roles: Collection[str]) -> bool:
        """Whether these roles open a source that not everybody may see."""
        return any(not each.source.roles.isdisjoint(roles) for each in self._folders)

    def unreadable(self) -> list[tuple[DocumentSource, str, str]]:
        """Each file that could not be read at the last look: its source, its path there, and the reason."""
        return [(each.source, *problem) for each in self._folders for problem in sorted(each.problems.items())]

    def review(self, *, live: bool) -> list[SettingsFinding]:
        """For `reach check`. Blocks."""
        self.refresh()
        findings = []
        for number, each in enumerate(self._folders):
            path = ("sources", number, "path")
            for name, problem in sorted(each.problems.items()):
                findings.append(
                    SettingsFinding(path, f"{name or each.source.folder} cannot be read: {problem}", not name)
                )
            if not (each.problems or each.index.count):
                findings.append(SettingsFinding(path, f"{each.source.folder} has no documents", is_error=False))
        return findings

    def refresh(self) -> None:
        """Read what has changed. Blocks."""
        with self._refreshing, closing(self._parser):
            for each in self._folders:
                if not self._stopping.is_set():
                    each.refresh(self._parser, self._stopping)
        self._next_look = time.monotonic() + _LOOKS_APART * sum(each.scan_seconds for each in self._folders)

    def embed(self, seconds: float) -> bool:
        """Give passages their vectors for this long, unless another thread is at it. True once all have one. Blocks."""
        if not self._embedding.acquire(blocking=False):
            return False
        try:
            until = time.monotonic() + seconds
            return all([self._embed(each.index, until) for each in self._folders])  # noqa: C419 - each gets a turn
        finally:
            self._embedding.release()

    async def follow(self) -> None:
        await asyncio.sleep(_FIRST_LOOK)
        while True:
            looked = await asyncio.shield(self._look())
            if not looked or await self._attempt(lambda: self.embed(EVERY)) is not False:
                await asyncio.sleep(EVERY)

    def close(self) -> None:
        """Blocks."""
        self._stopping.set()
        self._parser.interrupt()
        with self._refreshing, self._embedding:
            for index in (self._notes, *(each.index for each in self._folders)):
                index.close()

    def _look(self) -> "asyncio.Task[bool | None]":
        def look() -> bool:
            self.refresh()
            self.embed(_QUICK_EMBEDDING)
            return True

        if self._round is None or self._round.done():
            self._round, self._round_began = asyncio.create_task(self._attempt(look)), time.monotonic()
        return self._round

    async def _attempt(self, work: Callable[[], bool]) -> bool | None:
        try:
            return await asyncio.to_thread(work)
        except Exception:  # The next look may succeed.
            logger.exception("the documents could not be indexed")
            return None

    def _embed(self, index: PassageIndex, until: float) -> bool:
        if self._embedder is None or self._stopping.is_set():
            return True
        index.use_embedding(self._probe)
        missing = index.without_vectors()
        while missing and time.monotonic() < until and not self._stopping.is_set():
            for each in index.get([missing.pop()]):
                # One at a time: a batch would push the matcher's examples out of the embedder's cache.
                text = f"{each.passage.heading}\n{each.passage.text}".strip()
                index.put_vector(each.id, self._embedder.embed([text])[0])
        if not missing:
            index.load_vectors()
        return not missing

    def _index_notes(self, notes: frozenset[Passage]) -> None:
        with self._notes_lock:
            if notes == self._indexed_notes:
                return
            for note in self._indexed_notes - notes:
                self._notes.remove(note.path)
            for note in notes - self._indexed_notes:
                self._notes.put(note.path, "", [note])
            self._notes.recount()
            self._embed(self._notes, float("inf"))
            self._indexed_notes = notes

    def _vector(self, question: str) -> NDArray[np.float32] | None:
        if self._embedder is None or any(script.search(question) for script in self._unread_scripts):
            return None
        vector: NDArray[np.float32] = self._embedder.embed([question])[0]
        return vector

    @cached_property
    def _probe(self) -> NDArray[np.float32]:
        assert self._embedder
        vector: NDArray[np.float32] = self._embedder.embed(["0 1 2 a b c"])[0]
        return vector

    @cached_property
    def _unread_scripts(self) -> list[re.Pattern[str]]:
        """An embedding that gives a language's two probe words one vector cannot read it."""
        assert self._embedder
        scripts = []
        for language in LANGUAGES:
            if (script := own_script(language)) and (probe := entry(language, "language.embedding_probe")):
                one, other = (self._embedder.embed([word])[0] for word in probe.split())
                scripts += [script] if one @ other > 0.99 else []
        return scripts


@asynccontextmanager
async def open_library(
    sources: Sequence[DocumentSource], cache: Path, embedder: Embedder | None, *, follow: bool
) -> AsyncIterator[Library]:
    library = await asyncio.to_thread(Library, sources, cache, embedder)
    following = asyncio.create_task(library.follow()) if follow else None
    try:
        yield library
    finally:
        if following:
            following.cancel()
            with suppress(asyncio.CancelledError):
                await following
        await asyncio.to_thread(library.close)
