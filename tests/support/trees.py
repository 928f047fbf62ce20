"""Snapshots of folders, to compare with `==`."""

import hashlib
import os
import stat
from pathlib import Path
from typing import NamedTuple


class Entry(NamedTuple):
    kind: str  # "file", "folder" or "link"
    content: str  # a file's SHA-256 or a link's target
    mode: int
    mtime_ns: int | None


def snapshot(
    root: Path, *, times: bool = True, bytecode: bool = True, write_bit: bool = True
) -> dict[str, Entry]:
    """Everything under `root`, by relative path. `root` itself may be a link.

    `bytecode=False` leaves out `__pycache__`; combine it with `times=False` once Python has run.
    `write_bit=False` hides the one thing that tells a private copy from a hard link.
    """
    tree = {}
    pending = [root]
    while pending:
        for path in pending.pop().iterdir():
            if not bytecode and path.name == "__pycache__":
                continue
            status = path.lstat()
            if stat.S_ISLNK(status.st_mode):
                kind, content = "link", os.readlink(path)
            elif stat.S_ISDIR(status.st_mode):
                kind, content = "folder", ""
                pending.append(path)
            else:
                with path.open("rb") as file:
                    kind, content = "file", hashlib.file_digest(file, "sha256").hexdigest()
            mtime = status.st_mtime_ns if times else None
            hidden = stat.S_IWUSR if kind == "file" and not write_bit else 0
            entry = Entry(kind, content, stat.S_IMODE(status.st_mode) & ~hidden, mtime)
            tree[str(path.relative_to(root))] = entry
    return dict(sorted(tree.items()))
