"""Stand-ins for torch's sources: their real names, layouts and quirks around tiny files.

    def test_...(project, torch_sources):            # the fixture fills every source of `project`
        project.manifest(pypi=["torch==2.10.0"])
        torch_sources.pytorch("cu126").add(torch_wheel("2.10.0+cu126", "3.13"))

`TorchSources(project)` does the same for any project, with the same bytes each time. Every `torch`
module has `__version__` and `origin`, the name of the source that it came from. A companion's wheel
fails to import beside a torch that it was not built for, whatever its metadata allows.
"""

import functools
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote

from tests.support.archives import File
from tests.support.conda_packages import PYTHON, CondaPackage, conda, conda_python
from tests.support.project import Project
from tests.support.server import Reply, Request
from tests.support.sources import Index
from tests.support.wheels import Distribution, wheel

X86 = "manylinux_2_28_x86_64"
ARM = "manylinux_2_28_aarch64"
POWER = "manylinux_2_34_ppc64le"
SUBDIRS = ("linux-64", "linux-aarch64", "linux-ppc64le", "win-64", "osx-arm64")
PYTHONS = sorted({"3.11", "3.12", "3.13", PYTHON})
SDK = "poplar_sdk-rhel_8-3.4.0+1507-69d9d03fd8"
POPTORCH = "poptorch-3.4.0+114286_3d9956d403_rhel_8-cp39-cp39-linux_x86_64.whl"
BUCKET = "https://download-r2.pytorch.org/whl"

_COMMON = ("filelock", "typing-extensions>=4.10.0", "sympy>=1.13.3", "jinja2")
_ON_X86 = '; platform_system == "Linux" and platform_machine == "x86_64"'
_ON_LINUX = '; platform_system == "Linux"'
_CUDNN = {"cu12": "9.10.2.21", "cu13": "9.15.1.9"}
_TOOLKITS = {"cu126": "12.6.3", "cu128": "12.8.1", "cu130": "13.0.2", "cu132": "13.2.1"}
_VISION = {"2.0.1": "0.15.2", "2.10.0": "0.25.0", "2.11.0": "0.26.0"}
_CODEC = {"2.10.0": "0.10.0", "2.11.0": "0.11.1"}


def _tag(python: str, platform: str) -> str:
    cpython = "cp" + python.replace(".", "")
    return f"{cpython}-{cpython}-{platform}"


def _module(version: str, origin: str) -> str:
    return f'__version__ = "{version}"\norigin = "{origin}"\n'


@functools.cache
def torch_wheel(
    version: str,
    python: str = PYTHON,
    platform: str = X86,
    *,
    origin: str = "pypi",
    cuda: str | None = None,  # a variant such as "cu128", or "cu12" to pin only cuDNN
    build: str | None = None,
    needs: tuple[str, ...] = (),
) -> Distribution:
    gpu = [f"nvidia-cudnn-{cuda[:4]}=={_CUDNN[cuda[:4]]}", "triton==3.6.0"] if cuda else []
    if cuda in _TOOLKITS:
        gpu.append(f"cuda-toolkit=={_TOOLKITS[cuda]}")
    marker = _ON_X86 if origin == "pypi" and (cuda or "").startswith("cu12") else _ON_LINUX
    return wheel(
        "torch",
        version,
        tag=_tag(python, platform),
        build=build,
        requires=[*_COMMON, *needs, *(requirement + marker for requirement in gpu)],
        files={"torch/__init__.py": _module(version, origin)},
    )


@functools.cache
def companion_wheel(
    name: str,
    version: str,
    python: str = PYTHON,
    platform: str = X86,
    *,
    built_for: str,  # the version of torch, with its variant unless that is PyPI's
    needs: tuple[str, ...] = (),
) -> Distribution:
    check = f'if torch.__version__ != "{built_for}": raise OSError("undefined symbol")\n'
    files = {f"{name.replace('-', '_')}/__init__.py": f"import torch\n{check}"}
    return wheel(name, version, tag=_tag(python, platform), requires=needs, files=files)


@functools.cache
def _compiled(name: str, version: str, python: str, platform: str, *needs: str) -> Distribution:
    return wheel(name, version, tag=_tag(python, platform), requires=needs)


