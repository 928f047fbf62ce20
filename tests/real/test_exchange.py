"""pip, uv and micromamba install what `export` and `mirror` write, and end where `sync` does."""

import os
import re
import shlex
import sys
from pathlib import Path

import pytest

from tests.support import PYTHON, ROOT, conda, wheel
from tests.support.mixed_project import lock_mixed, lock_source_packages
from tests.support.peers import Peers, conda_files, distributions, serve_folder

pytestmark = [pytest.mark.real, pytest.mark.interop]

TOOLS = Path(os.environ.get("LOCKSTEP_TOOLS_DIR") or ROOT / ".tools") / "interop/bin"
FILES = {
    "pylock": "pylock.toml",
    "requirements": "requirements.txt",
    "conda-explicit": "explicit.txt",
    "conda-lock": "conda-lock.yml",
    "environment": "environment.yml",
}


def installed(prefix):
    return conda_files(prefix), distributions(prefix / f"lib/python{PYTHON}/site-packages")


class Exchange:
    def __init__(self, project, *export_options):
        self.project = project
        self.peers = Peers(project, TOOLS)
        self.prefix = project.home / "env"
        project.run("sync")
        self.synced = installed(project.prefix())
        for format, name in FILES.items():
            project.run("export", "--format", format, "--out", name, *export_options)

    def create(self, *args, **options):
        command = [TOOLS / "micromamba", "create", "--yes", "--no-pyc", "--prefix", self.prefix]
        return self.peers.run(*command, *args, **options)

    def install(self, tool, *args, **options):
        python = ["--python", self.prefix / "bin/python"]
        if tool == "pip":
            return self.peers.pip(*python, "install", *args, **options)
        return self.peers.run(TOOLS / "uv", "pip", "install", *python, *args, **options)

    def follow(self, tool, commands):
        """Runs the lines that `mirror` prints."""
        words = shlex.split(commands["conda"])
        self.peers.env |= dict(word.split("=") for word in words[: words.index("conda")])
        self.create(*words[words.index("--name") + 2 :])
        self.install(tool, *shlex.split(commands["pip"])[2:])

    def check(self):
        assert installed(self.prefix) == self.synced


@pytest.fixture
def mixed(project):
    lock_mixed(project)
    return Exchange(project)


@pytest.mark.parametrize("format", ["pylock", "requirements"])
@pytest.mark.parametrize("tool", ["pip", "uv"])
def test_the_explicit_list_and_a_python_export_make_the_environment(mixed, tool, format):
    mixed.create("--file", FILES["conda-explicit"])
    mixed.install(tool, "--no-deps", "--require-hashes", "-r", FILES[format])
    mixed.check()


@pytest.mark.parametrize("format", ["pylock", "requirements"])
@pytest.mark.parametrize("tool", ["pip", "uv"])
def test_source_packages_are_built_from_an_export(project, tool, format):
    lock_source_packages(project, "local @ ./local")
    exchange = Exchange(project)
    project.run("export", "--format", "requirements", "--no-hashes", "-o", FILES["requirements"])
    exchange.create("--file", FILES["conda-explicit"])
    text = (project.root / FILES[format]).read_text()
    advised = re.search("To install: pip install (.*) -r ", text)[1].split()
    options = advised if tool == "pip" else []
    exchange.install(tool, *options, "--index-url", project.pypi.url, "-r", FILES[format])
    exchange.check()


@pytest.mark.parametrize("format", ["conda-lock", "environment"])
@pytest.mark.parametrize("from_source", [False, True])
def test_micromamba_installs_both_kinds_from_one_file(project, tmp_path, format, from_source):
    (tmp_path / "pip").symlink_to(next(TOOLS.glob("../lib/python3.12/site-packages/pip")))
    files = {"site-packages/pip.pth": f"{tmp_path}\n"}
    project.conda_forge.add(conda("pip", noarch="python", depends=["python"], files=files))
    (lock_source_packages if from_source else lock_mixed)(project)
    project.run("add", "--conda", "pip")
    exchange = Exchange(project)
    exchange.peers.env["PIP_INDEX_URL"] = project.pypi.url
    exchange.create("--file", FILES[format])
    if from_source and format == "conda-lock":
        del exchange.synced[1]["packed"], exchange.synced[1]["pinned"]
    exchange.check()


