"""Which conda packages are locked, alone and beside wheels."""

import pytest

from tests.support import record, wheel


def module(name, version, *depends, **fields):
    return record(name, version, depends=["python", *depends], **fields)


def lock(project, expect=0, **settings):
    project.manifest(**settings)
    project.lock_path.unlink(missing_ok=True)
    return project.run("lock", expect=expect).stderr


def locked(project, target="cpu"):
    return {
        name: f"{one['kind']} {one['version']}"
        for name, one in project.packages(target).items()
        if name != "python"
    }


def test_fault_15_cuda_comes_from_the_target_and_not_the_host(project):
    project.conda_forge.add(
        record("flame", "2.0", build="cuda_200", build_number=200, depends=["__cuda >=12"]),
        record("flame", "2.0", build="cpu_0"),
    )
    lock(project, conda=["flame"], targets={"cpu": {}, "gpu": {"cuda": "12.4"}})
    assert project.packages("gpu")["flame"]["file"] == "flame-2.0-cuda_200.conda"
    assert project.packages("cpu")["flame"]["file"] == "flame-2.0-cpu_0.conda"
    assert "the target has no `cuda`" in lock(project, expect=1, conda=["flame=*=cuda*"])


@pytest.mark.parametrize("stub", [{"track_features": "external"}, {"depends": ["marker"]}])
def test_fault_16_a_tracked_feature_makes_a_build_the_last_resort(project, stub):
    project.conda_forge.add(
        record("stack", depends=["app"]),
        record("app", depends=["mpi"]),
        record("mpi", "4.0", build="real_1", build_number=1),
        record("mpi", "4.0", build="external_9", build_number=9, **stub),
        record("marker", track_features="external"),
    )
    lock(project, conda=["stack"])
    assert project.packages()["mpi"]["file"] == "mpi-4.0-real_1.conda"
    lock(project, conda=["stack", "mpi=*=external*"])
    assert project.packages()["mpi"]["file"] == "mpi-4.0-external_9.conda"


def test_fault_17_channel_priority_is_strict_unless_a_channel_is_named(project):
    project.channel("a").add(record("codec", "1"))
    project.channel("b").add(record("codec", "2"))

    message = lock(project, expect=1, python=None, channels=["a", "b"], conda=["codec>=2"])

    assert "`b` has codec 2, but `a` hides it: by strict channel priority" in message
    lock(project, python=None, channels=["a", "b"], conda=["b::codec"])
    assert (project.versions()["codec"], project.packages()["codec"]["source"]) == ("2", "b")


def test_fault_18_a_conda_package_of_another_name_meets_a_wheel_requirement(project):
    project.conda_forge.add(module("pyflame", "2.0"))
    project.pypi.add(
        wheel("addon", "1", requires=["flame>=2"]),
        wheel("addon", "2", requires=["flame>=3"]),
        wheel("flame", "3.0", requires=["gpulib"]),
        wheel("gpulib"),
    )
    settings = {"conda": ["pyflame"], "conda_names": {"pyflame": "flame"}}
    lock(project, pypi=["addon"], **settings)
    assert locked(project) == {"addon": "wheel 1", "pyflame": "conda 2.0"}
    assert "conda's `pyflame` is the project `flame`" in lock(
        project, expect=1, pypi=["addon>=2"], **settings
    )


def test_a_wheel_moves_a_conda_dependency_rather_than_add_a_second_copy(project):
    project.conda_forge.add(
        module("pytorch", "2.10.0", "filelock"),
        module("filelock", "3.9"),
        module("filelock", "4.1"),
    )
    project.pypi.add(
        wheel("app", requires=["filelock<4", "torch"]),
        wheel("filelock", "3.20"),
        wheel("torch", "2.12.0"),
    )
    lock(project, conda=["pytorch"], pypi=["app"])
    assert locked(project) == {
        "app": "wheel 1.0",
        "filelock": "conda 3.9",
        "pytorch": "conda 2.10.0",
    }


def test_the_newest_version_of_the_index_comes_as_a_wheel_or_else_from_conda(project):
    project.conda_forge.add(module("geo", "2"), module("geo", "3"))
    project.pypi.add(wheel("geo", "1"), wheel("geo", "2", tag="py3-none-win_amd64"))

    assert "geo 2 comes from `conda-forge`, because no wheel of that version fits" in lock(
        project, pypi=["geo"]
    )
    assert locked(project) == {"geo": "conda 2"}
    lock(project, pypi=["geo!=2"])
    assert locked(project) == {"geo": "wheel 1"}
    assert "no index has that version" in lock(project, pypi=["geo>2"])
    lock(project, pypi=["geo"], package_index={"geo": "pypi"})
    assert locked(project) == {"geo": "wheel 1"}

    project.pypi.add(wheel("geo", "2"))
    lock(project, pypi=["geo"])
    assert locked(project) == {"geo": "wheel 2"}