def _companions(release: str, local: str, python: str, platform: str) -> list[Distribution]:
    """From 2.11.0 torchaudio declares no torch, and torchcodec never has."""
    make = functools.partial(
        companion_wheel, python=python, platform=platform, built_for=release + local
    )
    pin = (f"torch=={release}",)
    audio = "2.0.2" if release == "2.0.1" else release
    wheels = [
        make("torchvision", _VISION[release] + local, needs=(*pin, "numpy")),
        make("torchaudio", audio + local, needs=() if release == "2.11.0" else pin),
    ]
    if platform == X86 and "rocm" not in local:
        wheels.append(make("torchcodec", _CODEC[release] + local))
    # xformers has no CPU build, and no label on its CUDA builds.
    if platform == X86 and release == "2.10.0" and local != "+cpu":
        wheels.append(make("xformers", "0.0.35", needs=("torch>=2.10", "numpy")))
    return wheels


@dataclass(eq=False)
class PyTorchIndex(Index):
    """/whl/VARIANT/PROJECT/ with the files one level higher, as objects in a bucket.

    Only HTML, 403 for whatever is missing and for a literal `+`, and no Requires-Python. Links
    name the bucket's own host.
    """

    format: str = "html"
    missing: int = 403

    def __post_init__(self) -> None:
        super().__post_init__()
        self.path = f"/whl/{self.name.removeprefix('pytorch-')}"
        self.url = self.server.url + self.path
        self.server.mount(f"{self.path}/", self._serve)

    def add_shared(self, file: Distribution) -> None:
        """Lists a file that lies above the variant's folder, as triton's do."""
        self.add(file, url=f"{BUCKET}/{quote(file.filename)}", metadata=False)
        self.server.files[f"/whl/{file.filename}"] = file.data

    def _serve(self, request: Request) -> Reply:
        name = request.path.removeprefix(f"{self.path}/")
        if "+" in request.target:
            return Reply(status=403)
        if not name.endswith("/"):
            return self._answer(replace(request, path=f"/{self.name}/files/{name}"))
        listings = self._of(name.rstrip("/"))
        page = self._html(listings, base=f"{BUCKET}{self.path.removeprefix('/whl')}/")
        return Reply(page, headers={"Content-Type": "text/html"}) if listings else Reply(status=403)


