"""`import` keeps extras, dependency groups and environments as groups."""

import json

import pytest
import yaml

from tests.support import HOST_SUBDIR, PYTHON, conda, conda_python, wheel
from tests.support.imports import import_text, skip_as_told, write_files, written
from tests.support.other_locks import (
    conda_lock,
    needs_built_in_addresses,
    pixi_lock,
    pylock,
    pylock_package,
    uv_lock,
    uv_package,
    uv_project,
)
from tests.support.peers import distributions

WHEELS = {name: wheel(name) for name in ("base", "tester", "sphinx", "plots")}
PIXI = f"[workspace]\nchannels = ['conda-forge']\nplatforms = ['{HOST_SUBDIR}']\n"
PROJECT = "[project]\nname = 'mine'\ndependencies = ['base']\n"
GROUPS = "[dependency-groups]\ndev = ['tester']\ndocs = ['sphinx']\n"
POETRY = """[tool.poetry.dependencies]
base = "*"
[tool.poetry.group.test.dependencies]
tester = "*"
[tool.poetry.group.docs]
optional = true
dependencies.sphinx = "*"
"""
UV_LOCK = uv_lock(
    uv_project(
        "base",
        dev_dependencies={"dev": [{"name": "tester"}], "docs": [{"name": "sphinx"}]},
        optional_dependencies={"plot": [{"name": "plots"}]},
    ),
    *map(uv_package, WHEELS.values()),
)
POETRY_LOCK = "".join(
    f"[[package]]\nname = '{name}'\nversion = '1.0'\ngroups = ['{group}']\nfiles = []\n"
    for name, group in [("base", "main"), ("tester", "test"), ("sphinx", "docs")]
) + ("[metadata]\nlock-version = '2.1'\npython-versions = '*'\ncontent-hash = ''\n")


@pytest.fixture
def served(project):
    project.pypi.add(*WHEELS.values())
    project.manifest()
    return project


def taken(project, *options):
    """The Python packages that a choice of groups gets."""
    listed = project.run("list", "--json", *options).json
    return {one["name"] for one in listed if one["name"] != "python"}


def test_sync_installs_what_uv_would_and_the_other_groups_on_request(served):
    said = import_text(served, f"{PROJECT}optional-dependencies.plot = ['plots']\n{GROUPS}").stderr
    assert "default-groups" not in written(served)
    served.run("sync")
    assert distributions(served.site_packages()).keys() == {"base", "tester"}
    assert "`docs` and `plot` are installed only when you ask" in said
    assert taken(served, "--no-dev", "--group", "docs,plot") == {"base", "sphinx", "plots"}
    assert not served.run("import", "input.txt", "--json").json["changed"]


@pytest.mark.parametrize(
    ("text", "options", "default"),
    [
        (PROJECT + GROUPS, ["--group", "Docs"], {"tester", "sphinx"}),
        (PROJECT + GROUPS, ["--all-groups", "--target", "cpu"], {"tester", "sphinx"}),
        (PROJECT + GROUPS + "[tool.uv]\ndefault-groups = []", [], set()),
        (PROJECT + GROUPS + "[tool.uv]\ndefault-groups = 'all'", [], {"tester", "sphinx"}),
        (PROJECT + "optional-dependencies = { dev = ['tester'], docs = ['sphinx'] }", [], set()),
        (
            PROJECT + "optional-dependencies.dev = ['sphinx']\n"
            "[tool.uv]\ndev-dependencies = ['tester']",
            [],
            {"tester"},
        ),
        (POETRY, [], {"tester"}),
        ("[packages]\nbase = '*'\n[dev-packages]\ntester = '*'\n[docs]\nsphinx = '*'", [], set()),
    ],
    ids=range(8),
)
def test_the_default_groups_are_those_of_the_files_tool(served, text, options, default):
    import_text(served, text, "--lock", *options)
    assert taken(served) == {"base", *default}
    assert taken(served, "--all-groups") == {"base", "tester", "sphinx"}
    assert not served.run("import", "input.txt", *options, "--json").json["changed"]


