"""`explain` on recorded real pages."""

import os
from pathlib import Path

import pytest

from tests.support.pip_runs import pip_choices, predicted

pytestmark = pytest.mark.real


@pytest.fixture
def recorded(project):
    project.mirrors["pypi"] = os.environ["RECORDED_MIRROR_URL"] + "/pypi/simple"
    for variable in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"):
        project.env[variable] = os.environ["SSL_CERT_FILE"]
    return project


def torch_changes(project, *arguments):
    result = project.run("explain", "--json", *arguments).json
    return result["columns"], [change for change in result["changes"] if change["name"] == "torch"]


def test_torch_falls_to_an_older_release_on_glibc_2_17(recorded):
    _, (change,) = torch_changes(recorded, "torch", "--on", "glibc=2.28", "--on", "glibc=2.17")
    assert change["new"]["file"] == "torch-2.6.0-cp312-cp312-manylinux1_x86_64.whl"
    assert [cause["factor"] for cause in change["causes"]] == ["glibc"]


def test_torch_for_arm_has_no_cuda(recorded):
    columns, (change,) = torch_changes(
        recorded, "torch==2.10.0", "--on", "linux-64", "--on", "linux-aarch64"
    )
    assert [column["torch_variant"] for column in columns] == ["cu128", "cpu"]
    assert (change["change"], change["size_change"]) == ("file", 145_996_088 - 915_622_781)
    assert [cause["factor"] for cause in change["causes"]] == ["platform"]


def test_one_pin_gives_two_files_in_february_and_april(recorded):
    days = ["--at", "2026-02-15", "--at", "2026-04-15"]
    _, (change,) = torch_changes(recorded, "torch==2.10.0", "--on", "linux-64", *days)
    assert (change["old"]["sha256"][:8], change["new"]["sha256"][:8]) == ("787124e7", "98c01b8b")
    (cause,) = change["causes"]
    assert cause["factor"] == "date"
    assert "a wheel with build tag 3 was uploaded on 2026-03-11" in cause["detail"]


@pytest.mark.against_pip
def test_real_requests_get_the_files_in_pips_own_report(recorded):
    lines = Path(__file__).with_name("pip_requests.txt").read_text().splitlines()
    cases = [
        (words, line.endswith("backtracks"))
        for line in lines
        if (words := line.partition("#")[0].split())
    ]
    assert len(cases) >= 30
    assert sum(backtracks for _, backtracks in cases) >= 10
    choices = pip_choices(
        recorded, [["-i", recorded.mirrors["pypi"], *words] for words, _ in cases]
    )
    for (words, backtracks), chosen in zip(cases, choices, strict=True):
        assert chosen, f"pip failed on {words}"
        prediction, rejected = predicted(recorded, *words)
        assert prediction == chosen, words
        assert rejected or not backtracks, words
