"""Each factor of `diff`, from the records alone and by experiment."""

import shutil

import pytest

from tests.support import record, wheel

TAG = "cp312-cp312-manylinux_2_28_x86_64"
JANUARY, MARCH = "2026-01-21T10:00:00Z", "2026-03-11T10:00:00Z"


def lock_two(project, old, new, **shared):
    base = {"platform": "linux-64"}
    shared = {"python": "3.12", "interpreter": "system", "pypi": ["app"], **shared}
    project.manifest(align=False, targets={"old": base | old, "new": base | new}, **shared)
    project.run("lock")


def diff(project, *sides, offline=False):
    if offline:
        shutil.rmtree(project.cache, ignore_errors=True)
    sides = sides or (":old", ":new")
    result = project.run("diff", *sides, "--json", *["--offline"] * offline, expect=1)
    return {change["name"]: change for change in result.json["changes"]}


def factors(change):
    return [cause["factor"] for cause in change["causes"]]


def detail(change):
    return " ".join(cause["detail"] for cause in change["causes"])


def lock_and_keep(project, **settings):
    project.manifest(**{"interpreter": "system", "pypi": ["app"], **settings})
    project.run("lock")
    shutil.copy(project.lock_path, project.root / "old.lock")


def test_request(project):
    project.pypi.add(
        wheel("app", "1"), wheel("app", "2"), wheel("tool", requires=["lib"]), wheel("lib")
    )
    lock_two(project, {"pypi": ["app<2"]}, {"pypi": ["tool"]})
    changes = diff(project, offline=True)
    assert {name: (c["change"], factors(c), c["follows"]) for name, c in changes.items()} == {
        "app": ("version", ["request"], None),
        "tool": ("added", ["request"], None),
        "lib": ("added", ["dependency"], "tool"),
    }
    assert detail(changes["app"]) == "2 is ruled out by `app<2`, which `old` asks for"
    assert changes["lib"]["old"] is None
    assert changes["lib"]["new"] == project.packages("new")["lib"]
    assert changes["lib"]["size_change"] == len(wheel("lib").data)


def test_an_extra_is_traced_to_the_request(project):
    project.pypi.add(wheel("app", extras={"fast": ["lib"]}), wheel("lib"))
    lock_two(project, {}, {"pypi": ["app[fast]"]})
    assert detail(diff(project, offline=True)["lib"]) == "only `new` asks for `app[fast]`"


def test_python_from_requires_python(project):
    project.pypi.add(wheel("app", "1"), wheel("app", "2", requires_python=">=3.12"))
    lock_two(project, {"python": "3.11"}, {})
    change = diff(project, offline=True)["app"]
    assert change["causes"] == [
        {"factor": "python", "detail": "2 needs Python >=3.12 and `old` has 3.11.0"}
    ]


def test_a_missing_wheel_takes_an_experiment(project):
    project.pypi.add(wheel("app", "1"), wheel("app", "2", tag=TAG))
    lock_two(project, {"python": "3.11", "glibc": "2.31"}, {})
    change = diff(project)["app"]
    assert factors(change) == ["python"]
    assert "2 is not built for Python 3.11" in detail(change)
    undecided = diff(project, offline=True)["app"]
    assert factors(undecided) == ["unknown"]
    assert "solving again" in detail(undecided)


def test_platform_gathers_fifteen_wheels_in_one_finding(project):
    names = [f"nvidia-{letter}" for letter in "abcdefghijklmno"]
    needs = [f"{name}; platform_machine == 'x86_64'" for name in names]
    project.pypi.add(wheel("app", requires=needs), *map(wheel, names))
    lock_two(project, {}, {"platform": "linux-aarch64"})
    changes = diff(project, offline=True)
    assert {(c["change"], *factors(c)) for c in changes.values()} == {("removed", "platform")}
    text = project.run("diff", ":old", ":new", expect=1).stdout
    assert text.count("required by app only where") == 1
    assert "- 15 packages: nvidia-a, nvidia-b" in text


def test_glibc(project):
    project.pypi.add(wheel("app", "2.6.0"), wheel("app", "2.10.0", tag=TAG))
    lock_two(project, {"glibc": "2.17"}, {})
    change = diff(project, offline=True)["app"]
    assert change["causes"] == [
        {"factor": "glibc", "detail": "2.10.0 needs glibc 2.28 and `old` has 2.17"}
    ]


def test_an_experiment_clears_glibc_when_the_release_has_an_older_wheel(project):
    project.pypi.add(wheel("app", "1"))
    lock_and_keep(
        project, targets={"cpu": {"platform": "linux-64", "glibc": "2.17"}}, python="3.12"
    )
    older = wheel("app", "2", tag=TAG.replace("2_28", "2_17"))
    project.pypi.add(wheel("app", "2", tag=TAG), older, uploaded=MARCH)
    project.manifest(
        interpreter="system", pypi=["app"], python="3.12", targets={"cpu": {"platform": "linux-64"}}
    )
    project.run("lock", "--upgrade")
    assert factors(diff(project, "old.lock")["app"]) == ["date"]