class TorchSources:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._variants: dict[str, PyTorchIndex] = {}
        self.ibm = project.index("ibm-power", format="html", metadata=False)
        self.rocketce = project.channel("rocketce", zstd=False)
        self.open_ce = project.channel("open-ce", zstd=False)
        self.sdk = project.home / SDK
        self._fill_pypi()
        self._fill_pytorch()
        self._fill_ibm()
        project.conda_forge.add(*_conda_forge())
        self.rocketce.add(*_open_ce("linux-ppc64le"))
        self.open_ce.add(*_open_ce("linux-ppc64le"), *_open_ce("linux-64"))
        project.env["POPLAR_SDK"] = write_sdk(self.sdk)

    def pytorch(self, variant: str) -> PyTorchIndex:
        """PyTorch's index for a variant. Each also hosts a stale jinja2."""
        if variant not in self._variants:
            index = PyTorchIndex(self.project.server, f"pytorch-{variant}")
            index.add(wheel("Jinja2", "3.1.4", filename="Jinja2-3.1.4-py3-none-any.whl"))
            # Only a mirror of the whole family serves the files above a variant's folder.
            self.project.mirrors["pytorch-*"] = f"{self.project.server.url}/whl"
            self.project.mirrors.pop(index.name, None)
            self._variants[variant] = index
        return self._variants[variant]

    def contacted(self) -> set[str]:
        """The variants whose index has had a request."""
        requests = self.project.server.requests
        folders = (r.path.split("/") for r in requests if r.path.startswith("/whl/"))
        known = {parts[2] for parts in folders if len(parts) > 3}
        paths = (r.path for r in requests if r.path.startswith("/pytorch-"))
        return known | {path.split("/")[1].removeprefix("pytorch-") for path in paths}

    def _fill_pypi(self) -> None:
        add = self.project.pypi.add
        add(wheel("filelock", "3.20.0"), wheel("typing_extensions", "4.15.0"))
        add(wheel("sympy", "1.14.0"), wheel("jinja2", "3.1.6", requires=["MarkupSafe>=2.0"]))
        add(wheel("tqdm", "4.67.1"), wheel("setuptools", "80.9.0"), wheel("setuptools", "82.0.0"))
        add(*(wheel("cuda-toolkit", version) for version in _TOOLKITS.values()))
        for platform in (X86, ARM):
            tag = f"py3-none-{platform}"
            add(*(wheel(f"nvidia-cudnn-{cuda}", _CUDNN[cuda], tag=tag) for cuda in _CUDNN))
        old = ("manylinux2014_x86_64", "manylinux2014_aarch64", "win_amd64", "macosx_11_0_arm64")
        for python in ("3.9", *PYTHONS):
            numpy = "2.0.2" if python == "3.9" else "2.3.5"
            for platform in old:
                add(_compiled("markupsafe", "3.0.3", python, platform))
                add(*(_compiled("numpy", each, python, platform) for each in ("1.26.4", numpy)))
        for python in PYTHONS:
            add(torch_wheel("2.6.0", python, "manylinux1_x86_64"))
            add(torch_wheel("2.10.0", python, cuda="cu128", build="3"))
            for platform in (X86, ARM, "win_amd64"):
                add(torch_wheel("2.10.0", python, platform, cuda="cu128"))
                add(torch_wheel("2.11.0", python, platform, cuda="cu130"))
                add(_compiled("triton", "3.6.0", python, platform))
                add(*_companions("2.10.0", "", python, platform))
                add(*_companions("2.11.0", "", python, platform))

    def _fill_pytorch(self) -> None:
        for variant in ("cpu", "cu126", "cu128", "cu130"):
            index, local = self.pytorch(variant), f"+{variant}"
            cuda = None if variant == "cpu" else variant
            for python in PYTHONS:
                for platform in (X86, ARM, "win_amd64"):
                    # Some files have no stored checksum.
                    listing = {"hash": platform != ARM, "metadata": platform == X86}
                    for release in ("2.10.0", "2.11.0"):
                        torch = torch_wheel(
                            release + local, python, platform, origin=index.name, cuda=cuda
                        )
                        index.add(torch, *_companions(release, local, python, platform), **listing)
                    if cuda and platform != "win_amd64":
                        index.add_shared(_compiled("triton", "3.6.0", python, platform))
        for python in PYTHONS:
            for variant in ("rocm7.0", "rocm7.1"):
                index, needs = self.pytorch(variant), ("triton-rocm==3.6.0",)
                index.add(torch_wheel(f"2.10.0+{variant}", python, origin=index.name, needs=needs))
                index.add(*_companions("2.10.0", f"+{variant}", python, X86))
                index.add_shared(_compiled("triton-rocm", "3.6.0", python, "linux_x86_64"))
            self.pytorch("cu118").add(torch_wheel("2.7.1+cu118", python, origin="pytorch-cu118"))
            self.pytorch("cpu").add(
                torch_wheel("2.6.0+cpu", python, "linux_x86_64", origin="pytorch-cpu"),
                torch_wheel("2.10.0", python, "macosx_11_0_arm64", origin="pytorch-cpu"),
            )
        old = torch_wheel("2.0.1+cpu", "3.9", "linux_x86_64", origin="pytorch-cpu")
        self.pytorch("cpu").add(
            old, *_companions("2.0.1", "+cpu", "3.9", "linux_x86_64"), hash=False
        )

    def _fill_ibm(self) -> None:
        rebuilds = {"3.11": (1, 2, 3), "3.12": (1, 2)}
        for python in PYTHONS:
            for local in ("", *(f"+ppc64le{n}" for n in rebuilds.get(python, (2,)))):
                self.ibm.add(torch_wheel(f"2.10.0{local}", python, POWER, origin="ibm-power"))
            self.ibm.add(_compiled("markupsafe", "3.0.3", python, POWER))


def write_sdk(folder: Path) -> Path:
    """Poplar SDK 3.4.0 for RHEL 8, with the invalid versions that lie beside poptorch."""
    pins = {"torch": "2.0.1", "torchvision": "0.15.2", "torchaudio": "2.0.2"}
    files = {name: f"{name}-{pin}+cpu-cp39-cp39-linux_x86_64.whl" for name, pin in pins.items()}
    urls = [f"{n} @ https://download.pytorch.org/whl/cpu/{quote(f)}" for n, f in files.items()]
    module = (
        "import os, torch\n"
        'if not torch.__version__.startswith("2.0.1"): raise ImportError("wrong torch")\n'
        'if "POPLAR_SDK_ENABLED" not in os.environ: raise ImportError("no Poplar SDK")\n'
    )
    wheel(
        "poptorch",
        "3.4.0+114286",
        tag="cp39-cp39-linux_x86_64",
        filename=POPTORCH,
        requires=["tqdm", *urls],
        requires_python="==3.9.*",
        files={"poptorch/__init__.py": module},
    ).write(folder)
    wheel("keras", "2.6.0+gc3.4.0+253427+164c0e60", tag="py2.py3-none-any").write(folder)
    wheel("ipu_tensorflow_addons", "2.6.3+gc3.4.0+253427+6dcfc49").write(folder)
    (folder / "poplar-rhel_8-3.4.0").mkdir(exist_ok=True)
    here = '"$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"'
    (folder / "enable").write_text(f"export POPLAR_SDK_ENABLED={here}/poplar-rhel_8-3.4.0\n")
    return folder


