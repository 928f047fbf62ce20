"""Editable git sources with the real setuptools."""

import pytest

from tests.support.repositories import commit, write_files

pytestmark = [pytest.mark.real, pytest.mark.builds]

SETUP = """\
from setuptools import find_packages, setup
setup(name="taming", version="1", packages=find_packages())
"""


def test_fault_62_a_checkout_without_init_files_can_be_imported(example, tmp_path):
    project = example("quickstart", lock=False)
    commit(tmp_path / "taming", {"setup.py": SETUP, "taming/models/vq.py": "value = 1"})
    project.manifest(pypi=[])
    project.run("add", "-e", f"git+{(tmp_path / 'taming').as_uri()}")
    code = "from taming.models import vq; print(vq.value)"
    assert project.python(code) == "1"
    (checkout,) = project.root.glob("lockstep-checkouts/taming-*")
    write_files(checkout, {"taming/models/vq.py": "value = 'mine'"})
    assert project.python(code) == "mine"
