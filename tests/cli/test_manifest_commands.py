"""`init`, `add` and `remove`."""

import base64
import json
import tomllib

import pytest

from tests.support import HOST_SUBDIR, PYTHON, Reply, conda, wheel


@pytest.fixture(autouse=True)
def packages(project):
    project.pypi.add(wheel("app", "1.0", requires=["lib<2"]), wheel("lib", "1.0"))
    project.pypi.add(wheel("lib", "2.0"))
    project.conda_forge.add(conda("tool", "7.0"))


def manifest(project):
    return tomllib.loads(project.manifest_path.read_text())


def files(project):
    return {path.name: path.read_bytes() for path in project.root.iterdir()}


def test_init_writes_a_manifest_and_its_lock(project):
    project.run("init", "--python", PYTHON, "app==1.0")
    assert manifest(project)["pypi"] == ["app==1.0"]
    assert [target["platform"] for target in manifest(project)["targets"].values()] == [HOST_SUBDIR]
    assert project.versions()["lib"] == "1.0"
    project.run("lock", "--check")


@pytest.mark.parametrize(
    ("host", "name", "written"),
    [
        ({"glibc": "2.39", "cpu": "x86_64_v4"}, "cpu", {"glibc": "2.28"}),
        ({"glibc": "2.17"}, "cpu", {"glibc": "2.17"}),
        ({"platform": "linux-ppc64le", "glibc": "2.39"}, "cpu", {"glibc": "2.34"}),
        (
            {"glibc": "2.34", "cuda": "13.0", "gpu": ["7.0"]},
            "gpu",
            {"glibc": "2.28", "cuda": "13.0", "gpu": ["7.0"]},
        ),
    ],
)
def test_the_first_target_fits_clusters_too(project, host, name, written):
    host = {"platform": "linux-64", **host}
    (project.home / "host.json").write_text(json.dumps(host))
    project.run("init", "--no-lock", env={"LOCKSTEP_HOST": project.home / "host.json"})
    assert manifest(project)["targets"] == {name: {"platform": host["platform"], **written}}
    assert not project.lock_path.exists()


def test_init_takes_python_as_conda_users_write_it(project):
    project.run("init", "--no-lock", "--conda", "python=3.10", "tool>=7")
    assert (manifest(project)["python"], manifest(project)["conda"]) == ("3.10", ["tool>=7"])


def test_init_never_overwrites(project):
    project.manifest("# mine")
    assert "lockstep add" in project.run("init", "app", expect=2).stderr
    assert files(project) == {"lockstep.toml": b"# mine"}


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["app", "lib>=2"], 1),
        (["app=>1"], 2),
        (["--python", "three"], 2),
        (["--target", "../up"], 2),
        (["app", "--dry-run"], 0),
    ],
)
def test_init_that_fails_or_only_tries_leaves_nothing(project, arguments, status):
    project.run("init", "--python", PYTHON, *arguments, expect=status)
    assert files(project) == {}


def test_add_and_remove_keep_the_rest_of_the_manifest(project):
    project.run("init", "--python", PYTHON, "lib<2")
    before = files(project)
    project.run("add", "app")
    assert project.run("add", "--conda", "tool", "--json").json["changed"]
    assert {"app", "tool"} <= set(project.versions())
    project.run("remove", "App", "tool")
    assert files(project) == before


def test_a_failed_or_dry_edit_changes_neither_file(project):
    project.run("init", "--python", PYTHON, "app")
    before = files(project)
    assert "left as it was" in project.run("add", "lib>=2", expect=1).stderr
    assert "lockstep why lib" in project.run("remove", "lib", expect=2).stderr
    project.run("add", "--target", "nowhere", "lib", expect=2)
    project.run("add", "--conda", "tool", "--dry-run")
    assert files(project) == before


def test_one_target_is_edited_alone(project):
    project.manifest(pypi=["app"], targets={"a": {}, "b": {}})
    project.run("add", "--target", "b", "--conda", "tool")
    section = project.read_lock()["target"]["a"]
    project.run("remove", "--target", "b", "app")
    assert project.read_lock()["target"]["a"] == section
    assert set(project.versions("a")) == {"app", "lib", "python"}
    assert set(project.versions("b")) == {"tool", "python"}


def test_the_target_of_the_shell_does_not_narrow_an_edit(project):
    project.manifest(targets={"a": {}, "b": {}})
    (project.root / "src").mkdir()
    project.run("add", "--no-lock", "app", env={"LOCKSTEP_TARGET": "a"}, cwd=project.root / "src")
    assert manifest(project)["pypi"] == ["app"]


@pytest.mark.parametrize("where", ["sources", "indexes", "find-links", "url"])
def test_a_password_in_the_manifest_reaches_its_server_and_nothing_else(project, where):
    package = wheel("private", "1.0")
    index = project.index("lab").add(package)
    del project.mirrors["lab"]
    expected = "Basic " + base64.b64encode(b"me:hunter2").decode()
    project.server.mount(
        "/lab/",
        lambda request: (
            index._answer(request)
            if request.headers.get("authorization") == expected
            else Reply(status=401)
        ),
    )

    def secret(url):
        return url.replace("://", "://me:hunter2@")

    settings = {
        "sources": {"sources": {"lab": secret(index.url)}, "indexes": ["lab"]},
        "indexes": {"indexes": [secret(index.url)]},
        "find-links": {"find_links": [secret(index.links_url)]},
        "url": {"pypi": [f"private @ {secret(index.file_url(package))}"]},
    }
    project.manifest(**{"pypi": ["private"], **settings[where]})
    said = project.run("lock", "-v").stderr
    said += project.run("sync", "-v", env={"LOCKSTEP_CACHE_DIR": project.home / "new"}).stderr
    assert (project.site_packages() / "private").exists()
    assert "hunter2" not in said + project.lock_path.read_text()
    kept = [*project.cache.rglob("*"), *(project.root / ".lockstep").rglob("*")]
    assert not [path for path in kept if path.is_file() and b"hunter2" in path.read_bytes()]


@pytest.mark.parametrize("named", [True, False])
def test_a_conda_token_reaches_its_channel_and_not_the_lock(project, named):
    url = project.channel("t/hunter2/lab").add(conda("private", "1.0")).url
    del project.mirrors["t/hunter2/lab"]
    sources = {"sources": {"lab": url}} if named else {}
    project.manifest(
        conda=["private"], channels=["lab" if named else url, "conda-forge"], **sources
    )
    said = project.run("sync", "-v").stderr
    assert "private" in project.versions()
    assert "hunter2" not in said + project.lock_path.read_text()


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        (["app[http]"], ["app[http]==1"]),
        (["app>=2"], ["app[cli]>=2"]),
        (["app[http] >= 2"], ["app[http] >= 2"]),
        (["lib>=1", "lib<2"], ["app[cli]==1", "lib>=1", "lib<2"]),
    ],
)
def test_add_loses_no_version_or_extra_that_it_does_not_replace(project, typed, expected):
    project.manifest(pypi=["app[cli]==1"])
    project.run("add", "--no-lock", *typed)
    assert tomllib.loads(project.manifest_path.read_text())["pypi"] == expected
