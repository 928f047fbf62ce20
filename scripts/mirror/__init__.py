"""Records real packages by running pip and micromamba. Nothing here makes a request itself."""

import hashlib
from pathlib import Path


class RecordError(Exception):
    pass


def write_if_changed(path: Path, data: bytes) -> bool:
    """Replaces the file in one step, because a server may be reading the mirror."""
    if path.exists() and path.read_bytes() == data:
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = path.with_name(f".{path.name}.new")
    staged.write_bytes(data)
    staged.replace(path)
    return True


def check_sha256(path: Path, expected: str) -> None:
    if not path.exists():
        raise RecordError(f"the client did not fetch `{path.name}`")
    with path.open("rb") as file:
        found = hashlib.file_digest(file, "sha256").hexdigest()
    if found != expected:
        raise RecordError(f"`{path}` has SHA-256 {found}, but the lock says {expected}")
