"""A Python's part in copies of its generation on a node; see install/node/storage.hpp.

A copy's programs call `sys.executable` by the generation's own path, which every node has.
"""

import atexit
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_FIXED_TIME = 315619200  # of every folder, until a name in it comes or goes
_LARGE = 16 << 20  # as largest_start_member


def go_to_copy(folder: str) -> None:
    """Returns if the `run` that this descends from keeps no copies, or its lockstep is not here."""
    from .choice import command

    program = os.environ.get("LOCKSTEP_STAGED_BY")
    words = command()
    if program and words:
        try:
            os.execv(program, [program, "_node", "enter", f"{folder}/bin/python", *words[1:]])
        except OSError:
            return


def join(tree: str) -> str:
    """Holds the copy `tree` until this program ends. Gives its generation; "" if it is none."""
    import fcntl

    copy = os.path.dirname(tree)
    try:
        with open(f"{copy}/use", "rb", 0) as note:
            origin, ends, program = os.fsdecode(note.read()).split("\0")[:3]
            status = os.fstat(note.fileno())
            fcntl.flock(fcntl.fcntl(note, fcntl.F_DUPFD, 100), fcntl.LOCK_SH)
    except (OSError, ValueError):
        return ""

    def leave() -> None:
        try:
            # A Python with torch takes a while to end, and the last rank must not wait for that.
            with open(f"{copy}/leaving", "ab", 0) as leaving:
                leaving.write(os.readlink(b"/proc/self") + b"\n")
            for held in map(int, os.listdir("/proc/self/fd")):
                if _is_open_on(held, status):
                    os.close(held)
            with open(f"{copy}/use", "r+b", 0) as last:
                fcntl.flock(last, fcntl.LOCK_EX | fcntl.LOCK_NB)
            words = [program, "_node", "leave", copy]
            if hasattr(os, "posix_spawn"):
                os.waitpid(os.posix_spawn(program, words, os.environ), 0)
            else:
                os.spawnve(os.P_WAIT, program, words, os.environ)
        except OSError:
            pass

    if ends == "with-programs":
        atexit.register(leave)
    return origin


def _is_open_on(descriptor: int, status: os.stat_result) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), status)
    except OSError:
        return False


class Notes:
    """Notes what later copies need, in the file that install/node/partial_copy.hpp describes."""

    def __init__(self, state: str, folder: str) -> None:
        self._file, self._lead = f"{state}/uses/started-{os.geteuid()}", folder + "/"
        self._mark = folder.rpartition("-")[2] + "\t"
        self._seen: set[str] = set()
        self._imports = 0
        atexit.register(self._look)

    def imported(self) -> None:
        """A job that is killed at its time limit never exits, so this looks now and then."""
        self._imports += 1
        if self._imports % 512 == 0:
            self._look()

    def changed(self, path: str) -> None:
        self._add([self._mark + path])

    def _look(self) -> None:
        try:
            self._add([*self._large_libraries(), *self._changed_folders()])
        except ValueError:
            return
        except OSError as error:
            # A signal handler of the program may raise at any point, such as a TimeoutError.
            if error.errno is None:
                raise

    def _large_libraries(self) -> "Iterator[str]":
        with open("/proc/self/maps", "rb") as maps:
            paths = {line[line.find(b" /") + 1 : -1] for line in maps if b" /" in line}
        for path in map(os.fsdecode, paths):
            if self._is_new(path) and os.path.exists(path) and os.path.getsize(path) > _LARGE:
                yield path[len(self._lead) :]

    def _changed_folders(self) -> "Iterator[str]":
        """Importing has asked for their status already, so this does not reach the server."""
        for path in list(sys.path_importer_cache):
            is_own = isinstance(path, str) and path.startswith(self._lead) and os.path.isdir(path)
            if is_own and os.path.getmtime(path) != _FIXED_TIME and self._is_new(path):
                yield self._mark + path[len(self._lead) :]

    def _is_new(self, path: str) -> bool:
        is_new = path.startswith(self._lead) and path not in self._seen
        self._seen.add(path)
        return is_new

    def _add(self, lines: "list[str]") -> None:
        if not lines:
            return
        flags = os.O_RDWR | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW | os.O_NONBLOCK
        try:
            with open(os.open(self._file, flags, 0o600), "r+b", 0) as file:
                if os.fstat(file.fileno()).st_uid == os.geteuid():
                    known = set(file.readall().split(b"\n"))
                    new = [line for line in map(os.fsencode, lines) if line not in known]
                    file.write(b"".join(line + b"\n" for line in new))
        except OSError as error:
            if error.errno is None:
                raise
