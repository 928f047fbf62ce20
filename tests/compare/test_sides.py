"""What `diff` can read, and the forms in which it answers."""

import json
import shutil
import subprocess
import sys
from html.parser import HTMLParser

import pytest

from tests.support import PROGRAM, conda, wheel

WHEELS = [
    wheel("App", "1.0", requires=["lib_x"], scripts={"app": "app:main"}),
    wheel("lib.x", "2.0", build="3", tag="py2.py3-none-any", data={"data/share/x": "x"}),
]


@pytest.fixture
def project(project):
    project.pypi.add(*WHEELS)
    project.manifest(pypi=["app"], interpreter="system")
    project.run("lock")
    return project


def tool(project, *command, **options):
    return subprocess.run(
        command,
        cwd=project.root,
        env=project.environment(),
        check=True,
        text=True,
        stdout=subprocess.PIPE,
        **options,
    ).stdout


def pip(project, *arguments, venv=None):
    where = ["--python", f"{venv}/bin/python"] if venv else []
    return tool(
        project,
        sys.executable,
        "-m",
        "pip",
        "--isolated",
        "--disable-pip-version-check",
        *where,
        *arguments,
    )


def pip_venv(project, name="venv", *, with_pip=False):
    tool(project, sys.executable, "-m", "venv", *([] if with_pip else ["--without-pip"]), name)
    pip(project, "install", "--index-url", project.pypi.url, "app", venv=name)
    return name


def git(project, *arguments):
    return tool(project, "git", "-c", "user.name=T", "-c", "user.email=t@example.org", *arguments)


def changes(project, *sides):
    result = project.run("diff", "--json", *sides, expect=None)
    assert result.code == (1 if result.json["changes"] else 0)
    return {change["name"]: change["change"] for change in result.json["changes"]}


def test_a_venv_of_pip_and_one_of_lockstep_do_not_differ(project):
    project.run("sync")
    venv = pip_venv(project, with_pip=True)
    assert changes(project, venv, ".lockstep/cpu") == {}
    assert changes(project, ":cpu", venv) == {}
    assert changes(project, ".lockstep/cpu") == {}
    assert "left out `pip`" in project.run("diff", venv).stdout.replace("\n    ", " ")

    for version in ("1.0", "1.1"):
        frozen = pip(project, "freeze", venv=venv).replace("App==1.0", f"App=={version}")
        (project.root / "frozen.txt").write_text(frozen, encoding="utf-16")
        assert changes(project, "frozen.txt", venv) == (
            {} if version == "1.0" else {"app": "version"}
        )


def test_environments_differ_by_contents_and_by_build_tag(project):
    project.run("sync")
    project.pypi.add(wheel("App", "1.0", requires=["lib_x"], files={"app.py": "other = 1"}))
    project.pypi.add(wheel("lib.x", "2.0", build="4", tag="py2.py3-none-any"))
    venv = pip_venv(project)
    assert changes(project, ".lockstep/cpu", venv) == {"app": "file", "lib-x": "file"}
    assert changes(project, ":cpu", venv) == {"lib-x": "file"}


def test_an_environment_is_read_from_disk_and_not_from_its_lock(project):
    project.run("sync")
    info = next(project.site_packages().glob("lib_x-*.dist-info"))
    info.parent.chmod(0o755)
    info.chmod(0o755)
    info.rename(project.root / "gone")
    assert changes(project, ":cpu", ".lockstep/cpu") == {"lib-x": "removed"}


def test_a_report_of_pip(project):
    project.pypi.add(wheel("tool"))
    for name, requests in (("same.json", ["app"]), ("more.json", ["app", "tool"])):
        pip(
            project,
            "install",
            "--dry-run",
            "-I",
            "--report",
            name,
            "-i",
            project.pypi.url,
            *requests,
        )
    assert changes(project, "same.json", ":cpu") == {}
    (change,) = project.run("diff", "same.json", "more.json", "--json", expect=1).json["changes"]
    assert (change["causes"][0]["factor"], change["new"]["sha256"]) == (
        "request",
        wheel("tool").sha256,
    )


def test_conda_and_pypi_names_line_up(project):
    project.conda_forge.add(conda("pytorch", "2.10.0", depends=["python", "zlib"]), conda("zlib"))
    project.manifest(conda=["pytorch"], torch_backend="conda")
    project.run("lock")
    (project.root / "frozen.txt").write_text("torch==2.10.0\n")
    assert changes(project, "frozen.txt") == {}
    (project.root / "frozen.txt").write_text(
        "# Editable install (mine==0.1)\n-e /src/mine\ntorch==2.9.1\n"
    )
    assert changes(project, "frozen.txt") == {"torch": "version", "mine": "removed"}


