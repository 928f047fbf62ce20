"""pyproject.toml as the manifest: finding it, following it, and the project as a package."""

import json
import os
import pty
import shlex

import pytest

from tests.support import HOST_SUBDIR, PYTHON, conda, snapshot, wheel
from tests.support.images import OciArchive, oci_files, system_layer, write_archive
from tests.support.pyprojects import read_pyproject, write_pyproject
from tests.support.repositories import write_files
from tests.support.source_projects import write_project


def publish(project, *names):
    project.pypi.add(*(wheel(name, version) for name in names for version in ("1.0", "2.0")))


def selected(project, *options):
    listed = project.run("list", "--json", *options).json
    return {each["name"] for each in listed} - {"python"}


def replace_in(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def last_line(result):
    return result.stderr.splitlines()[-1].strip()


def test_the_standard_tables_are_requests_and_groups(project):
    publish(project, "app", "plot", "check", "lint", "old", "windows")
    project.conda_forge.add(conda("gdb"))
    write_pyproject(
        project,
        'dependencies = ["app<2"]',
        """[project.optional-dependencies]
Viz = ["plot"]
win = ["windows"]
all = ["mine[viz,all]", "mine[win]; sys_platform == 'win32'"]
[dependency-groups]
Unit_Tests = ["check"]
dev = [{ include-group = "unit-tests" }, "lint"]
[tool.uv]
dev-dependencies = ["old"]""",
        settings='groups.DEV.conda = ["gdb"]',
    )
    (project.root / "deep").mkdir()
    project.run("lock", cwd=project.root / "deep")
    assert project.versions()["app"] == "1.0"
    assert selected(project) == {"app", "check", "lint", "old", "gdb"}
    assert selected(project, "--no-dev") == {"app"}
    assert selected(project, "--no-dev", "--group", "all") == {"app", "plot"}
    assert selected(project, "--no-dev", "--group", "unit-tests") == {"app", "check"}


def test_the_lock_is_that_of_the_same_lockstep_toml(project):
    publish(project, "app", "check")
    project.manifest(pypi=["app"], groups={"dev": {"pypi": ["check"]}})
    project.run("lock")
    project.manifest_path.unlink()
    path = write_pyproject(
        project, 'dependencies = ["app"]', '[dependency-groups]\ndev = ["check"]'
    )
    text = path.read_text()
    for saved in (
        text.encode(),
        text.replace("\n", "\r\n").encode("utf-8-sig"),
        text.encode("utf-16"),
    ):
        path.write_bytes(saved)
        project.run("lock", "--check")
    path.write_text(text.replace('"app"', '"app<2"'))
    assert "does not match pyproject.toml" in project.run("lock", "--check", expect=None).stderr


@pytest.mark.parametrize("text", ['[project]\nname = "lockstep"\n', "lockstep = [ not TOML"])
def test_a_file_without_the_table_is_passed_over(project, text):
    project.manifest()
    (project.root / "sub").mkdir()
    for folder in (project.root, project.root / "sub"):
        (folder / "pyproject.toml").write_text(text)
    project.run("lock", cwd=project.root / "sub")
    assert project.lock_path.exists()


def test_two_manifests_stop_every_command(project):
    project.manifest()
    project.run("lock")
    write_pyproject(project)
    before = snapshot(project.root)
    for line in ("lock", "add a", "sync --frozen", "run true", "list", "init", "init --pyproject"):
        assert "two manifests" in project.run(*line.split(), expect=None).stderr, line
    assert snapshot(project.root) == before


@pytest.mark.parametrize(
    ("fields", "tables", "line", "words"),
    [
        (
            "",
            '[dependency-groups]\na = [{ include-group = "b" }]\nb = [{ include-group = "a" }]',
            8,
            "`a` includes `b` includes `a`",
        ),
        ("", '[dependency-groups]\ntest = []\na = [{ include-group = "tset" }]', 8, "mean `test`"),
        ("", '[dependency-groups]\na = [{ include = "b" }]', 7, "neither a requirement"),
        ("", "[dependency-groups]\na-b = []\na_b = []", 8, "twice"),
        ('dependencies = ["mine[gone]"]', "", 4, "no extra `gone`"),
        ('dependencies = [\n"a",\n"b=1",\n]', "", 6, "b=1"),
        ('dependencies = "a"', "", 4, "must be a list"),
        ('requires-python = "<3"', "", 9, "does not meet `requires-python"),
        ('dynamic = ["dependencies"]', "", 4, "only a build can tell"),
        ("<<<<<<< ours\n=======\n>>>>>>> theirs", "", 4, "merge conflict"),
        ("oops", "", 4, "not valid TOML"),
        ("", '[tool.uv]\ndefault-groups = ["docs"]', 7, "`docs`, which is no group"),
        ('dependencies = ["a"]', '[tool.uv.sources]\na = { index = "x" }', 7, "no index `x`"),
    ],
)
def test_bad_input_names_its_line_and_changes_no_file(project, fields, tables, line, words):
    write_pyproject(project, fields, tables)
    before = snapshot(project.root)
    for command in (["lock"], ["add", "--no-lock", "z"]):
        result = project.run(*command, expect=2)
        assert f"pyproject.toml:{line}:" in result.stderr
        assert words in result.stderr
    assert snapshot(project.root) == before


def test_views_of_the_lock_name_a_broken_manifest(project):
    path = write_pyproject(project)
    project.run("lock")
    write_pyproject(project, "<<<<<<< ours\n=======\n>>>>>>> theirs")
    for line in ("list", "tree", "why python", "outdated"):
        assert "merge conflict" in project.run(*line.split()).stderr, line
    path.unlink()
    assert "warning" not in project.run("list").stderr


def test_hints_give_this_files_headings(project):
    path = write_pyproject(project, settings=None)
    assert "`lockstep init --pyproject`" in project.run("lock", expect=2).stderr
    path.write_text(path.read_text() + "[tool.lockstep]\n")
    lines = project.run("lock", expect=2).stderr.splitlines()[-2:]
    path.write_text(path.read_text() + "\n".join(lines).replace("linux-64", HOST_SUBDIR))
    project.run("lock")
    write_pyproject(project, own='[tool.lockstep.variables]\nnumerics = "strict"')
    assert "directly below `[tool.lockstep]`" in project.run("lock", expect=2).stderr


def test_requires_python_narrows_the_setting(project):
    for fields, setting, locked in [
        ('requires-python = ">=3.8"', "", ">=3.8"),
        ('requires-python = ">=3.8"', f'python = "{PYTHON}"', PYTHON),
        ('requires-python = ">=3.8"', 'python = "<3.19"', ">=3.8,<3.19"),
    ]:
        write_pyproject(project, fields, settings=setting)
        project.run("lock")
        assert f'\npython = "{locked}"\n' in project.lock_path.read_text()


def test_uv_sources_and_indexes_are_followed(project):
    publish(project, "app", "tied", "held", "lib")
    lab = project.index("lab").add(wheel("tied", "0.5"), wheel("app", "0.5"))
    del project.mirrors["lab"]
    write_project(project.root / "libs/lib", "lib", "0.1")
    (project.root / "libs/lib/lib.py").write_text("place = 'here'")
    write_pyproject(
        project,
        'dependencies = ["app", "tied", "held", "lib>=1"]',
        f"""[tool.uv]
constraint-dependencies = ["held<2"]
index = [{{ name = "lab", url = "{lab.url}", explicit = true }}]
[tool.uv.sources]
tied = {{ index = "lab", marker = "sys_platform == 'linux'" }}
app = {{ index = "lab", marker = "sys_platform == 'darwin'" }}
lib = {{ path = "libs/lib", editable = true }}""",
    )
    assert project.python("import lib; print(lib.place)") == "here"
    versions = project.versions()
    assert [versions[name] for name in ("app", "tied", "held")] == ["2.0", "0.5", "1.0"]
    replace_in(project.root / "pyproject.toml", ", explicit = true", "")
    project.run("lock")
    assert project.versions()["app"] == "0.5"


def test_what_cannot_be_followed_stops_with_its_line(project):
    publish(project, "lib")
    write_project(project.root / "lib", "lib", "0.1")
    tables = '[tool.uv]\nresolution = "lowest"\nsources.lib = { workspace = true }'
    path = write_pyproject(project, 'dependencies = ["lib"]', tables)
    for start in ("ignore-uv", "pypi ="):
        lines = [each.strip() for each in project.run("lock", expect=2).stderr.splitlines()]
        (line,) = [each.replace("FOLDER", "lib") for each in lines if each.startswith(start)]
        replace_in(path, "[tool.lockstep]\n", f"[tool.lockstep]\n{line}\n")
    project.run("lock")
    assert project.versions()["lib"] == "0.1"


def test_extras_that_conflict_become_targets(project):
    urls = {
        name: project.index(name).add(wheel("flame", f"1.0+{name}")).url for name in ("cu1", "cpu")
    }
    tables = f"""[project.optional-dependencies]
cu1 = ["flame"]
cpu = ["flame"]
[tool.uv]
conflicts = [[{{ extra = "cu1" }}, {{ extra = "cpu" }}]]
sources.flame = [{{ index = "cu1", extra = "cu1" }}, {{ index = "cpu", extra = "cpu" }}]
index = [
  {{ name = "cu1", url = "{urls["cu1"]}", explicit = true }},
  {{ name = "cpu", url = "{urls["cpu"]}", explicit = true }},
]"""

    def version():
        listed = project.run("list", "--all-groups", "--json").json
        return next(each["version"] for each in listed if each["name"] == "flame")

    write_pyproject(project, "", tables)
    write_pyproject(project, "", tables, own=last_line(project.run("lock", expect=2)))
    project.run("lock")
    assert version() == "1.0+cu1"
    write_pyproject(project, "", tables, settings=None)
    project.run("init", "--pyproject", "--python", PYTHON)
    assert version() == "1.0+cpu"


@pytest.mark.parametrize("dynamic", ["", 'dynamic = ["version"]'])
def test_a_package_is_editable_and_its_backend_runs_only_when_needed(project, tmp_path, dynamic):
    publish(project, "app", "check", "more")
    log = tmp_path / "hooks"
    path = write_pyproject(project, f'{dynamic}\ndependencies = ["app"]', package=True, log=log)
    assert project.python("import mine, app; print(mine.value)") == "1"
    log.unlink()
    (project.root / "mine.py").write_text("value = 22\n")
    path.write_text(path.read_text() + "[tool.ruff]\nline-length = 90\n")
    project.run("add", "--dev", "check")
    assert project.python("import mine, check; print(mine.value)") == "22"
    project.run("add", "--no-sync", "more")
    project.run("remove", "--no-sync", "app")
    assert selected(project) == {"mine", "check", "more"}
    assert project.versions()["mine"] == "1.0"
    assert not log.exists()


@pytest.mark.parametrize(
    "system", ['requires = ["flit_core>=1"]\nbuild-backend = "plain"', 'requires = ["setuptools"]']
)
def test_a_pure_package_is_not_searched_for_changes(project, system):
    backend = (write_project(project.home / "backend", "mine") / "backend.py").read_text()
    legacy = {"setuptools/build_meta.py": "import plain as __legacy__", "plain.py": backend}
    project.pypi.add(
        wheel("flit-core", files={"plain.py": backend}), wheel("setuptools", "80.0", files=legacy)
    )
    write_pyproject(project, "", f"[build-system]\n{system}")
    project.run("sync")
    (project.root / "data/deep").mkdir(parents=True)
    (project.root / "data/deep/kernel.c").write_text("")
    assert project.run("run", "true").stderr == ""
    (project.root / "src/new").mkdir(parents=True)
    (project.root / "src/new/__init__.py").write_text("")
    assert "building `mine`" in project.run("run", "true").stderr


def test_a_target_may_drop_or_replace_a_dependency_of_the_package(project):
    publish(project, "app", "fast")
    write_pyproject(project, 'dependencies = ["app>=2", "fast"]', package=True)
    project.run("remove", "--target", "cpu", "fast")
    project.run("add", "--target", "cpu", "app==1.0")
    assert selected(project) == {"mine", "app"}
    assert project.versions()["app"] == "1.0"
    assert read_pyproject(project)["project"]["dependencies"] == ["app>=2", "fast"]
    assert "`package = false` below `[tool.uv]`" in project.run("remove", "mine", expect=2).stderr
    replace_in(project.root / "pyproject.toml", "[build-s", "[tool.uv]\npackage = false\n[build-s")
    project.run("lock")
    assert selected(project) == {"app"}
    project.run("add", "--no-lock", ".")
    project.run("remove", "mine")
    assert selected(project) == {"app"}


def test_dynamic_dependencies_come_from_the_backend(project):
    publish(project, "app", "more")
    write_pyproject(project, 'dynamic = ["dependencies"]', package=True, requires=["app"])
    project.run("add", "more")
    assert selected(project) == {"mine", "app", "more"}
    assert "dependencies" not in read_pyproject(project)["project"]


def test_a_dynamic_extra_is_named_in_a_group(project):
    publish(project, "app", "check")
    write_pyproject(
        project,
        'dynamic = ["dependencies", "optional-dependencies"]',
        '[dependency-groups]\ndev = ["mine[test]"]',
        package=True,
        requires=["app", "check; extra == 'test'"],
    )
    project.run("lock")
    assert selected(project) == {"mine", "app", "check"}
    assert selected(project, "--no-dev") == {"mine", "app"}


def test_an_edit_that_the_backend_reads_is_locked_as_saved_or_taken_back(project):
    publish(project, "app", "more")
    code = "import tomllib\ntable = tomllib.load(open('pyproject.toml', 'rb'))['project']\n"
    code += "REQUIRES = table['dependencies']"
    fields = 'dynamic = ["optional-dependencies"]\ndependencies = ["app"]'
    write_pyproject(project, fields, settings=None, package=True, code=code)
    project.run("init", "--pyproject", "--python", PYTHON, "more")
    project.run("lock", "--check")
    project.run("remove", "app")
    assert selected(project) == {"mine", "more"}
    before = snapshot(project.root)
    project.run("add", "absent", expect=1)
    assert snapshot(project.root) == before


def test_an_image_holds_a_built_copy_and_a_pack_the_code(project, tmp_path):
    publish(project, "app", "check")
    groups = '[dependency-groups]\ndev = ["check"]'
    write_pyproject(project, 'dependencies = ["app"]', groups, package=True)
    project.run("sync")
    base = write_archive(project.home / "base.tar", oci_files([system_layer()]))
    project.run("image", "--format", "oci", "--base", base, "--out", "env.tar")
    names = {name.rpartition("/")[2] for name in OciArchive(project.root / "env.tar").members(1)}
    assert {"mine.py", "app-2.0.dist-info"} <= names
    assert not {"mine-1.0.pth", "check-2.0.dist-info"} & names
    assert project.python("import mine; print(mine.__file__)") == str(project.root / "mine.py")
    project.run("pack", "--out", tmp_path / "env.pack")
    (tmp_path / "node").mkdir()
    project.run("sync", "--from", tmp_path / "env.pack", cwd=tmp_path / "node")
    assert project.python("import mine; print(mine.value)", cwd=tmp_path / "node") == "1"
    recipe = project.run("export", "--format", "dockerfile").stdout
    assert '["backend.py", "mine.py", "pyproject.toml", ' in recipe


def test_no_checkpoint_or_login_travels_unnoticed(project, tmp_path):
    settings = f'python = "{PYTHON}"\nsources.lab = "https://me:hunter2@lab.example/simple"'
    path = write_pyproject(project, settings=settings, package=True)
    (project.root / "runs").mkdir()
    with (project.root / "runs/last.pt").open("wb") as checkpoint:
        checkpoint.truncate(60_000_000)
    project.run("lock")
    commands = (["pack", "--out", tmp_path / "env.pack"], ["export", "--format", "apptainer"])
    for command in commands:
        refusal = project.run(*command, expect=2).stderr
        assert "holds a secret" in refusal
        assert "hunter2" not in refusal
    replace_in(path, "hunter2", "${INDEX_PASSWORD}")
    project.run("lock")
    lines = project.run(*commands[0], expect=2).stderr.splitlines()[-2:]
    path.write_text(path.read_text() + "\n".join(lines))
    project.run("lock")
    project.run(*commands[0])
    assert (tmp_path / "env.pack").stat().st_size < 50_000_000
    assert "last.pt" not in project.run(*commands[1]).stdout


def test_data_counts_as_a_whole_wherever_it_lies(project):
    path = write_pyproject(project, package=True)
    sizes = {"a.pt": 34, "b.pt": 33, "src/mine/runs/last.pt": 35, "src/mine/table.bin": 1}
    write_files(project.root, dict.fromkeys([*sizes, "src/mine/__init__.py"], ""))
    for name, size in sizes.items():
        os.truncate(project.root / name, size * 1_000_000)
    project.run("lock")
    lines = project.run("export", "--format", "apptainer", expect=2).stderr.splitlines()[-2:]
    assert lines[-1].strip() == 'include = ["!src/mine/runs", "!a.pt"]'
    path.write_text(path.read_text() + "\n".join(lines))
    project.run("lock")
    recipe = project.run("export", "--format", "apptainer").stdout
    assert [name for name in sizes if name in recipe] == ["b.pt", "src/mine/table.bin"]


def test_logs_and_credentials_stay_without_a_gitignore(project):
    write_pyproject(project, package=True)
    stay = [".env", "prod.env", "uv.toml", "secrets.yaml", "key.pem", ".venv/pyvenv.cfg"]
    stay += ["wandb/run-20250101_120000-a/files/config.yaml", "notebooks/mlruns/0/meta.yaml"]
    go = ["conf/wandb/default.yaml", "certs/cacert.pem"]
    write_files(project.root, dict.fromkeys(stay + go, "x"))
    project.run("lock")
    recipe = project.run("export", "--format", "apptainer").stdout
    assert [name for name in stay + go if f'"{name}"' in recipe] == go


def test_init_adds_the_table_and_keeps_the_rest(project):
    publish(project, "app")
    path = write_pyproject(project, 'dependencies = ["app"]  # why', settings=None)
    before = path.read_text()
    (project.root / ".python-version").write_text(PYTHON + "\n")
    project.run("init", "--pyproject")
    assert path.read_text().startswith(before + f'[tool.lockstep]\npython = "{PYTHON}"\n')
    assert selected(project) == {"app"}
    assert not project.manifest_path.exists()
    assert "manifest already" in project.run("init", "--pyproject", expect=2).stderr


@pytest.mark.parametrize("tool", ["pdm", "poetry"])
def test_init_leads_to_the_index_that_another_tool_names(project, tool):
    publish(project, "private")
    lab = project.index("lab").add(wheel("private", "3.0"))
    del project.mirrors["lab"]
    tables = f'[[tool.{tool}.source]]\nname = "lab"\nurl = "{lab.url}"'
    write_pyproject(project, 'dependencies = ["private"]', tables, settings=None)
    line = last_line(project.run("init", "--pyproject", "--python", PYTHON))
    assert not project.lock_path.exists()
    project.run(*shlex.split(line)[1:])
    project.run("lock")
    assert project.versions()["private"] == "3.0"


@pytest.mark.parametrize(
    ("required", "python"), [(">=3.9", "3.12"), (">=3.13", "3.13"), (">=3.8,<3.11", "3.10")]
)
def test_init_takes_the_usual_python_or_the_nearest(project, required, python):
    write_pyproject(project, f"requires-python = {json.dumps(required)}", settings=None)
    project.run("init", "--pyproject", "--no-lock")
    assert read_pyproject(project)["tool"]["lockstep"]["python"] == python


def test_init_makes_a_pyproject_whose_name_hides_no_package(project):
    publish(project, "project")
    project.run("init", "--pyproject", "--python", PYTHON, "project")
    assert read_pyproject(project)["project"] == {
        "name": "project-project",
        "version": "0.1.0",
        "requires-python": f">={PYTHON}",
        "dependencies": ["project"],
    }
    assert selected(project) == {"project"}


@pytest.mark.parametrize("requests", [[], ["more<2"]])
def test_plain_init_offers_the_pyproject(project, requests):
    publish(project, "app", "more")
    write_pyproject(project, 'dependencies = ["app"]', settings=None)
    offer = last_line(project.run("init", "--python", PYTHON, *requests))
    if requests:
        assert "already has a lockstep.toml" in project.run("init", "--pyproject", expect=2).stderr
        assert offer.startswith("rm lockstep.toml && ")
        project.manifest_path.unlink()
    project.run(*shlex.split(offer.rpartition("&&")[2])[1:])
    assert selected(project) == {"app", *(["more"] if requests else [])}
    assert not project.manifest_path.exists()


def test_init_asks_on_a_terminal(project):
    write_pyproject(project, settings=None)
    ours, theirs = pty.openpty()
    name = os.ttyname(theirs)
    os.write(ours, b"\n")
    project.run(
        *("init", "--no-lock"),
        stdin=theirs,
        stderr=theirs,
        preexec_fn=lambda: os.close(os.open(name, os.O_RDWR)),
    )
    os.close(theirs)
    os.close(ours)
    assert "cpu" in read_pyproject(project)["tool"]["lockstep"]["targets"]
