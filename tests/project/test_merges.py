"""`lock` after git has left the lock in conflict."""

import re
import shlex
import shutil
import subprocess

import pytest

from tests.support import SEARCH_PATH, conda_python, faults, record, snapshot, wheel
from tests.support.repositories import commit, git
from tests.support.source_projects import source_package, write_project

MERGED = {"app": "1.0", "lib": "2.0", "old": "1.0", "tool": "1.0"}


def try_git(folder, *arguments):
    """For a command that is to stop at a conflict."""
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.org"]
    variables = {"PATH": SEARCH_PATH, "HOME": str(folder), "GIT_CONFIG_NOSYSTEM": "1"}
    done = subprocess.run(
        ["git", *identity, *arguments], cwd=folder, env=variables, capture_output=True, text=True
    )
    assert "CONFLICT" in done.stdout, done.stdout + done.stderr


def relock(project, *options, **settings):
    project.manifest(**{"interpreter": "system", **settings})
    project.run("lock", "--refresh", *options)


def branch_out(project, ours, theirs, top=None):
    """Commits what is there, and then the work of each side. Ours is checked out at the end."""
    top = top or project.root
    commit(top)
    git(top, "checkout", "--quiet", "-b", "other")
    theirs()
    commit(top)
    git(top, "checkout", "--quiet", "main")
    ours()
    commit(top)


def usual_branches(project, top=None, saved=lambda: None):
    """Ours adds `tool`; theirs upgrades `lib` and downgrades `old`. Newer releases follow."""

    def locking(*arguments):
        return lambda: (project.run(*arguments, "--refresh"), saved())

    project.pypi.add(wheel("app", requires=["lib", "old"]), wheel("lib"), wheel("tool"))
    project.pypi.add(wheel("old"), wheel("old", "2.0"))
    relock(project, pypi=["app"])
    saved()
    project.pypi.add(wheel("lib", "2.0"))
    branch_out(project, locking("add", "tool"), locking("lock", "-P", "lib", "-P", "old==1"), top)
    project.pypi.add(*(wheel(name, "3.0", requires=["lib", "old"]) for name in MERGED))


def follow(project, told):
    return project.run(*shlex.split(re.findall(r"`lockstep (lock[^`]*)`", told)[-1]))


@pytest.mark.parametrize(
    "command",
    [
        "merge other",
        "-c merge.conflictStyle=diff3 pull --no-rebase . other",
        "-c merge.conflictStyle=zdiff3 rebase other",
        "cherry-pick other",
    ],
)
def test_both_sides_are_kept(project, command):
    usual_branches(project)
    try_git(project.root, *command.split())
    assert "gives up" not in project.run("lock").stderr
    assert project.versions() == MERGED
    assert "UU lockstep.lock" in git(project.root, "status", "--porcelain")
    project.run("lock", "--check")


def test_a_stash_is_merged_and_later_work_stays(project):
    usual_branches(project)
    git(project.root, "reset", "--quiet", "HEAD~")
    git(project.root, "stash")
    git(project.root, "merge", "other")
    try_git(project.root, "stash", "pop")
    project.run("lock")
    assert project.versions() == MERGED
    project.run("lock", "-P", "lib==1.0")
    assert "up to date" in project.run("lock").stderr
    assert project.versions() == {**MERGED, "lib": "1.0"}


def test_options_and_other_commands_during_a_merge(project):
    usual_branches(project)
    try_git(project.root, "merge", "other")
    conflicted = project.lock_path.read_bytes()
    for command in (["sync"], ["list"], ["run", "python"], ["lock", "--check"]):
        told = project.run(*command, expect=None)
        assert told.code != 0
        assert "run `lockstep lock`, which keeps the changes of both" in told.stderr
    assert project.run("lock", "--dry-run", "--json").json["merge"] == {"given_up": []}
    assert project.lock_path.read_bytes() == conflicted

    project.pypi.add(wheel("more"))
    for command, moved in [
        ("lock --upgrade", dict.fromkeys(MERGED, "3.0")),
        ("lock -P old", {"old": "3.0"}),
        ("add more", {"more": "1.0"}),
    ]:
        project.lock_path.write_bytes(conflicted)
        assert "gives up" not in project.run(*command.split()).stderr
        assert project.versions() == MERGED | moved


