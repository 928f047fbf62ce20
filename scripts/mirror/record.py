"""Records real packages for scripts/serve-mirror. What the mirror already holds is kept."""

import argparse
import fcntl
import itertools
import json
import os
import re
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from packaging.version import Version

from scripts.mirror import RecordError, check_sha256
from scripts.mirror.conda import CondaRecorder
from scripts.mirror.wheels import WheelRecorder

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
PIP_REQUESTS = EXAMPLES.parent / "tests/real/pip_requests.txt"
SETS = {
    "quickstart": "conda-forge's CPU pytorch 2.10.0 (MKL and OpenBLAS) and wheels that use it",
    "pypi-cuda": "torch 2.10.0 with its NVIDIA wheels, and conda-forge's Python (4 GB)",
    "companions": "torchvision and torchaudio for torch 2.10.0, and the metadata of torch 2.16.0",
    "filelock": "conda-forge's newest filelock below 4",
    "jupyter": "Jupyter's server, ipykernel from both sources, pytest and build backends",
    "builds": "two sdists, their build backends, and conda-forge's compilers, CMake and ninja",
    "mpi": "mpi4py as an sdist and as conda-forge's build for MPICH",
    "programs": "transformers, and glibc 2.28 and 2.39, for the programs in tests/real/programs",
    "pip-choices": "all that pip tries for the requests in tests/real/pip_requests.txt",
}
_PAGE = re.compile(r"/pypi/simple/([\w.-]+)/")
_FILE = re.compile(r"/pypi/files/([^/]+)")
_CONDA = re.compile(r"/conda-forge/([\w-]+)/([^/]+\.(?:conda|tar\.bz2))")


class Recorder:
    def __init__(self, mirror: Path, scratch: Path, python: str) -> None:
        self.python = python
        self.wheels = WheelRecorder(mirror / "pypi", scratch, python)
        self.conda = CondaRecorder(mirror / "conda-forge", scratch)

    def conda_environment(self, *specs: str) -> None:
        self.conda.files(self.conda.solve([f"python={self.python}", *specs]))

    def named_set(self, name: str) -> None:
        if name == "quickstart":
            self.conda_environment("pytorch=2.10.0=cpu_mkl*")
            self.conda_environment("pytorch=2.10.0=cpu_generic*")
            self.conda.files([("noarch", "sysroot_linux-64-2.39-hc4b9eeb_5.conda")])  # the libm
            # With their dependencies, pip would fetch torch's CUDA wheels too.
            wheels = ["einops", "torchinfo", "torchmetrics", "lightning-utilities"]
            wheels += ["numpy", "packaging", "setuptools", "typing-extensions"]
            self.wheels.requirements(wheels, dependencies=False)
            self.wheels.requirements(["numpy<2.6"])  # a test names its instruction sets
            self.wheels.page("torch")
        elif name == "pip-choices":
            self.wheels.attempts(["setuptools"])  # pip builds source archives with it
            for line in PIP_REQUESTS.read_text().splitlines():
                if words := line.partition("#")[0].split():
                    self.wheels.attempts(words)
        elif name == "builds":
            self.builds()
        elif name == "mpi":
            self.wheels.missing_files(["mpi4py-4.1.2.tar.gz"])
            self.wheels.requirements(["setuptools", "wheel", "cython"])
            self.conda_environment()
            self.conda_environment("mpi4py=4.1.2", "mpich")
        elif name == "programs":
            self.wheels.requirements(["transformers"])
            self.conda_environment("sysroot_linux-64=2.28", "libstdcxx")
            self.conda_environment("sysroot_linux-64=2.39", "libstdcxx")
        elif name == "jupyter":
            self.conda_environment()
            self.conda_environment("ipykernel")
            tools = ["jupyter-server", "ipykernel", "pytest", "hatchling", "editables"]
            self.wheels.requirements([*tools, "setuptools", "humanize", "tabulate"])
        elif name == "pypi-cuda":
            self.conda_environment()
            self.wheels.requirements(["torch==2.10.0", "numpy"])
        elif name == "companions":
            self.companions()
        else:
            self.conda_environment("filelock<4")
            self.wheels.requirements(["filelock<4"])
        if (lock := EXAMPLES / name / "lockstep.lock").exists():
            self.lock(lock)

    def companions(self) -> None:
        self.conda_environment()
        self.conda_environment("pytorch=2.10.0=cpu_generic*", "torchvision", "torchaudio")
        for project, release in (("torchvision", "0.25.0"), ("torchaudio", "2.10.0")):
            self.wheels.requirements([f"{project}=={release}"], dependencies=False)
            self.later_metadata(project, release)
        self.wheels.requirements(["pillow", "numpy"])
        if not any(self.wheels.files.glob("torch-2.16.0-*.metadata")):
            self.wheels.metadata("torch==2.16.0")

    def later_metadata(self, project: str, release: str) -> None:
        """What a solve reads on its way back to a release whose wheel is recorded."""
        self.wheels.publish()
        page = json.loads((self.wheels.simple / project / "index.json").read_bytes())
        for version in page["versions"]:
            known = any(self.wheels.files.glob(f"{project}-{version}-*.metadata"))
            if Version(version) > Version(release) and not known:
                self.wheels.metadata(f"{project}=={version}")

    def builds(self) -> None:
        self.wheels.missing_files(["markupsafe-3.0.3.tar.gz", "pyyaml-6.0.3.tar.gz"])
        self.wheels.requirements(["setuptools", "setuptools-scm", "wheel", "cython", "hatchling"])
        compilers = ["gcc_linux-64=14", "gxx_linux-64=14", "sysroot_linux-64=2.28"]
        self.conda_environment(*compilers, "cmake", "ninja", "yaml")
        self.conda_environment(*compilers, "pytorch=2.10.0=cpu_generic*")
        example = tomllib.loads((EXAMPLES / "torch-from-source/lockstep.toml").read_text())
        torch = example["build"]["torch"]
        self.wheels.requirements([*torch["pypi"], *torch["metadata"]["requires"], "numpy"])
        self.conda_environment(*example["conda"], *torch["conda"])

    def lock(self, path: Path) -> None:
        packages = [p for p in _packages(tomllib.loads(path.read_text())) if _is_served(p)]
        for package in packages:
            if package["source"] != ("conda-forge" if package["kind"] == "conda" else "pypi"):
                raise RecordError(
                    f"`{package['name']}` comes from `{package['source']}`, "
                    "and only `pypi` and `conda-forge` can be recorded"
                )
        self.conda.files((p["subdir"], p["file"]) for p in packages if p["kind"] == "conda")
        self.wheels.missing_files(p["file"] for p in packages if p["kind"] != "conda")
        for p in packages:
            folder = self.conda.folder / p["subdir"] if p["kind"] == "conda" else self.wheels.files
            check_sha256(folder / p["file"], p["sha256"])

    def paths(self, paths: list[str]) -> None:
        """Also the pages of what each wheel needs, which a solver would ask for next."""
        patterns = (_PAGE, _FILE, _CONDA)
        if strange := [path for path in paths if not any(p.fullmatch(path) for p in patterns)]:
            raise RecordError(f"`{strange[0]}` is no page or file of the mirror")
        pages, files, builds = (list(filter(None, map(p.fullmatch, paths))) for p in patterns)
        self.conda.files((build[1], build[2]) for build in builds)
        self.wheels.missing_files(file[1] for file in files)
        needs = [self.wheels.needs_of(file[1]) for file in files if file[1].endswith(".whl")]
        self.wheels.missing_pages(itertools.chain((page[1] for page in pages), *needs))


