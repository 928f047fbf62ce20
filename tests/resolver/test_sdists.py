"""When an sdist is chosen, and where its metadata comes from."""

import dataclasses

import pytest

from tests.support import conda, conda_python, record, sdist, wheel
from tests.support.source_projects import project_files, source_package

NEW_GLIBC = "py3-none-manylinux_2_34_x86_64"
X86 = {"cpu": {"platform": "linux-64", "glibc": "2.28"}}
MAC = {"mac": {"platform": "osx-arm64"}}


@pytest.fixture
def log(tmp_path):
    (tmp_path / "hooks").touch()
    return tmp_path / "hooks"


def kinds(project):
    return {name: (one["version"], one["kind"]) for name, one in project.packages().items()}


def test_a_version_comes_as_a_wheel_else_from_conda_else_as_an_sdist(project):
    for name in ("a", "b", "c"):
        project.pypi.add(wheel(name, "1.0"), source_package(name, "2.0"))
    project.pypi.add(wheel("a", "2.0"))
    for name, version in (("a", "2.0"), ("b", "2.0"), ("c", "3.0")):
        project.conda_forge.add(conda(name, version, noarch="python", depends=["python"]))
    project.manifest(pypi=["a", "b", "c"])
    message = project.run("lock").stderr
    assert [kinds(project)[name] for name in "abc"] == [
        ("2.0", "wheel"),
        ("2.0", "conda"),
        ("2.0", "sdist"),
    ]
    assert "b 2.0 comes from `conda-forge`, because no wheel of that version fits" in message
    assert "c 2.0 will be built from source, because it has no wheel" in message


@pytest.mark.parametrize(
    ("tag", "reason", "setting"),
    [
        (NEW_GLIBC, "its wheel needs glibc 2.34, and the target has 2.28", 'glibc = "2.34"'),
        ("cp313-none-any", "it has no wheel for Python 3.12", 'python = "3.13"'),
        ("py3-none-win_amd64", "it has no wheel for linux-64", ""),
    ],
)
def test_a_newer_sdist_wins_and_the_warning_leads_to_the_older_wheel(project, tag, reason, setting):
    project.pypi.add(wheel("a", "1.0"), wheel("a", "2.0", tag=tag), source_package("a", "2.0"))
    project.manifest(python="3.12", interpreter="system", pypi=["a"], targets=X86)
    message = project.run("lock", "--no-build").stderr
    assert kinds(project) == {"a": ("2.0", "sdist")}
    assert f"warning: a 2.0 will be built from source, because {reason}" in message
    assert setting in message
    assert 'run `lockstep add "a==1.0"`' in message
    project.run("add", "a==1.0")
    assert kinds(project) == {"a": ("1.0", "wheel")}


def test_a_locked_sdist_stays_until_the_manifest_lets_a_wheel_in(project):
    project.pypi.add(source_package("a"), wheel("b"))
    project.manifest(interpreter="system", pypi=["a"], targets=X86)
    project.run("lock", "--no-build")
    project.pypi.add(wheel("a"))
    assert "locked that way" in project.run("add", "b", "--refresh").stderr
    assert kinds(project)["a"] == ("1.0", "sdist")
    project.manifest(interpreter="system", pypi=["a"], targets={"cpu": {"glibc": "2.17"}})
    project.run("lock")
    assert kinds(project)["a"] == ("1.0", "wheel")


def test_from_source_takes_the_sdist_for_as_long_as_it_is_set(project):
    project.pypi.add(wheel("a"), source_package("a"), wheel("a", "2.0"), wheel("b"))
    project.manifest(pypi=["a", "b"], build={name: {"from-source": True} for name in "ab"})
    message = project.run("lock", expect=1).stderr
    assert "b 1.0 is not built from source" in message
    assert "remove `from-source` under `[build.b]`" in message
    project.manifest(pypi=["a", "b"], build={"a": {"from-source": True}})
    project.run("lock")
    assert kinds(project)["a"] == ("1.0", "sdist")
    project.manifest(pypi=["a"])
    project.run("lock")
    assert kinds(project)["a"] == ("1.0", "wheel")


def with_arrays(project, *jits):
    project.pypi.add(wheel("arrays", "2.4"), wheel("arrays", "2.5"), *jits)
    project.pypi.add(wheel("jit", "0.65", requires=["arrays<2.5"]))


def locked_versions(project, *requests):
    project.manifest(pypi=list(requests))
    project.lock_path.unlink(missing_ok=True)
    project.run("lock", "--no-build")
    return {name: version for name, version in project.versions().items() if name != "python"}


