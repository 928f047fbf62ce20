"""What a failed solve says."""

import pytest

from tests.support import faults, record, sdist, wheel


def refusal(project, **settings):
    project.manifest(**settings)
    return project.run("lock", expect=1).stderr


def test_a_conflict_names_the_packages_and_ranges_and_nothing_else(project):
    project.pypi.add(
        *(wheel("app", f"1.{n}", requires=["lib<2", "noise"]) for n in range(6)),
        wheel("tool", requires=["glue"]),
        wheel("glue", requires=["lib>=2"]),
        *(wheel(name, version) for name in ("lib", "noise") for version in "12"),
    )
    assert refusal(project, pypi=["app", "noise", "tool"]) == (
        "error: no set of packages fits target `cpu`\n"
        "  cause: you asked for `app` and `tool`\n"
        "  cause: app 1.0 to 1.5 need `lib<2`\n"
        "  cause: tool 1.0 needs `glue`\n"
        "  cause: glue 1.0 needs `lib>=2`\n"
        "  cause: only one version of `lib` can be installed\n"
        "  hint: in lockstep.toml, remove `app`, or remove `tool`\n"
    )


def test_releases_in_lock_step_make_one_line(project):
    for n in range(1, 41):
        project.pypi.add(
            wheel("client", str(n), requires=[f"core=={n}"]),
            wheel("core", str(n), requires=["web>=2"]),
        )
    project.pypi.add(wheel("web", "1"), wheel("web", "2"))

    message = refusal(project, pypi=["client", "web<2"])

    assert "client 1 to 40 need a matching `core`, from `core==1` to `core==40`" in message
    assert "core 1 to 40 need `web>=2`" in message
    assert message.count("\n") == 6


def test_a_python_conflict_is_not_blamed_on_cuda(project):
    project.conda_forge.add(
        record("python", "3.9.1"),
        record("flame", "2", build="cuda_1", build_number=1, depends=["__cuda", "python 3.9.*"]),
        record("flame", "2", build="cpu_0", depends=["python 3.9.*"]),
    )
    message = refusal(project, conda=["flame"])
    assert "flame 2 needs `python 3.9.*`" in message
    assert "cuda" not in message


@pytest.mark.parametrize(
    ("request_", "hint"),
    [
        ({"pypi": ["pytorch"]}, "did you mean `torch`?"),
        ({"pypi": ["pytorch"], "interpreter": "system"}, "did you mean `torch`?"),
        ({"conda": ["torch"]}, "did you mean `pytorch`?"),
        ({"pypi": ["nmupy"]}, "did you mean `numpy`?"),
        ({"conda": ["ffmepg"]}, "did you mean `ffmpeg`?"),
        ({"pypi": ["ffmpeg"]}, "`lockstep add --conda ffmpeg`"),
        ({"pypi": ["os"]}, "`os` comes with Python"),
        ({"pypi": ["cv2"]}, "did you mean `opencv-python`?"),
    ],
)
def test_an_unknown_name_suggests_the_near_one(project, request_, hint):
    project.conda_forge.add(record("pytorch", "2.10.0", depends=["python"]), record("ffmpeg"))
    assert hint in refusal(project, **request_)


@pytest.mark.parametrize("command", ["init", "add"])
def test_a_version_after_a_space_is_not_taken_for_a_package(project, command):
    if command == "add":
        project.manifest()
    assert "write `numpy==2.5.5`" in project.run(command, "numpy", "2.5.5", expect=2).stderr


def test_a_placeholder_under_the_conda_name_still_points_to_the_wheel(project):
    project.pypi.add(sdist("pytorch", "1.0.2"))
    project.manifest(pypi=["pytorch"])
    assert "did you mean `torch`?" in project.run("lock", expect=1).stderr


def test_a_missing_python_is_named(project):
    project.pypi.add(wheel("app"))
    assert "no version on `conda-forge` matches `python 3.4.*`" in refusal(
        project, python="3.4", pypi=["app"]
    )
    assert 'set `interpreter = "system"`' in refusal(project, channels=[], pypi=["app"])


def test_an_override_is_not_blamed_on_the_package(project):
    project.pypi.add(wheel("app", requires=["lib"]), wheel("lib"))
    project.manifest(pypi=["app"], overrides=["lib>2"])
    assert "needs `lib>2`, as `overrides` has it" in project.run("lock", expect=1).stderr