def test_an_experiment_clears_glibc_beside_a_certain_cause(project):
    older = wheel("app", "2", tag=TAG.replace("2_28", "2_17"))
    project.pypi.add(wheel("app", "1"), wheel("app", "2", tag=TAG), older)
    lock_two(project, {"glibc": "2.17", "pypi": ["app<2"]}, {})
    assert factors(diff(project)["app"]) == ["request"]


def test_a_python_setting_that_allows_both_releases_is_no_cause(project):
    project.conda_forge.add(
        record("python", "3.11.1", subdir="linux-64"),
        record("python", "3.11.9", subdir="linux-64", depends=["__glibc >=2.28"]),
    )
    project.pypi.add(wheel("app"))
    old = {"python": "3.11", "glibc": "2.17"}
    lock_two(project, old, {"python": ">=3.11,<3.12"}, interpreter=None)
    assert factors(diff(project)["python"]) == ["glibc"]


def test_two_factors_together(project):
    project.pypi.add(wheel("app", "1"), wheel("app", "2", requires=["lib"]), wheel("lib", tag=TAG))
    lock_two(project, {"python": "3.11", "glibc": "2.17", "pypi": ["app>=1"]}, {})
    changes = diff(project)
    assert factors(changes["app"]) == ["python", "glibc"]
    assert changes["lib"]["follows"] == "app"


@pytest.mark.parametrize(
    ("old", "new", "factor"),
    [
        ({}, {"cuda": "12.8", "gpu": ["8.0"]}, "cuda"),
        ({"cuda": "12.8", "gpu": ["6.0"]}, {"cuda": "12.8", "gpu": ["8.0"]}, "gpu"),
    ],
)
def test_the_torch_backend(project, old, new, factor):
    project.pypi.add(
        wheel("torch", "2.10.0", tag=TAG, requires=["nvidia-cublas"]), wheel("nvidia-cublas")
    )
    for variant in ("cpu", "cu126"):
        project.index(f"pytorch-{variant}").add(wheel("torch", f"2.10.0+{variant}", tag=TAG))
    lock_two(project, old, new, pypi=["torch==2.10.0"])
    changes = diff(project, offline=True)
    assert factors(changes["torch"]) == [factor]
    assert changes["nvidia-cublas"]["follows"] == "torch"


def test_cuda_from_a_conda_build(project):
    project.conda_forge.add(
        record("solver", build="cpu_0", subdir="linux-64"),
        record(
            "solver", build="cuda_1", build_number=1, subdir="linux-64", depends=["__cuda >=12"]
        ),
    )
    lock_two(
        project, {}, {"cuda": "12.8"}, python=None, interpreter=None, pypi=None, conda=["solver"]
    )
    change = diff(project, offline=True)["solver"]
    assert (change["change"], factors(change)) == ("file", ["cuda"])
    assert "needs `__cuda >=12` and `old` has none" in detail(change)


def test_one_conda_file_name_in_two_subdirs(project):
    project.conda_forge.add(
        record("mutex", subdir="linux-64"),
        record("mutex", subdir="linux-aarch64", depends=["__glibc >=2.17"]),
    )
    arm = {"platform": "linux-aarch64"}
    lock_two(project, {}, arm, python=None, interpreter=None, pypi=None, conda=["mutex"])
    change = diff(project, offline=True)["mutex"]
    assert change["old"]["file"] == change["new"]["file"]
    assert (change["change"], factors(change)) == ("file", ["platform"])


def test_a_request_whose_marker_is_false_on_the_other_side(project):
    project.pypi.add(wheel("app"), wheel("tomli", "2"))
    old = {"python": "3.10", "pypi": ["tomli>=1; python_version < '3.11'"]}
    lock_two(project, old, {"pypi": ["tomli>=2; python_version < '3.11'"]})
    assert factors(diff(project, offline=True)["tomli"]) == ["python"]
    (project.root / "frozen.txt").write_text("app==1.0\n")
    assert factors(diff(project, ":old", "frozen.txt")["tomli"]) == ["unknown"]


def test_source(project):
    project.pypi.add(wheel("app"))
    lab = project.index("lab").add(wheel("app"))
    lock_two(project, {}, {"indexes": ["lab", "pypi"]}, sources={"lab": lab.url})
    change = diff(project, offline=True)["app"]
    assert (change["change"], factors(change)) == ("source", ["source"])


def test_the_same_name_with_another_hash(project):
    project.pypi.add(wheel("app"))
    lock_and_keep(project)
    project.pypi.add(wheel("app", files={"app.py": "changed = True"}))
    project.run("lock", "--upgrade-package", "app")
    change = diff(project, "old.lock", offline=True)["app"]
    assert (change["change"], factors(change)) == ("file", ["source"])