def test_fault_54_an_old_sdist_is_not_even_read_while_wheels_fit(project):
    with_arrays(project, dataclasses.replace(sdist("jit", "0.53"), data=b"not an archive" * 99))
    project.pypi.add(wheel("maps", requires=["jit"]))
    wheels = {"arrays": "2.4", "jit": "0.65"}
    assert locked_versions(project, "arrays", "jit") == wheels
    locked_versions(project, "arrays")
    project.run("add", "maps")
    assert project.versions().items() > wheels.items()
    assert not project.server.requested("*.tar.gz")


def test_an_old_sdist_is_taken_where_nothing_else_fits_or_it_is_asked_for(project):
    with_arrays(project, source_package("jit", "0.53", requires=["arrays"]))
    assert locked_versions(project, "arrays>=2.5", "jit") == {"arrays": "2.5", "jit": "0.53"}
    project.manifest(pypi=["arrays", "jit"])
    project.run("lock", "--no-build")
    assert project.versions()["jit"] == "0.53"

    project.pypi.add(source_package("parser", "4.9"), wheel("parser", "4.13"))
    project.pypi.add(wheel("conf", "2.0"), wheel("conf", "2.3", requires=["parser==4.9.*"]))
    found = locked_versions(project, "arrays", "conf", "jit")
    assert found == {"arrays": "2.4", "conf": "2.3", "jit": "0.65", "parser": "4.9"}


def test_an_old_release_that_asks_for_an_old_sdist_gives_way_to_a_newer_one(project):
    with_arrays(project, source_package("jit", "0.53"))
    project.pypi.add(wheel("maps", "1", requires=["jit<0.60"]))
    project.pypi.add(wheel("maps", "2", requires=["jit>=0.65"]), wheel("maps", "0.1"))
    assert locked_versions(project, "arrays", "maps") == {
        "arrays": "2.4",
        "jit": "0.65",
        "maps": "2",
    }
    assert locked_versions(project, "arrays>=2.5", "maps")["maps"] == "1"


def test_only_the_chosen_release_runs_code(project, log):
    for version in range(1, 7):
        project.pypi.add(source_package("a", f"{version}.0", static=False, requires=["b"], log=log))
    project.pypi.add(wheel("b"), wheel("z", requires=["a<5"]))
    project.manifest(pypi=["a", "z"])
    assert "running the code of" in project.run("lock").stderr
    assert project.versions()["b"] == "1.0"
    assert log.read_text().splitlines() == ["a 4.0 requires", "a 4.0 metadata"]
    assert 'metadata = "backend"' in project.lock_path.read_text()


def test_a_wheel_that_conflicts_is_not_tried_again_as_its_sdist(project, log):
    project.pypi.add(wheel("a", "2.0", requires=["gone"]), wheel("a", "1.0"))
    project.pypi.add(source_package("a", "2.0", static=False, log=log))
    project.manifest(pypi=["a"])
    project.run("lock")
    assert kinds(project)["a"] == ("1.0", "wheel")
    assert not log.read_text()


def test_learnt_requirements_can_rule_a_release_out(project):
    project.pypi.add(source_package("a", "2.0", static=False, requires=["b>=2"]))
    project.pypi.add(wheel("a", "1.0"), wheel("b", "1.0"))
    project.manifest(pypi=["a"])
    project.run("lock")
    assert kinds(project)["a"] == ("1.0", "wheel")
    project.manifest(pypi=["a>=2"])
    assert "a 2.0 needs `b>=2`" in project.run("lock", expect=1).stderr


@pytest.mark.parametrize(
    ("package", "words"),
    [
        (
            source_package("a", "2.0", static=False, code="raise OSError('no fortran')"),
            "no fortran",
        ),
        (source_package("a", "2.0", static=False, code="VERSION = '3.0'"), "is version 3.0"),
        (source_package("a", "2.0", static=False, code="NAME = 'other'"), "it is `other`"),
        (sdist("a", "2.0", metadata={"Version": "3.0"}), "is version 3.0"),
        (dataclasses.replace(sdist("a", "2.0"), data=b"not an archive" * 99), "a-2.0.tar.gz"),
    ],
)
def test_a_faulty_sdist_is_an_error_and_no_step_back(project, package, words):
    project.pypi.add(wheel("a", "1.0"), package)
    project.manifest(pypi=["a"])
    message = project.run("lock", expect=2).stderr
    assert "error: cannot lock a 2.0" in message
    assert words in message
    assert not project.lock_path.exists()


