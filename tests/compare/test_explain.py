"""`explain`: pip's rules one by one, then pip itself on random indexes."""

import os
import random

import pytest

from tests.support import Index, sdist, wheel
from tests.support.pip_runs import pip_choices, predicted

X86, ARM = (f"cp312-cp312-manylinux_2_28_{machine}" for machine in ("x86_64", "aarch64"))


def explain(project, *arguments, expect=0):
    return project.run("explain", "--json", *arguments, expect=expect).json


def files(column):
    return [package["file"] for package in column["packages"]]


@pytest.fixture
def torch(project):
    """A stand-in with the names, dates and markers of torch's real files, and none of the bytes."""
    needs = [
        f"nvidia-{name}-cu12; platform_system == 'Linux' and platform_machine == 'x86_64'"
        for name in ("cublas", "cudnn")
    ]
    project.pypi.add(
        wheel("nvidia-cublas-cu12"), wheel("nvidia-cudnn-cu12", requires=["nvidia-cublas-cu12"])
    )
    for version, tag, build, day in (
        ("2.6.0", "cp312-cp312-manylinux1_x86_64", None, "2025-01-29"),
        ("2.10.0", X86, None, "2026-01-21"),
        ("2.10.0", ARM, None, "2026-01-21"),
        ("2.10.0", X86, "3", "2026-03-11"),
    ):
        file = wheel("torch", version, tag=tag, build=build, requires=needs)
        project.pypi.add(file, uploaded=f"{day}T12:00:00Z")
    return project


def test_torch_on_three_machines(torch):
    result = explain(
        torch, "torch", "--on", "name=new", "--on", "glibc=2.17,name=old", "--on", "linux-aarch64"
    )
    assert [column["torch_variant"] for column in result["columns"]] == ["cu128", "cu124", "cpu"]
    causes = {(c["comparison"], c["name"], c["change"]): c["causes"] for c in result["changes"]}
    assert {key: [cause["factor"] for cause in value] for key, value in causes.items()} == {
        (0, "torch", "version"): ["glibc"],
        (1, "torch", "file"): ["platform"],
        (1, "nvidia-cublas-cu12", "removed"): ["platform"],
        (1, "nvidia-cudnn-cu12", "removed"): ["platform"],
    }
    assert (
        "2.10.0 needs glibc 2.28 and `old` has 2.17" in causes[0, "torch", "version"][0]["detail"]
    )


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_torch_on_two_days(torch, format):
    days = ["--at", "2026-02-01", "--at", "2026-04-01"]
    text = torch.run(
        "explain", "torch==2.10.0", "--on", "linux-64", *days, "--format", format
    ).stdout
    assert "2.10.0 (build 3)" in text
    assert "a wheel with build tag 3 was uploaded on 2026-03-11" in text


def test_a_failure_is_a_column_with_its_reason(torch):
    torch.manifest(
        python="3.12",
        pypi=["torch==2.10.0"],
        targets={"new": {"platform": "linux-64"}, "old": {"platform": "linux-64", "glibc": "2.17"}},
    )
    new, old = explain(torch)["columns"]
    assert (new["failure"], old["failure"]) == (None, ["you ask for `torch==2.10.0`"])
    assert [cause["factor"] for cause in old["passed_over"]] == ["glibc"]
    explain(torch, "--target", "old", expect=1)
    shown = torch.run("explain", "absent", expect=1).stdout
    assert "\n  no index has a release of `absent`" in shown


def test_a_wheel_without_readable_metadata_is_still_shown(torch):
    torch.pypi.add(
        wheel("torch", "2.11.0", tag=X86),
        url=f"{torch.server.url}/pypi/files/absent.whl",
        metadata=False,
    )
    result = explain(torch, "torch", "--on", "glibc=2.17", "--on", "glibc=2.28")
    assert [file["file"] for file in result["columns"][1]["unread"]] == files(result["columns"][1])
    assert [change["name"] for change in result["changes"]] == ["torch"]


