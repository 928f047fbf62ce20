"""`scripts/record-mirror` has pip fetch exactly the files that a lock or a list of paths names."""

import json
import sys

import pytest

from tests.support import ROOT, wheel
from tests.support.peers import Peers
from tests.support.source_projects import source_package, write_project


@pytest.fixture
def record(project):
    peers = Peers(project)
    peers.env["PIP_INDEX_URL"] = project.pypi.url
    command = [sys.executable, "-m", "scripts.mirror.record", "--mirror", project.home / "mirror"]
    return lambda *args, **options: peers.run(*command, *args, cwd=ROOT, **options)


def recorded(project, folder):
    paths = (project.home / "mirror/pypi" / folder).iterdir()
    return {path.name for path in paths if path.suffix != ".metadata"}


def test_a_lock_with_local_packages_gives_what_they_and_their_builds_need(project, record):
    log = project.home / "hooks"
    served = [wheel("lib"), wheel("tool"), source_package("plain", log=log)]
    project.pypi.add(*served, wheel("lib", "2.0"))
    write_project(project.root / "mine", "mine", requires=["lib<2"], build_requires=["tool"])
    (project.root / "wheels").mkdir()
    for local in (wheel("found"), wheel("named")):
        (project.root / "wheels" / local.filename).write_bytes(local.data)
    requests = ["mine @ ./mine", "plain", "found", f"named @ ./wheels/{local.filename}"]
    project.manifest(pypi=requests, find_links=["wheels"], interpreter="system")
    project.run("lock", "--no-build")

    record("--lock", project.lock_path)

    assert recorded(project, "files") == {each.filename for each in served}
    assert not log.exists()


def test_a_lock_with_another_index_is_refused(project, record):
    lab = project.index("lab").add(wheel("private"))
    project.manifest(
        pypi=["private"], indexes=["lab"], sources={"lab": lab.url}, interpreter="system"
    )
    project.run("lock")
    assert "`private` comes from `lab`" in record("--lock", project.lock_path, works=False)


def test_paths_give_files_the_pages_of_their_needs_and_word_of_absent_projects(project, record):
    app = wheel("app", requires=["lib", "color; sys_platform == 'win32'"])
    project.pypi.add(app, wheel("app", "2.0"), wheel("lib"), wheel("color"))
    (project.home / "paths").write_text(f"/pypi/files/{app.filename}\n/pypi/simple/nothing/\n")

    record("--paths", project.home / "paths")

    assert recorded(project, "files") == {app.filename}
    assert recorded(project, "simple") == {"app", "lib"}
    assert recorded(project, "absent") == {"nothing"}
    page = json.loads((project.home / "mirror/pypi/simple/app/index.json").read_text())
    assert [file["filename"] for file in page["files"] if "core-metadata" in file] == [app.filename]
