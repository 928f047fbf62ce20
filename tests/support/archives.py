"""Zip and tar files whose bytes depend only on their members.

Members map a path to text, bytes, a `File` or a `Symlink`. Paths are written as given, so they may
be ones that an installer must refuse. A path that ends in `/` is a folder.
"""

import io
import stat
import struct
import tarfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass

MTIME = 1_700_000_000


@dataclass(frozen=True)
class File:
    content: str | bytes = b""
    mode: int = 0o644
    prefix: str | None = None  # conda: "text" or "binary" if the content holds the placeholder
    mtime: int = MTIME  # tar only

    @property
    def data(self) -> bytes:
        return self.content.encode() if isinstance(self.content, str) else self.content


@dataclass(frozen=True)
class Symlink:
    target: str


Members = Mapping[str, str | bytes | File | Symlink]


def entries(members: Members) -> dict[str, File | Symlink]:
    return {
        path: member if isinstance(member, File | Symlink) else File(member)
        for path, member in members.items()
    }


def tar_bytes(members: Members) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.PAX_FORMAT) as archive:
        for path, member in entries(members).items():
            info = tarfile.TarInfo(path)
            if isinstance(member, Symlink):
                info.type, info.linkname = tarfile.SYMTYPE, member.target
                info.mode, info.mtime = 0o777, MTIME
                archive.addfile(info)
            elif path.endswith("/"):
                info.type, info.mode, info.mtime = tarfile.DIRTYPE, 0o755, member.mtime
                archive.addfile(info)
            else:
                info.size, info.mode, info.mtime = len(member.data), member.mode, member.mtime
                archive.addfile(info, io.BytesIO(member.data))
    return buffer.getvalue()


def zip_bytes(
    members: Members, *, compress: bool = True, zip64: bool = False, descriptors: bool = False
) -> bytes:
    """`zip64` forces every 64-bit field; `descriptors` puts sizes after the data."""
    body, directory = bytearray(), bytearray()
    for path, member in entries(members).items():
        local, central = _zip_entry(path, member, len(body), compress, zip64, descriptors)
        body += local
        directory += central
    count, size, start = len(members), len(directory), len(body)
    end = b""
    if zip64:
        end += struct.pack("<4sQ2H2I4Q", b"PK\6\6", 44, 45, 45, 0, 0, count, count, size, start)
        end += struct.pack("<4sIQI", b"PK\6\7", 0, start + size, 1)
        count, size, start = 0xFFFF, 0xFFFFFFFF, 0xFFFFFFFF
    end += struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, count, count, size, start, 0)
    return bytes(body + directory + end)


def _zip_entry(
    path: str, member: File | Symlink, offset: int, compress: bool, zip64: bool, descriptor: bool
) -> tuple[bytes, bytes]:
    """Returns the local header with the data, and the central directory's header."""
    if isinstance(member, Symlink):
        data, mode = member.target.encode(), stat.S_IFLNK | 0o777
    elif path.endswith("/"):
        data, mode = b"", stat.S_IFDIR | 0o755
    else:
        data, mode = member.data, stat.S_IFREG | member.mode
    name, packed = path.encode(), zlib.compress(data, 1, wbits=-15) if compress else data
    utf8, date = 0x800, (2023 - 1980) << 9 | 11 << 5 | 14
    fixed = struct.pack("<5H", 45 if zip64 else 20, utf8 | 8 * descriptor, 8 * compress, 0, date)

    def fields(crc: int, packed_size: int, size: int, *more: int) -> tuple[bytes, bytes]:
        extra = b""
        if zip64:
            wide = (size, packed_size, *more)
            extra = struct.pack(f"<2H{len(wide)}Q", 1, 8 * len(wide), *wide)
            packed_size = size = 0xFFFFFFFF
        return fixed + struct.pack("<3I2H", crc, packed_size, size, len(name), len(extra)), extra

    sizes = (zlib.crc32(data), len(packed), len(data))
    header, extra = fields(0, 0, 0) if descriptor else fields(*sizes)
    local = b"PK\3\4" + header + name + extra + packed
    if descriptor:
        local += b"PK\7\10" + struct.pack("<I2Q" if zip64 else "<3I", *sizes)
    header, extra = fields(*sizes, offset)
    tail = struct.pack("<3H2I", 0, 0, 0, mode << 16, 0xFFFFFFFF if zip64 else offset)
    return local, b"PK\1\2\55\3" + header + tail + name + extra
