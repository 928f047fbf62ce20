"""Archives, git repositories and local folders: locking them, freshness, and `add`."""

import shutil
import tomllib

import pytest

from tests.project.test_build_environments import entries
from tests.support import sdist, wheel
from tests.support.repositories import commit
from tests.support.source_projects import project_files, source_package, write_project


def requests(project):
    return tomllib.loads(project.manifest_path.read_text())["pypi"]


def test_an_archive_is_hashed_and_its_version_read(project):
    files = {f"py/{path}": text for path, text in project_files("lib", "3.1").items()}
    archive = sdist("repo", files=files)
    archive.filename = "main.tar.gz"
    url = project.index("files").add(archive).file_url(archive) + "#subdirectory=py"
    project.manifest(pypi=[f"lib @ {url}"])
    assert project.python("import lib; print(lib.__version__)") == "3.1"
    entry = entries(project)["lib"]
    assert (entry["kind"], entry["version"], entry["subdirectory"]) == ("sdist", "3.1", "py")
    assert entry["sha256"] == archive.sha256


def test_an_sdist_in_find_links_is_a_candidate(project):
    source_package("lib").write(project.root / "files")
    project.manifest(pypi=["lib"], find_links=["files"])
    project.run("lock")
    assert entries(project)["lib"]["source"] == "find-links:files"


def test_a_commit_stays_until_it_is_upgraded(project, tmp_path):
    repository = tmp_path / "repository"
    write_project(repository / "py", "lib", static=False)
    first = commit(repository)
    project.pypi.add(wheel("other"))
    project.manifest(pypi=[f"lib @ git+{repository.as_uri()}@main#subdirectory=py"])
    project.run("lock")
    write_project(repository / "py", "lib", "2.0", static=False)
    second = commit(repository)
    project.run("add", "other", "--refresh")
    entry = entries(project)["lib"]
    assert (entry["kind"], entry["commit"], entry["version"]) == ("git", first, "1.0")
    project.run("lock", "-P", "lib")
    assert (entries(project)["lib"]["commit"], project.versions()["lib"]) == (second, "2.0")


def test_a_dependency_may_name_a_repository(project, tmp_path):
    pinned = commit(write_project(tmp_path / "lib", "lib"))
    project.pypi.add(wheel("app", requires=[f"lib @ git+{tmp_path.as_uri()}/lib"]))
    project.pypi.add(wheel("app", "0.1", requires=[f"lib @ git+{tmp_path.as_uri()}/gone"]))
    project.manifest(pypi=["app"])
    project.run("lock")
    assert entries(project)["lib"]["commit"] == pinned
    project.manifest(pypi=["app==0.1"])
    assert "/gone" in project.run("lock", expect=2).stderr


def test_a_version_that_only_code_knows_meets_ranges_or_conflicts(project):
    write_project(project.root / "lib", "lib", "2.0", static=False)
    project.pypi.add(wheel("app", "2.0", requires=["lib>=3"]), wheel("app", requires=["lib>=2"]))
    project.manifest(pypi=["app", "lib @ ./lib"])
    project.run("lock")
    assert (project.versions()["app"], project.versions()["lib"]) == ("1.0", "2.0")


def test_extras_of_a_project_table(project):
    folder = write_project(project.root / "lib", "lib")
    with (folder / "pyproject.toml").open("a") as table:
        table.write("[project.optional-dependencies]\nFast_IO = [\"a; os_name == 'posix' or ")
        table.write("os_name == 'java'\", \"b; os_name == 'nt'\"]\nother = ['c']\n")
    project.pypi.add(*map(wheel, "abc"))
    project.manifest(pypi=["lib[fast-io] @ ./lib"])
    project.run("lock", "--no-build")
    assert set(project.versions()) == {"a", "lib", "python"}
    assert str(project.root) not in project.lock_path.read_text()


