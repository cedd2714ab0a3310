import subprocess
import sys

import pytest

from reachbot._cli.sample import write_sample


@pytest.fixture
def reach(tmp_path):
    """Runs the real command in the test's folder."""

    def run(*arguments, lines=()):
        typed = "".join(f"{line}\n" for line in lines)
        command = [sys.executable, "-m", "reachbot", *arguments]
        done = subprocess.run(command, cwd=tmp_path, input=typed, capture_output=True, text=True, timeout=120)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture
def sample(tmp_path):
    return write_sample(tmp_path)
