"""Usage: pip_keeping_pages.py PAGES [DOWNLOADS] < RUNS

Runs pip unchanged, and saves each JSON project page that it reads into the folder PAGES. pip's own
cache will not do: it drops every reply without an ETag or a lifetime, and some mirrors send
neither. A project that the index lacks gets an empty file. The folder DOWNLOADS gets every file
that pip fetches, even those that pip rejects.

RUNS is a JSON list of pairs: pip's arguments, and null or the name of a saved file that ends the
run, so that pip does not go on to run an sdist's code. Each run is a fork, since starting pip
takes longer than most of them.
"""

import importlib
import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any

AT_ONCE = 4


def pip_module(name: str) -> Any:
    return importlib.import_module(f"pip._internal.{name}")


def run_pip(arguments: list[str], until: str | None, pages: Path, downloads: Path | None) -> int:
    session, prepare = pip_module("network.session").PipSession, pip_module("operations.prepare")
    send, download = session.send, prepare.get_http_url

    def keep(draft: Path, path: Path) -> None:
        draft.replace(path)
        if path.name == until:
            os._exit(0)

    def send_and_keep(self: Any, request: Any, **options: Any) -> Any:
        reply = send(self, request, **options)
        is_page = "simple.v1+json" in reply.headers.get("Content-Type", "")
        is_absent = reply.status_code == 404 and reply.url.endswith("/")
        if is_absent or (is_page and reply.status_code == 200):
            draft = pages / f".{os.getpid()}"
            draft.write_bytes(b"" if is_absent else reply.content)
            keep(draft, pages / f"{reply.url.rstrip('/').rpartition('/')[2]}.json")
        return reply

    def download_and_keep(*args: Any, **options: Any) -> Any:
        file = download(*args, **options)
        if downloads:
            draft = downloads / f".{os.getpid()}"
            shutil.copy(file.path, draft)
            keep(draft, downloads / Path(file.path).name)
        return file

    session.send, prepare.get_http_url = send_and_keep, download_and_keep
    return int(pip_module("cli.main").main(arguments))


def main() -> None:
    pages, downloads = Path(sys.argv[1]), Path(sys.argv[2]) if sys.argv[2:] else None
    for name in ("cli.main", "commands.download", "resolution.resolvelib.resolver"):
        pip_module(name)
    runs, statuses = json.load(sys.stdin), []
    for started, (arguments, until) in enumerate(runs):
        if started >= AT_ONCE:
            statuses.append(os.wait()[1])
        if os.fork() == 0:
            if run_pip(arguments, until, pages, downloads):
                sys.exit(f"pip failed on `{arguments[-1]}`")
            return
    statuses += [os.wait()[1] for _ in runs[:AT_ONCE]]
    sys.exit(any(statuses))


if __name__ == "__main__":
    main()