@pytest.mark.parametrize("format", ["conda-explicit", "conda-lock"])
def test_micromamba_checks_the_exported_hashes(mixed, format):
    path = mixed.project.root / FILES[format]
    path.write_text(path.read_text().replace(mixed.project.packages()["geo"]["sha256"], "a" * 64))
    assert "sha256" in mixed.create("--file", path, works=False).lower()


@pytest.mark.parametrize("served", [False, True])
@pytest.mark.parametrize("tool", ["pip", "uv"])
def test_the_printed_lines_install_from_the_mirror(mixed, make_server, tmp_path, tool, served):
    folder = tmp_path / "mirror"
    url = ["--url", serve_folder(make_server(), folder)] if served else []
    commands = mixed.project.run("mirror", folder, "--json", *url).json["commands"]["cpu"]
    mixed.project.server.close()
    mixed.follow(tool, commands)
    mixed.check()


def test_micromamba_installs_a_lone_python_from_the_mirror(project, tmp_path):
    lock_mixed(project, conda=[], pypi=["speed"])
    exchange = Exchange(project)
    exchange.follow("uv", project.run("mirror", tmp_path / "m", "--json").json["commands"]["cpu"])
    exchange.check()


def test_the_quickstart_goes_to_the_other_tools(example, tmp_path):
    project = example("quickstart")
    mirror = project.run("mirror", tmp_path / "mirror", "--json").json
    project.mirrors |= mirror["mirrors"]
    project.lock_path.unlink()
    project.run("lock", "--offline")
    assert project.lock_path.read_text() == (ROOT / "examples/quickstart/lockstep.lock").read_text()

    exchange = Exchange(project, "--mirror-addresses")
    exchange.follow("pip", mirror["commands"]["cpu"])
    exchange.check()
    for tool, format in [("pip", "pylock"), ("uv", "requirements")]:
        exchange.prefix = project.home / tool
        exchange.create("--file", FILES["conda-explicit"])
        exchange.install(tool, "--no-deps", "--require-hashes", "-r", FILES[format])
        exchange.check()


def test_micromamba_installs_the_quickstarts_conda_lock(example):
    project = example("quickstart")
    project.run("add", "--conda", "pip")
    exchange = Exchange(project, "--mirror-addresses")
    exchange.create("--file", FILES["conda-lock"])
    exchange.check()
    code = "import einops, torch; print(torch.ones(3).sum().item(), torch.__version__)"
    assert "3.0 2.10.0" in exchange.peers.run(exchange.prefix / "bin/python", "-c", code)


@pytest.mark.parametrize(
    ("exported", "command", "names"),
    [
        ("--all-groups", "pip install --no-deps", {"app", "tester", "sphinx"}),
        ("--group=docs", "pip install --no-deps", {"app", "sphinx"}),
        ("--dev", "uv pip install", {"app", "tester"}),
        ("--all-groups", "uv pip install --group docs", {"app", "sphinx"}),
    ],
)
def test_installers_take_the_groups_of_a_pylock(project, exported, command, names):
    project.pypi.add(*(wheel(name) for name in ("app", "tester", "sphinx")))
    project.manifest(
        pypi=["app"], groups={"dev": {"pypi": ["tester"]}, "docs": {"pypi": ["sphinx"]}}
    )
    project.run("lock")
    project.run("export", "--format=pylock", "--mirror-addresses", "--out=pylock.toml", exported)
    peers = Peers(project, TOOLS)
    peers.env["UV_PYTHON"] = sys.executable
    tool, *args = [*command.split(), "--target", "site", "-r", "pylock.toml"]
    if tool == "pip":
        peers.pip(*args)
    else:
        peers.run(TOOLS / tool, *args)
    assert distributions(project.root / "site").keys() == names