def test_the_extras_of_a_conda_package_come_from_its_wheel(project):
    project.conda_forge.add(module("store", "1.0"))
    project.pypi.add(
        wheel("app", requires=["store[http]"]),
        wheel("store", "1.0", requires=["vendored"], extras={"http": ["client"]}),
        wheel("client"),
    )
    lock(project, conda=["store"], pypi=["app"])
    assert locked(project) == {"app": "wheel 1.0", "client": "wheel 1.0", "store": "conda 1.0"}


def test_two_conda_names_of_one_project_may_coexist(project):
    project.conda_forge.add(module("type-extras", "4", "type_extras 4"), module("type_extras", "4"))
    project.pypi.add(wheel("app", requires=["type-extras"]), wheel("type-extras", "5"))
    lock(project, conda=["type_extras"], pypi=["app"])
    assert locked(project) == {"app": "wheel 1.0", "type_extras": "conda 4"}
    lock(project, conda=["type-extras"], pypi=["app"])
    assert sorted(locked(project)) == ["app", "type-extras", "type_extras"]


def test_constrains_limits_a_package_without_bringing_it_in(project):
    project.conda_forge.add(
        record("app", constrains=["lib <2"]), record("lib", "1"), record("lib", "2")
    )
    lock(project, conda=["app"])
    assert locked(project) == {"app": "conda 1.0"}
    lock(project, conda=["app", "lib"])
    assert locked(project)["lib"] == "conda 1"
    assert "app 1.0 allows only `lib <2`" in lock(project, expect=1, conda=["app", "lib>=2"])


def test_a_version_that_only_conda_has_ranks_below_a_prerelease_of_the_index(project):
    project.conda_forge.add(module("geo", "1"))
    project.pypi.add(wheel("geo", "2rc1"))
    lock(project, pypi=["geo"])
    assert locked(project) == {"geo": "wheel 2rc1"}
    lock(project, pypi=["geo"], prerelease="disallow")
    assert locked(project) == {"geo": "conda 1"}


def test_a_requirement_binds_every_conda_package_of_its_project(project):
    project.conda_forge.add(
        module("type-extras", "3"), module("type_extras", "3"), module("type_extras", "4")
    )
    for version, bound in (("1", ""), ("2", "<4"), ("3", ">=4")):
        project.pypi.add(wheel("app", version, requires=[f"type-extras{bound}"]))
    both = ["type-extras", "type_extras"]

    said = lock(project, conda=["type-extras", "type_extras 4"], pypi=["app==1"])
    assert "type-extras 3 and type_extras 4 are both the project `type-extras`" in said
    assert "both the project" not in lock(project, conda=both, pypi=["app==2"])
    assert [locked(project)[name] for name in both] == ["conda 3", "conda 3"]
    lock(project, expect=1, conda=both, pypi=["app==3"])


def test_a_faulty_url_in_a_release_that_is_not_chosen_does_no_harm(project):
    project.pypi.add(
        wheel("app", "3", requires=["lib>5"]),
        wheel("app", "2", requires=["lib"]),
        wheel("app", "1", requires=[f"lib @ {project.dead_url}/other-1-py3-none-any.whl"]),
        wheel("lib"),
    )
    lock(project, pypi=["app"])
    assert locked(project) == {"app": "wheel 2", "lib": "wheel 1.0"}


def test_a_locked_fall_back_stays_until_conda_is_given_up_or_it_is_upgraded(project):
    project.conda_forge.add(module("geo", "2"), record("tool"))
    project.pypi.add(wheel("new"))
    lock(project, conda=["tool"], pypi=["geo"])
    project.pypi.add(wheel("geo", "2"))

    project.manifest(conda=["tool"], pypi=["geo", "new"])
    assert "because it was locked that way" in project.run("lock").stderr
    assert locked(project)["geo"] == "conda 2"
    kept = project.lock_path.read_bytes()
    project.run("lock", "--upgrade-package", "geo")
    assert locked(project)["geo"] == "wheel 2"
    project.lock_path.write_bytes(kept)
    project.run("remove", "tool")
    assert locked(project)["geo"] == "wheel 2"
