"""A threaded HTTP/1.1 server on loopback, with ETags, ranges, a request log and fault hooks.

    server.files["/notes.txt"] = b"..."                    # or a Reply
    server.fault("*/app-1.0-*.whl", faults.cut(), times=1) # the hooks are in faults.py
    assert [r.status for r in server.requested("*.whl")] == [200, 206]

Paths are matched with `fnmatch`, after percent-decoding and without the query.
"""

import contextlib
import hashlib
import re
import ssl
import subprocess
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import unquote


@dataclass
class Request:
    method: str
    path: str
    target: str  # as sent, with its escapes and query
    headers: dict[str, str]  # names in lower case
    status: int = 0


@dataclass
class Reply:
    body: bytes = b""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    ranges: bool = True  # whether Range is honoured
    delay: float = 0  # seconds before the first byte
    stop_at: int | float | None = None  # where the body stops: bytes, or a fraction of it
    resume: threading.Event | None = None  # after `stop_at`, wait for this instead of hanging up
    length: bool = True  # without a Content-Length, hanging up is what ends the body


Handler = Callable[[Request], Reply]
Fault = Callable[[Request, Reply], Reply]


@dataclass
class _Rule:
    pattern: str
    fault: Fault
    times: int | None


def make_certificate(folder: Path) -> Path:
    """Writes a self-signed certificate for loopback, with `key.pem` beside it."""
    beside_python = Path(sys.executable).with_name("openssl")
    command = [str(beside_python) if beside_python.exists() else "openssl"]
    command += ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    command += ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost"]
    command += ["-days", "2", "-keyout", "key.pem", "-out", "certificate.pem"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "certificate.pem"


class Server:
    def __init__(self, certificate: Path | None = None) -> None:
        self.files: dict[str, bytes | Reply] = {}
        self.requests: list[Request] = []
        self.etags = True
        self.certificate = certificate
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER) if certificate else None
        self.closed = threading.Event()
        self._mounts: dict[str, Handler] = {}
        self._rules: list[_Rule] = []
        self._lock = threading.Lock()
        self._listener = _Listener(self)
        self.port = self._listener.server_port
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.port}"
        threading.Thread(target=self._listener.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        """Refuses new connections and drops open ones."""
        if not self.closed.is_set():
            self.closed.set()
            self._listener.shutdown()
            self._listener.server_close()

    def mount(self, prefix: str, handler: Handler) -> None:
        self._mounts[prefix] = handler

    def fault(self, pattern: str, fault: Fault, *, times: int | None = None) -> None:
        """Passes replies for matching paths through `fault`: always, or the next `times` times.

        Faults with `times` take turns in the order in which they were added.
        """
        self._rules.append(_Rule(pattern, fault, times))

    def clear_faults(self) -> None:
        self._rules.clear()

    def requested(self, pattern: str = "*") -> list[Request]:
        return [request for request in self.requests if fnmatchcase(request.path, pattern)]

    def answer(self, request: Request) -> Reply:
        reply = self._lookup(request)
        for fault in self._faults_for(request.path):
            reply = fault(request, reply)
        if reply.status == 200:
            reply = self._apply_conditions(request, reply)
        request.status = reply.status
        self.requests.append(request)
        return reply

    def _lookup(self, request: Request) -> Reply:
        if (content := self.files.get(request.path)) is not None:
            return content if isinstance(content, Reply) else Reply(content)
        prefixes = [prefix for prefix in self._mounts if request.path.startswith(prefix)]
        return self._mounts[max(prefixes, key=len)](request) if prefixes else Reply(status=404)

    def _faults_for(self, path: str) -> list[Fault]:
        with self._lock:
            rules = [rule for rule in self._rules if fnmatchcase(path, rule.pattern)]
            turn = next((rule for rule in rules if rule.times), None)
            if turn and turn.times:
                turn.times -= 1
            return [rule.fault for rule in rules if rule.times is None or rule is turn]

    def _apply_conditions(self, request: Request, reply: Reply) -> Reply:
        headers, size = dict(reply.headers), len(reply.body)
        if self.etags:
            headers.setdefault("ETag", f'"{hashlib.sha256(reply.body).hexdigest()[:16]}"')
        if reply.ranges:
            headers["Accept-Ranges"] = "bytes"
        etag = headers.get("ETag")
        if etag and request.headers.get("if-none-match") == etag:
            return replace(reply, status=304, headers=headers, body=b"")
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)|bytes=-(\d+)", request.headers.get("range", ""))
        if not (wanted and reply.ranges and request.headers.get("if-range", etag) == etag):
            return replace(reply, headers=headers)
        first = int(wanted[1]) if wanted[1] else max(size - int(wanted[3]), 0)
        end = min(int(wanted[2]) + 1, size) if wanted[2] else size
        if first >= end:
            return Reply(status=416, headers={"Content-Range": f"bytes */{size}"})
        headers["Content-Range"] = f"bytes {first}-{end - 1}/{size}"
        return replace(reply, status=206, headers=headers, body=reply.body[first:end])


class _Listener(ThreadingHTTPServer):
    request_queue_size = 256
    block_on_close = False

    def __init__(self, owner: Server) -> None:
        super().__init__(("127.0.0.1", 0), _Connection)
        self.owner = owner
        if owner.certificate and (context := owner.tls):
            context.load_cert_chain(owner.certificate, owner.certificate.with_name("key.pem"))
            self.socket = context.wrap_socket(
                self.socket, server_side=True, do_handshake_on_connect=False
            )


class _Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Listener

    def handle(self) -> None:
        # Clients hang up, are killed and refuse certificates; all of that is under test.
        with contextlib.suppress(OSError):
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        owner = self.server.owner
        headers = {name.lower(): value for name, value in self.headers.items()}
        path = unquote(self.path.partition("?")[0])
        reply = owner.answer(Request(self.command, path, self.path, headers))
        if owner.closed.wait(reply.delay):
            self.close_connection = True
            return
        self.send_response(reply.status)
        end = {"Content-Length": str(len(reply.body))} if reply.length else {"Connection": "close"}
        for name, value in (end | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self._send_body(reply)

    do_HEAD = do_GET

    def _send_body(self, reply: Reply) -> None:
        stop = reply.stop_at
        if isinstance(stop, float):
            stop = int(len(reply.body) * stop)
        self.wfile.write(reply.body[:stop])
        if stop is None:
            return
        while reply.resume and not self.server.owner.closed.is_set():
            if reply.resume.wait(0.05):
                self.wfile.write(reply.body[stop:])
                return
        self.close_connection = True