def test_a_change_that_the_source_does_not_list_is_not_given_up(project, tmp_path):
    def upgrade_on_another_machine():
        project.pypi.add(wheel("lib", "2.0"))
        project.run("lock", "-U", env={"LOCKSTEP_CACHE_DIR": tmp_path / "other"})

    project.server.fault("*", faults.headers({"Cache-Control": "max-age=600"}))
    project.pypi.add(wheel("lib"), wheel("tool"))
    relock(project, pypi=["lib"])
    branch_out(project, lambda: project.run("add", "tool"), upgrade_on_another_machine)
    try_git(project.root, "merge", "other")
    before = snapshot(project.root)
    for command in ("lock --offline", "add tool>0"):
        told = project.run(*command.split(), expect=None).stderr
        assert "does not list the locked `lib-2.0" in told and "the cache may be older" in told
        assert snapshot(project.root) == before
    conflicted = project.lock_path.read_bytes()
    follow(project, told)
    assert project.versions() == {"lib": "2.0", "tool": "1.0"}

    project.lock_path.write_bytes(conflicted)
    project.pypi = project.index("pypi").add(wheel("lib"), wheel("tool"))
    told = project.run("lock", expect=None).stderr
    assert "does not list the locked `lib-2.0" in told
    follow(project, told)
    assert project.versions() == {"lib": "1.0", "tool": "1.0"}


def test_markers_that_were_added_committed_or_lost_to_git(project, tmp_path):
    usual_branches(project)
    try_git(project.root, "merge", "other")
    conflicted = project.lock_path.read_bytes()

    def check(words):
        assert words in project.run("lock").stderr
        assert project.versions() == MERGED
        project.lock_path.write_bytes(conflicted)

    git(project.root, "add", "--all")
    check("`git add` it")
    commit(project.root)
    commit(project.root, {"notes": "later work"})
    git(project.root, "clone", "--quiet", ".", str(tmp_path / "clone"))
    project.root = tmp_path / "clone"
    check("`git add` it")
    shutil.rmtree(project.root / ".git")
    check("as its conflict markers had them")

    project.lock_path.write_bytes(conflicted.replace(b"=======\n", b""))
    follow(project, project.run("lock", expect=2).stderr)


@pytest.mark.parametrize("command", ["merge", "rebase"])
def test_a_merge_that_git_took_for_clean(project, command):
    usual_branches(project)
    git(project.root, command, "-X", "ours", "other")
    assert "if a git merge did this, run `lockstep lock`" in project.run("list", expect=2).stderr
    project.run("lock")
    assert project.versions() == MERGED

    commit(project.root)
    project.lock_path.write_text(project.lock_path.read_text().replace('"2.0"', '"1.0"'))
    told = project.run("lock", expect=2).stderr
    assert "was edited" in told and "git merge" not in told


def test_a_subfolder_of_a_worktree_with_crlf(project, tmp_path):
    top = project.root
    project.root = top / "sub folder"
    project.root.mkdir()

    def as_crlf():
        project.lock_path.write_bytes(project.lock_path.read_bytes().replace(b"\n", b"\r\n"))

    usual_branches(project, top, as_crlf)
    git(top, "worktree", "add", "--quiet", "-b", "third", str(tmp_path / "tree"))
    try_git(tmp_path / "tree", "merge", "other")
    project.root = tmp_path / "tree/sub folder"
    assert "`git add` it" in project.run("lock").stderr
    assert project.versions() == MERGED


def test_our_side_alone_is_a_choice_unless_git_left_it(project):
    usual_branches(project)
    try_git(project.root, "merge", "other")
    git(project.root, "checkout", "--ours", "lockstep.lock")
    assert "up to date" in project.run("lock").stderr

    git(project.root, "merge", "--abort")
    commit(project.root, {".gitattributes": "lockstep.lock merge=binary\n"})
    try_git(project.root, "merge", "other")
    follow(project, project.run("lock", "--check", expect=1).stderr)
    assert project.versions() == MERGED