def _project_files(name: str, version: str, python: str, origin: str) -> dict[str, File]:
    site = f"lib/python{python}/site-packages"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    return {
        f"{site}/{name}/__init__.py": File(_module(version, origin)),
        f"{site}/{name}-{version}.dist-info/METADATA": File(metadata),
    }


def _for_python(
    name: str,
    version: str,
    build: str,
    subdir: str,
    python: str,
    *depends: str,
    origin: str = "conda-forge",
    project: str | None = None,  # what it installs, if not its own name; "" for nothing
    format: str = "conda",
) -> CondaPackage:
    """`{py}` in the build string stands for the Python, as in `py312`."""
    files = {} if project == "" else _project_files(project or name, version, python, origin)
    return conda(
        name,
        version,
        build=build.format(py="py" + python.replace(".", "")),
        build_number=int(build.rpartition("_")[2]),
        subdir=subdir,
        depends=[f"python {python}.*", *depends],
        files=files,
        format=format,
    )


@functools.cache
def _conda_forge() -> list[CondaPackage]:
    """No pytorch for Power, and a CUDA build only for x86-64 and Python 3.13."""
    packages = []
    for subdir in SUBDIRS:
        for python in ("3.9", *PYTHONS):
            packages.append(conda_python(f"{python}.0", subdir=subdir))
        for python in PYTHONS:
            packages.append(_for_python("numpy", "2.3.5", "{py}h0_0", subdir, python))
    glibc = "__glibc >=2.17,<3.0.a0"
    for subdir in ("linux-64", "linux-aarch64"):
        for python in PYTHONS:
            build, needs = "cpu_generic_{py}_hebb42fe_3", ("pytorch 2.10.0 cpu*",)
            packages += [
                _for_python("pytorch", "2.10.0", build, subdir, python, glibc, project="torch"),
                _for_python("torchvision", "0.25.0", "cpu_{py}_h0_0", subdir, python, *needs),
                _for_python("torchaudio", "2.10.0", "cpu_{py}_h0_0", subdir, python, *needs),
            ]
    build = "cuda129_mkl_{py}_h623d66f_303"
    packages.append(
        _for_python(
            "pytorch", "2.10.0", build, "linux-64", "3.13", glibc, "__cuda", project="torch"
        )
    )
    return packages


@functools.cache
def _open_ce(subdir: str) -> list[CondaPackage]:
    """`pytorch` selects CUDA and `pytorch-cpu` the CPU; the files are in `pytorch-base`."""
    packages = [
        conda("_pytorch_select", "1.0", build="cpu_2", build_number=2, subdir=subdir),
        conda("_pytorch_select", "2.0", build="cuda_2", build_number=2, subdir=subdir),
        conda("cudatoolkit", "11.8.0", subdir=subdir),
        conda("cudnn", "8.8.1_11.8", subdir=subdir),
        conda_python("3.10.11", build="h8b3979d_4_cpython", subdir=subdir, format="tar.bz2"),
        conda_python("3.11.0", subdir=subdir),
    ]
    for python in ("3.10", "3.11"):
        make = functools.partial(_for_python, origin="open-ce")
        packages.append(make("numpy", "1.26.4", "{py}h0_0", subdir, python, format="tar.bz2"))
        for version in ("2.0.1", "2.1.2"):
            for kind, meta, needs in (
                ("cpu", "pytorch-cpu", ["_pytorch_select 1.0.*"]),
                ("cuda11.8", "pytorch", ["_pytorch_select 2.0.*", "cudatoolkit 11.8.*", "cudnn"]),
            ):
                build = kind + "_{py}_pb4.21.12_1"
                base = make(
                    "pytorch-base",
                    version,
                    build,
                    subdir,
                    python,
                    "numpy 1.26.*",
                    *needs,
                    project="torch",
                )
                own = "{py}_1" if kind == "cpu" else kind + "_{py}_1"
                payload = f"pytorch-base {version} {base.record['build']}"
                packages += [base, make(meta, version, own, subdir, python, payload, project="")]
    return packages
