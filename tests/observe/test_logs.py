"""Logging belongs to the whole process, so each test has a process of its own."""

import json
import subprocess
import sys
from textwrap import dedent

import pytest

EVENTS = r"""
    import logging
    from reachbot._observe.secrets import hide

    hide("hidden-value-1")
    with logger.contextualize(trace="t1"):
        security_log.info("said {}", "hi\n2026-01-01 ERROR forged\u2028\x1b[2K\ud800", user="a b=c\r", n=float("nan"))
    logger.debug("too low")
    logging.getLogger("sdk").setLevel(logging.DEBUG)
    logging.getLogger("sdk").info("too low")
    logging.getLogger("sdk").warning("GET %s {}", "wss://example.com/link?ticket=one-use&v=2")
    logger.info("sent", headers={"key": "hidden-value-1"})
    password = "local-" + "variable"
    raise ValueError(f"{len(password)} hidden-value-1\n2026-01-01 ERROR forged")
"""


def program(format, code):
    start = "from reachbot._observe.logs import configure_logging, logger, security_log\n"
    return [sys.executable, "-c", f"{start}configure_logging('info', {format!r})\n{dedent(code)}"]


@pytest.mark.parametrize("format", ["text", "json"])
def test_each_event_is_one_scrubbed_line(format):
    output = subprocess.run(program(format, EVENTS), capture_output=True, text=True).stderr
    assert not [text for text in ("hidden-value-1", "one-use", "local-variable", "too low", "\x1b") if text in output]
    lines = [line for line in output.splitlines() if not line.startswith("  | ")]
    assert len(lines) == 4 and "ValueError: 14 [hidden]" in output
    assert "GET wss://example.com/link?ticket=[hidden]&v=2 {}" in lines[1]
    if format == "json":
        first, *_, last = map(json.loads, lines)
        assert (first["trace"], first["log"], first["user"], first["n"]) == ("t1", "security", "a b=c\r", "nan")
        assert last["level"] == "critical"
    else:
        assert "trace=t1" in lines[0] and r'user="a b=c\r"' in lines[0]


FLOOD = """
    for _ in range(3000):
        logger.info("x" * 4000)
    print("still running", flush=True)
    input()
"""


def test_a_stalled_reader_stalls_nothing_and_hears_of_the_loss():
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(program("text", FLOOD), text=True, **pipes) as process:
        assert process.stdout.readline() == "still running\n"
        assert any("Dropped" in line for line in process.stderr)
        process.communicate("\n")
    assert process.returncode == 0
