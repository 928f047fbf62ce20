"""Fixtures for tests of the real program. tests/support/__init__.py shows how to use them."""

import contextlib
import itertools
import signal
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from tests.support import Project, Server
from tests.support.server import make_certificate
from tests.support.torch_sources import TorchSources

# A background job or `nohup` ignores these, and lockstep would inherit that and honour it.
for number in (signal.SIGINT, signal.SIGHUP):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


@pytest.fixture(scope="session")
def certificate(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A self-signed certificate for loopback; a client trusts it through SSL_CERT_FILE."""
    return make_certificate(tmp_path_factory.mktemp("tls"))


@pytest.fixture
def make_server(request: pytest.FixtureRequest) -> Iterator[Callable[..., Server]]:
    """`make_server(tls=False)` starts another server."""
    with contextlib.ExitStack() as stack:

        def make(tls: bool = False) -> Server:
            server = Server(request.getfixturevalue("certificate") if tls else None)
            return stack.enter_context(contextlib.closing(server))

        yield make


@pytest.fixture
def make_project(
    tmp_path: Path, make_server: Callable[..., Server]
) -> Iterator[Callable[..., Project]]:
    """`make_project(tls=False)` makes another project, with its own server, HOME and cache."""
    numbers = itertools.count(1)
    with contextlib.ExitStack() as stack:

        def make(tls: bool = False) -> Project:
            project = Project(tmp_path / f"user{next(numbers)}", make_server(tls))
            return stack.enter_context(contextlib.closing(project))

        yield make


@pytest.fixture
def project(make_project: Callable[..., Project]) -> Project:
    return make_project()


@pytest.fixture
def server(project: Project) -> Server:
    """The server behind the sources of `project`."""
    return project.server


@pytest.fixture
def torch_sources(project: Project) -> TorchSources:
    """Fills the sources of `project` with stand-ins for every place that torch comes from."""
    return TorchSources(project)
