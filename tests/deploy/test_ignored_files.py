"""What packs, images and recipes take of a local folder."""

import json
import random
import re
import shlex
import tarfile
import tomllib

import pytest

from tests.support import wheel
from tests.support.images import OciArchive, oci_files, system_layer, write_archive
from tests.support.repositories import commit, git, write_files
from tests.support.scripted_builds import source_files

RULES = "\n".join(
    [
        *("\ufeff*.log", "!keep.log", "# comment", r"\#hash", r"\!bang", "", "/top.txt"),
        *("only-folder/", "a/**/deep.txt", "**/any/where", "all/**", "!all/kept.txt"),
        *("closed", "!closed/inner.txt", "one/*.txt", "q?.txt", "[x-z]1", "[!x-z]2"),
        *("[[:digit:]]3", "spaces   ", r"escaped\ ", " leading", "crlf\r", "mid**dle", r"star\*"),
    ]
)
NESTED = {".gitignore": RULES, "sub/.gitignore": "!*.log\n/own.txt\nx/y\n", "gone/.gitignore": "*"}
NAMES = [
    *("a.log", "keep.log", "A.LOG", "# comment", "#hash", "!bang", "top.txt", "only-folder/f"),
    *("b/only-folder", "a/deep.txt", "a/b/c/deep.txt", "any/where", "all/x/y", "all/kept.txt"),
    *("closed/inner.txt", "one/a.txt", "one/two/a.txt", "q1.txt", "q12.txt", "x1", "a1", "x2"),
    *("a2", "73", "a3", "spaces", "escaped ", "escaped", " leading", "leading", "crlf", "mid-dle"),
    *("mid/dle", "star*", "stars", "own.txt", "x/y", "z/x/y", "z/own.txt", "gone/f"),
]
PRIVATE = dict.fromkeys((".env", "conf/secrets.yaml", "src/app/last.ckpt", "scratch.py"), "secret")
IGNORES = {".gitignore": "*.ckpt\nscratch.py\n_version.py\n", "conf/.gitignore": "secrets.yaml"}


def packed(project, *options, **settings):
    """The files of the pack's snapshot, taken where there is no git."""
    pack = project.home / "env.pack"
    project.run("pack", "-o", pack, *options, env={"PATH": project.home}, **settings)
    with (
        tarfile.open(pack) as outer,
        tarfile.open(fileobj=outer.extractfile("folders/0.tar")) as tar,
    ):
        return {member.name for member in tar if not member.isdir()}


def imaged(project):
    base = write_archive(project.home / "base.tar", oci_files([system_layer()]))
    out = project.home / "image.tar"
    project.run("image", "--format", "oci", "--base", base, "-o", out, "--no-compile")
    root = OciArchive(out).unpack(project.home / "root")
    return {path.name for path in root.glob("opt/**/site-packages/app/*")}


def copied(project, kind):
    """The paths that a recipe takes from the project, but for the lock and lockstep."""
    text = project.run("export", "--format", kind).stdout
    if kind == "dockerfile":
        lists = re.findall(r"^COPY (\[.*)", text, re.MULTILINE)
        paths = {path for words in lists for path in json.loads(words)[:-1]}
    else:
        lines = text.partition("%files\n")[2].partition("\n\n")[0].splitlines()
        paths = {shlex.split(line)[0] for line in lines}
    return {path for path in paths if not path.startswith("lockstep")}


def kept_by_git(folder):
    git(folder, "init", "--quiet")
    listed = git(folder, "ls-files", "-z", "-t", "--others", "--exclude-standard")
    return {line.removeprefix("? ") for line in listed.split("\0")[:-1]}


def test_a_pack_leaves_out_what_git_would(project):
    files = {place + name: "" for place in ("", "sub/", "other/") for name in NAMES}
    folder = write_files(project.root / "app", source_files("app") | files | NESTED)
    write_files(project.root.parent, {".gitignore": "*.txt\n"})
    project.manifest(pypi=["app @ ./app"])
    project.run("lock")
    found = packed(project)
    assert found == kept_by_git(folder)
    assert 40 < len(files.keys() - found) < 80


