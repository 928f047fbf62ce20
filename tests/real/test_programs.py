"""The tests of running programs, with conda's real Python, which finds its library by its path."""

import contextlib
import shutil

import pytest

from tests.install.environment.test_programs import *  # noqa: F403
from tests.support import Project
from tests.support.programs import NOBODY, Lab, open_folder

pytestmark = pytest.mark.real


@pytest.fixture(scope="module")
def shared_cache():
    with open_folder() as folder:
        yield folder


@pytest.fixture
def lab(request, example, make_server, shared_cache):
    real = example("quickstart")
    with open_folder() as folder, contextlib.closing(Project(folder, make_server())) as project:
        project.mirrors["conda-forge"] = real.mirrors["conda-forge"]
        project.env["SSL_CERT_FILE"] = shutil.copy(real.env["SSL_CERT_FILE"], folder)
        if "without_being_root" not in request.node.name:
            project.cache = shared_cache
        with contextlib.closing(Lab(project)) as made:
            yield made


def test_a_program_of_a_venv_on_top_keeps_its_generation(lab):
    lab.install(1)
    lab.project.run("run", "python", "-m", "venv", "--without-pip", "--system-site-packages", "v")
    lab.python = lab.project.root / "v/bin/python"
    program = lab.start("prefix")
    lab.install(2, 3)
    assert program.versions(children=False) == {1}
    assert lab.version(lab.python) == 3


def test_fault_39_a_user_who_is_not_root_makes_a_venv_twice(lab):
    lab.install(1)
    lab.project.home.chmod(0o777)
    for _ in range(2):
        lab.call(lab.python, "-m", "venv", "--without-pip", lab.project.home / "v", user=NOBODY)
    assert (lab.project.home / "v/bin/activate").stat().st_mode & 0o200