def test_a_conda_environment_of_another_tool(project):
    project.conda_forge.add(conda("geo", noarch="python", depends=["python"]))
    project.manifest(conda=["geo"], pypi=["app"])
    project.run("lock")
    project.run("sync")
    other = project.root / "other"
    shutil.copytree(
        project.prefix(), other, symlinks=True, ignore=shutil.ignore_patterns(".lockstep-*")
    )
    assert changes(project, "other", ":cpu") == {}
    path = next((other / "conda-meta").glob("geo-*.json"))
    path.chmod(0o644)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"build": "x_9", "sha256": "1" * 64}))
    assert changes(project, "other", ":cpu") == {"geo": "file"}
    path.write_text("{")
    assert path.name in project.run("diff", "other", expect=2).stderr


def test_a_frozen_line_without_a_version_is_not_taken_for_the_locked_file(project):
    frozen = project.root / "frozen.txt"
    frozen.write_text("app @ git+https://git.example/app@1a2b3c\nlib.x==2.0\n")
    assert changes(project, "frozen.txt") == {"app": "source"}
    (project.root / "plain.txt").write_text("app==1.0\nlib.x==2.0\n")
    shown = project.run("diff", "frozen.txt", "plain.txt").stdout
    assert "left out `app`: `frozen.txt` gives no version" in shown


def test_a_pipe(project):
    result = project.run("diff", "/dev/stdin", ":cpu", input="app==1\n", expect=1)
    assert "+ lib-x" in result.stdout


def test_git_revisions_and_the_diff_driver(project):
    git(project, "init", "-q")
    (project.root / ".gitattributes").write_text("lockstep.lock diff=lockstep\n")
    git(
        project,
        "config",
        "diff.lockstep.command",
        f"{PROGRAM} --no-config diff --offline --exit-zero",
    )
    git(project, "add", ".")
    git(project, "commit", "-qm", "Lock")
    assert "+ app" in git(project, "show", "--ext-diff", "--", "lockstep.lock")
    assert changes(project) == {}
    project.pypi.add(wheel("tool"))
    project.run("add", "tool")
    assert changes(project) == changes(project, "git:HEAD:cpu", ":cpu") == {"tool": "added"}
    shown = git(project, "diff", "lockstep.lock")
    assert shown.startswith("`a/lockstep.lock` to `b/lockstep.lock`: 1 change")
    assert "git has no lockstep.lock at `nope`" in project.run("diff", "git:nope", expect=2).stderr


def test_whole_locks_are_compared_target_by_target(project):
    shutil.copy(project.lock_path, project.root / "old.lock")
    project.manifest(
        pypi=["app"], interpreter="system", targets={"cpu": {}, "old": {"glibc": "2.17"}}
    )
    project.run("lock")
    result = project.run("diff", "old.lock", "--json", expect=1).json
    assert [one["new"] for one in result["comparisons"]] == [
        "lockstep.lock:cpu",
        "lockstep.lock:old",
    ]
    assert {(change["comparison"], change["change"]) for change in result["changes"]} == {
        (1, "added")
    }
    assert changes(project, "old.lock", "--target", "cpu") == {}
    assert changes(project, "old.lock:cpu", "lockstep.lock:old") == {}


@pytest.mark.parametrize(
    ("side", "contents", "message"),
    [
        ("cpu", None, "write `:cpu`"),
        (":gpu", None, "cannot choose a target of `lockstep.lock`"),
        ("git:--help", None, "is not a revision"),
        ("..", None, "is not an environment"),
        ("side", "app==1\nnumpy>=2\n", "side:2: this is no line of `pip freeze`"),
        ("side", '{"version": "1"}', "as a report of pip"),
        ("side", "version = 99\n", "99"),
        ("side", 'version = 1\n[[package]]\nname = "app"\n', "side:2: `source` is missing"),
        ("side:cpu", "app==1\n", "has no targets"),
    ],
)
def test_a_bad_side_exits_2(project, side, contents, message):
    if contents:
        (project.root / "side").write_text(contents)
    assert message in project.run("diff", side, ":cpu", expect=2).stderr


def test_markdown_and_html_hold_text_from_outside_as_text(project):
    name = "a|<b>.txt"
    (project.root / name).write_text("# Editable install (app==<i>|*)\n-e /src/app\n")
    markdown = project.run("diff", name, "--format", "markdown", expect=1).stdout
    assert "| package | change | old | new | download |" in markdown
    assert r"| app | version | \<i\>\|\* " in markdown

    project.run("diff", name, "--out", "diff.html", "--exit-zero")
    tags, words = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append(tag)
    parser.handle_data = words.append
    parser.feed((project.root / "diff.html").read_text())
    assert "table" in tags
    assert not {"b", "i", "script", "link", "img"} & set(tags)
    assert name in words
