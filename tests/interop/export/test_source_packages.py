"""sdists, archives, git commits and folders in exports and mirrors."""

import shutil
import tomllib

import yaml

from tests.support.mixed_project import lock_source_packages


def export(project, format, *args):
    return project.run("export", "--format", format, "--json", *args).json


def left_out(result):
    return {name for notice in result["notices"] for name in notice["left_out"]}


def test_each_format_writes_source_packages_as_it_has_them(project):
    commit = lock_source_packages(project, "local @ ./local")
    repository = (project.home / "pinned").as_uri()

    pylock = export(project, "pylock")
    packages = {one.pop("name"): one for one in tomllib.loads(pylock["text"])["packages"]}
    assert packages["fast"]["sdist"]["hashes"] == {"sha256": project.packages()["fast"]["sha256"]}
    assert packages["packed"]["archive"]["url"].endswith("/archive/v1.0.tar.gz")
    assert packages["pinned"] == {"vcs": {"type": "git", "url": repository, "commit-id": commit}}
    assert packages["local"] == {"directory": {"path": "./local", "editable": True}}
    assert "build environment and settings of fast, local, packed and pinned" in str(pylock)

    hashed = export(project, "requirements")
    assert left_out(hashed) == {"python", "local", "pinned"}
    assert "\n--no-binary fast\n" in hashed["text"]
    trees = ["-e ./local", f"pinned @ git+{repository}@{commit}"]
    assert {f"# left out: {line}" for line in trees} <= set(hashed["text"].splitlines())
    plain = export(project, "requirements", "--no-hashes")
    assert left_out(plain) == {"python"}
    assert set(trees) <= set(plain["text"].splitlines())

    environment = export(project, "environment")
    assert "--hash" not in environment["text"]
    assert "has no hashes" in str(environment["notices"])
    assert set(trees) <= set(yaml.safe_load(environment["text"])["dependencies"][-1]["pip"])

    conda_lock = export(project, "conda-lock")
    assert left_out(conda_lock) == {"local", "packed", "pinned"}
    urls = {one["name"]: one["url"] for one in yaml.safe_load(conda_lock["text"])["package"]}
    assert urls["fast"] == packages["fast"]["sdist"]["url"]


def test_a_mirror_holds_all_that_the_builds_need(project, tmp_path):
    lock_source_packages(project, "local @ ./local")
    result = project.run("mirror", tmp_path / "mirror", "--json")
    assert result.json["left_out"] == ["local"]
    assert (tmp_path / "mirror/simple/base/index.html").exists()
    project.mirrors |= result.json["mirrors"]
    project.server.close()
    for path in (project.cache, project.home / "pinned"):
        shutil.rmtree(path)
    project.run("sync", "--offline")
    assert project.python("import fast, packed, pinned; print(fast.__version__)") == "1.0"
