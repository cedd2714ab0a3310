"""A real `reach serve` process, which a test can stop, pause or kill."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import aiohttp

from tests.harness import until


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class ReachServer:
    """Serves a config that says `server: {port: "${PORT}"}`, so that replicas can share one file."""

    def __init__(self, config: Path, env=None, module="reachbot"):
        self.config, self.port = config, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = config.with_name(f"serve-{self.port}.log")
        self._env = {**(env or {}), "PORT": str(self.port)}
        self._module, self.process = module, None

    async def __aenter__(self):
        try:
            await self.start()
        except BaseException:
            self.kill()
            raise
        return self

    async def __aexit__(self, *_):
        self.kill()

    def spawn(self):
        with self.log.open("a") as log:
            command = [sys.executable, "-m", self._module, "serve", "-c", str(self.config)]
            self.process = subprocess.Popen(command, env={**os.environ, **self._env}, stdout=log, stderr=log)

    async def start(self, patience=90):
        self.spawn()
        await until(self._ready, timeout=patience)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    async def terminate(self):
        """SIGTERM, and the exit status."""
        self.process.terminate()
        await until(lambda: self.process.poll() is not None, timeout=60)
        return self.process.returncode

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    async def status(self, path):
        try:
            async with aiohttp.ClientSession() as http, http.get(self.url + path) as response:
                return response.status
        except aiohttp.ClientError:
            return None

    async def _ready(self):
        assert self.process.poll() is None, self.log.read_text()
        return await self.status("/readyz") == 200
