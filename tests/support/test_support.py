"""Checks the generated packages and servers against pip and the standard library."""

import http.client
import io
import ssl
import subprocess
import sys
import zipfile

import pytest

from tests.support import PYTHON, conda_python, faults, wheel


def get(server, path, **headers):
    if server.certificate:
        context = ssl.create_default_context(cafile=server.certificate)
        connection = http.client.HTTPSConnection("127.0.0.1", server.port, context=context)
    else:
        connection = http.client.HTTPConnection("127.0.0.1", server.port)
    connection.request("GET", path, headers=headers)
    return connection.getresponse()


@pytest.mark.parametrize("zip64", [False, True])
@pytest.mark.parametrize("descriptors", [False, True])
def test_every_zip_form_is_valid(zip64, descriptors):
    archive = zipfile.ZipFile(io.BytesIO(wheel("a", zip64=zip64, descriptors=descriptors).data))
    assert archive.testzip() is None
    assert archive.read("a/__init__.py") == b'__version__ = "1.0"\n'


@pytest.mark.parametrize("format", ["json", "html"])
def test_pip_installs_from_the_index(project, format):
    project.pypi.format = format
    project.pypi.add(wheel("app", extras={"x": ["lib"]}), wheel("lib", "1.0+cpu"))
    project.pypi.add(wheel("lib", "2.0"), yanked="broken")
    pip = [sys.executable, "-m", "pip", "--isolated", "--disable-pip-version-check", "install"]
    command = [*pip, "--index-url", project.pypi.url, "--target", project.root, "app[x]"]
    subprocess.run(command, env=project.environment({"PIP_CONFIG_FILE": "/dev/null"}), check=True)
    installed = sorted(path.stem for path in project.root.glob("*.dist-info"))
    assert installed == ["app-1.0", "lib-1.0+cpu"]


@pytest.mark.parametrize("minor", [PYTHON, "3.9"])
def test_the_python_stand_in_runs_in_its_prefix(tmp_path, minor):
    files = {f"lib/python{minor}/site-packages/here.py": ""}
    package = conda_python(f"{minor}.0", files=files, format="tar.bz2")
    (tmp_path / package.filename).write_bytes(package.data)
    subprocess.run(["tar", "xf", package.filename], cwd=tmp_path, check=True)
    command = [tmp_path / "bin/python", "-c", "import here, sys; print(sys.prefix)"]
    assert subprocess.check_output(command, text=True).strip() == str(tmp_path)


@pytest.mark.parametrize("tls", [False, True])
def test_counted_faults_take_turns(make_server, tls):
    server = make_server(tls)
    server.files["/file"] = b"0123456789"
    server.fault("/f*", faults.status(503), times=1)
    server.fault("/f*", faults.cut(), times=1)
    assert get(server, "/file").status == 503
    with pytest.raises(http.client.IncompleteRead):
        get(server, "/file").read()
    reply = get(server, "/file", Range="bytes=5-")
    assert reply.read() == b"56789"
    get(server, "/file", **{"If-None-Match": reply.headers["ETag"]})
    assert [request.status for request in server.requested()] == [503, 200, 206, 304]
