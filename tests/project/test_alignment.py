"""One version on every target: what aligning moves, what it never does, and what `lock` says."""

import re
import shutil

import pytest

from tests.support import PYTHON, conda_python, record, wheel
from tests.support.repositories import commit
from tests.support.source_projects import source_package, write_project
from tests.support.torch_sources import torch_wheel

X86 = {"platform": "linux-64"}
ARM = {"platform": "linux-aarch64"}
ONLY_X86 = "py3-none-manylinux_2_17_x86_64"
ONLY_ARM = "py3-none-manylinux_2_17_aarch64"


def manifest(project, *requests, **targets):
    project.manifest(interpreter="system", pypi=list(requests), targets=targets)


def versions(project, name):
    """By target, for those that hold the package."""
    found = {target: project.versions(target) for target in targets_of(project)}
    return {target: held[name] for target, held in found.items() if name in held}


def targets_of(project):
    return [target["name"] for target in project.run("lock", "--check", "--json").json["targets"]]


def test_a_new_target_takes_the_locked_versions_until_it_is_upgraded(project):
    project.pypi.add(wheel("lib", "1.0"))
    manifest(project, "lib", a=X86)
    project.run("lock")
    project.pypi.add(wheel("lib", "2.0"))
    manifest(project, "lib", a=X86, b=ARM)
    told = project.run("lock", "--refresh").stderr
    assert versions(project, "lib") == {"a": "1.0", "b": "1.0"}
    assert "lib is held back from 2.0 to 1.0 on `b`, because `a` keeps its locked versions" in told

    for upgrade in (["--upgrade"], ["--upgrade-package", "lib"]):
        locked = project.lock_path.read_bytes()
        told = project.run("lock", *upgrade, "--target", "b").stderr
        assert versions(project, "lib") == {"a": "1.0", "b": "2.0"}
        assert "lib differs (1.0 on `a`; 2.0 on `b`), because locked versions stay;" in told
        project.lock_path.write_bytes(locked)
    project.run("lock", "--upgrade-package", "lib")
    assert versions(project, "lib") == {"a": "2.0", "b": "2.0"}


def test_the_machine_that_holds_a_version_back_is_named(project):
    project.pypi.add(wheel("lib", "1.0"), wheel("lib", "2.0", tag=ONLY_X86))
    project.pypi.add(*(wheel("app", v, requires=[f"lib>={v}"]) for v in ("1.0", "2.0")))
    manifest(project, "app", arm=ARM, x86=X86)
    result = project.run("lock", "--json")
    assert versions(project, "app") == versions(project, "lib") == {"arm": "1.0", "x86": "1.0"}
    assert (
        "lib is held back from 2.0 to 1.0 on `x86`, because `arm` cannot have 2.0 "
        "(no wheel for linux-aarch64" in result.stderr
    )
    assert result.json["differences"] == []
    assert result.json["held_back"][0] == {
        "name": "app",
        "version": "1.0",
        "alone": "2.0",
        "targets": ["x86"],
        "by": "arm",
        "cause": "`arm` cannot have 2.0 (it needs `lib>=2.0`)",
    }

    assert "`align = false`" in result.stderr
    manifest(project, "app", arm={**ARM, "align": False}, x86=X86)
    assert "differs" not in project.run("lock", "--upgrade").stderr
    assert versions(project, "app") == {"arm": "1.0", "x86": "2.0"}


def test_the_lock_is_the_same_for_any_order_of_targets_and_any_cache(project):
    project.pypi.hashes = False
    project.pypi.add(wheel("lib", "1"), wheel("lib", "2", tag=ONLY_ARM))
    project.pypi.add(wheel("lib", "3", tag=ONLY_X86), source_package("ext", requires=["lib"]))
    manifest(project, "ext", a=ARM, b=X86)
    project.run("lock")
    assert versions(project, "lib") == {"a": "1", "b": "1"}
    expected = project.lock_path.read_bytes()
    manifest(project, "ext", b=X86, a=ARM)
    for is_cold in (False, True):
        project.lock_path.unlink()
        if is_cold:
            shutil.rmtree(project.cache)
        project.run("lock")
        assert project.lock_path.read_bytes() == expected


