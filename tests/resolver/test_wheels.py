"""Which wheels are locked."""

import pytest

from tests.support import conda_python, faults, record, sdist, wheel

LINUX = "py3-none-manylinux_2_28_x86_64"
ARM = "py3-none-manylinux_2_28_aarch64"
X86 = {"platform": "linux-64"}


def manifest(project, *requirements, **settings):
    settings.setdefault("targets", {"cpu": X86})
    project.manifest(pypi=list(requirements), interpreter="system", **settings)


def lock(project, *requirements, **settings):
    manifest(project, *requirements, **settings)
    project.lock_path.unlink(missing_ok=True)
    project.run("lock")
    return project.versions("cpu")


def refusal(project, *requirements, expect=1, **settings):
    manifest(project, *requirements, **settings)
    project.lock_path.unlink(missing_ok=True)
    return project.run("lock", expect=expect).stderr


def with_accel(project, **switches):
    accel = project.index("accel", **switches)
    return accel, {"sources": {"accel": accel.url}, "indexes": ["accel", "pypi"]}


def test_fault_01_a_plain_pin_takes_a_local_version(project):
    project.pypi.add(
        wheel("flame", "2.0+cpu"),
        wheel("flamevis", "1.0+cpu", requires=["flame==2.0"]),
        wheel("flamevis", "0.1", requires=["flame"]),
    )
    expected = {"flame": "2.0+cpu", "flamevis": "1.0+cpu"}
    assert lock(project, "flame", "flamevis") == expected
    assert lock(project, "flamevis==1.0") == expected
    assert "flame 2.0+cpu" in refusal(project, "flame==2.0+cu1")


@pytest.mark.parametrize("order", [1, -1])
def test_fault_02_each_target_reads_its_own_wheel(project, order):
    flames = [
        wheel("flame", "2.0", tag=LINUX, requires=["gpulib"]),
        wheel("flame", "2.0", tag="py3-none-macosx_11_0_arm64"),
    ]
    project.pypi.add(*flames[::order], wheel("gpulib", tag=LINUX))
    assert "gpulib" in lock(
        project, "flame", targets={"cpu": X86, "mac": {"platform": "osx-arm64"}}
    )
    assert project.versions("mac") == {"flame": "2.0"}


def test_fault_06_a_stale_copy_that_hides_the_main_one_is_named(project):
    accel, settings = with_accel(project)
    accel.add(wheel("flame"), wheel("helper", "1.0"))
    project.pypi.add(wheel("helper", "1.0"), wheel("helper", "2.0"))

    message = refusal(project, "flame", "helper>=2", **settings)

    assert "`pypi` has helper 2.0, but `accel` hides it" in message
    assert 'helper = "pypi"' in message
    for remedy in ({"package_index": {"helper": "pypi"}}, {"index_strategy": "merged"}):
        assert lock(project, "flame", "helper>=2", **settings, **remedy)["helper"] == "2.0"
        sources = {name: one["source"] for name, one in project.packages("cpu").items()}
        assert sources == {"flame": "accel", "helper": "pypi"}


def test_a_name_on_the_first_index_is_not_sent_to_the_second(project):
    accel, settings = with_accel(project)
    accel.add(wheel("secret"))
    assert lock(project, "secret", **settings) == {"secret": "1.0"}
    assert not project.server.requested("/pypi/*")


def test_fault_07_the_version_must_have_a_file_for_the_target(project):
    project.pypi.add(
        wheel("flame", "2.0", tag=ARM),
        wheel("flame", "1.9", tag=LINUX),
        wheel("flame", "1.8", tag="py3-none-manylinux2014_x86_64"),
    )
    old = {"cpu": {**X86, "glibc": "2.17"}}
    assert lock(project, "flame", targets=old) == {"flame": "1.8"}
    message = refusal(project, "flame==2.0", targets=old)
    assert "no wheel for linux-64 with glibc 2.17" in message
    assert "manylinux_2_28_aarch64" in message


def test_fault_08_spellings_of_a_project_are_one_and_of_a_conda_name_two(project):
    project.pypi.add(
        wheel("flame", requires=["type-extras", "Type.Extras>=1"]),
        wheel("type_extras", metadata={"Name": "Type_Extras"}),
    )
    assert lock(project, "flame", "TYPE_extras") == {"flame": "1.0", "type-extras": "1.0"}

    project.conda_forge.add(record("a-b", "1"), record("a_b", "2"))
    project.manifest(conda=["a-b", "a_b"], python=None)
    project.run("lock")
    assert project.versions() == {"a-b": "1", "a_b": "2"}


def test_fault_09_only_the_local_part_may_differ_from_the_metadata(project):
    project.pypi.add(
        wheel("fastattn", "1.0+cu1abiTRUE", metadata={"Version": "1.0"}),
        wheel("fastattn", "2.0", metadata={"Version": "1.5"}),
    )
    manifest(project, "fastattn")
    assert "skipped `fastattn-2.0-py3-none-any.whl`" in project.run("lock").stderr
    assert project.packages("cpu")["fastattn"]["file"] == "fastattn-1.0+cu1abiTRUE-py3-none-any.whl"
    assert "its metadata says `fastattn 1.5`" in refusal(project, "fastattn==2.0")


