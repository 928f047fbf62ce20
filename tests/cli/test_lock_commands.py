"""`list`, `tree` and `why`, which need nothing but a lock."""

import hashlib
import shutil

import pytest

from tests.support import ROOT

CPU = {"LOCKSTEP_TARGET": "cpu"}


@pytest.fixture(autouse=True)
def snapshot_lock(project):
    shutil.copy(ROOT / "tests/lockfiles/snapshot.lock", project.lock_path)


def encoded(value):
    """The encoding that docs/internals/lock.md states."""

    def tagged(tag, text):
        return f"{tag}{len(text.encode())}:{text}"

    if isinstance(value, dict):
        return "{" + "".join(tagged("k", key) + encoded(value[key]) for key in sorted(value)) + "}"
    if isinstance(value, list):
        return "[" + "".join(map(encoded, value)) + "]"
    return tagged("s", value) if isinstance(value, str) else tagged("v", str(value).lower())


def test_another_program_can_read_the_lock_and_check_its_digests(project):
    lock = project.read_lock()
    assert (lock["version"], lock["targets"]) == (1, ["cpu", "gpu"])
    for name, section in lock["target"].items():
        digest = section.pop("end")["digest"]
        text = f"k{len(name)}:{name}{encoded(section)}"
        assert hashlib.sha256(text.encode()).hexdigest() == digest


def test_list_gives_a_record_for_each_package(project):
    assert list(project.versions("cpu")) == ["app", "plugin", "python", "pytorch", "zlib"]
    (torch,) = project.listed("gpu")
    assert torch.items() >= {
        ("name", "torch"),
        ("version", "2.10.0+cu128"),
        ("kind", "wheel"),
        ("source", "pytorch-cu128"),
        ("file", "torch-2.10.0+cu128-py3-none-any.whl"),
        ("sha256", hashlib.sha256(b"torch").hexdigest()),
    }
    shown = project.run("list", "--files", env=CPU)
    assert "zlib-1.3-h0_3.conda" in shown.stdout
    assert "0.2 (yanked)" in shown.stdout
    assert "5 packages" in shown.stderr


def test_a_lock_for_other_machines_asks_for_a_target(project):
    (project.home / "host.json").write_text('{"platform": "linux-ppc64le", "glibc": "2.34"}')
    result = project.run("list", env={"LOCKSTEP_HOST": project.home / "host.json"}, expect=2)
    assert "--target NAME" in result.stderr


def test_a_stale_lock_is_shown_with_a_warning(project):
    project.manifest(pypi=["numpy"])
    result = project.run("list", "--json", env=CPU)
    assert len(result.json) == 5
    assert "`numpy` was added to `pypi`" in result.stderr


def test_the_tree_crosses_from_wheels_to_conda_and_ends_at_a_cycle(project):
    assert project.run("tree", env=CPU).stdout.splitlines() == [
        "app 1.0",
        "├── plugin 0.2",
        "│   └── app 1.0 (*)",
        "└── pytorch 2.10.0 (conda) (*)",
        "python 3.12.4 (conda)",
        "└── zlib 1.3 (conda)",
        "pytorch 2.10.0 (conda)",
        "└── python 3.12.4 (conda) (*)",
        "(*) its dependencies are shown elsewhere",
    ]
    assert project.run("tree", "torch", "--depth", "1", env=CPU).stdout.splitlines() == [
        "pytorch 2.10.0 (conda)",
        "└── python 3.12.4 (conda)",
    ]
    tree = project.run("tree", "--json", env=CPU).json
    assert [root["name"] for root in tree["roots"]] == ["app", "python", "pytorch"]
    assert tree["packages"][0]["dependencies"][1] == {
        "name": "pytorch",
        "kind": "conda",
        "requirement": "torch>=2",
    }


@pytest.mark.parametrize("name", ["torch", "PyTorch"])
@pytest.mark.parametrize(("target", "locked"), [("cpu", "pytorch"), ("gpu", "torch")])
def test_why_takes_either_name(project, name, target, locked):
    (package,) = project.run("why", name, "--json", "--target", target).json["packages"]
    assert package["name"] == locked
    assert "2.10.0" in package["requested"]


def test_why_shows_the_way_from_the_manifest(project):
    assert project.run("why", "app", env=CPU).stdout.splitlines() == [
        "app 1.0 from pypi",
        "  lockstep.toml asks for `app[fast]>=1`",
        "  plugin 0.2 needs `app`  [lockstep.toml -> app -> plugin]",
        "  its source has no newer version",
    ]
    assert "did you mean `zlib`?" in project.run("why", "zlb", env=CPU, expect=2).stderr


def test_an_edited_lock_is_refused(project):
    project.lock_path.write_text(project.lock_path.read_text().replace('"1.3"', '"1.4"'))
    error = project.run("list", "--json", env=CPU, expect=2).json["error"]
    assert error["message"].startswith("lockstep.lock:8: the section of target `cpu` was edited")