@pytest.mark.parametrize(
    ("files", "listing", "cause"),
    [
        ([wheel("lib", "1.0", tag=ONLY_ARM), source_package("lib", "1.0")], {}, "no wheel for"),
        ([wheel("lib", "1.0rc1")], {}, "it is a pre-release"),
        ([wheel("lib", "1.0")], {"uploaded": "2022-12-01T00:00:00Z"}, "it is over a year older"),
        ([wheel("lib", "1.0+cpu")], {}, "its build would not use the GPU"),
    ],
    ids=["source", "pre-release", "age", "cpu"],
)
def test_a_target_gets_nothing_worse_than_it_would_alone(project, files, listing, cause):
    project.pypi.add(wheel("lib", "2.0", tag=ONLY_X86)).add(*files, **listing)
    manifest(project, "lib", arm=ARM, gpu={**X86, "cuda": "12.8"})
    (difference,) = project.run("lock", "--json").json["differences"]
    assert versions(project, "lib") == {"arm": files[0].version, "gpu": "2.0"}
    older = difference["versions"]["arm"]
    assert f"`gpu` cannot have {older} ({cause}" in difference["cause"]


def test_the_others_agree_where_one_target_is_far_behind(project):
    project.pypi.add(wheel("lib", "1"), uploaded="2020-01-01T00:00:00Z")
    project.pypi.add(wheel("lib", "2", tag=ONLY_X86))
    project.pypi.add(wheel("lib", "3", tag="py3-none-manylinux_2_28_x86_64"))
    manifest(project, "lib", arm=ARM, old={**X86, "glibc": "2.17"}, new=X86)
    project.run("lock")
    assert versions(project, "lib") == {"arm": "1", "new": "2", "old": "2"}


@pytest.mark.parametrize(
    ("own", "doing"),
    [
        ({"pypi": ["arrays<2"]}, "asks for `arrays<2`"),
        ({"constraints": ["arrays<2"]}, "asks for `arrays<2`"),
        ({"pypi": ["legacy"]}, "asks for `legacy`"),
        ({"pypi": ["science[old]"]}, "asks for `science[old]`"),
        ({"pypi_pins": {"arrays": "1"}}, "pins `arrays`"),
        ({"exclude_newer": "2024-02-01"}, "has its own `exclude-newer`"),
    ],
    ids=str,
)
@pytest.mark.parametrize("first", [[], ["--target", "a"]], ids=["together", "later"])
def test_a_targets_own_requests_move_no_other(project, own, doing, first):
    project.pypi.add(wheel("arrays", "1"), wheel("legacy", requires=["arrays<2"]))
    project.pypi.add(wheel("arrays", "2"), uploaded="2024-03-01T00:00:00Z")
    for version in "12":
        extras = {"old": ["legacy"]}
        project.pypi.add(wheel("science", version, requires=[f"arrays>={version}"], extras=extras))
    manifest(project, "science", a={**X86, **own}, b=X86)
    project.run("lock", *first)
    differences = project.run("lock", "--json").json["differences"]
    assert sorted(differences, key=lambda each: each["name"]) == [
        {"name": name, "versions": {"a": "1", "b": "2"}, "cause": f"`a` {doing}"}
        for name in ("arrays", "science")
    ]


def test_align_moves_the_fewest_locked_versions_and_a_plain_lock_none(project):
    project.pypi.add(wheel("app", "1", requires=["lib"]), wheel("lib", "1"), wheel("tool", "1"))
    manifest(project, "app", "tool", a=X86, b=X86, c=X86)
    project.run("lock")
    project.pypi.add(wheel("app", "2", requires=["lib"]), wheel("lib", "2"), wheel("tool", "2"))
    project.pypi.add(wheel("other"))
    project.run("lock", "--upgrade", "--target", "c")
    project.run("lock", "--upgrade-package", "tool", "--target", "b")
    drifted = project.lock_path.read_bytes()
    assert "lib differs (1 on `a` and `b`; 2 on `c`)" in project.run("lock").stderr
    assert project.lock_path.read_bytes() == drifted
    assert "differs" not in project.run("add", "other").stderr

    assert "differs" not in project.run("lock", "--align").stderr
    for target in "abc":
        assert project.versions(target) == {"app": "1", "lib": "1", "tool": "2", "other": "1.0"}


