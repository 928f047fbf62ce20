"""Multiplexing, against nginx, since the other tests' server speaks only HTTP/1.1."""

import os
import random
import shutil
import socket
import subprocess

import pytest

from tests.support import wheel

CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    log_format short '$connection $server_protocol $uri';
    access_log requests.log short;
    client_body_temp_path temporary; fastcgi_temp_path temporary; proxy_temp_path temporary;
    scgi_temp_path temporary; uwsgi_temp_path temporary;
    default_type application/octet-stream;
    server {{
        listen 127.0.0.1:{port} ssl http2;
        ssl_certificate {certificate}; ssl_certificate_key {key};
        root site;
    }}
}}
"""


@pytest.fixture
def nginx(tmp_path, certificate):
    """Serves `tmp_path / "site"` at the URL that it gives."""
    program = shutil.which("nginx") or pytest.skip("nginx is not installed")
    # Under root, nginx looks up the group `nobody`, which Debian lacks.
    user = ["-g", "user root root;"] if os.geteuid() == 0 else []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        key = certificate.with_name("key.pem")
        text = CONFIGURATION.format(port=port, certificate=certificate, key=key)
        (tmp_path / "nginx.conf").write_text(text)
        # nginx takes over the socket that `NGINX` names, so no other program can take the port.
        listener.setblocking(False)
        process = subprocess.Popen(
            [program, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr", *user],
            env={"NGINX": f"{listener.fileno()};"},
            pass_fds=[listener.fileno()],
        )
    yield f"https://127.0.0.1:{port}"
    process.terminate()
    process.wait()


def test_small_requests_share_one_connection(project, nginx, certificate, tmp_path):
    names = [f"part{number}" for number in range(30)]
    large = wheel("large", files={"large/data": random.Random(0).randbytes(9_000_000)})
    project.pypi.add(large, *map(wheel, names)).write(tmp_path / "site")
    project.mirrors["pypi"] = f"{nginx}/simple"
    project.manifest(pypi=["large", *names])
    project.run("sync", env={"SSL_CERT_FILE": certificate})
    requests = [line.split() for line in (tmp_path / "requests.log").read_text().splitlines()]
    locking = [(link, protocol) for link, protocol, path in requests if not path.endswith(".whl")]
    assert len(locking) >= 2 * len(names)
    assert set(locking) == {(locking[0][0], "HTTP/2.0")}
    assert [row[1] for row in requests if row[2].endswith(large.filename)][-1] == "HTTP/1.1"
