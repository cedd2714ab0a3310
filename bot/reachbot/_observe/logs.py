"""Log lines: scrubbed, one an event, and written by a thread so that a stalled reader stalls nothing else."""

from __future__ import annotations

import json
import logging
import math
import os
import re
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from loguru import logger

from reachbot._observe.secrets import scrub_record

if TYPE_CHECKING:
    from loguru import Message, Record

request_log = logger.bind(log="request")
tool_log = logger.bind(log="tool")
security_log = logger.bind(log="security")

_STDERR = 2
_MOST_WAITING = 4 * 2**20  # characters
_BATCH_SECONDS = 0.1
_LAST_WRITE_SECONDS = 2
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_BARE = re.compile(r"[\w.:/@+-]+")
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def configure_logging(level: str, format: str) -> None:
    """Send all logging to standard error. `logger.remove()`, which also runs at exit, writes what is waiting."""
    logger.remove()
    sink = _Sink(_as_json if format == "json" else _as_text)
    logger.add(sink, level=level.upper(), format="", colorize=False, diagnose=False, backtrace=False)
    # Below WARNING the SDKs log whole requests, headers included.
    logging.basicConfig(handlers=[_FromStandardLibrary(logging.WARNING)], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    sys.excepthook = lambda _, error, __: logger.opt(exception=error).critical("Uncaught error")
    threading.excepthook = lambda failed: logger.opt(exception=failed.exc_value).error("Uncaught error in a thread")


def _escaped(text: str) -> str:
    return text if text.isprintable() else _UNPRINTABLE.sub(lambda match: json.dumps(match[0])[1:-1], text)


def _traceback(record: Record) -> str:
    error = record["exception"]
    return "".join(traceback.format_exception(error.value)) if error and error.value else ""


def _as_text(record: Record) -> str:
    fields = "".join(
        f" {key}={text if _BARE.fullmatch(text := str(value)) else _encode(text)}"
        for key, value in record["extra"].items()
    )
    time = record["time"].isoformat(timespec="milliseconds")
    line = f"{time} {record['level'].name:<7} {_escaped(scrub_record(record['message'] + fields))}\n"
    if trace := _traceback(record):
        line += "".join(f"  | {_escaped(part)}\n" for part in scrub_record(trace).splitlines())
    return line


def _as_json(record: Record) -> str:
    own = {
        "time": record["time"].isoformat(timespec="milliseconds"),
        "level": record["level"].name.lower(),
        "message": record["message"],
    }
    fields = {**own, **{key: _json_value(value) for key, value in record["extra"].items()}, **own}
    if trace := _traceback(record):
        fields["exception"] = trace
    line = _encode(fields)
    if scrub_record(line) != line:  # Rare; masking field by field keeps the line valid JSON.
        line = _encode({key: scrub_record(text) if isinstance(text, str) else text for key, text in fields.items()})
    return _escaped(line) + "\n"


def _json_value(value: object) -> object:
    plain = value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))
    return value if plain else str(value)


class _Sink:
    def __init__(self, render: Callable[[Record], str]) -> None:
        self._render = render
        self._lines: list[str] = []
        self._size = self._dropped = 0
        self._lock = threading.Lock()
        self._waiting, self._stopping = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._drain, name="log-writer", daemon=True)
        self._thread.start()

    def write(self, message: Message) -> None:
        line = self._render(message.record)
        with self._lock:
            if self._size > _MOST_WAITING:
                self._dropped += 1
                return
            if not self._lines:
                self._waiting.set()
            self._lines.append(line)
            self._size += len(line)

    def stop(self) -> None:
        self._stopping.set()
        self._waiting.set()
        self._thread.join(_LAST_WRITE_SECONDS)

    def _drain(self) -> None:
        while self._lines or not self._stopping.is_set():
            self._waiting.wait()
            self._stopping.wait(_BATCH_SECONDS)
            with self._lock:
                self._waiting.clear()
                lines, dropped = self._lines, self._dropped
                self._lines, self._size, self._dropped = [], 0, 0
            # Not through sys.stderr: a thread stuck inside its lock would abort the interpreter at exit.
            data = memoryview("".join(lines).encode(errors="backslashreplace"))
            with suppress(OSError):
                while data:
                    data = data[os.write(_STDERR, data) :]
            if dropped and not self._stopping.is_set():
                logger.warning("Dropped {} log lines while standard error was not being read", dropped)


class _FromStandardLibrary(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            text = record.getMessage()
        except (TypeError, ValueError):
            text = str(record.msg)
        level = "ERROR" if record.levelno >= logging.ERROR else "WARNING"
        logger.bind(log=record.name).opt(exception=record.exc_info[1] if record.exc_info else None).log(level, text)