def test_a_bystander_is_left_out_of_a_conflict(project):
    for n in range(1, 40):
        project.conda_forge.add(record("lib", str(n), depends=[f"python 2.{n}.*"]))
    project.conda_forge.add(record("lib", "40"), record("app", depends=["lib >=35"]))
    project.manifest(conda=["app", "lib <40"])
    assert "`app`" not in project.run("lock", expect=1).stderr


def test_a_misspelt_torch_gets_no_list_of_versions(project):
    project.pypi.add(wheel("torch", "2.10.0"))
    project.manifest(pypi=["pytorch"])
    said = project.run("lock", expect=1).stderr
    assert "did you mean `torch`?" in said
    assert "2.10.0" not in said


def test_a_quarrel_over_a_dependency_of_torch_lists_no_torch_versions(project):
    project.pypi.add(
        wheel("torch", "2.10.0", requires=["lib>=2"]), wheel("lib", "1"), wheel("lib", "2")
    )
    message = refusal(project, pypi=["torch", "lib<2"], torch_backend="pypi")
    assert "only one version of `lib` can be installed" in message
    assert message.count("cause:") == 4  # the request, the need, the clash and the backend


def test_a_long_conflict_is_told_by_its_main_clashes(project):
    """Each release of `old` is at odds with `new` over another library."""
    libraries = [f"lib{n}" for n in range(1, 16)]
    for n, name in enumerate(libraries, 1):
        project.conda_forge.add(record("old", str(n), depends=[f"{name} <2"]))
        project.conda_forge.add(record(name, "1"), record(name, "2"))
    project.conda_forge.add(
        record("old", "20"),
        record("new", depends=[f"{name} >=2" for name in libraries]),
        record("bystander", depends=["lib1"]),
    )

    message = refusal(project, conda=["bystander", "new", "old <20"])

    assert "you asked for `new` and `old <20`\n" in message
    assert "the other choices fail because of `lib" in message
    assert "change `old <20` to `old ==20`, or remove `new`" in message
    assert message.count("\n") <= 12
    project.manifest(conda=["bystander", "new", "old ==20"])
    project.run("lock")


def test_a_fact_is_not_advised_if_the_conflict_would_stay(project):
    project.conda_forge.add(
        record("app", "1", depends=["lib <2"]),
        record("app", "2", depends=["__glibc >=2.99", "glue"]),
        record("glue", depends=["lib <2"]),
        record("lib", "1"),
        record("lib", "2"),
    )
    hint = refusal(project, conda=["app", "lib >=2"]).partition("hint:")[2]
    assert hint == " in lockstep.toml, change `lib >=2` to `lib ==1`, or remove `app`\n"


def test_only_a_change_that_settles_every_conflict_is_advised(project):
    project.pypi.add(*(wheel(name, version) for name in ("a", "b") for version in "12"))
    message = refusal(project, pypi=["a>2", "b>2"])
    assert "change `a>2` to `a==2` and change `b>2` to `b==2`, since no one" in message


@pytest.mark.parametrize("wheels", [[], ["tool"]])
def test_another_python_is_advised_if_it_fits(project, wheels):
    project.conda_forge.add(record("python", "3.9.1"), record("app", depends=["python 3.9.*"]))
    project.pypi.add(wheel("tool"))
    assert 'set `python = "3.9"`' in refusal(project, conda=["app"], pypi=wheels)
    project.manifest(python="3.9", conda=["app"], pypi=wheels)
    project.run("lock")


def test_a_request_that_only_rules_out_the_older_python_is_named(project):
    project.conda_forge.add(
        record("python", "3.9.1"),
        record("old", depends=["python <3.10"]),
        record("new", depends=["python >=3.10"]),
    )
    project.pypi.add(wheel("tool"))
    message = refusal(project, python="", conda=["new", "old"], pypi=["tool"])
    assert "you asked for `new` and `old`\n" in message
    assert "nothing fits with Python 3.9 either" in message


def test_a_source_that_fails_only_in_a_trial_does_not_hide_the_conflict(project):
    project.pypi.add(wheel("app", "1", requires=["lib"]), wheel("lib"))
    project.server.fault("*/lib/*", faults.status(500))
    assert "matches `app>1`" in refusal(project, pypi=["app>1"])
