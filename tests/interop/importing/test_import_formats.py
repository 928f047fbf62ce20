"""Package lists and the files of pixi, Poetry, Pipenv and setuptools, from import to lock."""

import json
import re

import pytest

from tests.support import HOST_SUBDIR, PYTHON, conda, conda_python, sdist, wheel
from tests.support.imports import import_text, write_files, written

APP, LIB = wheel("app", "1", requires=["lib"]), wheel("lib", "1")
PIXI = f"[workspace]\nchannels = ['conda-forge']\nplatforms = ['{HOST_SUBDIR}']\n"


def poetry_lock(version, groups=""):
    packages = "".join(
        f"[[package]]\nname = '{one.name}'\nversion = '1'\npython-versions = '*'\n{groups}\n"
        f"files = [{{ file = '{one.filename}', hash = 'sha256:{one.sha256}' }}]\n{needs}\n"
        for one, needs in ((APP, "dependencies.lib = '*'"), (LIB, ""))
    )
    tail = f"lock-version = '{version}'\npython-versions = '~{PYTHON}'\ncontent-hash = ''\n"
    return f"{packages}[metadata]\n{tail}"


PIPFILE_LOCK = {
    "_meta": {"pipfile-spec": 6},
    "default": {
        one.name: {"version": "==1", "hashes": [f"sha256:{one.sha256}"]} for one in (APP, LIB)
    },
}
FILES = {
    "pip list": "$ pip list\nPackage Version\n------- -------\napp     1\nlib     1\n",
    "conda list": "# Name Version Build Channel\napp 1 pypi_0 pypi\nlib 1 pypi_0 pypi\n",
    "pixi.toml": f"{PIXI}[pypi-dependencies]\napp = '==1'\nlib = '<2'\n",
    "poetry.lock": poetry_lock("2.1", "groups = ['main']"),
    "Pipfile": "[packages]\napp = '==1'\nlib = { version = '<2' }\n",
    "Pipfile.lock": json.dumps(PIPFILE_LOCK, indent=4),
    "setup.cfg": "[options]\ninstall_requires =\n    app==1\n    lib<2\n",
    "script": "# /// script\n# dependencies = ['app==1', 'lib<2']\n# ///\nimport app\n",
}


@pytest.fixture
def served(project):
    project.pypi.add(APP, LIB, wheel("app", "2"), wheel("lib", "2"))
    project.manifest()
    return project


@pytest.mark.parametrize("name", FILES)
def test_a_file_saved_by_powershell_is_locked_at_its_versions(served, name):
    (served.root / "file").write_text(FILES[name], encoding="utf-16", newline="\r\n")
    result = served.run("import", "file", "--lock", "--json")
    assert result.json["files"] == [{"file": "file", "format": name}]
    assert (served.versions()["app"], served.versions()["lib"]) == ("1", "1")


def test_an_early_poetry_lock_is_read_with_its_project(served):
    said = import_text(served, poetry_lock("2.0"), name="old/poetry.lock", expect=2).stderr
    assert "if it lies beside the lock" in said
    write_files(served, {"old/pyproject.toml": "[tool.poetry.dependencies]\napp = '>=1'\n"})
    served.run("import", "old/poetry.lock", "--lock")
    assert written(served)["pypi"] == ["app>=1"]
    assert (served.versions()["app"], served.versions()["lib"]) == ("1", "1")


@pytest.mark.parametrize(
    "text",
    [
        "[tool.poetry.dependencies]\napp = '*'\nlib = '>=1'\nnew = '*'",
        "[project]\ndependencies = ['app', 'lib (>=1)', 'new']\n"
        "[tool.poetry.dependencies]\nlib = {}",
    ],
)
def test_a_poetry_lock_keeps_the_requests_of_its_project(served, text):
    write_files(served, {"pyproject.toml": text})
    import_text(served, FILES["poetry.lock"], "--lock", name="poetry.lock")
    assert written(served)["pypi"] == ["app", "lib>=1"]
    assert served.versions()["lib"] == "1"


@pytest.mark.parametrize(("version", "needs_lib"), [("1", False), ("2", True)])
def test_uvs_metadata_replaces_what_a_wheel_requires(served, version, needs_lib):
    served.pypi.add(wheel("other"))
    entry = f"{{ name = 'app', version = '{version}', requires-dist = ['other'] }}"
    text = f"[project]\ndependencies = ['app==1']\n[tool.uv]\ndependency-metadata = [{entry}]"
    import_text(served, text, "--lock")
    assert served.versions().keys() == {"python", "app", "lib" if needs_lib else "other"}
    served.run("sync")


def test_declared_metadata_leaves_wheels_alone_unless_it_says_so(served):
    served.manifest(pypi=["app==1"], build={"app": {"metadata": {"requires": []}}})
    served.run("lock")
    assert "lib" in served.versions()
    served.manifest(pypi=["app==1"], build={"app": {"metadata": {"requires": [], "wheels": True}}})
    served.run("lock")
    assert "lib" not in served.versions()


@pytest.mark.parametrize(("options", "torch"), [([], "gpu"), (["--group", "cpu"], "cpu")])
def test_the_default_groups_of_uv_are_imported(project, options, torch):
    text = """
[dependency-groups]
cpu = ["torch==1"]
gpu = ["torch==2"]
train = ["wandb"]
[tool.uv]
default-groups = ["gpu", "train"]
conflicts = [[{ group = "cpu" }, { group = "gpu" }]]
"""
    import_text(project, text, *options)
    assert (
        written(project)["default-groups"] == list(written(project)["groups"]) == [torch, "train"]
    )


