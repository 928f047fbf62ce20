"""`import` of conda's environment.yml."""

import pytest

from tests.support import HOST_SUBDIR, PYTHON, conda, wheel
from tests.support.imports import comments, import_text, write_files, written

TARGETS = {name: {"platform": name} for name in ("linux-64", "linux-aarch64", "osx-arm64")}


@pytest.mark.parametrize(
    ("spec", "python", "requests"),
    [
        ("python=3.11", "3.11", []),
        ("python==3.11.4", "3.11.4", []),
        ("python 3.10.*", "3.10", []),
        ("python>=3.9", "3.12", []),
        ("python>=3.9,<3.12", ">=3.9,<3.12", []),
        ("python", "3.12", []),
        ("python=3.9.12=h_0", "3.9.12", ["python ==3.9.12 h_0"]),
        ("python 3.9.*|3.10.*", "*", ["python 3.9.*|3.10.*"]),
    ],
)
def test_python_becomes_the_setting(project, spec, python, requests):
    import_text(project, f"dependencies:\n- {spec}")
    assert (written(project)["python"], written(project)["conda"]) == (python, requests)
    assert not project.run("import", "input.txt", "--json").json["changed"]


@pytest.mark.parametrize(
    ("channels", "expected"),
    [
        ("[bioconda, conda-forge, nodefaults]", ["bioconda", "conda-forge"]),
        ("[defaults, pytorch]", ["pytorch", "conda-forge"]),
        ("['https://ftp.osuosl.org/pub/open-ce/current/', ./local]", ["open-ce", "./sub/local"]),
        ("[nodefaults]", None),
    ],
)
def test_channels_keep_their_order(project, channels, expected):
    result = import_text(project, f"channels: {channels}\ndependencies: []", name="sub/e.yml")
    assert written(project).get("channels") == expected
    assert ("sub/e.yml:1: `defaults`" in result.stderr) == channels.startswith("[defaults")


def test_selectors_choose_targets(project):
    project.manifest(targets=TARGETS)
    result = import_text(
        project,
        """channels:
  - nvidia  # [linux64]
  - conda-forge
dependencies:
  - numpy>=1
  - numpy<2  # [osx]
  - gcc  # compiler [linux and not (aarch64 or ppc64le)]
  - sel(unix): make
  - vs2022  # [win]
  - plain  # [see the docs]
  - pip:  # [linux]
    - triton  # [x86_64]
variables:
  A: 1
  B: "x # y"  # [arm64]
""",
    )
    manifest = written(project)
    assert (manifest["conda"], manifest["variables"]) == (["numpy >=1", "plain"], {"A": "1"})
    assert {name: {**own, "platform": 0} for name, own in manifest["targets"].items()} == {
        "linux-64": {
            "platform": 0,
            "conda": ["gcc", "make"],
            "pypi": ["triton"],
            "channels": ["nvidia", "conda-forge"],
        },
        "linux-aarch64": {"platform": 0, "conda": ["make"]},
        "osx-arm64": {
            "platform": 0,
            "conda": ["numpy <2", "numpy >=1", "make"],
            "variables": {"B": "x # y"},
        },
    }
    assert "warning: input.txt:9: `vs2022`" in result.stderr
    assert "vs2022" in comments(project)


def test_platforms_become_the_targets_of_a_new_project(project):
    text = f"dependencies: [a]\nplatforms: [win-64, {HOST_SUBDIR}, zos-z]"
    assert "`zos-z`" in import_text(project, text).stderr
    platforms = [target["platform"] for target in written(project)["targets"].values()]
    assert platforms == [HOST_SUBDIR, "win-64"]


def test_pip_runs_in_the_files_folder(project):
    write_files(project, {"e/r.txt": "six", "e/setup.py": "setup(name='inner')", "setup.py": ""})
    import_text(project, "dependencies:\n- pip:\n  - -r file:r.txt\n  - -e .", name="e/env.yml")
    assert written(project)["pypi"] == ["six", "inner @ ./e"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("dependencies:\n- a\n- b >>1", "input.txt:3: "),
        ("dependencies:\n- a\n- b: 1", "input.txt:3: `b:`"),
        ("dependencies:\n- sel(beos): a", "input.txt:2: unknown selector"),
        ("dependencies:\n- pip:\n  - a b", "input.txt:3: invalid requirement"),
        ("dependencies: [a", "not valid YAML"),
        ("variables:\n  1 A: b", "input.txt:2: "),
        ("package:\n  name: a", "not a conda environment"),
    ],
)
def test_an_invalid_file_is_refused_with_its_cause(project, text, words):
    assert words in import_text(project, text, expect=2).stderr


def test_an_environment_is_installed(project):
    project.conda_forge.add(conda("tool", "1.0"))
    project.channel("lab").add(conda("tool", "2.0"))
    project.pypi.add(wheel("app"))
    text = f"dependencies: [python={PYTHON}, 'lab::tool', pip: [app]]\nvariables: {{MODE: fast}}"
    import_text(project, text, "--lock")
    assert project.versions()["tool"] == "2.0"
    assert project.python("import app; print(app.__version__)") == "1.0"
    assert written(project)["variables"] == {"MODE": "fast"}
