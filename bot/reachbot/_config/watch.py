"""Loads the config again when one of its files has changed and is whole."""

import asyncio
import os
from collections.abc import AsyncIterator
from pathlib import Path

from loguru import logger

from reachbot._config.loader import InvalidConfigError, LoadedConfig, load_config
from reachbot._config.sources import Sources, State
from reachbot._config.writers import Writers

POLL_SECONDS = 0.25
_QUIET_POLLS = 2
"""For a save made of several steps, such as a rename and then a write."""
_POLLS_TO_WARN = 40


async def watch_config(loaded: LoadedConfig) -> AsyncIterator[LoadedConfig | InvalidConfigError]:
    """Yields each edit's outcome. A save that changes nothing yields nothing."""
    watcher = _Watcher(loaded)
    try:
        while True:
            if outcome := await asyncio.to_thread(watcher.poll):
                yield outcome
            await asyncio.sleep(POLL_SECONDS if watcher.edited else 2 * POLL_SECONDS)
    finally:
        watcher.writers.close()


class _Watcher:
    def __init__(self, loaded: LoadedConfig) -> None:
        self.writers = Writers()
        self.edited = False
        self._path = loaded.path
        self._sources = loaded.sources
        self._last = loaded.digest, ""
        self._state: State | None = None
        self._quiet = 0
        self._watch_folders(loaded.sources, loaded.sources.then())

    def poll(self) -> LoadedConfig | InvalidConfigError | None:
        self.writers.catch_up()
        state = self._sources.now()
        self.edited = state != self._sources.then()
        if not self.edited:
            return None
        self._quiet = self._quiet + 1 if state == self._state else 0
        self._state = state
        self._watch_folders(self._sources, state)
        if self._quiet < _QUIET_POLLS or self._being_written(state):
            return None

        outcome: LoadedConfig | InvalidConfigError
        try:
            outcome = load_config(self._path)
        except InvalidConfigError as error:
            outcome = error
        read = outcome.sources.then()
        self._watch_folders(outcome.sources, read)
        if self._being_written(read) or outcome.sources.now() != read or self._sources.now() != state:
            return None
        self._sources = outcome.sources
        previous, self._last = (
            self._last,
            (outcome.sources.digest, str(outcome) if isinstance(outcome, Exception) else ""),
        )
        return outcome if self._last != previous else None

    def _being_written(self, state: State) -> bool:
        files = self.writers.among(_files(state))
        if files and self._quiet == _POLLS_TO_WARN:
            logger.warning("{} is still open for writing, so the edit is not in force yet", files[0])
        return bool(files)

    def _watch_folders(self, sources: Sources, state: State) -> None:
        folders = [Path(os.path.realpath(file)).parent for file in _files(state)]
        self.writers.watch([*folders, *((sources.folder / pattern).parent for pattern in sources.matches)])


def _files(state: State) -> list[Path]:
    stamps, matches = state
    return [*stamps, *(file for files in matches.values() for file in files)]
