"""Takes one step of a source build by PEP 517 or PEP 660, in the build environment.

The request comes on stdin, all output goes to its log, and the answer to `answer.json`.
"""

from __future__ import annotations

import contextlib
import glob
import importlib
import itertools
import json
import os
import signal
import sys
import sysconfig
import tempfile
import traceback
import zipfile
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from install.build.finish_wheel import finish_wheel
else:  # lockstep writes the two files side by side.
    from finish_wheel import finish_wheel


def load_backend(request: dict[str, Any]) -> Any:
    sys.path[:1] = [os.path.abspath(folder) for folder in request["backend_path"]]
    module, _, attributes = request["backend"].partition(":")
    backend = importlib.import_module(module.strip())
    for attribute in filter(None, attributes.strip().split(".")):
        backend = getattr(backend, attribute)
    return backend


def build(backend: Any, kind: str, folder: str, settings: Any) -> str:
    if not hasattr(backend, f"build_{kind}"):
        sys.exit(f"the build backend has no `build_{kind}`")
    return os.path.join(folder, getattr(backend, f"build_{kind}")(folder, settings))


def imports_nothing(editable: str) -> bool:
    """Whether setuptools found no module in the project, as where no folder has an __init__.py."""
    with zipfile.ZipFile(editable) as wheel:
        lists = [name for name in wheel.namelist() if name.endswith(".dist-info/top_level.txt")]
        return any(not wheel.read(name).strip() for name in lists)


def metadata(backend: Any, kind: str, folder: str, settings: Any) -> str:
    hook = getattr(backend, f"prepare_metadata_for_build_{kind}", None)
    if hook:
        with open(os.path.join(folder, hook(folder, settings), "METADATA"), "rb") as file:
            return file.read().decode(errors="replace")
    with zipfile.ZipFile(build(backend, kind, folder, settings)) as wheel:
        for name in wheel.namelist():
            if name.endswith(".dist-info/METADATA") and name.count("/") == 1:
                return wheel.read(name).decode(errors="replace")
    sys.exit("the built wheel has no METADATA")


def conda_owners(paths: set[str]) -> dict[str, str]:
    owners = {}
    for record in sorted(glob.glob(f"{sys.prefix}/conda-meta/*.json")) if paths else []:
        with open(record, encoding="utf-8") as file:
            package = json.load(file)
        owners.update(dict.fromkeys(sorted(paths.intersection(package["files"])), package["name"]))
    return owners


def answer(request: dict[str, Any]) -> Any:
    backend = load_backend(request)
    kind = "editable" if request["editable"] else "wheel"
    settings = request["config_settings"] or None
    out = os.path.join(request["root"], "out")
    if request["step"] == "requires":
        hook = getattr(backend, f"get_requires_for_build_{kind}", None)
        return [str(requirement) for requirement in hook(settings)] if hook else []
    if request["step"] == "metadata":
        return metadata(backend, kind, out, settings)
    wheel = build(backend, kind, out, settings)
    if (
        request["editable"]
        and request["backend"].endswith(":__legacy__")
        and imports_nothing(wheel)
    ):
        # Such a project relies on `setup.py develop`, which put its whole folder on the path.
        wheel = build(backend, kind, out, {"editable_mode": "compat", **(settings or {})})
    libraries = finish_wheel(wheel, request["root"], request["neutral_root"])
    return {
        "path": wheel,
        "libraries": conda_owners(libraries),
        "free_threaded": bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
    }


def work(request: dict[str, Any]) -> None:
    os.umask(0o022)
    sys.argv[1:] = []
    # Backends compile in temporary folders, whose names end up in binaries.
    vars(tempfile)["_name_sequence"] = (f"{number:08}" for number in itertools.count())
    try:
        result = answer(request)
    except Exception as error:
        # The frames of this file would only push the package's own out of sight.
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename == __file__:
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        sys.exit(1)
    with open(os.path.join(request["root"], "answer.json"), "w", encoding="utf-8") as file:
        json.dump(result, file)


def supervise(worker: int, parent: int) -> NoReturn:
    """Ends every compiler along with the worker, also when lockstep is stopped or killed."""

    def watch_parent(*_: object) -> None:
        if os.getppid() != parent:
            end_build()

    def end_build(*_: object) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(worker, signal.SIGKILL)

    signal.signal(signal.SIGTERM, end_build)
    signal.signal(signal.SIGALRM, watch_parent)
    signal.setitimer(signal.ITIMER_REAL, 0.2, 0.2)
    status = os.waitpid(worker, 0)[1]
    end_build()
    os._exit(128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status))


def main() -> None:
    parent = os.getppid()
    request = json.load(sys.stdin)
    log = os.open(request["log"], os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(log, 1)
    os.dup2(log, 2)
    os.setsid()
    worker = os.fork()
    if worker:
        supervise(worker, parent)
    os.setpgid(0, 0)
    work(request)


if __name__ == "__main__":
    main()
