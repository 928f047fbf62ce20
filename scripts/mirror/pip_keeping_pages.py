"""Usage: pip_keeping_pages.py FOLDER PIP-ARGUMENTS...

Runs pip unchanged, and saves each JSON project page that it reads into FOLDER. pip's own cache
will not do: it drops every reply without an ETag or a lifetime, and some mirrors send neither.
"""

import importlib
import runpy
import sys
from pathlib import Path
from typing import Any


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
    runpy.run_module("pip", run_name="__main__")


if __name__ == "__main__":
    main()