@pytest.mark.parametrize(
    ("headers", "table", "is_static"),
    [
        ({}, False, True),
        ({"Dynamic": "Summary"}, False, True),
        ({"Dynamic": "requires-dist"}, False, False),
        ({"Dynamic": "Requires-Python"}, False, False),
        ({"Metadata-Version": "2.1"}, False, False),
        ({"Metadata-Version": "2.1"}, True, True),
    ],
)
def test_which_metadata_is_static(project, log, headers, table, is_static):
    files = project_files("a", requires=["b"], static=table, log=log)
    project.pypi.add(sdist("a", requires=["b"], metadata=headers, files=files), wheel("b"))
    project.manifest(pypi=["a"])
    result = project.run("lock", "--no-build", expect=0 if is_static else 1)
    assert not log.read_text()
    if is_static:
        assert "b" in project.versions()
        assert "a 1.0 was not asked for further build requirements" in result.stderr


def test_published_metadata_spares_the_download_of_a_release_that_is_passed_over(project):
    newer = source_package("a", "2.0", requires=["gone"])
    newer.metadata = wheel("a", "2.0", requires=["gone"]).metadata
    project.pypi.add(newer, wheel("a", "1.0"), metadata=True)
    project.manifest(pypi=["a"])
    project.run("lock")
    paths = [request.path for request in project.server.requests]
    assert any(path.endswith("a-2.0.tar.gz.metadata") for path in paths)
    assert not any(path.endswith("a-2.0.tar.gz") for path in paths)


@pytest.mark.parametrize(
    "command",
    [["lock"], ["add", "a"], ["sync"], ["run", "python", "-V"]],
    ids=lambda words: words[0],
)
def test_no_build_never_changes_what_is_chosen(project, log, command):
    project.pypi.add(wheel("a", "1.0"), source_package("a", "2.0", static=False, log=log))
    project.manifest(pypi=["a"])
    status = 125 if command[0] == "run" else 1
    for words, env in ((["--no-build"], {}), ([], {"LOCKSTEP_NO_BUILD": "1"})):
        message = project.run(*words, *command, env=env, expect=status).stderr
        assert "`--no-build` forbids running its code" in message
        assert 'lockstep add "a==1.0"' in message
    assert not log.read_text()


def test_metadata_for_another_platform_comes_from_the_manifest(project, log):
    project.pypi.add(source_package("a", static=False, log=log), wheel("b"))
    project.manifest(interpreter="system", pypi=["a"], targets=MAC)
    message = project.run("lock", expect=2).stderr
    assert "what it needs in target `mac` cannot be known" in message
    lines = message[message.index("[build.a.metadata]") :].replace("[]", '["b"]')
    project.manifest(project.manifest_path.read_text() + lines)
    project.run("lock")
    assert project.versions() == {"a": "1.0", "b": "1.0"}
    assert 'metadata = "manifest"' in project.lock_path.read_text()
    assert not log.read_text()


def test_what_a_backend_said_is_kept_for_machines_that_cannot_ask_it(project, tmp_path):
    project.pypi.add(source_package("a", static=False, requires=["b"], dynamic=["tool"]))
    project.pypi.add(wheel("b"), wheel("c"), wheel("tool"))
    project.manifest(pypi=["a"])
    project.run("lock")
    before = project.lock_path.read_text()
    project.cache = tmp_path / "another cache"
    project.run("add", "c", "--no-build")
    project.run("remove", "c", "--no-build")
    assert project.lock_path.read_text() == before


def test_an_open_python_is_one_that_needs_no_build(project):
    project.conda_forge.add(conda_python(), record("python", "3.11.9"), record("python", "3.10.4"))
    project.pypi.add(wheel("a", tag="cp310-none-any"), source_package("a"), source_package("b"))
    project.manifest(python=">=3.10", pypi=["a", "b"])
    project.run("lock", "--no-build")
    assert project.versions()["python"] == "3.10.4"


def test_diff_and_explain_run_no_code(project, log):
    project.pypi.add(wheel("a", "1.0"), wheel("b"))
    project.pypi.add(source_package("a", "2.0", static=False, requires=["b"], log=log))
    project.manifest(pypi=["a<2"])
    project.run("lock")
    (project.root / "old.lock").write_text(project.lock_path.read_text())
    project.run("add", "a>=2")
    log.write_text("")
    project.pypi.add(source_package("a", "3.0", static=False, log=log))
    changes = project.run("diff", "old.lock", "lockstep.lock", "--json", expect=1).json["changes"]
    assert {change["name"]: change["causes"][0]["factor"] for change in changes}["a"] == "request"
    project.run("explain", "a", "--refresh")
    assert "3.0" in project.run("why", "a", "--refresh").stdout
    assert not log.read_text()
