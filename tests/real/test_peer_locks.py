"""uv, pip and pixi lock generated packages; after `import`, lockstep locks the same files."""

import os
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support import HOST_SUBDIR, PYTHON, ROOT, conda, conda_python, to_toml, wheel
from tests.support.other_locks import read_lock
from tests.support.peers import Peers, distributions, locked_python
from tests.support.repositories import commit
from tests.support.source_projects import source_package, write_project

pytestmark = [pytest.mark.real, pytest.mark.interop]

TOOLS = Path(os.environ.get("LOCKSTEP_TOOLS_DIR") or ROOT / ".tools") / "interop/bin"
WHEELS = [
    wheel("app", requires=["lib", "color; sys_platform == 'win32'"], extras={"x": ["more"]}),
    *(wheel(name) for name in ("lib", "color", "more", "tester", "plots")),
    wheel("lib", tag="py3-none-win_amd64"),
]


def publish_newer_and_import(project, file, *options):
    project.pypi.add(*(wheel(one.name, "2.0") for one in WHEELS), wheel("lib", build="7"))
    project.conda_forge.add(conda("tool", "2.0"), conda("libz", "2.0"), conda_python(f"{PYTHON}.9"))
    project.run("import", file, *options)
    project.run("lock")
    project.run("diff", file, "lockstep.lock", *options)


@pytest.mark.parametrize("file", ["uv.lock", "pylock.toml"])
def test_what_uv_locked_is_locked_and_is_what_uv_installs(project, file):
    project.pypi.add(*WHEELS)
    lab = project.index("lab").add(wheel("private"))
    own = {"name": "mine", "version": "1", "requires-python": ">=3.10"}
    own |= {"dependencies": ["app[x]", "private"], "optional-dependencies": {"plot": ["plots"]}}
    text = to_toml({"project": own, "dependency-groups": {"dev": ["tester"]}})
    (project.root / "pyproject.toml").write_text(text)
    peers = Peers(project, TOOLS)
    peers.env |= {"UV_DEFAULT_INDEX": project.pypi.url, "UV_INDEX": lab.url}
    peers.env |= {"UV_PYTHON": sys.executable}
    peers.run(TOOLS / "uv", "sync", "--extra", "plot")
    peers.run(TOOLS / "uv", "export", "--extra", "plot", "--output-file", "pylock.toml")
    publish_newer_and_import(project, file, *(["--extra", "plot"] if file == "uv.lock" else []))
    site = project.root / f".venv/lib/python{PYTHON}/site-packages"
    assert locked_python(project) == distributions(site)
    assert project.packages()["lib"]["sha256"] == WHEELS[1].sha256


@pytest.mark.parametrize("file", ["uv.lock", "pylock.toml"])
def test_source_packages_that_uv_locked_are_locked_and_install(project, file):
    project.pypi.add(*WHEELS, source_package("built"))
    repository = project.home / "repository"
    write_project(repository / "py", "versioned", requires=["lib"])
    commit(repository)
    requires = ["built", f"versioned @ git+{repository.as_uri()}@main#subdirectory=py"]
    write_project(project.root, "mine", requires=requires)
    peers = Peers(project, TOOLS)
    peers.env |= {"UV_DEFAULT_INDEX": project.pypi.url, "UV_PYTHON": sys.executable}
    peers.run(TOOLS / "uv", "export", "--output-file", "pylock.toml")
    commit(write_project(repository / "py", "versioned", "2.0").parent)
    publish_newer_and_import(project, file)
    assert locked_python(project) == dict.fromkeys(("mine", "built", "versioned", "lib"), "1.0")
    assert project.python("import built, versioned; print(versioned.__version__)") == "1.0"


def test_what_pip_locked_is_locked(project):
    project.pypi.add(*WHEELS)
    Peers(project, TOOLS).pip("lock", "--index-url", project.pypi.url, "app[x]")
    publish_newer_and_import(project, "pylock.toml")
    packages = tomllib.loads((project.root / "pylock.toml").read_text())["packages"]
    expected = {one["wheels"][0]["hashes"]["sha256"] for one in packages}
    assert {one["sha256"] for one in project.listed() if one["kind"] == "wheel"} == expected


def test_what_pixi_locked_is_locked(project):
    project.pypi.add(*WHEELS)
    project.conda_forge.add(conda("tool", depends=["libz"]), conda("libz"))
    (project.root / "names.json").write_text("{}")
    workspace = {
        "channels": [project.conda_forge.url],
        "platforms": [HOST_SUBDIR],
        "conda-pypi-map": {project.conda_forge.url: "names.json"},
        "pypi-options": {"index-url": project.pypi.url},
    }
    tables = {"workspace": workspace, "dependencies": {"python": "*", "tool": "*"}}
    tables["pypi-dependencies"] = {"app": {"extras": ["x"]}}
    (project.root / "pixi.toml").write_text(to_toml(tables))
    Peers(project, TOOLS).run(TOOLS / "pixi", "lock")
    publish_newer_and_import(project, "pixi.lock")
    expected = read_lock(project.root / "pixi.lock")[HOST_SUBDIR]
    assert len(expected) == 6
    assert {(one["file"], f"sha256:{one['sha256']}") for one in project.listed()} == {
        (one.file, one.hashes[-1]) for one in expected
    }