@pytest.mark.parametrize("option", ["--upgrade", "--check"])
def test_align_refuses_what_contradicts_it(project, option):
    manifest(project, a=X86)
    assert "hint:" in project.run("lock", "--align", option, expect=2).stderr
    assert not project.lock_path.exists()


def test_python_and_conda_packages_are_aligned_with_wheels(project):
    channel = project.conda_forge.clear()
    for subdir, newest in (("linux-64", 2), ("linux-aarch64", 1)):
        for version in range(1, newest + 1):
            channel.add(
                conda_python(f"3.1{version}.{version}", subdir=subdir),
                record("tool", str(version), subdir=subdir, depends=["zlib"]),
                record("zlib", str(version), subdir=subdir),
            )
    channel.add(record("lib", "1", subdir="linux-aarch64", depends=["python"]))
    project.pypi.add(*(wheel("lib", version, tag=ONLY_X86) for version in "12"))
    project.manifest(python=">=3.11", conda=["tool"], pypi=["lib"], targets={"a": ARM, "x": X86})
    told = project.run("lock").stderr
    expected = {"python": "3.11.1", "tool": "1", "zlib": "1", "lib": "1"}
    assert project.versions("a") == project.versions("x") == expected
    assert [project.packages(each)["lib"]["kind"] for each in "ax"] == ["conda", "wheel"]
    assert "`a` cannot have 2 (`conda-forge` lacks it for linux-aarch64)" in told
    assert "conda libraries that are held back to match other targets: zlib" in told


def test_targets_with_other_pythons_are_not_aligned(project):
    project.pypi.add(wheel("lib", "1"), wheel("lib", "2", requires_python=">=3.12"))
    manifest(project, "lib", a={**X86, "python": "3.11"}, b={**X86, "python": "3.12"})
    assert project.run("lock", "--json").json["differences"] == []
    assert versions(project, "lib") == {"a": "1", "b": "2"}


def test_an_old_driver_holds_torch_back_across_indexes(project, torch_sources):
    project.pypi.add(torch_wheel("2.7.1", PYTHON))
    for variant in ("cpu", "cu126", "cu128"):
        torch_sources.pytorch(variant).add(torch_wheel(f"2.7.1+{variant}", PYTHON))
    targets = {"cpu": X86, "new": {**X86, "cuda": "13.0"}, "old": {**X86, "cuda": "11.8"}}
    project.manifest(pypi=["torch"], targets=targets)
    (held,) = project.run("lock", "--json").json["held_back"]
    assert versions(project, "torch") == {
        "cpu": "2.7.1+cpu",
        "new": "2.7.1+cu128",
        "old": "2.7.1+cu118",
    }
    assert (held["name"], held["by"], held["targets"]) == ("torch", "old", ["cpu", "new"])
    assert "CUDA" in held["cause"]


def test_the_libraries_of_two_builds_do_not_hold_their_release_back(project):
    project.pypi.add(wheel("blas", "1"), wheel("blas", "2"), wheel("fire", "1", requires=["blas"]))
    for tag, build in ((ONLY_X86, "1"), (ONLY_ARM, "2")):
        project.pypi.add(wheel("fire", f"2+cu{build}", tag=tag, requires=[f"blas=={build}"]))
    manifest(project, "fire", arm=ARM, x86=X86)
    told = project.run("lock").stderr
    assert versions(project, "fire") == {"arm": "2+cu2", "x86": "2+cu1"}
    assert (
        "blas differs (1 on `x86`; 2 on `arm`), because the targets have different builds" in told
    )


