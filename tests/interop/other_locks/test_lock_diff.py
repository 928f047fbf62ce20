"""`diff` of other tools' locks: which target they are read for, and which causes they show."""

import subprocess

import pytest

from tests.support import HOST_SUBDIR, conda, conda_python, wheel
from tests.support.other_locks import (
    explicit,
    pixi_lock,
    pylock,
    pylock_package,
    uv_lock,
    uv_package,
    uv_project,
)

OLD, NEW = wheel("lib", "1.0"), wheel("lib", "2.0")


def changes(project, *args):
    found = project.run("diff", "--json", "--exit-zero", *args).json["changes"]
    return {one["name"]: (one["change"], *(c["factor"] for c in one["causes"])) for one in found}


def between(project, old, new, *options):
    (project.root / "old").write_text(old)
    (project.root / "new").write_text(new)
    return changes(project, "old", "new", *options)


def test_the_causes_in_two_uv_locks(project):
    needs = {"dependencies": [{"name": "helper"}]}
    old = [uv_package(OLD), uv_package(wheel("app", "1.0")), uv_package(wheel("gone"))]
    new = [uv_package(NEW), uv_package(wheel("app", "1.1"), **needs), uv_package(wheel("helper"))]
    assert between(
        project,
        uv_lock(uv_project("lib", "app", "gone"), *old),
        uv_lock(uv_project("lib>=2", "app"), *new),
    ) == {
        "lib": ("version", "request"),
        "app": ("version", "unknown"),
        "helper": ("added", "dependency"),
        "gone": ("removed", "request"),
    }


def test_another_index_variant_commit_or_hash_is_a_matter_of_source(project):
    def lock(index, local, commit, content):
        repo = {"git": f"https://git.example/repo#{commit * 40}"}
        return uv_lock(
            uv_project("lib", "torch", "repo", "app"),
            uv_package(OLD, index=index),
            uv_package(
                wheel("torch", f"2.0+{local}"), index=f"https://download.pytorch.org/whl/{local}"
            ),
            uv_package(wheel("app", files={"app.py": content})),
            {"name": "repo", "version": "1.0", "source": repo},
        )

    old, new = (
        lock("https://a.example", "cpu", "a", ""),
        lock("https://b.example", "cu128", "b", "#"),
    )
    assert between(project, old, new) == {
        "lib": ("source", "source"),
        "torch": ("version", "source"),
        "repo": ("file", "source"),
        "app": ("file", "source"),
    }


def test_the_causes_in_two_pixi_locks(project):
    old = [conda_python("3.11.0"), conda("app", depends=["lib <2"]), conda("lib")]
    new = [
        conda_python("3.12.0"),
        conda("app", "2", depends=["lib"]),
        conda("lib", "2"),
        conda("x"),
    ]
    assert between(
        project, pixi_lock(HOST_SUBDIR, *old), pixi_lock(HOST_SUBDIR, *new, version=7)
    ) == {
        "python": ("version", "python"),
        "app": ("version", "unknown"),
        "lib": ("version", "dependency"),
        "x": ("added", "request"),
    }


def test_a_list_without_requests_is_not_said_to_ask_for_anything(project):
    found = between(project, explicit(conda("a")), explicit(conda("a"), conda("b")))
    assert found == {"b": ("added", "unknown")}


def test_each_target_gets_the_wheel_that_it_would_install(project):
    tags = ["manylinux_2_17_x86_64", "manylinux_2_28_x86_64", "win_amd64"]
    wheels = [wheel("lib", tag=f"py3-none-{tag}") for tag in tags]
    only_windows = {"dependencies": [{"name": "color", "marker": "sys_platform == 'win32'"}]}
    lock = uv_lock(
        uv_project("lib"), uv_package(*wheels, **only_windows), uv_package(wheel("color"))
    )
    (project.root / "uv.lock").write_text(lock)
    assert changes(project, "uv.lock:linux-64", "uv.lock:win-64") == {
        "lib": ("file", "platform"),
        "color": ("added", "platform"),
    }
    linux = {"platform": "linux-64"}
    project.manifest(pypi=["lib"], targets={"old": {**linux, "glibc": "2.17"}, "new": linux})
    assert changes(project, "uv.lock:old", "uv.lock:new") == {"lib": ("file", "glibc")}
    project.pypi.add(*wheels)
    project.conda_forge.add(conda_python(subdir="linux-64"))
    project.run("lock")
    for sides in (
        ["uv.lock", ":old"],
        [":new", "uv.lock"],
        ["uv.lock:old"],
        ["uv.lock", "--target", "old"],
    ):
        assert changes(project, *sides) == {}
    assert changes(project, "uv.lock:old", ":new") == {"lib": ("file", "glibc")}
    assert "name `new`, `old` or a platform" in project.run("diff", "uv.lock:x", expect=2).stderr


def test_a_platform_that_a_lock_lacks_is_refused(project):
    (project.root / "old").write_text(pixi_lock("osx-arm64", conda("a", subdir="osx-arm64")))
    assert changes(project, "old", "old") == {}
    stderr = project.run("diff", "old:win-64", "old", expect=2).stderr
    assert "no packages for win-64, only for `osx-arm64`" in stderr


def test_extras_are_compared_when_asked_for(project):
    old = pylock(pylock_package(OLD, marker="'x' in extras"), extras=["x"])
    new = pylock(pylock_package(NEW, marker="'x' in extras"), extras=["x"])
    assert between(project, old, new) == {}
    assert "`--extra`" in project.run("diff", "old", "new").stdout
    assert changes(project, "--extra", "x", "old", "new").keys() == {"lib"}
    assert changes(project, "old", "new", "--all-extras").keys() == {"lib"}


@pytest.mark.parametrize("in_project", [False, True])
def test_a_lock_at_a_revision(project, in_project):
    if in_project:
        project.manifest()
    (project.root / "sub").mkdir()
    path = project.root / "sub/pylock.toml"
    path.write_text(pylock(pylock_package(OLD)))
    author = ["-c", "user.name=a", "-c", "user.email=a@example.org"]
    for words in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "old"]):
        subprocess.run(["git", *words], cwd=project.root, env=project.environment(), check=True)
    path.write_text(pylock(pylock_package(NEW)))
    for old in (
        "git:HEAD",
        "git:HEAD:win-64",
        "git:HEAD:sub/pylock.toml",
        "git:HEAD:sub/pylock.toml:win-64",
    ):
        assert changes(project, old, "sub/pylock.toml").keys() == {"lib"}
    assert "git has no x" in project.run("diff", "git:HEAD:sub/x", path, expect=2).stderr


def test_hashed_requirements_allow_each_of_their_hashes(project):
    def listing(*hashes):
        lines = "".join(f" \\\n    --hash=sha256:{one}" for one in hashes)
        return f"-e .\nlib==1.0{lines}\n    # via app\ncolor==1 ; sys_platform == 'win32'\n"

    lock = pylock(pylock_package(OLD))
    assert between(project, listing("0" * 63 + "1", OLD.sha256), lock) == {}
    assert between(project, listing(NEW.sha256), lock)["lib"][0] == "file"
    assert changes(project, "old:win-64", "new").keys() == {"lib", "color"}
