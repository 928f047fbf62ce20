"""Git repositories as sources."""

import json
import shutil

import pytest

from tests.support import File, Reply
from tests.support.repositories import commit, git, write_files
from tests.support.scripted_builds import source_files

DESCRIBE = 'version = os.popen("git describe --tags --dirty").read().strip()[1:] or "0"'


@pytest.fixture
def repository(tmp_path):
    return tmp_path / "fast.git"


def use(project, repository, ref=""):
    project.manifest(pypi=[f"fast @ git+{repository.as_uri()}{ref}"])


def value(project, **options):
    return project.python("import fast; print(fast.value)", **options)


def test_each_kind_of_ref_is_pinned_to_its_commit(project, repository):
    first = commit(repository, source_files())
    git(repository, "tag", "--annotate", "--message=one", "v1")
    git(repository, "branch", "old/one")
    second = commit(repository, {"src/fast/__init__.py": "value = 2"})
    for ref, wanted in [
        ("@v1", first),
        ("@old/one", first),
        (f"@{first[:8]}", first),
        ("", second),
    ]:
        use(project, repository, ref)
        project.run("lock")
        assert f'commit = "{wanted}"' in project.lock_path.read_text()
    commit(repository, {"src/fast/__init__.py": "value = 3"})
    shutil.rmtree(project.cache)
    assert value(project) == "2"
    record = json.loads(
        (project.site_packages() / "fast-1.0.dist-info/direct_url.json").read_text()
    )
    assert record == {"url": repository.as_uri(), "vcs_info": {"commit_id": second, "vcs": "git"}}
    assert project.run("cache", "--json").json["builds"]["bytes"] > 0
    project.run("cache", "prune")
    assert not list((project.cache / "git-v1").iterdir())


def test_the_archive_holds_the_committed_bytes_and_submodules(project, repository, tmp_path):
    commit(tmp_path / "inner.git", {"data.txt": "inner\n"})
    attributes = "*.txt text eol=crlf export-subst\nhidden.txt export-ignore\n"
    files = {".gitattributes": attributes, "src/fast/hidden.txt": "$Format:%H$\n"}
    commit(repository, {**source_files(), **files})
    git(repository, "submodule", "add", "--quiet", (tmp_path / "inner.git").as_uri(), "src/fast/in")
    git(repository, "config", "--file=.gitmodules", "submodule.src/fast/in.url", "../inner.git")
    commit(repository, {})
    hook = File(f"#!/bin/sh\ntouch {tmp_path}/hooked", 0o755)
    settings = f"[core]\nautocrlf = true\nhooksPath = {project.home}/hooks\n"
    write_files(project.home, {".gitconfig": settings, "hooks/reference-transaction": hook})
    use(project, repository)
    project.run("sync", config=True, env={"GIT_DIR": tmp_path / "inner.git/.git"})
    assert (project.site_packages() / "fast/hidden.txt").read_bytes() == b"$Format:%H$\n"
    assert (project.site_packages() / "fast/in/data.txt").read_bytes() == b"inner\n"
    assert not (tmp_path / "hooked").exists()


def test_the_hash_of_a_commit_never_changes(project, repository):
    settings = '[build-system]\nrequires = []\nbuild-backend = "b"\nbackend-path = ["."]\n'
    files = {"b.py": "", "x" * 120: File("run", 0o755)}
    commit(
        repository, {"pyproject.toml": settings + '[project]\nname="fast"\nversion="1"', **files}
    )
    use(project, repository)
    project.run("lock")
    assert (
        project.packages()["fast"]["sha256"]
        == "14ebd3df744aa99871747f6f7b9197a9385a181bd828f586519944ffb547b671"
    )


@pytest.mark.parametrize("uses_variable", [True, False])
def test_tags_give_the_version(project, repository, uses_variable):
    pretended = 'version = os.environ.get("SETUPTOOLS_SCM_PRETEND_VERSION", version)'
    commit(repository, source_files(find_version=f"{DESCRIBE}\n{pretended * uses_variable}"))
    git(repository, "tag", "v4.2")
    use(project, repository)
    project.run("lock")
    shutil.rmtree(project.cache)
    assert ("needs its git history" in project.run("sync").stderr) != uses_variable
    assert (project.site_packages() / "fast-4.2.dist-info").exists()


def test_a_local_working_tree_shows_its_tags_too(project):
    project.manifest(pypi=["fast @ ."])
    commit(project.root, source_files(find_version=DESCRIBE))
    git(project.root, "tag", "v4.2")
    project.run("sync")
    assert project.versions()["fast"] == "4.2"


def test_without_git_the_error_says_so_and_a_mirror_serves(project, repository, tmp_path):
    commit(repository, source_files())
    use(project, repository)
    project.run("lock")
    project.run("pack", "--out", tmp_path / "pack.tar")
    shutil.rmtree(project.cache)
    assert "no `git` program" in project.run("sync", env={"PATH": tmp_path}, expect=2).stderr
    project.run("sync", "--from", tmp_path / "pack.tar", env={"PATH": tmp_path})
    assert value(project) == "1"


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("{}@--upload-pack=false", "cannot name a branch"),
        ("{}@absent", "no branch, tag or commit `absent`"),
        ("{}@" + "a" * 40, "has no commit"),
        ("{}/absent", "cannot fetch the repository"),
    ],
)
def test_a_bad_address_is_explained(project, repository, address, words):
    commit(repository, source_files())
    project.manifest(pypi=["fast @ git+" + address.format(repository.as_uri())])
    assert words in project.run("lock", expect=2).stderr


def test_a_private_repository_gets_the_login_and_never_a_prompt(project, repository):
    commit(repository, source_files())

    def answer(request):
        if request.headers.get("authorization") != "Basic bWU6c2VjcmV0":
            return Reply(status=401, headers={"WWW-Authenticate": 'Basic realm="git"'})
        file = repository / ".git" / request.path.removeprefix("/fast.git/").partition("?")[0]
        return Reply(file.read_bytes()) if file.is_file() else Reply(status=404)

    git(repository, "update-server-info")
    project.server.mount("/fast.git/", answer)
    project.manifest(pypi=[f"fast @ git+{project.server.url}/fast.git@main"])
    assert "never prompts" in project.run("lock", expect=2).stderr
    write_files(project.home, {"logins": "machine 127.0.0.1 login me password secret"})
    assert value(project, env={"NETRC": project.home / "logins"}) == "1"