def test_a_conflict_in_the_manifest_comes_first(project):
    project.pypi.add(*map(wheel, "abc"))
    relock(project, pypi=["a"])
    branch_out(project, lambda: project.run("add", "b"), lambda: project.run("add", "c"))
    try_git(project.root, "merge", "other")
    before = snapshot(project.root)
    told = project.run("lock", expect=2).stderr
    assert re.search(r"lockstep.toml:\d+: the file holds an unresolved merge conflict", told)
    assert "then run `lockstep lock`" in told
    project.run("add", "a>0", expect=2)
    assert snapshot(project.root) == before

    project.pypi.add(*(wheel(name, "2.0") for name in "abc"))
    relock(project, pypi=["a", "b", "c"])
    assert project.versions() == dict.fromkeys("abc", "1.0")


@pytest.mark.parametrize("has_base", [True, False])
def test_the_newer_of_two_versions_wins(project, has_base):
    project.pypi.add(*(wheel("lib", f"{n}.0") for n in range(1, 5)))
    relock(project, "-P", "lib==1", pypi=["lib"])
    if not has_base:
        project.lock_path.unlink()
    branch_out(
        project,
        lambda: project.run("lock", "-P", "lib==2"),
        lambda: project.run("lock", "-P", "lib==3"),
    )
    try_git(project.root, "merge", "other")
    conflicted = project.lock_path.read_bytes()
    told = project.run("lock").stderr
    assert "gives up lib 2.0 for 3.0, because both sides changed it, and the newer" in told
    follow(project, told)
    assert project.versions() == {"lib": "2.0"}

    # The markers alone cannot tell this from a downgrade on one side.
    shutil.rmtree(project.root / ".git")
    project.lock_path.write_bytes(conflicted)
    told = project.run("lock", expect=2).stderr
    assert "one side has lib 3.0, and the other 2.0" in told
    assert project.lock_path.read_bytes() == conflicted
    follow(project, told)
    assert project.versions() == {"lib": "3.0"}


def test_markers_around_a_package_that_git_entered_twice(project):
    project.pypi.add(wheel("lib"), wheel("lib", "2.0"))
    relock(project, "-P", "lib==1", pypi=["lib"])
    entry = re.search(r"\[\[target.*?\n\n", project.lock_path.read_text(), re.DOTALL)[0]
    project.run("lock", "-U")
    head, end = project.lock_path.read_text().split("[target.cpu.end]\n")
    project.lock_path.write_text(
        f"{head}{entry}[target.cpu.end]\n<<<<<<< a\n{end}||||||| b\n{end}=======\n{end}>>>>>>> c\n"
    )
    assert "one side has lib 2.0, and the other 1.0" in project.run("lock", expect=2).stderr


def test_an_untouched_package_makes_room_and_a_clash_is_named(project):
    project.pypi.add(wheel("app", requires=["x<2"]), wheel("x"), wheel("lib"))
    relock(project, pypi=["app", "lib"])
    project.pypi.add(wheel("app", "0.9", requires=["x"]), wheel("lib", "2.0"), wheel("x", "2.0"))
    project.pypi.add(wheel("tool", requires=["lib<2"]))
    branch_out(
        project,
        lambda: project.run("add", "tool", "--refresh"),
        lambda: project.run("lock", "-P", "lib", "-P", "x==2"),
    )
    try_git(project.root, "merge", "other")
    (loss,) = project.run("lock", "--json").json["merge"]["given_up"]
    assert project.versions() == {"app": "0.9", "lib": "1.0", "tool": "1.0", "x": "2.0"}
    assert loss == {
        "name": "lib",
        "version": "2.0",
        "kept": "1.0",
        "targets": ["cpu"],
        "built_for": None,
        "cause": "tool 1.0 needs `lib<2`",
    }