@needs_built_in_addresses
@pytest.mark.parametrize(
    ("text", "beside", "default"),
    [
        (UV_LOCK, PROJECT, "tester"),
        (UV_LOCK, "[tool.uv]\ndefault-groups = ['docs']", "sphinx"),
        (POETRY_LOCK, POETRY, "tester"),
        (
            pylock(
                pylock_package(WHEELS["base"], marker="'default' in dependency_groups"),
                pylock_package(WHEELS["tester"], marker="'test' in dependency_groups"),
                pylock_package(WHEELS["sphinx"], marker="'docs' in extras"),
                extras=["docs"],
                dependency_groups=["default", "test"],
                default_groups=["default", "test"],
            ),
            "",
            "tester",
        ),
    ],
    ids=["uv", "uv's default-groups", "poetry", "pylock"],
)
def test_the_groups_of_a_lock_keep_their_pins(served, text, beside, default):
    served.pypi.add(*(wheel(name, "2.0") for name in WHEELS))
    write_files(served, {"pyproject.toml": beside})
    import_text(served, text, "--lock")
    assert taken(served) == {"base", default}
    assert written(served)["pypi"] == ["base"]
    listed = served.run("list", "--json", "--all-groups").json
    assert {one["version"] for one in listed if one["name"] in WHEELS} == {"1.0"}
    assert taken(served, "--all-groups") >= {"base", "tester", "sphinx"}
    served.run("diff", "input.txt")


@needs_built_in_addresses
def test_diff_still_shows_a_change_within_a_group(served):
    import_text(served, UV_LOCK, "--lock")
    assert "read without the groups `docs` and `plot`" in served.run("diff", "input.txt").stdout
    newer = wheel("sphinx", "2.0")
    text = UV_LOCK.replace(WHEELS["sphinx"].filename, newer.filename)
    write_files(
        served,
        {"input.txt": text.replace('"sphinx"\nversion = "1.0"', '"sphinx"\nversion = "2.0"')},
    )
    served.run("diff", "input.txt")
    result = served.run("diff", "input.txt", "--group", "docs", "--json", expect=1)
    assert [change["name"] for change in result.json["changes"]] == ["sphinx"]


@needs_built_in_addresses
def test_the_categories_of_conda_lock_become_groups(served):
    tools = [conda(name) for name in ("gdb", "doxygen")]
    served.conda_forge.add(*tools)
    lock = yaml.safe_load(conda_lock(HOST_SUBDIR, conda_python(), *tools))
    lock["package"][1]["category"], lock["package"][2]["category"] = "dev", "docs"
    import_text(served, yaml.safe_dump(lock), "--lock")
    assert written(served)["groups"] == {"dev": {"conda": ["gdb"]}, "docs": {"conda": ["doxygen"]}}
    assert taken(served) == {"gdb"}


def test_the_environments_of_pixis_solve_group_become_groups(served):
    served.conda_forge.add(conda("lib"), conda("gdb"), conda("old", "1"), conda("linter"))
    text = f"""{PIXI}[dependencies]
lib = "*"
[feature]
debug.dependencies.gdb = "<2"
test.pypi-dependencies.tester = "*"
lint.dependencies.linter = "*"
old.dependencies.old = "1.*"
py39.dependencies.python = "3.9.*"
[environments]
default = {{ solve-group = "all" }}
dev = {{ features = ["debug", "test"], solve-group = "all" }}
lint = ["lint"]
old = ["old"]
py39 = ["py39"]
"""
    said = import_text(served, text, "--lock").stderr
    assert written(served)["groups"] == {
        "debug": {"conda": ["gdb <2"]},
        "dev": {"pypi": ["tester"], "conda": ["gdb <2"]},
        "lint": {"conda": ["linter"]},
        "test": {"pypi": ["tester"]},
    }
    assert taken(served) == {"lib"}
    assert "`--environment old` takes it" in said
    assert "`py39` is left out: a group cannot have its own `python`" in said
    import_text(served, text, "--lock", "--group", "old")
    assert taken(served) == {"lib", "old"}


