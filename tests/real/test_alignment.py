"""Aligned targets, against conda-forge's real records."""

import pytest

pytestmark = pytest.mark.real

TARGETS = {
    "old": {"platform": "linux-64", "glibc": "2.17"},
    "new": {"platform": "linux-64", "glibc": "2.28"},
}
STACK = ["pytorch", "numpy", "scipy", "pandas", "transformers"]


def test_an_old_and_a_new_glibc_get_one_version_of_the_scientific_stack(example):
    project = example("quickstart", lock=False)
    project.manifest(python="3.12", conda=[*STACK, "jax"], targets=TARGETS)
    summary = project.run("lock", "--json").json
    old, new = project.versions("old"), project.versions("new")
    assert [old[name] for name in STACK] == [new[name] for name in STACK]
    differing = {name for name in old.keys() & new.keys() if old[name] != new[name]}
    assert len(summary["differences"]) == len(differing)
    for held in summary["held_back"]:
        assert held["cause"].startswith(f"`{held['by'] or held['targets'][0]}` cannot have")