def test_a_request_whose_marker_holds_on_one_target_is_its_own(project):
    project.pypi.add(wheel("lib", "1"), wheel("lib", "2"))
    manifest(project, "lib", "lib<2; platform_machine == 'aarch64'", arm=ARM, x86=X86)
    assert "because `arm` asks for `lib<2" in project.run("lock").stderr
    assert versions(project, "lib") == {"arm": "1", "x86": "2"}


def test_a_leader_that_has_to_move_too_ends_the_dispute(project):
    project.pypi.add(*(wheel("lib", version) for version in "123"))
    project.pypi.add(wheel("app", "1", requires=["lib", "lib<3; platform_machine == 'x86_64'"]))
    project.pypi.add(wheel("app", "2", requires=["lib"], tag=ONLY_X86))
    manifest(project, "app", arm={**ARM, "pypi": ["lib<2"]}, x86=X86)
    project.run("lock")
    assert project.versions("arm") == {"app": "1", "lib": "1"}
    assert project.versions("x86") == {"app": "1", "lib": "2"}


def test_a_package_that_is_built_anyway_follows_the_locked_release(project):
    project.pypi.add(source_package("ext", "1.0", requires=["lib"]), wheel("lib"))
    manifest(project, "ext", a=X86)
    project.run("lock")
    project.pypi.add(source_package("ext", "2.0"))
    manifest(project, "ext", a=X86, b=X86)
    project.run("lock", "--refresh")
    assert project.versions("b") == {"ext": "1.0", "lib": "1.0"}


def test_a_new_target_takes_the_locked_commit(project, tmp_path):
    def commits():
        return set(re.findall(r'commit = "(\w+)"', project.lock_path.read_text()))

    request = f"tool @ git+{write_project(tmp_path / 'repository', 'tool').as_uri()}@main"
    first = commit(tmp_path / "repository")
    manifest(project, request, a=X86)
    project.run("lock")
    commit(tmp_path / "repository", {"notes": "more"})
    manifest(project, request, a=X86, b=X86)
    project.run("lock", "--refresh")
    assert commits() == {first}

    told = project.run("lock", "--upgrade-package", "tool", "--target", "b").stderr
    assert "tool differs (commit " in told
    assert "`lockstep lock --upgrade-package tool`" in told
    project.run("lock", "--upgrade-package", "tool")
    assert len(commits() - {first}) == len(commits()) == 1


def test_a_failure_that_only_aligning_meets_says_so(project, tmp_path):
    absent = (tmp_path / "dep-1-py3-none-any.whl").as_uri()
    project.pypi.add(wheel("lib", "1", tag=ONLY_ARM), wheel("lib", "2", tag=ONLY_X86))
    project.pypi.add(wheel("lib", "1", tag=ONLY_X86, requires=[f"dep @ {absent}"]))
    manifest(project, "lib", arm=ARM, x86=X86)
    told = project.run("lock", expect=2).stderr
    assert "cannot bring target `x86` to the other targets' versions" in told
    assert "write `align = false` under `[targets.x86]`" in told
    manifest(project, "lib", arm=ARM, x86={**X86, "align": False})
    project.run("lock")


def test_a_kept_target_leaves_as_soon_as_the_manifest_says_so(project):
    project.pypi.add(wheel("lib", "1"))
    manifest(project, "lib", a=X86)
    project.run("lock")
    project.pypi.add(wheel("lib", "2"))
    manifest(project, "lib", a={**X86, "align": False}, b=X86)
    project.run("lock", "--refresh", "--target", "b")
    assert project.versions("b") == {"lib": "2"}


def test_a_cause_is_of_the_build_for_the_targets_python(project):
    project.conda_forge.add(
        record("plots", "1", depends=["python"]),
        record(
            "plots", "2", build="py311_0", depends=["python 3.11.*"], timestamp=1_700_000_002_000
        ),
        record(
            "plots",
            "2",
            build="py3_0",
            depends=["python", "__glibc >=2.28"],
            timestamp=1_700_000_001_000,
        ),
    )
    targets = {"old": {"glibc": "2.17"}, "new": {"glibc": "2.28"}}
    project.manifest(conda=["plots"], targets=targets)
    assert "it needs `__glibc >=2.28`" in project.run("lock").stderr
