"""Generated packages, loopback sources and a driver for the real program.

    from tests.support import conda, faults, snapshot, wheel

    def test_a_dependency_is_installed(project):
        project.pypi.add(wheel("app", "1.0", requires=["lib"]), wheel("lib", "2.0"))
        project.manifest(pypi=["app"])
        project.run("sync")
        assert project.versions() == {"app": "1.0", "lib": "2.0", "python": "3.12.0"}
        assert project.python("import lib; print(lib.__version__)") == "2.0"

Each module's docstring has the rest. The fixtures are in tests/conftest.py.
"""

from tests.support import faults
from tests.support.archives import File, Symlink, tar_bytes, zip_bytes
from tests.support.conda_packages import (
    HOST_SUBDIR,
    PLACEHOLDER,
    PYTHON,
    CondaPackage,
    conda,
    conda_python,
    record,
)
from tests.support.project import PROGRAM, ROOT, SEARCH_PATH, Project, Result, shared_data, to_toml
from tests.support.server import Reply, Request, Server
from tests.support.sources import Channel, Index
from tests.support.trees import snapshot
from tests.support.wheels import Distribution, sdist, wheel

__all__ = [
    "HOST_SUBDIR",
    "PLACEHOLDER",
    "PROGRAM",
    "PYTHON",
    "ROOT",
    "SEARCH_PATH",
    "Channel",
    "CondaPackage",
    "Distribution",
    "File",
    "Index",
    "Project",
    "Reply",
    "Request",
    "Result",
    "Server",
    "Symlink",
    "conda",
    "conda_python",
    "faults",
    "record",
    "sdist",
    "shared_data",
    "snapshot",
    "tar_bytes",
    "to_toml",
    "wheel",
    "zip_bytes",
]