def _packages(value: Any) -> Iterator[dict[str, Any]]:
    """Those of build environments too."""
    if isinstance(value, dict) and "kind" in value and "name" in value:
        yield value
        yield from _packages(value.get("build-package"))
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _packages(child)


def _is_served(package: dict[str, Any]) -> bool:
    """False for a folder, a repository, an address and `find-links`: they need no mirror."""
    return "url" not in package and not package["source"].startswith("find-links:")


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/record-mirror",
        description=__doc__,
        epilog="sets:\n" + "".join(f"  {name:12}{text}\n" for name, text in SETS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("sets", nargs="*", metavar="SET", help="a set from the list below")
    for option, value, text in (
        ("--lock", "FILE", "exactly the files that this lock takes from PyPI and conda-forge"),
        ("--paths", "FILE", "the pages and files at these paths of the mirror, one on each line"),
        ("--pypi", "REQ", "wheels, with their dependencies"),
        ("--conda", "SPEC", "conda packages, with their dependencies"),
        ("--metadata", "REQ", "one wheel's page and metadata: enough to lock it"),
        ("--tried", "REQ", "every file that pip tries for these, as it backtracks"),
        ("--page", "PROJECT", "a project's page alone"),
        ("--repodata", "SUBDIR", "conda-forge's index for a platform: enough to lock for it"),
    ):
        parser.add_argument(
            option, metavar=value, nargs="+", action="extend", default=[], help=text
        )
    parser.add_argument("--python", default="3.12", help="the version to record for (3.12)")
    parser.add_argument("--mirror", type=Path, required=True, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if unknown := set(args.sets) - SETS.keys():
        parser.error(f"no set is named `{min(unknown)}`; there are {', '.join(SETS)}")
    if not any(value for value in vars(args).values() if isinstance(value, list)):
        parser.error(f"name what to record, such as one of the sets {', '.join(SETS)}")
    return args


def _record(recorder: Recorder, args: argparse.Namespace) -> None:
    for name in args.sets:
        print(f"Recording {name}", file=sys.stderr)
        recorder.named_set(name)
    for path in args.lock:
        recorder.lock(Path(path))
    for path in args.paths:
        recorder.paths(Path(path).read_text().split())
    if args.pypi:
        recorder.wheels.requirements(args.pypi)
    if args.tried:
        recorder.wheels.attempts(args.tried)
    if args.conda:
        recorder.conda_environment(*args.conda)
    for requirement in args.metadata:
        recorder.wheels.metadata(requirement)
    for project in args.page:
        recorder.wheels.page(project)
    for subdir in args.repodata:
        recorder.conda.repodata(subdir)


def main() -> None:
    args = _arguments()
    args.mirror.mkdir(parents=True, exist_ok=True)
    fcntl.flock(os.open(args.mirror / ".lock", os.O_CREAT | os.O_WRONLY, 0o666), fcntl.LOCK_EX)
    with tempfile.TemporaryDirectory(prefix=".recording-", dir=args.mirror) as scratch:
        recorder = Recorder(args.mirror, Path(scratch), args.python)
        try:
            _record(recorder, args)
        finally:
            recorder.conda.publish()
            recorder.wheels.publish()


if __name__ == "__main__":
    try:
        main()
    except (RecordError, OSError) as error:
        sys.exit(f"error: {error}")
