"""Refuses a source file that was edited through a hard link, perhaps in another project."""

import io
import os
import sys

try:
    # `hashlib` is itself a source file, which may be the one being compiled.
    sha256 = __import__("_sha2" if sys.version_info >= (3, 12) else "_sha256").sha256
except ImportError:
    sha256 = __import__("_hashlib").openssl_sha256

_tables: "dict[str, bytes]" = {}


def check(state: str, folder: str, path: str, data: bytes) -> None:
    """list_shared_sources in startup_hook.cpp writes the table."""
    if folder not in _tables:
        try:
            with io.FileIO(f"{state}/made/{folder.rpartition('-')[2]}.shared") as file:
                _tables[folder] = file.readall()
        except OSError:
            _tables[folder] = b""
    table = _tables[folder]
    inside = path[len(folder) + 1 :]
    key = b"\n%s\t" % os.fsencode("lib" + inside[5:] if inside.startswith("lib64/") else inside)
    start = table.find(key)
    if start < 0:
        return
    digest, inode, package = table[start + len(key) : table.index(b"\n", start + 1)].split()
    if sha256(data).hexdigest().encode().startswith(digest):
        return
    status = os.stat(path)
    with io.FileIO(path) as file:
        # A tool may hand Python a source that it has rewritten in memory.
        if file.readall() != data:
            return
    # A file that an editor has replaced is this environment's own.
    if status.st_nlink > 1 or status.st_ino == int(inode):
        # Not an ImportError, which programs take for a missing option and pass over.
        raise RuntimeError(
            f"`{path}` has been edited, and other environments share that file\n"
            "  hint: `lockstep verify --repair` restores it; "
            f"`lockstep edit {package.decode()}` gives this project a copy to edit"
        )
