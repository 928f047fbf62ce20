"""Makes secrets that can be recognised, and looks for them in text, files and archives."""

import base64
import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote_to_bytes

import zstandard

MARK = "Zq7marked9Xw"
# The part of its base64 form that no neighbour changes, for each place that it can start at.
_FORMS = [
    MARK.lower().encode(),
    *(base64.b64encode(b"." * n + MARK.encode())[4:-4].lower() for n in range(3)),
]
_DECOMPRESSORS: dict[bytes, Callable[[bytes], bytes]] = {
    b"\x1f\x8b": gzip.decompress,
    b"BZh": bz2.decompress,
    b"\xfd7zXZ": lzma.decompress,
    b"\x28\xb5\x2f\xfd": lambda data: zstandard.ZstdDecompressor().decompressobj().decompress(data),
    b"\x78\x01": zlib.decompress,
    b"\x78\x9c": zlib.decompress,
}


def secret(place: str) -> str:
    """A secret that tells where it was planted."""
    return MARK + place


def _members(data: bytes) -> Iterator[tuple[str, bytes]]:
    for magic, decompress in _DECOMPRESSORS.items():
        if data.startswith(magic):
            yield "", decompress(data)
    if data.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            yield from ((name, archive.read(name)) for name in archive.namelist())
    if data[257:262] == b"ustar":
        with tarfile.open(fileobj=io.BytesIO(data)) as tar:
            for member in tar:
                if member.isfile() and (file := tar.extractfile(member)):
                    yield member.name, file.read()


def leaks_in(where: str, content: str | bytes) -> list[str]:
    """An excerpt for each marked secret: plain, in base64, percent-encoded or in an archive."""
    data = content.encode() if isinstance(content, str) else content
    plain = unquote_to_bytes(data).lower()
    places = [at for form in _FORMS if (at := plain.find(form)) >= 0]
    found = [f"{where}: {plain[max(at - 80, 0) : at + 60]!r}" for at in places]
    for name, member in _members(data):
        found += leaks_in(f"{where}!{name}", member)
    return found


def leaks_below(folder: Path, typed_into: Iterable[Path] = ()) -> list[str]:
    """The same for the names, link targets and contents of all files but `typed_into`."""
    found = []
    for path in set(folder.rglob("*")) - set(typed_into):
        found += leaks_in("a file's name", str(path))
        if path.is_symlink():
            found += leaks_in(str(path), str(path.readlink()))
        elif path.is_file():
            found += leaks_in(str(path), path.read_bytes())
    return found
