"""lockstep's start-up hook, which a .pth file runs in every Python of an environment.

It binds the program to one generation, tells lockstep that the generation is in use, and sets
what `lockstep run` would. It runs on Python 3.6 and later, and what most starts do not need lies
in other modules. install/environment/uses.hpp describes the marks.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

_seen = ""  # the environment's path as Python found it, which is mostly the prefix
_folder = ""  # the generation
_partial = ""  # the node's partial copy of that, if Python runs from one


def start(
    generation: str, site_packages: str, settings: "dict[str, object]", known: "set[str] | None"
) -> None:
    """`site` may call this several times. It adds to `sys.path` what is not among the `known`."""
    global _seen, _folder, _partial
    given = set(sys.path)
    if not _folder:
        _seen = __path__[0].rsplit("/", site_packages.count("/") + 2)[0]
        origin = ""
        above = os.path.basename(os.path.dirname(os.path.dirname(_seen)))
        if sys.prefix == _seen and above.startswith(f"lockstep-{os.geteuid()}"):
            from . import node

            origin = node.join(_seen)
        if origin.endswith("-" + generation):
            _partial, _seen = _seen, origin
        found = os.path.realpath(_seen)
        link = found.rpartition("-")[0]
        _folder = link + "-" + generation
        if not os.path.isdir(_folder):
            link = _folder = found
        _enter(link, found, settings)
        if origin:
            sys.executable = f"{origin}/bin/{os.path.basename(sys.executable)}"
    sys.path[:] = map(_resolved, sys.path)
    if known is not None:
        known.update(_resolved(path) for path in given if _resolved(path) != path)


def is_generation(path: str, link: str) -> bool:
    """Of the prefix `link`, and not another prefix such as `cpu-old`."""
    head, _, name = path.rpartition("-")
    return head == link and len(name) >= 12 and not name.strip("0123456789abcdef.")


def tree_of(folder: str) -> str:
    """Where this program has the files of that generation."""
    return _partial if _partial and folder == _folder else folder


def stop(summary: str, cause: str, hint: str, status: int = 125) -> "NoReturn":
    """`site` would print an exception and go on."""
    sys.stderr.write(f"error: {summary}\n  cause: {cause}\n  hint: {hint}\n")
    sys.stderr.flush()
    os._exit(status)


def hide_frames(function: "Any", original: "Any") -> None:
    """Python leaves frames of importlib's file out of the traceback of a SyntaxError."""
    if hasattr(function.__code__, "replace"):
        function.__code__ = function.__code__.replace(co_filename=original.__code__.co_filename)


def _resolved(path: str) -> str:
    inside = (path + "/").startswith(_seen + "/") and _seen != _folder
    return _folder + path[len(_seen) :] if inside else path


def _enter(link: str, found: str, settings: "dict[str, object]") -> None:
    parent, _, name = link.rpartition("/")
    state = f"{parent}/.{name}.lockstep"
    variable = os.environ.get
    job = variable("SLURM_JOB_ID") or variable("PBS_JOBID") or ""
    if job:
        from . import choice

        job = choice.job_name()
    tree = tree_of(_folder)
    if sys.prefix != (_partial or _seen):
        # Another Python has borrowed the packages, as a venv on top of this one does.
        _mark(state, job)
        _repoint()
        return _watch_imports(state)

    argv = getattr(sys, "argv", None) or [""]
    if argv[0] == "-m" or argv[0].rstrip("0123456789.").endswith("/bin/pip"):
        from . import pip_guard

        pip_guard.check(argv)
    active = variable("LOCKSTEP_ENVIRONMENT", "")
    settled = os.environ.pop("LOCKSTEP_RESTARTED_IN", "") == _folder
    program = os.path.realpath("/proc/self/exe") if _seen != _folder else ""
    # The prefix may have been switched while Python was starting.
    torn = found != _folder or (
        program.startswith(link + "-") and not program.startswith(_folder + "/")
    )
    inherits = active != _folder and is_generation(active, link)
    is_module = getattr(sys, "argv", ["-m"])[:1] == ["-m"]
    if not settled and not _partial and (torn or job or inherits or is_module):
        from . import choice

        choice.go_to_generation(link, _folder, state, job, torn)
    _mark(state, job)
    if os.path.islink(_folder):
        from . import choice

        choice.restart(os.path.realpath(link), link)
    if variable("LOCKSTEP_STAGED") == _folder and not _partial:
        from . import node

        node.go_to_copy(_folder)
    base = getattr(sys, "_base_executable", "")
    if base.startswith(tree + "/"):
        # A venv that is made from this Python must outlive the generation.
        vars(sys)["_base_executable"] = link + base[len(tree) :]
    _repoint()
    _watch_imports(state)
    is_stale = False
    if active != _folder:
        from . import variables

        is_stale = variables.activate(link, _folder, settings)
    if "pins" in settings or variable("LOCKSTEP_NUMERICS") == "strict":
        from . import strict

        strict.start(link, _folder, settings, is_stale)
    elif is_stale:
        from . import choice

        choice.restart(_folder, link)