@pytest.mark.parametrize("static", [True, False])
def test_a_folder_makes_the_lock_stale_only_when_its_metadata_changes(project, static):
    code = "REQUIRES = open('requirements.txt').read().split()"
    folder = write_project(project.root / "lib", "lib", static=static, code=code)
    (folder / "requirements.txt").write_text("")
    project.pypi.add(wheel("helper"))
    project.manifest(pypi=["lib @ ./lib"])
    project.run("lock")
    (folder / "module.py").write_text("x = 1\n")
    table = folder / "pyproject.toml"
    table.write_text("# a comment\n" + table.read_text(), newline="\r\n")
    project.run("lock", "--check", "--offline")

    write_project(folder, "lib", static=static, code=code, requires=["helper"])
    (folder / "requirements.txt").write_text("helper\n")
    for command in (["lock", "--check"], ["sync"]):
        message = project.run(*command, "--offline", expect=1).stderr
        assert "the metadata of `lib` in `./lib` changed" in message
    assert "out of date" in project.run("list").stderr
    project.run("lock")
    assert "helper" in project.versions()
    shutil.rmtree(folder)
    assert "the folder `./lib` is gone" in project.run("lock", "--check", expect=1).stderr


@pytest.mark.parametrize(
    ("location", "words"),
    [
        ("./absent", "there is no folder `./absent`"),
        ("./other", "its metadata says that it is `other`"),
        ("./empty", "pyproject.toml"),
        ("./other#subdirectory=../x", "does not lie within"),
        ("hg+file:///repository", "only version control system"),
    ],
)
def test_a_wrong_address_is_refused_with_its_cause(project, location, words):
    write_project(project.root / "other", "other")
    (project.root / "empty").mkdir()
    project.manifest(pypi=[f"lib @ {location}"])
    assert words in project.run("lock", expect=2).stderr


@pytest.mark.parametrize(
    ("typed", "cwd", "written"),
    [
        ("./src/one", ".", "first @ ./src/one"),
        ("one/[x]", "src", "first[x] @ ./src/one"),
        (".", "src/one", "first @ ./src/one"),
        ("first @ ./one", "src", "first @ ./src/one"),
        ("{root}/src/one", ".", "first @ ./src/one"),
        ("./my code", ".", "second @ file:./my%20code"),
        ("third-1.0.tar.gz", ".", "third @ ./third-1.0.tar.gz"),
        ("fourth-1.0-py3-none-any.whl", ".", "fourth @ ./fourth-1.0-py3-none-any.whl"),
        ("git+file://{root}/src/one@main", ".", "first @ git+file://{root}/src/one@main"),
        ("git+file://{root}/src/one#egg=first", ".", "first @ git+file://{root}/src/one"),
    ],
)
def test_add_finds_the_name(project, typed, cwd, written):
    commit(write_project(project.root / "src/one", "first"))
    write_project(project.root / "my code", "second", static=False)
    source_package("third").write(project.root)
    wheel("fourth").write(project.root)
    project.manifest(pypi=[])
    project.run("add", typed.format(root=project.root), cwd=project.root / cwd)
    assert requests(project) == [written.format(root=project.root)]
    project.run("lock", "--check")


def test_add_takes_a_url(project):
    package = source_package("lib")
    url = project.index("files").add(package).file_url(package)
    project.manifest(pypi=[])
    project.run("add", url)
    assert requests(project) == [f"lib @ {url}"]


@pytest.mark.parametrize("settings", [None, {"lib": {"editable": False}}, {"lib": {"pypi": []}}])
def test_add_makes_a_folder_editable(project, settings):
    folder = write_project(project.root / "lib", "lib")
    project.manifest(pypi=[], build=settings)
    project.run("add", "-e", "./lib")
    assert tomllib.loads(project.manifest_path.read_text())["build"]["lib"]["editable"] is True
    if settings is None:
        project.run("sync")
        (folder / "late.py").write_text("value = 7\n")
        assert project.python("import late; print(late.value)") == "7"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-e", "numpy"], "only a local folder can be editable"),
        (["git@127.0.0.1:lab/tool.git"], "write `git+ssh://git@127.0.0.1/lab/tool.git`"),
        (["./absent"], "there is no folder"),
    ],
)
def test_add_refuses_and_changes_nothing(project, words, message):
    project.manifest(pypi=[])
    assert message in project.run("add", *words, expect=2).stderr
    assert requests(project) == []
