"""Points projects at the recorded mirror. scripts/test-real records and serves it."""

import os
import shutil
from collections.abc import Callable

import pytest

from tests.support import ROOT, Project


@pytest.fixture
def example(project: Project) -> Callable[..., Project]:
    """`example(NAME, lock=True)` gives `project` that example's files and the real sources."""
    url = os.environ.get("RECORDED_MIRROR_URL")
    if not url:
        pytest.fail("the recorded mirror is not being served; run scripts/test-real")
    project.mirrors |= {"pypi": f"{url}/pypi/simple", "conda-forge": f"{url}/conda-forge"}
    project.env["SSL_CERT_FILE"] = os.environ["SSL_CERT_FILE"]
    project.timeout = 900

    def copy(name: str, lock: bool = True) -> Project:
        left_out = shutil.ignore_patterns(".lockstep", *([] if lock else ["lockstep.lock"]))
        shutil.copytree(ROOT / "examples" / name, project.root, ignore=left_out, dirs_exist_ok=True)
        return project

    return copy
