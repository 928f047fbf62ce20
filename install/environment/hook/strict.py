"""Keeps `numerics = "strict"` in this Python. lockfiles/lock/strict.hpp has the overview.

The hash seed and the libm are fixed before a process runs any Python, so Python starts itself
again. The libm then leaves LD_PRELOAD: a child Python loads it in the same way, and no other child
does. Nothing here imports NumPy or torch.
"""

import os
import sys

from . import hide_frames, stop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

_LIBM_FOLDER = "lib/lockstep"
_LIBM = "libm-locked.so"
_RESTARTED = "LOCKSTEP_RESTARTED_FOR_NUMERICS"
_NUMERICAL_LIBRARIES = (b"/libopenblas", b"/libscipy_openblas", b"/libmkl", b"/libtorch", b"omp.so")

_has_started = False


def start(link: str, folder: str, settings: "dict[str, Any]", is_stale: bool = False) -> None:
    """`is_stale` says that other variables call for a new start too."""
    global _has_started
    environ = os.environ
    # `bench` says which numerics it wants, and has then set the variables itself.
    mode = environ.get("LOCKSTEP_NUMERICS")
    if _has_started or mode == "native":
        return
    _has_started = True
    is_late = mode != "strict" and _set_pins(settings["pins"])
    _check_cpu(settings.get("cpu_signs", []))
    libm = f"{folder}/{_LIBM_FOLDER}/{_LIBM}"
    lacks_libm = settings.get("libm", False) and _LIBM.encode() not in _mappings()
    if not environ.pop(_RESTARTED, "") and (is_stale or is_late or lacks_libm):
        _start_again(link, folder, _preloading(libm) if settings.get("libm") else {})
    environ.pop("LOCKSTEP_RESTARTED_IN", None)
    _drop_entry("LD_PRELOAD", (libm, _LIBM))
    _drop_entry("LD_LIBRARY_PATH", (os.path.dirname(libm),))
    if is_late and any(library in _mappings() for library in _NUMERICAL_LIBRARIES):
        _refuse(
            "a numerical library was loaded before its settings could be made",
            "start the program with `lockstep run`",
        )
    sys.meta_path.insert(0, _ImportWatch(settings, libm if lacks_libm else ""))
    threads = environ.get("OPENBLAS_NUM_THREADS", "")
    if threads.isdigit() and int(threads) > 1:
        _watch_for_openblas(int(threads))


def _refuse(cause: str, hint: str) -> "NoReturn":
    stop('lockstep cannot keep `numerics = "strict"` in this program', cause, hint)


def _set_pins(pins: "dict[str, str | None]") -> bool:
    """Tells whether any has changed."""
    late = {name: value for name, value in pins.items() if (os.environ.get(name) or None) != value}
    for name, value in late.items():
        if value is None:
            del os.environ[name]
        else:
            os.environ[name] = value
    return bool(late)


def _read(path: str, size: int = -1) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(size)
    except OSError:
        return b""


def _mappings() -> bytes:
    return _read("/proc/self/maps")


def _check_cpu(signs: "list[str]") -> None:
    cpu = _read("/proc/cpuinfo", 4096).decode("latin-1") if signs else ""
    if cpu and not any(sign in cpu for sign in signs):
        _refuse(
            f"this machine's CPU is too old: it lacks {signs[0].upper()}",
            'use a newer node, or set `numerics = "native"` for this target',
        )


def _preloading(libm: str) -> "dict[str, str]":
    """The variables that load the libm. The user's own entries stay first, as a sanitizer needs."""
    added = {"LD_PRELOAD": libm}
    if " " in libm:  # LD_PRELOAD is split at spaces too.
        added = {"LD_PRELOAD": _LIBM, "LD_LIBRARY_PATH": os.path.dirname(libm)}
    return {
        name: f"{os.environ[name]}:{entry}" if os.environ.get(name) else entry
        for name, entry in added.items()
    }


def _drop_entry(name: str, unwanted: "tuple[str, ...]") -> None:
    entries = os.environ.get(name, "").split(":")
    kept = [entry for entry in entries if entry not in unwanted]
    if not kept:
        del os.environ[name]
    elif kept != entries:
        os.environ[name] = ":".join(kept)


def _start_again(link: str, folder: str, variables: "dict[str, str]") -> None:
    """Returns if Python is embedded."""
    from . import choice

    os.environ.update({**variables, _RESTARTED: "1"})
    choice.restart(folder, link)
    program = os.path.realpath("/proc/self/exe")
    if os.path.basename(program).startswith(("ld-", "ld.so", "ld64.")):
        # Python was started by a loader's name, as with another C library.
        os.execv(program, _read("/proc/self/cmdline").split(b"\0")[:-1])
    del os.environ[_RESTARTED]


