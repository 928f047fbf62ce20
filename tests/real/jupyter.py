"""Drives a real Jupyter server on loopback, as a browser would.

    command = [project.program, "--no-config", "run", "jupyter-server"]
    with JupyterServer(project, command) as server:
        kernel = server.start_kernel("python3", folder="notebooks")
        assert kernel.run("print(1 + 1)").output == "2\\n"
        kernel.restart()

The server gets the project's variables and home, and serves `root`, by default the project.
"""

import contextlib
import json
import os
import signal
import socket
import struct
import subprocess
import time
import urllib.request
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from tests.support.project import Project, Variables

_TIMEOUT = 120
_TEXT, _CLOSE = 1, 8


class _WebSocket:
    """As much of RFC 6455 as a kernel's channels need."""

    def __init__(self, port: int, path: str) -> None:
        self._socket = socket.create_connection(("127.0.0.1", port), _TIMEOUT)
        self._file = self._socket.makefile("rb")
        self._socket.sendall(
            f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nUpgrade: websocket\r\n"
            f"Connection: Upgrade\r\nSec-WebSocket-Key: {'A' * 22}==\r\n"
            "Sec-WebSocket-Version: 13\r\n\r\n".encode()
        )
        status = self._file.readline()
        assert b" 101 " in status, status
        while self._file.readline().strip():
            pass

    def send(self, message: dict[str, Any]) -> None:
        data = json.dumps(message).encode()
        # A mask of zeros leaves the data as it is.
        self._socket.sendall(struct.pack("!BBHI", 0x80 | _TEXT, 0x80 | 126, len(data), 0) + data)

    def receive(self) -> dict[str, Any]:
        while True:
            kind, size = self._file.read(2)
            if size > 125:
                size = int.from_bytes(self._file.read(2 if size == 126 else 8))
            data = self._file.read(size)
            assert kind & 15 != _CLOSE, "the server closed the kernel's channels"
            if kind & 15 == _TEXT:
                return dict(json.loads(data))

    def close(self) -> None:
        self._file.close()
        self._socket.close()


@dataclass
class Cell:
    output: str = ""  # stdout and stderr
    error: str | None = None  # the name of the exception


class Kernel:
    def __init__(self, server: "JupyterServer", identity: str) -> None:
        self._server, self._path = server, f"/api/kernels/{identity}"

    def run(self, code: str, interrupt: bool = False) -> Cell:
        """With `interrupt`, presses the stop button once the cell has printed something."""
        identity = uuid.uuid4().hex
        path = f"{self._path}/channels?session_id={identity}&token={self._server.token}"
        with contextlib.closing(_WebSocket(self._server.port, path)) as channels:
            header = {"msg_id": identity, "msg_type": "execute_request", "version": "5.3"}
            channels.send(
                {
                    "channel": "shell",
                    "header": {**header, "session": identity, "username": ""},
                    "parent_header": {},
                    "metadata": {},
                    "content": {"code": code, "silent": False, "stop_on_error": False},
                }
            )
            cell, awaited = Cell(), {"execute_reply", "idle"}
            while awaited:
                message = channels.receive()
                kind, content = message["header"]["msg_type"], message["content"]
                state = content.get("execution_state")
                assert state not in ("restarting", "dead"), self._server.log()
                if message["parent_header"].get("msg_id") != identity:
                    continue
                awaited -= {kind, state}
                cell.error = content.get("ename", cell.error)
                if kind == "stream":
                    cell.output += content["text"]
                    if interrupt:
                        interrupt = False
                        self._server.call("POST", f"{self._path}/interrupt")
            return cell

    def restart(self) -> None:
        self._server.call("POST", f"{self._path}/restart")


class JupyterServer:
    def __init__(
        self,
        project: Project,
        command: Sequence[str | Path],
        root: Path | None = None,
        env: Variables | None = None,
    ) -> None:
        """`command` starts `jupyter-server` in `root`, and gets its options at the end."""
        self.token = uuid.uuid4().hex
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._log = project.home / f"jupyter-{self.port}.log"
        options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={self.port}"]
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [*command, *options, "--ServerApp.port_retries=0"],
                cwd=root or project.root,
                env=project.environment({**(env or {}), "JUPYTER_TOKEN": self.token}),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def __enter__(self) -> Self:
        deadline = time.monotonic() + _TIMEOUT
        while self._process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                self.call("GET", "/api/status")
                return self
            time.sleep(0.1)
        self.__exit__()
        raise AssertionError(f"the server did not start\n{self.log()}")

    def __exit__(self, *_: object) -> None:
        """The server ends its kernels."""
        self._process.terminate()
        try:
            self._process.wait(_TIMEOUT)
        except subprocess.TimeoutExpired:
            os.killpg(self._process.pid, signal.SIGKILL)
            raise

    def log(self) -> str:
        return self._log.read_text()

    def call(self, method: str, path: str, body: Any = None) -> Any:
        request = urllib.request.Request(
            f"http://127.0.0.1:{self.port}{path}",
            json.dumps(body or {}).encode() if method == "POST" else None,
            {"Authorization": f"token {self.token}"},
            method=method,
        )
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(request, timeout=_TIMEOUT) as reply:
            return json.loads(reply.read() or "null")

    def start_kernel(self, name: str = "python3", folder: str = "") -> Kernel:
        """For a notebook in that folder below the root."""
        return Kernel(self, self.call("POST", "/api/kernels", {"name": name, "path": folder})["id"])