def test_targets_and_groups(project):
    def manifest(names, **more):
        targets = {name: {"glibc": f"2.{20 + len(name)}"} for name in names.split()}
        return {"pypi": ["lib"], "targets": targets, **more}

    project.pypi.add(wheel("lib"), wheel("test"))
    relock(project, **manifest("a gone renamed"))
    project.pypi.add(wheel("lib", "2.0"))
    final = manifest("a new rebuilt", groups={"dev": {"pypi": ["test"]}})
    branch_out(project, lambda: project.run("lock", "-U"), lambda: relock(project, **final))
    project.pypi.add(wheel("lib", "3.0"), wheel("test", "3.0"))
    try_git(project.root, "merge", "other")
    project.run("lock", "--target", "a")
    assert project.read_lock()["targets"] == ["a", "new", "rebuilt"]
    for target in ("a", "new", "rebuilt"):
        assert project.versions(target) == {"lib": "2.0", "test": "1.0"}
    project.run("lock", "--check")


def test_a_wheel_s_upgrade_reaches_the_conda_package_that_replaces_it(project):
    project.conda_forge.add(
        *(record("numpy", f"{n}.0", depends=["python"]) for n in (1, 2, 3)),
        record("scipy", depends=["numpy"]),
    )
    project.pypi.add(wheel("numpy"))
    relock(project, interpreter=None, pypi=["numpy"])
    project.pypi.add(wheel("numpy", "2.0"))
    project.conda_forge.add(conda_python("3.12.9"))
    branch_out(
        project,
        lambda: project.run("lock", "-P", "numpy", "-P", "python"),
        lambda: (project.run("add", "--conda", "scipy"), project.run("lock", "-P", "numpy==1")),
    )
    try_git(project.root, "merge", "other")
    project.run("lock")
    assert project.versions() == {"numpy": "2.0", "python": "3.12.9", "scipy": "1.0"}


def test_build_environments_and_commits(project, tmp_path):
    repository = write_project(tmp_path / "repository", "tool")
    commit(repository)
    project.pypi.add(source_package("a", build_requires=["x", "y"]), *map(wheel, "xyz"))
    requests = ["a", f"tool @ git+{repository.as_uri()}@main"]
    relock(project, pypi=requests)
    project.pypi.add(wheel("x", "2.0"), wheel("y", "2.0"))
    moved = commit(repository, {"notes": "more"})
    branch_out(
        project,
        lambda: relock(project, "-P", "x", pypi=requests, build={"a": {"pypi": ["z"]}}),
        lambda: project.run("lock", "-P", "y", "-P", "tool"),
    )
    project.pypi.add(*(wheel(name, "3.0") for name in "xyz"))
    commit(repository, {"notes": "later"})
    try_git(project.root, "merge", "other")
    assert "gives up" not in project.run("lock").stderr
    built, tool = project.read_lock()["target"]["cpu"]["package"]
    tools = {each["name"]: each["version"] for each in built["build-package"]}
    assert tools == {"x": "2.0", "y": "2.0", "z": "1.0"}
    assert tool["commit"] == moved


def test_a_pyproject_with_uv_s_span_and_the_project_itself(project):
    project.pypi.add(wheel("lib"), wheel("tool"))
    path = write_project(project.root, "mine", requires=["lib"]) / "pyproject.toml"
    with path.open("a") as manifest:
        manifest.write('[tool.uv]\nexclude-newer = "1 week"\n[tool.lockstep.targets.linux-64]\n')
    project.run("lock")
    project.pypi.add(wheel("lib", "2.0"))
    branch_out(project, lambda: project.run("add", "tool"), lambda: project.run("lock", "-U"))
    project.pypi.add(wheel("lib", "3.0"), wheel("tool", "3.0"))
    try_git(project.root, "merge", "other")
    assert "gives up" not in project.run("lock").stderr
    assert project.versions().items() >= {"mine": "1.0", "lib": "2.0", "tool": "1.0"}.items()
    assert project.read_lock()["target"]["linux-64"]["exclude-newer"] == "7 days"
    project.run("lock", "--check")
