"""`script`: a program that gets an argument list, with no shell, and prints JSON."""

import asyncio
import os
import re
import shutil
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from loguru import logger
from pydantic import JsonValue
from pydantic_core import to_json

from reachbot._config.connectors import Script
from reachbot._connectors.answers import MAX_BYTES, Picker, decoded, parse_json, read_answer
from reachbot._connectors.failures import known, may_have_run, not_run, quoted, refusal
from reachbot._connectors.placeholders import PLACEHOLDER, Values, as_text, placeholders
from reachbot._connectors.section import Connection, ConnectorSection
from reachbot._types.context import ToolContext
from reachbot._types.intent import Arguments

# A limit cannot safely be set between fork and exec in a process that has threads, so a bare Python sets it.
_LAUNCHER = """\
import os, resource, signal, sys
resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv[1]),) * 2)
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
os.execv(sys.argv[2], sys.argv[2:])
"""
_INTERPRETER = re.compile(r"(?:ba|da|z|k)?sh|python[\d.]*|node|perl|ruby")
_OPTIONS_BEFORE_CODE = re.compile(r"(?:(?:-[a-z]*o|-[WX]) \w\S* |-\S* )*(?:-[a-z]*[cep]|--eval)(?: --)?")
_KEPT_OF_STDERR = 2000


def connect(settings: Script, section: ConnectorSection) -> Connection:
    name, *templates = settings.command
    environment = {"PATH": os.environ.get("PATH", os.defpath), "LANG": "C.UTF-8"}
    environment.update((key, value.get_secret_value()) for key, value in settings.env.items())
    _check(settings, section)
    program = shutil.which(section.folder.absolute() / name if "/" in name else name, path=environment["PATH"])
    if not program:
        found = "/" in name and (section.folder / name).is_file()
        fix = "run chmod +x on it" if found else f"write ./{Path(name).name} for one beside the config"
        raise section.error(f"{name} is no executable file; {fix}", "command")
    launcher = [sys.executable, "-I", "-S", "-c", _LAUNCHER, str(settings.memory_mb << 20), str(program)]
    result = Picker(section, "result_path", settings.result_path)

    async def run(context: ToolContext, arguments: Arguments) -> JsonValue:
        command = [*launcher, *_filled(templates, Values(section, context, arguments))]
        asker = {
            "REACH_USER": context.user.id,
            "REACH_TENANT": context.tenant,
            "REACH_INVOCATION_ID": context.invocation_id,
            "REACH_TRACE_ID": context.trace_id,
        }
        status, output, complaint = await _execute(
            command, {**environment, **asker}, section.folder, to_json(arguments)
        )
        if status == 0:
            output = output.strip() or (b"{}" if section.spec.writes else b"")
            return await read_answer(len(output), lambda: result.result(parse_json(decoded(output))))
        if error := settings.errors.get(str(status)):
            raise known(error, refusal("refused", detail=status))
        logger.warning("{} ended with status {}: {}", section.spec.name, status, quoted(complaint, _KEPT_OF_STDERR))
        raise may_have_run("backend_error", detail=f"exit {status}" if status > 0 else f"signal {-status}")

    return Connection(run=run, sends=section.spec.properties.keys(), stops_on_timeout=True)


def _check(settings: Script, section: ConnectorSection) -> None:
    command = settings.command
    for index, part in enumerate(command):
        if not placeholders(section, part, "command", index):
            continue
        if index == 0:
            raise section.error("an argument may not choose the program", "command", index)
        if _awaits_code(command[:index]):
            raise section.error("an argument here would be run as code; pass it after the script", "command", index)


def _awaits_code(words: Sequence[str]) -> bool:
    """The next word is an interpreter's code, or names its script."""
    interpreters = [index for index, word in enumerate(words) if _INTERPRETER.fullmatch(Path(word).name)]
    if not interpreters:
        return False
    if all(word[:1] == "-" or index in interpreters for index, word in enumerate(words) if index):
        return True
    # Further in, as in `sudo -u deploy bash -c`, only the option tells it from `kubectl get node`.
    return bool(_OPTIONS_BEFORE_CODE.fullmatch(" ".join(words[interpreters[-1] + 1 :])))


def _filled(templates: list[str], values: Values) -> list[str]:
    filled = []
    for index, template in enumerate(templates):
        # Dropping it would shift the arguments that follow.
        value = "" if values.left_out(template) else values.fill(template)
        for item in value if isinstance(value, list) else [value]:
            text = as_text(item)
            as_option = isinstance(item, str) and text[:1] == "-" != template[:1] and "--" not in templates[:index]
            if as_option or "\0" in text:
                raise refusal("unsafe_argument", name=", ".join(PLACEHOLDER.findall(template)))
            filled.append(text)
    return filled


async def _execute(command: list[str], env: dict[str, str], folder: Path, stdin: bytes) -> tuple[int, bytes, str]:
    pipe = asyncio.subprocess.PIPE
    try:
        transport, output = await asyncio.get_running_loop().subprocess_exec(
            _Output, *command, stdin=pipe, stdout=pipe, stderr=pipe, env=env, cwd=folder, start_new_session=True
        )
    except OSError as error:
        logger.warning("A script cannot start: {}", error.strerror)
        raise not_run("unreachable") from None
    try:
        if isinstance(writer := transport.get_pipe_transport(0), asyncio.WriteTransport):
            writer.write(stdin)
            writer.write_eof()
        await output.ended.wait()
    finally:
        # Also after a normal end: a child left behind would hold the pipes open.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(transport.get_pid(), signal.SIGKILL)
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await output.drained.wait()
        finally:
            transport.close()
    if len(output.stdout) > MAX_BYTES:
        raise may_have_run("response_too_large")
    return transport.get_returncode() or 0, bytes(output.stdout), output.stderr.decode(errors="replace")


class _Output(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.stdout, self.stderr = bytearray(), b""
        self.ended, self.drained = asyncio.Event(), asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        if fd == 2:
            self.stderr = (self.stderr + data)[-_KEPT_OF_STDERR:]
        elif len(self.stdout) <= MAX_BYTES:
            self.stdout += data
        if len(self.stdout) > MAX_BYTES:
            self.ended.set()

    def process_exited(self) -> None:
        self.ended.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()
