"""`export` takes a group only when asked, and pylock.toml keeps it as one."""

import tomllib

import pytest

from tests.support import conda, conda_python, wheel
from tests.support.imports import written


@pytest.fixture
def grouped(project):
    project.pypi.add(
        wheel("app", extras={"x": ["more"]}),
        wheel("tester", requires=["both"]),
        wheel("sphinx", requires=["both", "app[x]"]),
        *(wheel(name) for name in ("both", "more", "lldb")),
    )
    project.conda_forge.add(conda("gdb"))
    groups = {"dev": {"pypi": ["tester"], "conda": ["gdb"]}, "docs": {"pypi": ["sphinx"]}}
    project.manifest(pypi=["app"], groups=groups)
    project.run("lock")
    return project


def export(project, format, *args, **options):
    return project.run("export", "--format", format, "--mirror-addresses", *args, **options)


@pytest.mark.parametrize(
    ("format", "name"),
    [
        ("pylock", "tester"),
        ("requirements", "tester"),
        ("conda-explicit", "gdb"),
        ("conda-lock", "gdb"),
        ("environment", "tester"),
    ],
)
def test_a_group_is_exported_only_when_asked(grouped, format, name):
    plain = export(grouped, format)
    assert name not in plain.stdout
    assert "leaves out the group `dev`; `--group dev` adds it" in plain.stderr
    asked = export(grouped, format, "--dev").stdout
    assert name in asked
    assert "sphinx" not in asked


def test_an_unknown_group_writes_no_file(grouped):
    said = export(grouped, "pylock", "--group", "doc", "--out", "pylock.toml", expect=2).stderr
    assert "did you mean `docs`" in said
    assert not (grouped.root / "pylock.toml").exists()


def test_pylock_marks_the_packages_of_each_group(grouped):
    assert "groups" not in export(grouped, "pylock").stdout
    lock = tomllib.loads(export(grouped, "pylock", "--all-groups").stdout)
    assert lock["dependency-groups"] == lock["default-groups"] == ["dev", "docs"]
    assert {one["name"]: one.get("marker") for one in lock["packages"]} == {
        "app": None,
        "both": "'dev' in dependency_groups or 'docs' in dependency_groups",
        "more": "'docs' in dependency_groups",
        "sphinx": "'docs' in dependency_groups",
        "tester": "'dev' in dependency_groups",
    }
    assert tomllib.loads(export(grouped, "pylock", "--group=docs").stdout)["default-groups"] == [
        "docs"
    ]


def test_each_target_exports_its_own_groups(grouped):
    grouped.conda_forge.add(conda_python(subdir="osx-arm64"))
    mac = {"platform": "osx-arm64", "groups": {"dev": {"pypi": ["lldb"]}}}
    grouped.manifest(
        pypi=["app"], groups={"dev": {"pypi": ["tester"]}}, targets={"cpu": {}, "mac": mac}
    )
    grouped.run("lock")
    for target, own in [("cpu", set()), ("mac", {"lldb"})]:
        lock = tomllib.loads(export(grouped, "pylock", "--dev", "--target", target).stdout)
        assert {one["name"] for one in lock["packages"] if "marker" in one} == {
            "tester",
            "both",
            *own,
        }
    assert export(grouped, "conda-lock", "--dev").stdout.count("name: tester") == 2


def test_import_and_diff_read_the_groups_back(grouped):
    grouped.manifest(
        pypi=["app"], groups={"dev": {"pypi": ["tester"]}, "docs": {"pypi": ["sphinx"]}}
    )
    grouped.run("lock")
    for options in ([], ["--group", "docs"], ["--all-groups"]):
        grouped.run("export", "--format=pylock", "--out=pylock.toml", *options)
        grouped.run("diff", "pylock.toml")
    grouped.run("diff", "pylock.toml", "--all-groups")
    grouped.manifest()
    grouped.run("import", "pylock.toml")
    manifest = written(grouped)
    assert (manifest["pypi"], manifest["default-groups"]) == (["app"], ["dev", "docs"])
    assert {name: set(group["pypi"]) for name, group in manifest["groups"].items()} == {
        "dev": {"tester", "both"},
        "docs": {"sphinx", "both", "more"},
    }
