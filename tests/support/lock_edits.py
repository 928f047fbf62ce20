"""Lets a test make a lock that this program reads and would not write."""

import hashlib
import tomllib
from pathlib import Path


def _encoded(value: object) -> str:
    """A section's values as docs/internals/lock.md has them for its digest."""
    if isinstance(value, dict):
        return "{" + "".join(f"k{len(k)}:{k}{_encoded(v)}" for k, v in sorted(value.items())) + "}"
    if isinstance(value, list):
        return "[" + "".join(map(_encoded, value)) + "]"
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return f"{'s' if isinstance(value, str) else 'v'}{len(text)}:{text}"


def reseal(lock: Path) -> None:
    """Gives each section of an edited lock the digest of its values."""
    text = lock.read_text()
    for name, section in tomllib.loads(text)["target"].items():
        old = section.pop("end")["digest"]
        new = hashlib.sha256(f"k{len(name)}:{name}{_encoded(section)}".encode()).hexdigest()
        text = text.replace(old, new)
    lock.write_text(text)
