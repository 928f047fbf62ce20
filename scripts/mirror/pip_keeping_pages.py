"""Usage: pip_keeping_pages.py FOLDER PIP-ARGUMENTS...

Runs pip unchanged, and saves each JSON project page that it reads into FOLDER. pip's own cache
will not do: it drops every reply without an ETag or a lifetime, and some mirrors send neither.
If KEEP_DOWNLOADS names a folder, it gets every file that pip fetches, even those that pip rejects.
"""

import importlib
import os
import runpy
import shutil
import sys
from pathlib import Path
from typing import Any


def keep_downloads(folder: str) -> None:
    prepare: Any = importlib.import_module("pip._internal.operations.prepare")
    download = prepare.get_http_url

    def download_and_keep(*args: Any, **options: Any) -> Any:
        file = download(*args, **options)
        shutil.copy(file.path, folder)
        return file

    prepare.get_http_url = download_and_keep


def main() -> None:
    folder = Path(sys.argv.pop(1))
    session = importlib.import_module("pip._internal.network.session").PipSession
    send = session.send

    def send_and_keep(self: Any, request: Any, **options: Any) -> Any:
        reply = send(self, request, **options)
        if reply.status_code == 200 and "simple.v1+json" in reply.headers.get("Content-Type", ""):
            project = reply.url.rstrip("/").rpartition("/")[2]
            (folder / f"{project}.json").write_bytes(reply.content)
        return reply

    session.send = send_and_keep
    if downloads := os.environ.get("KEEP_DOWNLOADS"):
        keep_downloads(downloads)
    runpy.run_module("pip", run_name="__main__")


if __name__ == "__main__":
    main()
