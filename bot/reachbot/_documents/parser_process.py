"""Parsers can hang, abort or eat memory on a bad file, so they run in a process of their own."""

import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from reachbot._documents import formats
from reachbot._documents.formats import READERS, TextBlock

LARGEST_DOCUMENT = 50 * 2**20
SECONDS = 30.0
MEMORY = 2**30
_OTHER_FORMATS = (".doc", ".ppt", ".pptx", ".rtf", ".odt", ".ods", ".odp", ".pages", ".numbers", ".wps", ".et", ".epub")
SUFFIXES = frozenset((*READERS, *_OTHER_FORMATS))
"""The documents that are read, and those that are named as unreadable rather than passed over."""


class ParserProcess:
    """Reads files one after another. The process starts when it is needed, and again after a file has ended it."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def read(self, path: Path, size: int) -> tuple[list[TextBlock], str]:
        """The file's blocks, and why some or all of it is missing. Blocks."""
        if path.suffix.lower() not in READERS:
            return [], f"{path.suffix} files are not read; save it as PDF, .docx or .xlsx"
        if size > LARGEST_DOCUMENT:
            return [], f"it is larger than {LARGEST_DOCUMENT // 2**20} MB; split it"
        process = self._process = self._process or _start()
        assert process.stdin and process.stdout
        timer = threading.Timer(SECONDS, process.kill)
        timer.start()
        try:
            process.stdin.write(json.dumps(str(path)).encode() + b"\n")
            process.stdin.flush()
            answer = json.loads(process.stdout.readline())
        except (OSError, ValueError):
            self.close()
            return [], f"its parser crashed, or took more than {SECONDS:g} seconds or {MEMORY // 2**20} MB"
        finally:
            timer.cancel()
        return [TextBlock(*block) for block in answer["blocks"]], answer["problem"]

    def interrupt(self) -> None:
        """From any thread: make a `read` return now."""
        if process := self._process:
            process.kill()

    def close(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(BrokenPipeError), process:
                process.kill()


def _start() -> "subprocess.Popen[bytes]":
    # It gets none of the server's secrets.
    kept = {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "LANG", "LC_ALL", "LC_CTYPE") if name in os.environ}
    return subprocess.Popen(
        [sys.executable, "-P", formats.__file__, str(MEMORY)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**kept, "OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
    )
