"""Takes modules' code from the generation's bytecode file, which bytecode_file.hpp describes.

Python's own finders and loaders stay in place, so a module is found, named and described as ever,
and one whose source is gone is not found. A fault of the file leads to an ordinary import.
Like importlib, this uses `posix`, which a test's mock of `os` does not reach.
"""

import _imp
import fcntl
import marshal
import posix
import sys

from . import hide_frames

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

    from .node import Notes

_FORMAT = b"lockstep bytecode 1\n"
_FOOTER_SIZE = 16 + 12 + len(_FORMAT) + 4
_ROW_SIZE = 32
_WINDOW_SIZE = 1 << 19

_external = sys.modules["_frozen_importlib_external"]
_MAGIC = int.from_bytes(_external.MAGIC_NUMBER, "little")


def serve(folder: str, path: str, notes: "Notes | None") -> None:
    """Gives SourceFileLoader the file at `path`, for the sources in the generation `folder`."""
    try:
        file = _BytecodeFile(folder, path, notes)
    except Exception:
        return
    loader = _external.SourceFileLoader
    ordinary, source_to_code = loader.get_code, loader.source_to_code

    def get_code(self: "Any", fullname: str) -> object:
        # A subclass or a patched loader may want to rewrite the source, as type checkers do.
        is_plain = type(self) is loader and len(vars(self)) == 2
        if is_plain and loader.source_to_code is source_to_code:
            code = file.code_of(self.get_filename(fullname), self)
            if code is not None:
                return code
        return ordinary(self, fullname)

    hide_frames(get_code, ordinary)
    loader.get_code = get_code


def _number(data: bytes, start: int) -> int:
    return int.from_bytes(data[start : start + 8], "little", signed=True)


def _raise_if_programs_own(error: OSError) -> None:
    """A signal handler may raise anything at any point, such as a TimeoutError without a number."""
    if error.errno is None:
        raise error


class _BytecodeFile:
    """Takes no lock and has no position in the file, so threads and forks need no care.

    It is not mapped: a mapping kills the program once another host has replaced the file.
    """

    def __init__(self, folder: str, path: str, notes: "Notes | None") -> None:
        self._lead, self._path, self._notes = folder + "/", path, notes
        self._hash = _imp.source_hash  # which a Python 3.6 that borrows the packages lacks
        status = self._open()
        self._made, self._size = status.st_ctime_ns, status.st_size
        self._windows: set[int] = set()
        end = self._size - _FOOTER_SIZE
        footer = posix.pread(self._held[0], _FOOTER_SIZE, end)
        start, rows_size = _number(footer, 0), _number(footer, 8) * _ROW_SIZE
        generation = folder.rpartition("-")[2][:12].encode()
        if footer[16:-4] != generation + _FORMAT or not 0 <= start <= end - rows_size:
            raise ValueError("not this generation's bytecode file")
        index = posix.pread(self._held[0], end - start, start)
        self._rows = index[:rows_size]
        names = index[rows_size:].decode(errors="replace").split("\0")
        self._places = dict(zip(names, range(0, rows_size, _ROW_SIZE)))

    def code_of(self, path: object, loader: "Any") -> "CodeType | None":
        if not isinstance(path, str) or not path.startswith(self._lead):
            return None
        try:
            return self._load(path, loader)
        except OSError as error:
            _raise_if_programs_own(error)
            return None

    def _load(self, path: str, loader: "Any") -> "CodeType | None":
        name = path[len(self._lead) :]
        name = "lib" + name[5:] if name.startswith("lib64/") else name
        place = self._places.get(name)
        if place is None:
            return None
        record = self._read(_number(self._rows, place), _number(self._rows, place + 8))
        if self._hash(_MAGIC, record[8:]) != record[:8]:
            return None
        if not self._is_untouched(path, place) and (
            self._hash(_MAGIC, loader.get_data(path)) != record[8:16]
        ):
            if self._notes:
                self._notes.changed(name)
            return None
        if self._notes:
            self._notes.imported()
        code: CodeType = marshal.loads(record[16:])
        if code.co_filename != name:
            return None
        _imp._fix_co_filename(code, path)  # type: ignore[attr-defined]
        return code

    def _is_untouched(self, path: str, place: int) -> bool:
        """The finder has just asked for the same status, so this does not reach the server."""
        status = posix.stat(path)
        return (
            status.st_size == _number(self._rows, place + 16)
            and status.st_mtime_ns == _number(self._rows, place + 24)
            # A file that was copied here may keep its time. Each new hard link renews the other.
            and (status.st_nlink > 1 or status.st_ctime_ns <= self._made)
            and _imp.check_hash_based_pycs != "always"
        )

    def _read(self, start: int, size: int) -> bytes:
        if not 0 <= start < start + size <= self._size:
            return b""
        if not self._is_open():
            self._open()
        descriptor = self._held[0]
        # A module's neighbours are mostly needed next. One large read puts them in the page cache.
        for window in range(start // _WINDOW_SIZE, (start + size - 1) // _WINDOW_SIZE + 1):
            if window not in self._windows:
                self._windows.add(window)
                posix.pread(descriptor, _WINDOW_SIZE, window * _WINDOW_SIZE)
        return posix.pread(descriptor, size, start)

    def _is_open(self) -> bool:
        """A daemon closes every descriptor, and may then get the same number for its own file."""
        descriptor, device, inode = self._held
        try:
            status = posix.fstat(descriptor)
        except OSError as error:
            _raise_if_programs_own(error)
            return False
        return (status.st_dev, status.st_ino) == (device, inode)

    def _open(self) -> "posix.stat_result":
        """Leaves the low numbers free, which a daemon counts on getting."""
        first = posix.open(self._path, posix.O_RDONLY)
        try:
            status = posix.fstat(first)
            descriptor = fcntl.fcntl(first, fcntl.F_DUPFD_CLOEXEC, 100)
        finally:
            posix.close(first)
        self._held = (descriptor, status.st_dev, status.st_ino)
        return status