def _mark(state: str, job: str) -> None:
    import fcntl
    import mmap
    import time

    generation = _folder.rpartition("-")[2]
    try:
        with open(f"{state}/made/{generation}", "rb", 0) as note:
            fcntl.fcntl(note, fcntl.F_DUPFD, 100)
            fcntl.flock(note, fcntl.LOCK_SH)
            # The mapping holds the lock for a daemon, which closes every descriptor.
            vars(sys)["_lockstep_note"] = mmap.mmap(note.fileno(), 0, prot=mmap.PROT_READ)
    except (OSError, ValueError):
        pass
    host = os.uname()[1].replace("+", "-").replace("/", "-")
    mark = f"{state}/uses/{generation}+{host}+{os.geteuid()}+{job}"
    try:
        if not os.path.lexists(mark):
            os.close(os.open(mark, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644))
        elif time.time() - os.lstat(mark).st_mtime > 3600:
            os.utime(mark, follow_symlinks=False)
    except OSError:
        pass


def _repoint() -> None:
    """Replaces the prefix, which the next sync switches, with the generation."""
    import site

    if _seen == _folder:
        return
    prefixes = ("prefix", "exec_prefix", "base_prefix", "base_exec_prefix")
    for name in (*prefixes, "executable", "_stdlib_dir"):
        if getattr(sys, name, None):
            setattr(sys, name, _resolved(getattr(sys, name)))
    sys.path[:] = map(_resolved, sys.path)
    site.PREFIXES[:] = map(_resolved, site.PREFIXES)
    for module in list(sys.modules.values()):
        names = getattr(module, "__dict__", {})
        if names.get("__file__"):
            names["__file__"] = _resolved(names["__file__"])
        if isinstance(names.get("__path__"), list):
            names["__path__"][:] = map(_resolved, names["__path__"])
    read_pth = site.addpackage
    site.addpackage = lambda sitedir, name, known_paths: read_pth(
        _resolved(os.fspath(sitedir)), name, known_paths
    )


def _watch_imports(state: str) -> None:
    tree = tree_of(_folder)
    _guard_sources(state, tree)
    notes = None
    if os.access(_folder + "/.lockstep-start", os.F_OK):
        from . import node

        notes = node.Notes(state, _folder)
    file = tree + "/.lockstep-bytecode"
    if os.access(file, os.F_OK) and not sys.flags.optimize:
        from . import bytecode

        bytecode.serve(tree, file, notes)


def _guard_sources(state: str, tree: str) -> None:
    """Python compiles a source again once it has been edited, so that is the time to look."""
    loader = sys.modules["_frozen_importlib_external"].SourceFileLoader
    compile_source = loader.source_to_code

    def source_to_code(
        self: object, data: object, path: object, *more: object, **options: object
    ) -> object:
        is_installed = isinstance(path, str) and path.startswith(tree + "/")
        if is_installed and isinstance(data, bytes) and not str(path).startswith(__path__[0]):
            from . import sources

            sources.check(state, tree, str(path), data)
        return compile_source(self, data, path, *more, **options)

    hide_frames(source_to_code, compile_source)
    loader.source_to_code = source_to_code
