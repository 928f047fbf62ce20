"""Hooks for `Server.fault`. Any function from (request, normal reply) to a reply is one too."""

import base64
import gzip
import random
import threading
import time
from dataclasses import replace

from tests.support.server import Fault, Reply, Request


def status(code: int, headers: dict[str, str] | None = None, body: bytes = b"") -> Fault:
    return lambda request, reply: Reply(body, code, headers or {})


def content(body: bytes) -> Fault:
    """Serves other bytes at the same address."""
    return lambda request, reply: replace(reply, body=body)


def headers(added: dict[str, str]) -> Fault:
    return lambda request, reply: replace(reply, headers=reply.headers | added)


def cut(at: int | float = 0.5) -> Fault:
    """Promises the whole body, and hangs up after `at` bytes or that fraction of it."""
    return lambda request, reply: replace(reply, stop_at=at)


def unmeasured(until: bytes | None = None) -> Fault:
    """States no length, and hangs up at the end of the body or just before the last `until`."""
    return lambda request, reply: replace(
        reply, length=False, ranges=False, stop_at=reply.body.rindex(until) if until else None
    )


def rate_limit(per_second: int) -> Fault:
    """Answers 429 with `Retry-After: 1` once a second has had this many requests."""
    lock, served = threading.Lock(), [0.0] * per_second

    def fault(request: Request, reply: Reply) -> Reply:
        with lock:
            if time.monotonic() - served[0] < 1:
                return Reply(status=429, headers={"Retry-After": "1"})
            served[:] = [*served[1:], time.monotonic()]
            return reply

    return fault


class Stall:
    """Goes silent after `at`. `reached` is set once a client asks; `resume` sends the rest."""

    def __init__(self, at: int | float = 0.5) -> None:
        self.at = at
        self.reached = threading.Event()
        self.resume = threading.Event()

    def __call__(self, request: Request, reply: Reply) -> Reply:
        self.reached.set()
        return replace(reply, stop_at=self.at, resume=self.resume)


def stall(at: int | float = 0.5) -> Stall:
    return Stall(at)


def delay(seconds: float) -> Fault:
    return lambda request, reply: replace(reply, delay=seconds)


def shuffle(seed: int, longest: float = 0.05) -> Fault:
    """Delays each path by a seeded time, so that parallel replies arrive in another order."""
    return lambda request, reply: replace(
        reply, delay=random.Random(f"{seed} {request.path}").uniform(0, longest)
    )


def ignore_ranges() -> Fault:
    return lambda request, reply: replace(reply, ranges=False)


def compressed() -> Fault:
    """Answers in gzip where the client accepts it."""

    def fault(request: Request, reply: Reply) -> Reply:
        if "gzip" not in request.headers.get("accept-encoding", ""):
            return reply
        encoded = reply.headers | {"Content-Encoding": "gzip"}
        return replace(reply, body=gzip.compress(reply.body, mtime=0), headers=encoded)

    return fault


def login_page() -> Fault:
    """Answers 200 with a captive portal's form."""
    page = b"""<!DOCTYPE html><html><head><title>Sign in</title></head><body>
<form action="/login"><input name="user"><input type="password" name="password"></form>
</body></html>"""
    return lambda request, reply: Reply(page, headers={"Content-Type": "text/html"}, ranges=False)


def auth(user: str, password: str) -> Fault:
    """Answers 401 unless the request carries these basic credentials."""
    expected = "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()
    refusal = Reply(status=401, headers={"WWW-Authenticate": 'Basic realm="packages"'})
    return lambda request, reply: (
        reply if request.headers.get("authorization") == expected else refusal
    )


def redirect(to: str, code: int = 302) -> Fault:
    """`{path}` in `to` stands for the requested path, as in `other.url + "{path}"`."""
    return lambda request, reply: Reply(
        status=code, headers={"Location": to.replace("{path}", request.target)}
    )
