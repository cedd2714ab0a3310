"""A real MariaDB server in a temporary folder: `with MariadbServer() as server: ... server.url`."""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pymysql
import pytest


class MariadbServer:
    """`url` is for SQLAlchemy, and names no database. `stop` and `start` keep the data and the port."""

    def __enter__(self):
        self._program = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
        if not self._program:
            pytest.skip("MariaDB is not installed: apt-get install mariadb-server")
        self._folder = Path(tempfile.mkdtemp(prefix="reach-mariadb-"))
        self._options = ["--no-defaults", f"--datadir={self._folder}/data", f"--user={getpass.getuser()}"]
        self._options += ["--innodb-log-file-size=8M", "--innodb-buffer-pool-size=32M", "--skip-name-resolve"]
        install = ["mariadb-install-db", *self._options, "--auth-root-authentication-method=normal", "--skip-test-db"]
        done = subprocess.run(install, capture_output=True, text=True)
        assert done.returncode == 0, f"mariadb-install-db failed: {done.stdout}{done.stderr}"
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"mysql+pymysql://root@127.0.0.1:{self.port}"
        self.start()
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder)

    def start(self):
        log = self._folder / "server.log"
        address = [f"--port={self.port}", "--bind-address=127.0.0.1", f"--socket={self._folder}/socket"]
        settings = ["--character-set-server=utf8mb4", "--innodb-flush-log-at-trx-commit=0", f"--log-error={log}"]
        self._process = subprocess.Popen(
            [self._program, *self._options, *address, *settings], stderr=subprocess.DEVNULL
        )
        while self._process.poll() is None:
            try:
                return pymysql.connect(host="127.0.0.1", port=self.port, user="root").close()
            except pymysql.OperationalError:
                time.sleep(0.05)
        raise AssertionError(f"mariadbd failed: {log.read_text()}")

    def stop(self):
        self._process.terminate()
        self._process.wait()