def test_random_rules_mean_what_they_mean_to_git(project):
    chance = random.Random(1)
    files = source_files("app")
    for case in range(60):
        for place in ("", "a/"):
            rules = [
                chance.choice(["", "", "!"])
                + chance.choice(["", "/"])
                + "/".join(chance.choices(["a", "b", "f", "*", "**", "?"], k=chance.randint(1, 3)))
                + chance.choice(["", "", "/"])
                for _ in range(3)
            ]
            files[f"{case}/{place}.gitignore"] = "\n".join(rules)
        files |= {f"{case}/{path}": "" for path in ("f", "a/f", "b/f", "a/b/f", "a/a/b/f", "b/a")}
    folder = write_files(project.root / "app", files)
    project.manifest(pypi=["app @ ./app"])
    project.run("lock")
    assert packed(project) == kept_by_git(folder)


def test_nothing_that_is_shipped_holds_an_ignored_file(project):
    files = source_files("app") | IGNORES
    commit(project.root, files | PRIVATE)
    project.manifest(pypi=["app @ ."])
    project.run("sync")
    assert (project.site_packages() / "app/last.ckpt").exists()
    assert packed(project) == copied(project, "dockerfile") == copied(project, "apptainer")
    assert packed(project) == files.keys()
    assert imaged(project) == {"__init__.py"}
    assert "leaving out `conf/secrets.yaml`" in project.run("pack", "-o", "env.pack").stderr
    assert project.run("sync", "--json").json["action"] == "none"


@pytest.mark.parametrize(
    ("include", "more"),
    [
        (["./conf/secrets.yaml", ".env"], {"conf/secrets.yaml", ".env"}),
        (["conf", "!conf/secrets.yaml"], {"conf/other.ckpt"}),
        (["**/*.ckpt"], {"conf/other.ckpt", "src/app/last.ckpt", "data/a/b.ckpt"}),
        (["data/a/*.csv", "secrets.yaml"], {"data/a/b.csv"}),
    ],
)
def test_include_takes_what_it_lists_and_no_more(project, include, more):
    files = source_files("app") | IGNORES | {".gitignore": "*.ckpt\nscratch.py\n/data\n"}
    others = ("conf/.env", "conf/other.ckpt", ".git/x.ckpt", "data/a/b.ckpt", "data/a/b.csv")
    write_files(project.root, files | PRIVATE | dict.fromkeys(others, ""))
    project.manifest(pypi=["app @ ."], build={"app": {"include": include}})
    project.run("lock")
    assert packed(project) == copied(project, "dockerfile") == files.keys() | more


@pytest.mark.parametrize("entry", ["../a", "", "~/a", "a//b"])
def test_include_stays_within_the_folder(project, entry):
    project.manifest(build={"app": {"include": [entry]}})
    assert "is no path within the package's folder" in project.run("lock", expect=2).stderr


def test_ignored_code_stops_every_shipment_with_the_line_that_settles_it(project, make_project):
    code = {"src/app/__init__.py": "from ._version import v\n", "src/app/_version.py": "v = 7\n"}
    write_files(project.root, source_files("app") | IGNORES | PRIVATE | code)
    project.manifest(pypi=["app @ ."])
    assert project.python("import app; print(app.v)") == "7"
    sbatch = write_files(project.home / "bin", {"sbatch": "#!/bin/sh\n"}) / "sbatch"
    sbatch.chmod(0o755)
    lines = '[build.app]\ninclude = ["src/app/_version.py"]\n'
    for command in (
        ["pack", "-o", "env.pack"],
        ["image", "--format", "squashfs", "-o", "env.sqfs"],
        ["export", "--format", "dockerfile"],
        ["export", "--format", "apptainer"],
        ["submit", "true"],
    ):
        path = f"{sbatch.parent}:{project.env['PATH']}"
        told = project.run(*command, env={"PATH": path}, expect=2).stderr
        assert re.sub(r"\n +", "\n", told).endswith(lines), told

    project.manifest(project.manifest_path.read_text() + lines)
    project.run("lock")
    assert imaged(project) == {"__init__.py", "_version.py"}
    assert "src/app/_version.py" in packed(project)
    node = make_project()
    node.run("sync", "--from", project.home / "env.pack")
    assert node.python("import app; print(app.v)") == "7"


