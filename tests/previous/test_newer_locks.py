"""An earlier build, LOCKSTEP_PREVIOUS, refuses a lock that uses what it does not know."""

import os

import pytest

from tests.support import snapshot, wheel

pytestmark = pytest.mark.previous


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"groups": {"dev": {"pypi": ["tool"]}}}, "unknown key `default-groups`"),
        ({"groups": {"docs": {"pypi": ["tool"]}}}, "unknown key `groups`"),
        ({"targets": {"cpu": {"default": True}}}, "unknown key `default`"),
        ({"exclude_newer": "7 days"}, "invalid date `7 days`"),
    ],
)
def test_a_newer_lock_is_refused_and_never_misread(project, settings, words):
    project.pypi.add(wheel("app"), wheel("tool"), uploaded="2020-01-01T00:00:00Z")
    project.manifest(pypi=["app"], interpreter="system", **settings)
    project.run("lock")
    project.program = os.environ["LOCKSTEP_PREVIOUS"]
    if project.run("lock", "--check", expect=None).code == 0:
        pytest.skip("the earlier build knows this setting")

    # The manifest would be refused first.
    project.manifest(pypi=["app"], interpreter="system")
    before = snapshot(project.root)
    for command in ("sync", "sync --frozen", "run --frozen true", "list", "lock", "lock -U"):
        told = project.run(*command.split(), expect=None)
        assert told.code != 0
        assert words in told.stderr and "upgrade lockstep" in told.stderr
    assert snapshot(project.root) == before
