"""Tests find only the programs that third_party/ declares, whatever else the machine has."""

import os
import shutil

import pytest

from tests.support import SEARCH_PATH

pytestmark = pytest.mark.skipif(
    "LOCKSTEP_TEST_PATH" not in os.environ, reason="pytest was not started by scripts/test"
)


def test_no_folder_of_the_machine_is_searched(project):
    machines = {os.path.realpath(folder) for folder in ("/bin", "/usr/bin", "/usr/local/bin")}
    for path in (os.environ["PATH"], project.env["PATH"]):
        assert not machines & {os.path.realpath(folder) for folder in path.split(":")}


def test_declared_programs_are_found_and_slurm_is_not():
    names = ("git", "mksquashfs", "tar", "sbatch", "squeue", "scancel", "apt-get")
    found = [name for name in names if shutil.which(name, path=SEARCH_PATH)]
    assert found == ["git", "mksquashfs", "tar"]
