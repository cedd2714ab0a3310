"""A real S3 server, SeaweedFS, on free loopback ports."""

import json
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

ACCESS_KEY, SECRET_KEY = "test-access-key", "test-secret-key"
_PARTS = ("master", "volume", "filer", "s3")
_PORTS = [f"{part}.port{kind}" for part in _PARTS for kind in ("", ".grpc")]


def free_ports(count):
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


class S3Server:
    """`with S3Server() as server`, with one bucket, `reach`. Early writes can wait up to 15 seconds."""

    def __init__(self):
        self._binary = shutil.which("weed")
        if not self._binary:
            pytest.skip("SeaweedFS's weed is not installed")
        self._scratch = tempfile.TemporaryDirectory(prefix="s3-")
        self._ports = dict(zip(_PORTS, free_ports(len(_PORTS)), strict=True))
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self._ports['s3.port']}",
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        }

    def __enter__(self):
        folder = Path(self._scratch.name)
        credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
        identity = {"name": "reach", "credentials": credentials, "actions": ["Read", "Write", "List"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        options = self._ports | {
            "dir": folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 64,
            "volume.max": 32,
            "volume.minFreeSpace": 0,
            "filer.localSocket": folder / "filer.sock",
            "s3": "true",
            "s3.config": folder / "s3.json",
            "s3.localSocket": folder / "s3.sock",
            "s3.port.iceberg": 0,
        }
        command = [
            self._binary,
            f"-logdir={folder}",
            "server",
            *(f"-{name}={value}" for name, value in options.items()),
        ]
        with (folder / "output").open("w") as output:
            self._process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
        try:
            self._wait_for_bucket(folder / "output")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        self._scratch.cleanup()
        for part in _PARTS:  # it has no option for these
            Path(f"/tmp/seaweedfs-{part}-grpc-{self._ports[f'{part}.port.grpc']}.sock").unlink(missing_ok=True)

    def pause(self):
        self._process.send_signal(signal.SIGSTOP)

    def resume(self):
        self._process.send_signal(signal.SIGCONT)

    def _wait_for_bucket(self, output):
        deadline = time.monotonic() + 120
        while True:
            assert self._process.poll() is None and time.monotonic() < deadline, output.read_text()[-3000:]
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", self._ports["s3.port"])):
                    break
            time.sleep(0.1)
        master, filer = (
            f"-{part}=127.0.0.1:{self._ports[f'{part}.port']}.{self._ports[f'{part}.port.grpc']}"
            for part in ("master", "filer")
        )
        shell = [self._binary, "shell", master, filer]
        subprocess.run(shell, input=b"s3.bucket.create -name reach\n", capture_output=True, check=True, timeout=60)