def test_the_login_of_a_source_of_pdms_is_kept_without_its_password(project):
    text = """
[project]
dependencies = ["a"]
[[tool.pdm.source]]
name = "pypi"
url = "https://lab.example/simple"
username = "me"
password = "hunter2/x"
"""
    said = import_text(project, text).stderr
    assert written(project)["indexes"] == ["https://me:${LAB_EXAMPLE_PASSWORD}@lab.example/simple"]
    assert "hunter2" not in said + project.manifest_path.read_text()


@pytest.mark.parametrize("kind", ["range", "tags", "sdist"])
def test_old_pins_get_the_python_that_they_were_built_for(project, kind):
    project.conda_forge.add(conda_python("3.9.1"))
    tag, pythons = ("py3-none-any", "<3.10") if kind == "range" else ("cp39-none-any", None)
    project.pypi.add(wheel("old", tag=tag, requires_python=pythons))
    if kind == "sdist":
        project.pypi.add(sdist("old"))
    said = import_text(project, "old==1.0", "--lock", "--no-build", expect=None).stderr
    (python,) = re.findall(r'set `python = "(.*?)"`', said)
    import_text(project, "old==1.0", "--lock", "--python", python)
    assert project.packages()["old"]["kind"] == "wheel"


def test_diff_reads_a_poetry_lock_and_names_the_way_for_pipenvs(served):
    import_text(served, FILES["poetry.lock"], "--lock", name="poetry.lock")
    served.run("diff", "poetry.lock")
    write_files(served, {"Pipfile.lock": FILES["Pipfile.lock"]})
    assert "pipenv requirements" in served.run("diff", "Pipfile.lock", expect=2).stderr


def test_conda_list_keeps_each_build_and_its_channel(project):
    project.conda_forge.add(conda("a", "1", build="x_0"), conda("a", "1", build="y_1"), conda("b"))
    project.channel("lab").add(conda("b", "0.5", build="z_0"))
    project.manifest()
    import_text(project, "a 1 x_0 conda-forge\nb 0.5 z_0 lab\n", "--lock")
    assert project.versions()["b"] == "0.5"
    assert "a-1-x_0" in project.lock_path.read_text()


def test_a_constraint_of_pixis_limits_a_package_and_asks_for_none(project):
    project.conda_forge.add(conda("a", depends=["b"]), conda("b", "1"), conda("b", "2"), conda("c"))
    project.manifest()
    text = f"{PIXI}[dependencies]\na = '*'\n[constraints]\nb = '<2'\nc = '<2'\n"
    import_text(project, text, "--lock")
    assert (project.versions()["b"], "c" in project.versions()) == ("1", False)


def test_a_new_manifest_gets_the_machines_of_a_pixi_environment(project):
    text = (
        f"[workspace]\nchannels = []\nplatforms = ['{HOST_SUBDIR}', 'osx-arm64']\n"
        f"[dependencies]\na = '*'\n[environments]\ngpu = ['gpu']\n"
        f"[feature.gpu]\nplatforms = ['{HOST_SUBDIR}']\n"
        "system-requirements = { cuda = '12.6', libc = '2.34' }\n"
    )
    said = import_text(project, text, "--environment", "gpus", expect=2).stderr
    assert "among `default` and `gpu`" in said
    import_text(project, text, "--environment", "gpu")
    (target,) = written(project)["targets"].values()
    assert (target["cuda"], target["glibc"]) == ("12.6", "2.34")


def test_requirements_that_setup_py_sets_are_left_to_the_build(project):
    write_files(project, {"setup.py": "setup(name='mine', install_requires=read())"})
    import_text(project, FILES["setup.cfg"], name="setup.cfg")
    assert written(project)["pypi"] == ["mine @ ."]


@pytest.mark.parametrize(
    ("lines", "heading"),
    [
        ("[extra-build-dependencies]\na = ['torch']", "[build.NAME]"),
        ("[tool.uv.extra-build-variables]\na = { B = '1' }", "[build.NAME.variables]"),
        ("[[dependency-metadata]]\nname = 'a'", "[build.NAME.metadata]"),
        ("[build.a]\nextra-build-dependencies = ['torch']", "[build.NAME]"),
    ],
)
def test_a_setting_of_uvs_in_the_manifest_gets_lines_that_work(project, lines, heading):
    project.manifest()
    start = project.manifest_path.read_text()
    project.manifest(f"{start}\n{lines}\n")
    said = project.run("lock", expect=2).stderr
    project.manifest(f"{start}\n{said[said.index(heading) :]}".replace("NAME", "a"))
    project.run("lock")


def test_the_build_settings_of_uv_reach_the_manifest(project):
    text = """
[project]
dependencies = ["a"]
[tool.uv]
extra-build-dependencies.a = ["cython", { requirement = "torch", match-runtime = true }]
extra-build-variables.a = { SKIP_CUDA = "1", HF_TOKEN = "hf_abcdefghijklmnop" }
dependency-metadata = [{ name = "a", version = "1", requires-dist = ["torch"] }]
"""
    import_text(project, text)
    assert written(project)["build"]["a"] == {
        "pypi": ["cython"],
        "locked": ["torch"],
        "variables": {"HF_TOKEN": "${HF_TOKEN}", "SKIP_CUDA": "1"},
        "metadata": {"version": "1", "requires": ["torch"], "wheels": True},
    }
    assert not import_text(project, text, "--json").json["changed"]
