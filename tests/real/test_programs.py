"""The tests of running programs, with conda's real Python, which finds its library by its path."""

import contextlib
import shutil

import pytest

from tests.install.environment.test_programs import *  # noqa: F403
from tests.support import Project
from tests.support.programs import Lab, open_folder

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