@pytest.mark.parametrize("offline", [False, True])
def test_date_from_a_new_build_tag(project, offline):
    project.pypi.add(wheel("app"), uploaded=JANUARY)
    lock_and_keep(project)
    project.pypi.add(wheel("app", build="3"), uploaded=MARCH)
    project.run("lock", "--upgrade")
    change = diff(project, "old.lock", offline=offline)["app"]
    assert (change["change"], factors(change)) == ("file", ["date"])
    assert detail(change).startswith("a wheel with build tag 3 was uploaded on 2026-03-11")


def test_date_from_a_cut_off(project):
    project.pypi.add(wheel("app", "1"), uploaded=JANUARY).add(wheel("app", "2"), uploaded=MARCH)
    lock_two(project, {"exclude_newer": "2026-02-01"}, {})
    assert factors(diff(project, offline=True)["app"]) == ["date"]


def test_a_kept_version_that_is_older_than_its_lock(project):
    project.pypi.add(wheel("app", "1"))
    lock_and_keep(project)
    project.pypi.add(wheel("app", "2"), uploaded=JANUARY).add(wheel("tool"), uploaded=MARCH)
    lock_and_keep(project, pypi=["app", "tool"])
    project.run("lock", "--upgrade")
    change = diff(project, "old.lock")["app"]
    assert factors(change) == ["kept"]
    assert "keeps an earlier choice" in detail(change)


def test_a_date_is_never_guessed_without_upload_times(project):
    index = project.index("pypi", dates=False).add(wheel("app", "1"))
    lock_and_keep(project)
    index.add(wheel("app", "2"))
    project.run("lock", "--upgrade")
    change = diff(project, "old.lock")["app"]
    assert factors(change) == ["unknown"]
    assert "gives no upload dates" in detail(change)


def test_yanked(project):
    project.pypi.add(wheel("app", "1")).add(wheel("app", "2"), uploaded=MARCH)
    lock_and_keep(project)
    project.pypi.add(wheel("app", "2"), uploaded=MARCH, yanked="corrupts data")
    project.run("lock", "--upgrade")
    change = diff(project, "old.lock")["app"]
    assert factors(change) == ["yanked"]
    assert "app 2 was yanked (corrupts data)" in detail(change)
    # In this order the lock without the release may as well be older than its upload.
    assert factors(diff(project, "lockstep.lock", "old.lock")["app"]) == ["unknown"]


def test_a_deleted_file(project):
    project.pypi.add(wheel("app", "1"), wheel("app", "2"))
    lock_and_keep(project)
    project.pypi.remove(wheel("app", "2"))
    project.run("lock", "--upgrade-package", "app")
    assert "no longer lists" in detail(diff(project, "old.lock")["app"])


def test_dependency(project):
    project.pypi.add(wheel("app", "1"), wheel("app", "2"), wheel("tool", requires=["app<2"]))
    lock_two(project, {}, {"pypi": ["tool"]})
    change = diff(project, offline=True)["app"]
    assert (factors(change), change["follows"]) == (["dependency"], "tool")
    assert detail(change) == "2 is ruled out by `app<2`, which tool 1.0 needs"


def test_lock_prints_what_it_changed(project):
    project.pypi.add(wheel("app", "1"))
    project.manifest(pypi=["app"])
    assert "Changed" not in project.run("lock").stderr
    project.pypi.add(wheel("app", "2", requires=["lib"]), wheel("lib"), uploaded=MARCH)
    lines = project.run("lock", "--upgrade").stderr.splitlines()
    assert lines[0].startswith("Changed 2 packages in target `cpu`, download +")
    assert lines[1:3] == ["  ~ app  1 -> 2  cause: date", "  + lib  1.0     follows app"]
    assert "Changed" not in project.run("lock").stderr


def test_why_tells_what_keeps_each_newer_version_out(project):
    project.pypi.add(wheel("app", "1"), wheel("tool", requires=["app!=5"]), wheel("lib"))
    targets = {"old": {"platform": "linux-64", "glibc": "2.17"}}
    project.manifest(pypi=["app", "tool"], interpreter="system", python="3.12", targets=targets)
    project.run("lock")
    assert "no newer version" in project.run("why", "app").stdout
    project.pypi.add(wheel("app", "2"), wheel("app", "3", requires=["lib>1"]), wheel("app", "5"))
    project.pypi.add(wheel("app", "4"), yanked="broken")
    project.pypi.add(wheel("app", "6", tag=TAG), wheel("app", "7", tag=TAG), wheel("app", "8rc1"))
    newer = project.run("why", "app", "--json").json["packages"][0]["newer"]
    assert [(run["versions"], *factors(run)) for run in newer] == [
        (["7", "6"], "glibc"),
        (["5"], "dependency"),
        (["4"], "yanked"),
        (["3"], "dependency"),
        (["2"], "date"),
    ]
    text = project.run("why", "app").stdout
    assert "each of 6 to 7 needs glibc 2.28 and `old` has 2.17" in text
    assert "lockstep lock --upgrade-package app" in text
    shutil.rmtree(project.cache)
    offline = project.run("why", "app", "--offline")
    assert "lockstep.toml asks for `app`" in offline.stdout
    assert "were not looked into" in offline.stderr
