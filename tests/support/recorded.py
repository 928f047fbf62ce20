"""The real packages that scripts/test-real records and serves."""

import os

import pytest

from tests.support.project import Project


def use_recorded_mirror(project: Project) -> None:
    url = os.environ.get("RECORDED_MIRROR_URL")
    if not url:
        pytest.fail("the recorded mirror is not being served; run scripts/test-real")
    project.mirrors |= {"pypi": f"{url}/pypi/simple", "conda-forge": f"{url}/conda-forge"}
    project.env["SSL_CERT_FILE"] = os.environ["SSL_CERT_FILE"]
    project.timeout = 900