class _ImportWatch:
    """The first finder. It finds nothing itself, and acts when NumPy or torch is imported."""

    def __init__(self, settings: "dict[str, Any]", missing_libm: str) -> None:
        self._is_deterministic = settings.get("deterministic", True)
        self._missing_libm = missing_libm
        self._is_asking = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> "Any":
        if name not in ("numpy", "torch") or self._is_asking:
            return None
        # Another finder may ask all finders in turn, as this one does.
        self._is_asking = True
        try:
            finders: list[Any] = [each for each in sys.meta_path if hasattr(each, "find_spec")]
            spec = next(
                filter(None, (each.find_spec(name, path, target) for each in finders)), None
            )
        finally:
            self._is_asking = False
        if spec is not None and hasattr(spec.loader, "exec_module"):
            self._follow(spec.loader, name)
        return spec

    def _follow(self, loader: "Any", name: str) -> None:
        """A program may look for a module without importing it, so only the loader can tell."""
        execute = loader.exec_module

        def exec_module(module: "Any") -> None:
            if module.__name__ != name:
                return execute(module)  # type: ignore[no-any-return]
            if vars(loader).get("exec_module") is exec_module and not isinstance(loader, type):
                del loader.exec_module
            self._check_process(name)
            if name == "numpy" and os.environ.get("NPY_DISABLE_CPU_FEATURES"):
                import warnings

                # Old releases warn of each feature that the machine lacks anyway.
                warnings.filterwarnings("ignore", "(?s).*NPY_DISABLE_CPU_FEATURES")
            execute(module)
            if name == "torch" and self._is_deterministic:
                _make_deterministic(module)
            return None

        hide_frames(exec_module, sys.modules["_frozen_importlib"]._load_unlocked)
        loader.exec_module = exec_module

    def _check_process(self, name: str) -> None:
        """Not done at the start, since editors ask a Python about itself with `-I`."""
        if sys.flags.ignore_environment:
            _refuse(
                f"it imports {name}, and with `-I` or `-E` Python orders sets at random",
                "start Python without that option; `lockstep run` keeps other packages out as well",
            )
        if sys.flags.hash_randomization:
            _refuse(
                f"it imports {name}, and its Python orders sets at random",
                "start the program with `lockstep run`, and Python without `-R`",
            )
        libm = self._missing_libm
        if libm and not os.path.exists(libm):
            _refuse(f"the locked libm, `{libm}`, is missing", "run `lockstep verify --repair`")
        if libm:
            import shlex

            words = " ".join(shlex.quote(f"{k}={v}") for k, v in _preloading(libm).items())
            _refuse(
                f"it imports {name}, and its Python could not start again with the locked libm",
                f"start the program with `lockstep run env {words} PROGRAM`",
            )


def _make_deterministic(torch: "Any") -> None:
    # The public function would also import torch's compiler, which reads this variable instead.
    os.environ["TORCHINDUCTOR_DETERMINISTIC"] = "1"
    switch = getattr(getattr(torch, "_C", None), "_set_deterministic_algorithms", None)
    if switch is None:
        return
    switch(True)
    show = sys.excepthook

    def excepthook(kind: "Any", error: BaseException, traceback: "Any") -> None:
        show(kind, error, traceback)
        if kind is RuntimeError and "use_deterministic_algorithms(True)" in str(error):
            sys.stderr.write(
                '  hint: `numerics = "strict"` has asked torch for that; to allow this operator, '
                "set `deterministic = false` beside it, and run `lockstep lock`\n"
            )

    sys.excepthook = excepthook


def _watch_for_openblas(threads: int) -> None:
    """The OpenBLAS of NumPy's and SciPy's wheels takes no more threads than there are cores,
    whatever its variable says. Each copy arrives with some extension module."""
    loader = sys.modules["_frozen_importlib_external"].ExtensionFileLoader
    create = loader.create_module
    seen: set[bytes] = set()

    def set_new_copies() -> None:
        if len(os.sched_getaffinity(0)) >= threads:
            return
        new = {
            line[line.index(b"/") :]
            for line in _mappings().splitlines()
            if b"/" in line and b"openblas" in line.rpartition(b"/")[2]
        } - seen
        seen.update(new)  # Importing ctypes comes here again.
        for path in new:
            _set_openblas_threads(os.fsdecode(path), threads)

    def create_module(self: object, spec: object) -> object:
        module = create(self, spec)
        set_new_copies()
        return module

    set_new_copies()  # A preloaded one must not be met in the middle of an import of ctypes.
    hide_frames(create_module, create)
    loader.create_module = create_module


def _set_openblas_threads(path: str, threads: int) -> None:
    import ctypes

    own_threads = 1  # A build for OpenMP follows that, which has no such limit.
    try:
        library = ctypes.CDLL(path, os.RTLD_NOLOAD)
    except OSError:
        return
    for name in ("openblas_{}", "openblas_{}64_", "scipy_openblas_{}", "scipy_openblas_{}64_"):
        kind = getattr(library, name.format("get_parallel"), None)
        if kind is not None and kind() == own_threads:
            getattr(library, name.format("set_num_threads"))(threads)