def test_a_group_keeps_to_its_platforms(project):
    project.manifest(targets={"cpu": {"platform": "linux-64"}, "mac": {"platform": "osx-arm64"}})
    text = """[workspace]
channels = []
platforms = ["linux-64", "osx-arm64"]
[dependencies]
lib = "*"
[feature]
debug = { platforms = ["linux-64"], dependencies.gdb = "*" }
test.dependencies.pytest = "*"
test.target.osx.dependencies.pytest = ">=8"
test.pypi-dependencies.a = "*"
[environments]
debug = ["debug"]
test = ["test"]
"""
    for options in ([], ["--group", "debug"]):
        import_text(project, text, *options)
        manifest = written(project)
        assert (manifest["conda"], manifest["groups"]) == (["lib"], {"test": {"pypi": ["a"]}})
        assert {name: own["groups"] for name, own in manifest["targets"].items()} == {
            "cpu": {"debug": {"conda": ["gdb"]}, "test": {"conda": ["pytest"]}},
            "mac": {"test": {"conda": ["pytest >=8"]}},
        }


@needs_built_in_addresses
def test_the_environments_of_a_pixi_lock_become_groups_where_their_files_agree(served):
    lib, old, gdb = conda("lib", "2"), conda("lib", "1"), conda("gdb", "1", depends=["lib"])
    picky = conda("picky", constrains=["gdb >=2"])
    packages = [conda_python(), lib, old, gdb, picky]
    served.conda_forge.add(*packages[1:], conda("gdb", "2"))
    lock = yaml.safe_load(pixi_lock(HOST_SUBDIR, *packages))
    lock["packages"][4]["constrains"] = ["gdb >=2"]
    whole = lock["environments"]["default"]
    listed = whole["packages"][HOST_SUBDIR]
    members = {"default": [0, 1], "dev": [0, 1, 3], "old": [0, 2], "picky": [0, 1, 4]}
    lock["environments"] = {
        name: {**whole, "packages": {HOST_SUBDIR: [listed[place] for place in places]}}
        for name, places in members.items()
    }
    said = import_text(served, yaml.safe_dump(json.loads(json.dumps(lock))), "--lock").stderr
    assert "the environments `old` and `picky` are left out" in said
    assert (taken(served), taken(served, "--dev")) == ({"lib"}, {"lib", "gdb"})
    served.run("diff", "input.txt")
    served.run("diff", "input.txt", "--group", "dev")
    assert (
        "`--environment old`" in served.run("import", "input.txt", "--group=old", expect=2).stderr
    )


@pytest.mark.parametrize(
    ("extras", "more", "left", "reason"),
    [
        ("a = ['x<2'], b = ['x>=2']", "", "ab", "room for only one `x`"),
        ("a = ['base<1'], b = ['x']", "", "a", "gets another `base`"),
        ("a = ['base @ https://h/base-1.zip'], b = []", "", "a", "gets another `base`"),
        ("a = ['kept<1'], b = ['x']", "", "a", "gets another `kept`"),
        (
            "a = ['x'], b = ['y'], c = ['mine[a]']",
            "conflicts = [[{extra='a'}, {extra='b'}]]",
            "abc",
            "`conflicts`",
        ),
        ("a = ['torch==2.10.0+cu128'], b = ['x']", "", "a", "has no CUDA"),
        ("a = ['x y'], b = ['x']", "", "a", "input.txt:4: the extra `a` is left out: invalid"),
        ("a = ['x>1,<2'], b = ['x!=1.5', 'base<1; os_name == \"nt\"'], c = ['x~=1.2']", "", "", ""),
    ],
    ids=range(8),
)
def test_extras_that_one_solve_cannot_hold_are_left_out(project, extras, more, left, reason):
    project.manifest(pypi=["kept>=1"])
    text = PROJECT.replace("'base'", "'base>=1'") + f"optional-dependencies = {{ {extras} }}\n"
    result = import_text(project, f"{text}[tool.uv]\n{more}", "--json")
    names = set("abc" if "c =" in extras else "ab")
    assert written(project).get("groups", {}).keys() == names - set(left)
    assert reason in result.stderr
    assert all(remark["imported"] for remark in result.json["remarks"])


