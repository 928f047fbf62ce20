"""`add` and `remove` with groups, in both kinds of manifest."""

import re
import tomllib

import pytest

from tests.support import HOST_SUBDIR, PYTHON, conda, snapshot, wheel
from tests.support.pyprojects import read_pyproject, write_pyproject
from tests.support.source_projects import source_package, write_project


def edit(project, line):
    return project.run(*line.split(), "--no-lock")


def written(project):
    return tomllib.loads(project.manifest_path.read_text())


def test_groups_of_a_lockstep_toml_are_edited(project):
    project.manifest(pypi=["a"], groups={"My_Docs": {"pypi": ["a", "s"]}}, pypi_pins={"a": "1.0"})
    for line in ("--dev p", "--dev --conda gdb", "--group my-docs s<2", "--dev --target cpu t"):
        edit(project, f"add {line}")
    assert written(project)["groups"] == {
        "My_Docs": {"pypi": ["a", "s<2"]},
        "dev": {"pypi": ["p"], "conda": ["gdb"]},
    }
    assert written(project)["targets"]["cpu"]["groups"] == {"dev": {"pypi": ["t"]}}
    edit(project, "remove --group my-docs a")
    assert (written(project)["pypi"], written(project)["pypi-pins"]) == (["a"], {"a": "1.0"})
    edit(project, "remove --dev --target cpu gdb")
    assert written(project)["targets"]["cpu"]["without"] == ["gdb"]
    edit(project, "remove gdb t s")
    assert written(project)["groups"] == {
        "My_Docs": {"pypi": []},
        "dev": {"pypi": ["p"], "conda": []},
    }
    assert written(project)["targets"]["cpu"]["without"] == []


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("remove --group deb p", "did you mean `dev`?"),
        ("remove --dev s", "`lockstep remove --group docs s`"),
        ("remove --dev --target cpu a", "one shared list alone"),
        ("add --dev --group docs p", "two groups"),
        ("add --group a/b p", "cannot be the name of a group"),
        ("add --group docs --target cpu p", "switched off"),
    ],
)
def test_a_bad_edit_changes_no_file(project, line, words):
    groups = {"dev": {"pypi": ["p", "a<2"]}, "docs": {"pypi": ["s"]}}
    project.manifest(pypi=["a"], groups=groups, targets={"cpu": {"groups": {"docs": False}}})
    before = snapshot(project.root)
    assert words in project.run(*line.split(), expect=2).stderr
    assert snapshot(project.root) == before


def test_a_hint_to_add_settles_a_request_in_a_group(project):
    project.pypi.add(wheel("app", "1.0"), source_package("app", "2.0", static=False, code="1 / 0"))
    project.manifest(groups={"dev": {"pypi": ["app"]}, "docs": {"pypi": ["app<3"]}})
    failure = project.run("lock", expect=None)
    assert failure.code != 0
    (request,) = re.findall(r'lockstep add "(.*?)"', failure.stderr)
    project.run("add", request)
    assert project.versions()["app"] == "1.0"


def test_a_version_replaces_only_those_of_groups_that_rule_it_out(project):
    groups = {
        "dev": {"pypi": ["app[x]==2.0"], "conda": ["tool 2.*"]},
        "docs": {"pypi": ["app>1,<3"], "conda": ["tool <3"]},
    }
    project.manifest(groups=groups)
    edit(project, "add app<2")
    edit(project, "add --conda tool=1")
    assert written(project)["groups"] == groups | {
        "dev": {"pypi": ["app[x]<2"], "conda": ["tool=1"]}
    }


def test_add_writes_the_standard_tables_and_keeps_the_layout(project):
    path = project.root / "pyproject.toml"
    text = """\
[project]
name = "mine"
dependencies = [
    "a",  # first
{b}]

[project.optional-dependencies]
Viz = ["plot"{more}]

[tool.lockstep.targets.cpu]
platform = "linux-64"
{own}
{tables}# style
[tool.ruff]
line-length = 90
{groups}"""
    path.write_text(text.format(b="", more="", own="", tables="", groups=""))
    for line in ("b>1", "--group viz more", "--dev p", "--target cpu t", "--conda --dev gdb"):
        edit(project, f"add {line}")
    edit(project, "add --conda ffmpeg")
    assert path.read_text() == text.format(
        b='    "b>1",\n',
        more=', "more"',
        own='pypi = ["t"]\n',
        tables='[tool.lockstep.groups.dev]\nconda = ["gdb"]\n\n'
        '[tool.lockstep]\nconda = ["ffmpeg"]\n\n',
        groups='\n[dependency-groups]\ndev = ["p"]\n',
    )


def test_what_other_tools_cannot_read_goes_under_lockstep(project):
    write_project(project.root / "lib", "lib")
    tables = """[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[tool.uv.sources]
far = { path = "far" }"""
    write_pyproject(project, 'dependencies = ["lib", "far"]', tables)
    edit(project, "add -e ./lib")
    project.run("add", "--no-lock", "far @ https://lab.example/far-1.0.tar.gz")
    after = read_pyproject(project)
    assert after["project"]["dependencies"] == ["lib", "far @ https://lab.example/far-1.0.tar.gz"]
    assert after["tool"]["lockstep"]["pypi"] == ["lib @ ./lib"]
    assert after["tool"]["lockstep"]["build"] == {"lib": {"editable": True}}
    assert after["tool"]["hatch"] == {"metadata": {"allow-direct-references": True}}
    assert after["tool"]["uv"]["sources"] == {}
    edit(project, "add lib==2")
    after = read_pyproject(project)
    assert (after["project"]["dependencies"][0], after["tool"]["lockstep"]["pypi"]) == (
        "lib==2",
        [],
    )
    assert "own name" in project.run("add", "mine", expect=2).stderr


def test_remove_reaches_every_list_of_a_pyproject(project):
    project.pypi.add(wheel("b"))
    project.conda_forge.add(conda("a"))
    tables = """[project.optional-dependencies]
x = ["a"]
[dependency-groups]
test = ["A>1", "b"]
dev = [{ include-group = "test" }, "a"]
[tool.uv.sources]
[[tool.uv.sources.a]]
path = "a"
marker = "os_name == 'posix'"
[[tool.uv.sources.a]]
path = "other"
marker = "os_name == 'nt'"
"""
    settings = f'python = "{PYTHON}"\npypi-pins = {{ a = "2.0" }}'
    write_pyproject(project, 'dependencies = ["a"]', tables, settings=settings, own='pypi = ["a"]')
    assert "--group test b`" in project.run("remove", "--dev", "b", expect=2).stderr
    project.run("remove", "a")
    after = read_pyproject(project)
    assert after["dependency-groups"] == {"test": ["b"], "dev": [{"include-group": "test"}]}
    assert after["project"]["optional-dependencies"] == {"x": []}
    assert after["tool"]["uv"]["sources"] == after["tool"]["lockstep"]["pypi-pins"] == {}
    assert set(project.versions()) == {"b", "python"}


def test_probe_adds_a_target_to_a_pyproject(project):
    write_pyproject(project, own='[tool.lockstep.pypi-pins]\na = "1.0"\n[tool.ruff]')
    project.run("probe", "--add", "second")
    edit(project, "add a==2")
    table = read_pyproject(project)["tool"]["lockstep"]
    assert table["targets"]["second"]["platform"] == HOST_SUBDIR
    assert table["pypi-pins"] == {}