def test_a_newer_source_archive_beats_an_older_wheel(project):
    project.pypi.add(wheel("app", "1"), wheel("app", "2", tag=X86), sdist("app", "2"))
    result = explain(project, "app", "--on", "linux-64", "--on", "linux-aarch64")
    assert [files(column) for column in result["columns"]] == [
        [f"app-2-{X86}.whl"],
        ["app-2.tar.gz"],
    ]
    assert result["changes"][0]["causes"][0]["factor"] == "platform"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "nothing to explain"),
        (["app", "--on", "cuda=12.8"], "never at a GPU"),
        (["app", "--on", "linux-46"], "linux-64"),
        (["app", "--at", "March"], "invalid date"),
        (["app", "--python", ">=3.11"], "cannot tell which Python"),
    ],
)
def test_a_mistake_exits_2(project, arguments, message):
    assert message in project.run("explain", *arguments, expect=2).stderr


def test_pips_rules_for_choosing_a_file(project):
    lab = project.index("lab").add(wheel("merged", "2"), wheel("tied", tag="py2.py3-none-any"))
    project.pypi.add(
        *(wheel("merged", "1"), wheel("tied"), wheel("tags", tag="py30-none-any", build="9")),
        *(wheel("tags"), wheel("tags", build="2"), wheel("tags", build="10")),
        *(
            wheel("pre", "1"),
            wheel("pre", "2rc1"),
            wheel("only-pre", "1a1"),
            wheel("local", "1+cpu"),
        ),
        *(wheel("old", "1"), wheel("old", "2", requires_python=">=4"), wheel("local", "1")),
        wheel("old", "3", metadata={"Requires-Python": ">=4"}),
        wheel("old", "4", metadata={"Version": "5"}),
        wheel("yank", "1"),
    )
    project.pypi.add(wheel("yank", "2"), yanked=True)
    direct = f"pre @ {project.pypi.file_url(wheel('pre', '2rc1'))}"
    requests = ["merged", "tied", "tags", "pre", "pre>1", "pre>=1a1", "only-pre", "local==1", "old"]
    requests += ["yank", "yank>1", "yank==2", direct]
    indexes = ["-i", project.pypi.url, "--extra-index-url", lab.url]
    choices = pip_choices(project, [[*indexes, request] for request in requests])
    assert choices.count(None) == 1
    for request, chosen in zip(requests, choices, strict=True):
        assert predicted(project, request, "--index", "pypi", "--index", "lab")[0] == chosen, (
            request
        )


def random_requirement(dice, name):
    bound = dice.choice(
        [
            "",
            "",
            f">={dice.randint(2, 4)}",
            f"<{dice.randint(2, 5)}",
            f"!={dice.randint(2, 5)}",
            f"=={dice.randint(1, 4)}",
        ]
    )
    return name + dice.choice(["", "", "", "", "[more]"]) + bound


def test_pips_order_of_decisions_on_random_indexes(project):
    """Most of these have several solutions. LOCKSTEP_PIP_CASES asks for a longer run."""
    names = [f"p{number}" for number in range(7)]
    cases = []
    for seed in range(int(os.environ.get("LOCKSTEP_PIP_CASES", 20))):
        dice = random.Random(seed)
        index = Index(project.server, f"random{seed}")
        for name in names:
            for version in range(1, 6):
                needs = [
                    random_requirement(dice, other)
                    for other in dice.sample(names, dice.randint(0, 3))
                    if other != name
                ]
                index.add(wheel(name, str(version), requires=needs[1:], extras={"more": needs[:1]}))
        cases.append(
            (index.url, [random_requirement(dice, name) for name in dice.sample(names, 4)])
        )
    choices = pip_choices(project, [["-i", url, *requests] for url, requests in cases])
    backtracked = 0
    for (url, requests), chosen in zip(cases, choices, strict=True):
        prediction, rejected = predicted(project, "--index", url, *requests)
        assert prediction == chosen, (url, requests)
        backtracked += bool(chosen and rejected)
    print(f"{len(cases)} cases, {choices.count(None)} unsolvable, {backtracked} backtracked")
    assert backtracked >= len(cases) // 4


def test_a_target_needs_a_manifest(project):
    project.pypi.add(wheel("app"))
    refusal = project.run("explain", "app", "--target", "gpu", expect=2).stderr
    assert "there is no target `gpu`" in refusal