@pytest.mark.parametrize(
    ("ignored", "kept", "proposed"),
    [
        (["lib/core/__init__.py", "lib/core/a.py", "lib/key.json"], [], ["lib/**/*.py"]),
        (["tiny.py"], [], ["tiny.py"]),
        (["src/app/native.so"], [], ["src/app/native.so"]),
        (["csrc/version.h"], ["csrc/a.c"], ["csrc/version.h"]),
        (["src/app/a.so", "src/app/a.c"], ["src/app/a.pyx"], []),
        (["tests/try.py", "notes/plot.py", "try.c"], ["tests/__init__.py", "notes/a"], []),
    ],
)
def test_only_code_that_a_build_uses_is_asked_for(project, ignored, kept, proposed):
    rules = "".join(f"/{'lib' if path.startswith('lib') else path}\n" for path in ignored)
    files = dict.fromkeys(ignored + kept, "") | source_files("app") | {".gitignore": rules}
    write_files(project.root, files)
    project.manifest(pypi=["app @ ."])
    told = project.run("pack", "-o", "env.pack", expect=2 if proposed else 0).stderr
    if proposed:
        assert tomllib.loads(told.splitlines()[-1]) == {"include": proposed}
        project.manifest(pypi=["app @ ."], build={"app": {"include": [f"!{proposed[0]}"]}})
        project.run("lock")
    assert not packed(project) & set(ignored)


def test_a_recipe_follows_no_link_and_stays_within_dockers_layers(project):
    many = {f"src/app/part{i}/a.py": "" for i in range(130)}
    write_files(project.root / "app", source_files("app") | IGNORES | PRIVATE | many)
    (project.root / "app/links").mkdir()
    (project.root / "app/links/conf.yaml").symlink_to("../conf/secrets.yaml")
    project.manifest(pypi=["app @ ./app"])
    project.run("lock")
    text = project.run("export", "--format", "dockerfile").stdout
    assert "mkdir -p -- app/links" in text
    assert "ln -s -- ../conf/secrets.yaml app/links/conf.yaml" in text
    assert max(stage.count("\nCOPY") for stage in text.split("\nFROM ")) <= 50
    assert text.count("\nFROM scratch") == text.count("\nCOPY --from") == 3
    files = source_files("app") | IGNORES | many
    assert copied(project, "dockerfile") == {f"app/{path}" for path in files}

    write_files(project.root / "app", {"it's [1].txt": ""})
    told = project.run("export", "--format", "dockerfile", expect=2).stderr
    project.manifest(f"{project.manifest_path.read_text()}[build.app]\n{told.splitlines()[-1]}")
    project.run("lock")
    assert project.run("export", "--format", "dockerfile").stdout == text


def test_a_recipe_takes_only_the_wheels_of_a_project_that_is_its_own_source(project):
    app = wheel("app")
    commit(project.root, PRIVATE)
    (project.root / app.filename).write_bytes(app.data)
    project.manifest(pypi=["app"], find_links=["."])
    project.run("lock")
    assert copied(project, "dockerfile") == copied(project, "apptainer") == {app.filename}


@pytest.mark.parametrize(("also", "is_shipped"), [("", False), ("vendor/", True)])
def test_the_projects_own_gitignore_counts_unless_it_names_the_package(project, also, is_shipped):
    write_files(project.root / "vendor/fast", {**source_files(), "conf/secrets.yaml": "mine"})
    (project.root / ".gitignore").write_text(f"/vendor/fast/conf/*.yaml\n{also}\n")
    project.manifest(pypi=["fast @ ./vendor/fast"])
    project.run("lock")
    text = project.run("export", "--format", "dockerfile").stdout
    assert "vendor/fast/pyproject.toml" in text
    assert ("secrets.yaml" in text) == is_shipped