def test_extras_for_kinds_of_hardware_become_targets_as_the_note_says(served):
    served.manifest(targets={"one": {}, "two": {}})
    text = PROJECT + "optional-dependencies = { cpu = ['plots'], cuda12 = ['sphinx'] }"
    said = import_text(served, text).stderr
    assert "groups" not in written(served)
    assert "`--extra cpu` takes one, and `--target NAME` keeps it to one target" in said
    import_text(served, text, "--extra", "cpu", "--target", "one")
    import_text(served, text, "--extra", "cuda12", "--target", "two", "--lock")
    assert taken(served, "--target", "one", "--all-groups") == {"base", "plots"}
    assert taken(served, "--target", "two") == {"base", "sphinx"}


def test_a_group_that_nobody_asked_for_does_not_keep_an_import_from_locking(served):
    said = import_text(
        served, PROJECT + GROUPS.replace("'sphinx'", "'sphinx', 'gone'"), "--lock"
    ).stderr
    assert "the group `docs` is left out, since `gone` cannot be locked" in said
    assert taken(served, "--all-groups") == {"base", "tester"}


def test_a_default_group_that_cannot_be_locked_gives_the_line_that_leaves_it_out(served):
    before = served.manifest_path.read_text()
    refusal = import_text(served, PROJECT + GROUPS.replace("tester", "gone"), "--lock", expect=None)
    assert served.manifest_path.read_text() == before
    skip_as_told(served, refusal)
    assert taken(served, "--all-groups") == {"base", "sphinx"}


def test_a_default_group_that_cannot_be_read_names_the_option_that_leaves_it_out(served):
    text = PROJECT + GROUPS.replace("tester", "a b")
    assert "add `--no-group dev`" in import_text(served, text, expect=2).stderr
    assert (
        "no group `dve`" in import_text(served, PROJECT + GROUPS, "--no-group=dve", expect=2).stderr
    )
    import_text(served, text, "--no-group", "dev")
    assert written(served)["groups"] == {"docs": {"pypi": ["sphinx"]}}


def test_the_paths_sources_and_secrets_of_a_group_are_carried_over(project):
    text = """[dependency-groups]
docs = ["theme", "private @ https://me:hunter2@lab.example/private-1.zip"]
[tool.uv.sources]
theme = { path = "theme", editable = true }
"""
    import_text(project, text, "--python", PYTHON, name="sub/pyproject.toml")
    manifest = written(project)
    assert sorted(manifest["groups"]["docs"]["pypi"]) == [
        "private @ https://me:${LAB_EXAMPLE_PASSWORD}@lab.example/private-1.zip",
        "theme @ ./sub/theme",
    ]
    assert manifest["build"] == {"theme": {"editable": True}}


@pytest.mark.parametrize("command", ["lock", "sync"])
def test_a_later_lock_gives_the_line_that_removes_what_a_group_cannot_get(served, command):
    import_text(served, f"{PROJECT}{GROUPS}old = ['gone', 'plots', 'lost']\n")
    refusal = served.run(command, expect=None)
    assert refusal.stderr.split()[-6:] == ["lockstep", "remove", "--group", "old", "gone", "lost"]
    skip_as_told(served, refusal)
    assert taken(served, "--all-groups") == WHEELS.keys()


def test_no_group_is_blamed_for_what_the_project_itself_cannot_get(served):
    import_text(served, PROJECT.replace("base", "gone") + GROUPS)
    said = served.run("lock", expect=None).stderr
    assert "gone" in said
    assert "--group" not in said
