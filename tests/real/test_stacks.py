"""What researchers install is imported, locked and installed, and then does its work.

Each folder of stacks/ has a file as its users write it, and a work.py that needs no network. The
only edits of the manifest are lines that an error printed: at most one, besides the one for torch.

PyTorch's own index is not recorded, so it is unreachable here, and a file that asks for torch as a
wheel gets conda-forge's CPU build, by the line that lockstep then offers. That leaves untested what
most such users get: the `+cpu` wheels of torch and its companions, with their dependencies as
wheels and their own OpenMP, beside the rest of a stack. No stack uses a GPU.
"""

import shutil
import sys

import pytest

from tests.support.stacks import FOLDER, NAMES, TORCH_FROM_CONDA, Stack

pytestmark = [pytest.mark.real, pytest.mark.stacks]

# conda-forge's `python-wget` works, but its WHEEL file says Python 2.
FAULTY_BUILDS = {"old_paper": "wget 3.2 is not supported on this platform"}


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    yield folder
    shutil.rmtree(folder)


@pytest.mark.parametrize("name", NAMES)
def test_a_stack_installs_and_works(project, cache, name):
    stack = Stack(name, project, cache)

    stack.settle("lock", "sync")

    print("added:", stack.added)
    assert len([line for line in stack.added if line != TORCH_FROM_CONDA]) <= 1
    project.run("run", "python", "-P", FOLDER / "import_and_work.py", *stack.requested_projects())
    pip = [sys.executable, "-m", "pip", "--python", project.prefix() / "bin/python"]
    check = project.run("run", *pip, "check", expect=None)
    assert check.stdout.strip() == FAULTY_BUILDS.get(name, "No broken requirements found.")
