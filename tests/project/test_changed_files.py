"""A locked file that its source has replaced or lacks is given up only by name."""

import re
import shlex

import pytest

from tests.support import conda, wheel
from tests.support.source_projects import source_package


def refused_then_settled(project, *command, words):
    """Runs the command, and then the line that its error prints."""
    before = project.lock_path.read_bytes()
    stderr = project.run(*command, "--refresh", expect=2).stderr
    assert words in stderr
    assert project.lock_path.read_bytes() == before
    (line,) = re.findall(r"if you trust what is there now, run `lockstep (.*)`", stderr)
    project.run(*shlex.split(line))


@pytest.mark.parametrize("kind", ["wheel", "sdist", "conda", "tool"])
def test_fault_45_other_bytes_under_a_locked_name_stop_add(project, kind):
    def publish(text):
        if kind == "conda":
            project.conda_forge.add(conda("a", files={"a.txt": text}))
        elif kind == "sdist":
            project.pypi.add(source_package("a", code=f"# {text}"))
        else:
            project.pypi.add(wheel("a", files={"a.py": text}))

    project.pypi.add(wheel("b"), source_package("app", build_requires=["a"]))
    publish("first")
    requests = {"conda" if kind == "conda" else "pypi": ["app" if kind == "tool" else "a"]}
    project.manifest(**requests)
    project.run("lock", "--no-build")
    publish("second")
    command = ["lock", "--upgrade"] if kind == "tool" else ["add", "b"]

    refused_then_settled(project, *command, "--no-build", words="has changed since it was locked")

    project.run(*command, "--no-build")


@pytest.mark.parametrize(
    ("public", "command", "words"),
    [
        (["9.0"], ["lock", "--upgrade"], "does not list the locked `a-1.0-py3-none-any.whl`"),
        (["0.1"], ["add", "b"], "and a 0.1 from `pypi` would take its place"),
        (["1.0", "9.0"], ["lock", "--upgrade"], "has changed since it was locked"),
    ],
)
def test_fault_45_a_public_namesake_does_not_replace_a_private_package(
    project, public, command, words
):
    project.mirrors["pypi"] = project.index("lab").add(wheel("a", files={"a.py": "ours"})).url
    project.manifest(pypi=["a"])
    project.run("lock")
    project.mirrors["pypi"] = project.pypi.add(wheel("b"), *(wheel("a", v) for v in public)).url

    refused_then_settled(project, *command, words=words)

    assert project.versions()["a"] == public[-1]


def test_a_later_index_takes_over_only_when_the_manifest_says_so(project):
    lab = project.index("lab").add(wheel("a"))
    project.pypi.add(wheel("a", "9.0"))
    project.manifest(pypi=["a"], indexes=["lab", "pypi"], sources={"lab": lab.url})
    project.run("lock")
    lab.remove(wheel("a"))
    assert "`lab` does not list the locked" in project.run("lock", "--upgrade", expect=2).stderr
    project.manifest(pypi=["a"])
    project.run("lock")
    assert project.versions()["a"] == "9.0"


def test_a_new_target_is_held_to_the_files_of_the_others(project):
    project.pypi.add(wheel("a"))
    project.manifest(pypi=["a"])
    project.run("lock")
    changed = wheel("a", files={"a.py": "changed"})
    project.pypi.add(changed)
    project.manifest(pypi=["a"], targets={"cpu": {}, "old": {"glibc": "2.17"}})

    refused_then_settled(project, "lock", words="has changed since it was locked")

    assert {project.packages(name)["a"]["sha256"] for name in ("cpu", "old")} == {changed.sha256}


def test_a_conda_build_must_still_be_listed_in_some_format(project):
    first = conda("a", "1", format="tar.bz2")
    project.conda_forge.add(first)
    project.manifest(conda=["a"])
    project.run("lock")
    second = conda("a", "2")
    project.conda_forge.add(conda("a", "1"), second)
    project.run("lock", "--upgrade")
    project.conda_forge.add(conda("a", "3")).remove(second)
    refused_then_settled(project, "lock", "--upgrade", words="does not list the locked `a-2-")
    assert project.versions()["a"] == "3"