def test_fault_10_a_prerelease_does_not_open_the_door_for_others(project):
    project.pypi.add(
        wheel("flame", "3.0.dev1", requires=["bignum>=1"]),
        wheel("bignum", "1.3"),
        wheel("bignum", "1.4a0"),
    )
    assert lock(project, "flame==3.0.dev1")["bignum"] == "1.3"
    assert lock(project, "flame==3.0.dev1", prerelease="allow")["bignum"] == "1.4a0"
    assert lock(project, "bignum>1.3")["bignum"] == "1.4a0"
    assert "a pre-release" in refusal(project, "bignum>1.3", prerelease="explicit")
    assert "a pre-release" in refusal(project, "flame==3.0.dev1", prerelease="disallow")


def test_fault_11_a_yanked_file_is_taken_only_when_pinned(project):
    newer = wheel("helper", "1.1")
    project.pypi.add(wheel("helper", "1.0"), newer, wheel("other"))
    assert lock(project, "helper") == {"helper": "1.1"}
    project.pypi.add(newer, yanked="eats data")
    project.pypi.add(wheel("helper", "1.0", build="2"), yanked=True)

    project.run("sync", "--target", "cpu")
    manifest(project, "helper", "other")
    assert "eats data" in project.run("lock").stderr
    assert project.versions("cpu")["helper"] == "1.1"

    assert lock(project, "helper") == {"helper": "1.0"}
    assert project.packages("cpu")["helper"]["file"] == "helper-1.0-py3-none-any.whl"
    manifest(project, "helper==1.1")
    assert "yanked by its publisher: eats data" in project.run("lock").stderr


def test_fault_12_a_cut_off_needs_dates_or_an_exemption(project):
    accel, settings = with_accel(project, dates=False)
    accel.add(wheel("flame", requires=["helper"]))
    project.pypi.add(wheel("helper", "1.0"), uploaded="2025-01-01T00:00:00Z")
    project.pypi.add(wheel("helper", "2.0"), uploaded="2026-01-01T00:00:00Z")
    settings["exclude_newer"] = "2025-06-01"

    message = refusal(project, "flame", expect=2, **settings)

    assert "`accel` gives no upload dates" in message
    assert 'exclude-newer-exempt = ["accel"]' in message
    assert lock(project, "flame", exclude_newer_exempt=["accel"], **settings)["helper"] == "1.0"


def test_the_best_tag_wins_and_then_the_highest_build(project):
    exact = "cp312-cp312-manylinux_2_17_x86_64"
    project.pypi.add(
        wheel("flame", build="9"),
        wheel("flame", tag=exact, build="10"),
        wheel("flame", tag=exact, build="3"),
        wheel("flame", tag=exact),
    )
    lock(project, "flame", python="3.12")
    assert project.packages("cpu")["flame"]["file"] == f"flame-1.0-10-{exact}.whl"


def test_constraints_narrow_and_overrides_replace(project):
    project.pypi.add(
        wheel("app", requires=["lib<3"]), *(wheel("lib", v) for v in "123"), wheel("unused")
    )
    assert lock(project, "app", constraints=["lib<2", "unused"]) == {"app": "1.0", "lib": "1"}
    assert lock(project, "app", overrides=["lib>=3"])["lib"] == "3"
    assert "ruled out by the constraint `lib>=3`" in refusal(project, "app", constraints=["lib>=3"])


def test_a_dependency_may_name_its_file_by_url(project):
    vendor = project.index("vendor")
    flame = wheel("flame", "2.0+cpu")
    vendor.add(flame)
    project.pypi.add(
        wheel("pop", requires=[f"flame @ {vendor.file_url(flame)}"]), wheel("flame", "3.0")
    )
    for requests in (["pop"], ["pop", "flame"], ["pop", "flame==2.0"]):
        assert lock(project, *requests)["flame"] == "2.0+cpu"
    assert lock(project, "flame")["flame"] == "3.0"


def test_a_failure_on_a_release_that_is_not_chosen_does_not_matter(project):
    project.pypi.add(
        wheel("app", "3", requires=["absent"]),
        wheel("app", "2"),
        wheel("app", "1", requires=["private"]),
    )
    project.server.fault("/pypi/simple/private/", faults.status(401))
    assert lock(project, "app") == {"app": "2"}
    assert "401" in refusal(project, "app==1", expect=2)


def test_the_patch_version_of_python_is_part_of_the_solve(project):
    project.conda_forge.add(record("python", "3.11.2"), record("python", "3.11.9"))
    project.pypi.add(
        wheel(
            "app",
            requires=[
                "absent; python_full_version >= '3.11.5'",
                "shim; python_full_version < '3.11.5'",
            ],
        ),
        wheel("shim"),
        wheel("picky", requires_python="<3.11.5"),
    )
    for request, expected in (("app", {"app": "1.0", "shim": "1.0"}), ("picky", {"picky": "1.0"})):
        project.manifest(python="3.11", pypi=[request])
        project.run("lock", "--upgrade")
        assert project.versions() == {"python": "3.11.2", **expected}


def test_a_range_of_pythons_falls_back_to_one_that_has_wheels(project):
    project.conda_forge.add(conda_python(), record("python", "3.11.9"), record("python", "3.10.4"))
    project.pypi.add(wheel("flame", tag="cp311-none-any"), sdist("flame"))
    project.manifest(python=">=3.10", pypi=["flame"])
    project.run("lock")
    assert project.versions() == {"flame": "1.0", "python": "3.11.9"}
