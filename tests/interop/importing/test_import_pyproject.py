"""`import` of pyproject.toml."""

import pytest

from tests.support.imports import comments, import_text, write_files, written

PYPROJECT = """
[project]
name = "My.App"
requires-python = ">=3.13"
dependencies = ["base>=1"]

[project.optional-dependencies]
Plot = ["plot", "my-app[all]"]
all = ["my_app[plot]; os_name == 'posix'", "more"]
docs = ["sphinx"]

[dependency-groups]
test = ["pytest"]
dev = [{ include-group = "Test" }, "ruff"]
loop = [{ include-group = "loop" }]
"""


@pytest.mark.parametrize(
    ("options", "added"),
    [
        ([], []),
        (["--extra", "plot"], ["plot", "more"]),
        (["--extra", "all"], ['plot; os_name == "posix"', "more"]),
        (["--all-extras"], ['plot; os_name == "posix"', "more", "sphinx", "plot"]),
        (["--group", "dev", "--extra", "docs"], ["sphinx"]),
    ],
)
def test_extras_join_the_projects_requests_when_named(project, options, added):
    result = import_text(project, PYPROJECT, *options)
    assert written(project)["pypi"] == ["base>=1", *added]
    assert written(project)["python"] == ">=3.13"
    assert written(project)["groups"]["dev"] == {"pypi": ["pytest", "ruff"]}
    assert "input.txt:15: the group `loop` is left out" in result.stderr


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        (PYPROJECT, ["--extra", "plots"], "the file has all, docs and plot"),
        (PYPROJECT, ["--group", "loop"], "input.txt:15: group `loop` includes itself"),
        ("[project]\ndependencies = [\n'a b']", [], "input.txt:3: invalid requirement"),
        ("[project]\nname = ", [], "not valid TOML"),
        ("[package]\nname = 'crate'", [], "not a pyproject.toml"),
        ("six", ["--extra", "x"], "is for a pyproject.toml"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(project, text, options, words):
    assert words in import_text(project, text, *options, expect=2).stderr


def test_dynamic_dependencies_are_read_from_their_files_or_left_to_the_build(project):
    head = "[project]\nname = 'a'\ndynamic = ['dependencies']\n"
    import_text(project, head, "--extra", "x", name="pyproject.toml")
    assert written(project)["pypi"] == ["a[x] @ ."]
    project.manifest_path.unlink()
    write_files(project, {"old/setup.py": "setup(name='b')"})
    import_text(project, "[tool.black]", name="old/pyproject.toml")
    assert written(project)["pypi"] == ["b @ ./old"]
    project.manifest_path.unlink()
    write_files(project, {"r.in": "six"})
    import_text(project, head + "[tool.setuptools.dynamic]\ndependencies = { file = ['r.in'] }")
    assert written(project)["pypi"] == ["six"]


def test_the_settings_of_uv_are_carried_over(project):
    project.manifest(targets={"cpu": {"platform": "linux-64"}, "mac": {"platform": "osx-arm64"}})
    text = """
[project]
dependencies = ["torch", "a[x]>=1", "b", "c", "d"]
optional-dependencies = { gpu = [] }

[tool.uv]
constraint-dependencies = ["e<2"]
override-dependencies = ["f==1"]
exclude-newer = "2026-01-02T00:00:00Z"
resolution = "lowest"
index = [
    { name = "t", url = "https://download.pytorch.org/whl/cu128", explicit = true },
    { name = "lab", url = "https://lab.example/simple" },
]

[tool.uv.sources]
torch = [{ index = "t", marker = "sys_platform == 'linux'" }, { index = "lab", extra = "gpu" }]
a = { git = "https://h/a", tag = "v1", subdirectory = "s" }
b = { path = "../b", editable = true }
c = { workspace = true }
d = { index = "lab" }

[tool.conda-lock.dependencies]
g = "^1"
"""
    import_text(project, text, "--skip-unsupported", name="app/pyproject.toml")
    manifest = written(project)
    assert manifest.pop("targets") == {
        "cpu": {"platform": "linux-64", "package-index": {"d": "lab", "torch": "pytorch-cu128"}},
        "mac": {"platform": "osx-arm64"},
    }
    assert manifest == {
        "python": manifest["python"],
        "pypi": ["torch", "d", "a[x] @ git+https://h/a@v1#subdirectory=s", "b @ ./b"],
        "constraints": ["e<2"],
        "overrides": ["f==1"],
        "indexes": ["lab", "pypi"],
        "exclude-newer": "2026-01-02T00:00:00Z",
        "sources": {"lab": "https://lab.example/simple"},
        "package-index": {"d": "lab"},
        "build": {"b": {"editable": True}},
    }
    for kept in ('"lowest"', "`c`", 'g = "^1"'):
        assert kept in comments(project)
    assert not project.run("import", "app/pyproject.toml", "--skip-unsupported", "--json").json[
        "changed"
    ]


POETRY = """
[tool.poetry]
name = "app"
extras = { plot = ["Mat_Plot"] }
source = [
    { name = "lab", url = "https://lab.example/simple", priority = "explicit" },
    { name = "more", url = "https://more.example/simple", priority = "supplemental" },
]

[tool.poetry.dependencies]
python = "~3.11"
a = "^1.2"
b = "^0.0.3"
c = { version = "~1.2.3", extras = ["x"], python = "^3.9", platform = "linux" }
d = [{ version = "1.0", python = "<3.10" }, { version = ">= 2 <3", markers = "os_name == 'nt'" }]
e = { git = "https://h/e.git", branch = "main" }
f = { path = "lib", develop = true }
g = { version = "*", source = "lab" }
h = "^1 || ^3"
mat-plot = { version = "3.*", optional = true }

[tool.poetry.group.dev.dependencies]
pytest = "^0"
"""


def test_the_tables_of_poetry_are_translated(project):
    import_text(project, POETRY, "--all-extras", "--group", "dev")
    manifest = written(project)
    assert sorted(manifest["pypi"]) == [
        "a>=1.2,<2",
        "b>=0.0.3,<0.0.4",
        'c[x]>=1.2.3,<1.3; python_version >= "3.9" and python_version < "4"'
        ' and sys_platform == "linux"',
        'd==1.0; python_version < "3.10"',
        'd>=2,<3; os_name == "nt"',
        "e @ git+https://h/e.git@main",
        "f @ ./lib",
        "g",
        "h>=1,!=2.*,<4",
        "mat-plot==3.*",
    ]
    assert manifest["groups"] == {"dev": {"pypi": ["pytest>=0,<1"]}}
    assert manifest["python"] == ">=3.11,<3.12"
    assert (manifest["indexes"], manifest["package-index"]) == (["pypi", "more"], {"g": "lab"})
    assert manifest["build"] == {"f": {"editable": True}}
