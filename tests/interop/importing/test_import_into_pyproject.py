"""`import` into a project whose manifest is a pyproject.toml."""

import tomllib

import pytest

from tests.support import HOST_SUBDIR, PYTHON, conda, wheel
from tests.support.imports import import_text
from tests.support.other_locks import needs_built_in_addresses, uv_lock, uv_package, uv_project
from tests.support.repositories import commit
from tests.support.source_projects import write_project

WHEELS = {name: wheel(name) for name in ("base", "tester", "plots")}
STANDARD = """[project]
name = "mine"
version = "0.1"
requires-python = ">=3.10"
dependencies = ["base"]  # ours
optional-dependencies = { plot = ["plots"] }

[dependency-groups]
dev = ["tester"]
"""
TOOL = f"""
[tool.lockstep]
python = "{PYTHON}"

[tool.lockstep.targets.cpu]
platform = "{HOST_SUBDIR}"
"""


@pytest.fixture
def pyproject(project):
    project.pypi.add(*WHEELS.values(), *(wheel(name, "2.0") for name in WHEELS))
    path = project.root / "pyproject.toml"
    path.write_text(STANDARD + TOOL)
    return path


def ours(path):
    return tomllib.loads(path.read_text())["tool"]["lockstep"]


def versions(project, *options):
    listed = project.run("list", "--json", *options).json
    return {one["name"]: one["version"] for one in listed if one["name"] != "python"}


def test_another_file_goes_under_the_table_of_lockstep(project, pyproject):
    project.conda_forge.add(conda("gdb"))
    text = "[packages]\nbase = '<2'\n[dev-packages]\nplots = '*'\n"
    import_text(project, text)
    import_text(project, "dependencies:\n- gdb\n", "--lock", name="environment.yml")
    assert pyproject.read_text().startswith(STANDARD)
    assert ours(pyproject)["groups"] == {"dev": {"pypi": ["plots"]}}
    assert versions(project) == {"base": "1.0", "tester": "2.0", "plots": "2.0", "gdb": "1.0"}
    assert not project.manifest_path.exists()
    assert not project.run("import", "input.txt", "--json").json["changed"]


@needs_built_in_addresses
def test_the_projects_own_uv_lock_gives_pins_and_no_second_list(project, pyproject):
    parts = {"dev_dependencies": {"dev": [{"name": "tester"}]}}
    parts["optional_dependencies"] = {"plot": [{"name": "plots"}]}
    text = uv_lock(uv_project("base", **parts), *map(uv_package, WHEELS.values()))
    import_text(project, text, "--lock", name="uv.lock")
    assert ours(pyproject).keys() == {"python", "targets", "pypi-pins"}
    assert versions(project, "--all-groups") == dict.fromkeys(WHEELS, "1.0")
    project.run("diff", "uv.lock")
    project.run("import", "uv.lock", "--extra", "plot", "--lock")
    assert versions(project).keys() == WHEELS.keys()
    pyproject.write_text(pyproject.read_text().replace('["base"]', "[]"))
    project.run("lock")
    assert "base" not in versions(project)


@needs_built_in_addresses
def test_each_target_gets_the_pins_of_the_conflicting_extra_that_it_keeps(project, pyproject):
    pyproject.write_text(
        STANDARD.replace('plot = ["plots"]', 'old = ["base<2"], new = ["base>=2"]')
        + "[tool.uv]\nconflicts = [[{ extra = 'old' }, { extra = 'new' }]]\n"
        + f"{TOOL}groups.old = false\n"
        + f"[tool.lockstep.targets.other]\nplatform = '{HOST_SUBDIR}'\ngroups.new = false\n"
    )
    old, new = "extra == 'extra-4-mine-old'", "extra != 'extra-4-mine-old'"
    edges = [{"name": "base", "version": "1.0"}, {"name": "base", "version": "2.0"}]
    own = uv_project("base", optional_dependencies={"old": edges[:1], "new": edges[1:]})
    own["dependencies"] = [edges[0] | {"marker": old}, edges[1] | {"marker": new}]
    conflicts = [[{"package": "mine", "extra": name} for name in ("old", "new")]]
    packages = [uv_package(wheel("base", version)) for version in ("1.0", "2.0")]
    said = import_text(project, uv_lock(own, *packages, conflicts=conflicts), "--lock").stderr
    assert "left out" not in said
    assert [project.versions(name)["base"] for name in ("cpu", "other")] == ["2.0", "1.0"]


def test_the_commit_in_the_projects_own_uv_lock_is_kept(project, pyproject):
    repository = write_project(project.home / "repository", "base")
    first = commit(repository)
    commit(write_project(repository, "base", "2.0"))
    address = repository.as_uri()
    source = f"[tool.uv.sources]\nbase = {{ git = '{address}', branch = 'main' }}\n"
    pyproject.write_text(STANDARD + source + TOOL)
    base = {"name": "base", "version": "1.0", "source": {"git": f"{address}?branch=main#{first}"}}
    import_text(project, uv_lock(uv_project("base"), base), "--lock", name="uv.lock")
    assert versions(project)["base"] == "1.0"


def test_the_manifest_itself_needs_no_import(project, pyproject):
    result = project.run("import", "pyproject.toml")
    assert "this is the project's manifest" in result.stderr
    assert pyproject.read_text() == STANDARD + TOOL
    assert "no group `plt`" in project.run("import", pyproject, "--extra=plt", expect=2).stderr
    project.run("import", "./pyproject.toml", "--extra", "plot")
    assert ours(pyproject)["default-groups"] == ["dev", "plot"]


def test_the_tables_of_poetry_in_the_manifest_are_imported(project, pyproject):
    pyproject.write_text(f"{STANDARD}[tool.poetry.group.viz.dependencies]\nplots = '^1'\n{TOOL}")
    project.run("import", "pyproject.toml", "--lock")
    assert "pypi" not in ours(pyproject)
    assert versions(project) == {"base": "2.0", "tester": "2.0", "plots": "1.0"}
