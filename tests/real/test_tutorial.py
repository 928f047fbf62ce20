"""Runs the commands of docs/getting-started/tutorial.md, as they are written there."""

import contextlib
import json
import re
import shutil
import subprocess
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support import PROGRAM, ROOT
from tests.support.images import debian_base, require

pytestmark = [pytest.mark.real, pytest.mark.slurm]


def blocks(language):
    page = (ROOT / "docs/getting-started/tutorial.md").read_text()
    found = re.findall(r"^```(\w*)\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)
    assert {kind for kind, _ in found} == {"sh", "text"}
    return [text for kind, text in found if kind == language]


@contextlib.contextmanager
def registry(archive):
    """Serves the image of an OCI archive under every name, and gives the address."""
    with tarfile.open(archive) as tar:
        files = {member.name: tar.extractfile(member).read() for member in tar if member.isfile()}
    (manifest,) = json.loads(files["index.json"])["manifests"]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            *_, kind, name = self.path.split("/")
            digest = manifest["digest"] if kind == "manifests" else name
            body = files.get("blobs/" + digest.replace(":", "/"), b"{}")
            self.send_response(200)
            self.send_header("Content-Type", manifest["mediaType"])
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def set_up_login_node(project, address):
    """Every name of an image leads to `address`, and `lockstep` reads no configuration."""
    settings = project.home / ".config/containers/registries.conf"
    settings.parent.mkdir(parents=True)
    settings.write_text(
        f'[[registry]]\nprefix = "docker.io"\nlocation = "{address}"\ninsecure = true\n'
    )
    program = project.home / ".local/bin/lockstep"
    program.parent.mkdir(parents=True)
    program.write_text(f'#!/bin/sh\nexec "{PROGRAM}" --no-config "$@"\n')
    program.chmod(0o755)
    apptainer = Path(shutil.which("apptainer")).parent
    project.env["PATH"] = f"{program.parent}:{project.env['PATH']}:{apptainer}"
    project.env["CONTAINERS_REGISTRIES_CONF"] = settings


def test_every_command_of_the_tutorial_works_as_written(example, cluster, tmp_path):
    require("apptainer", "skopeo")
    project = example("quickstart")  # for its sources; the tutorial starts in an empty home folder
    cluster.admit(project)
    with registry(debian_base(tmp_path)) as address:
        set_up_login_node(project, address)
        done = subprocess.run(
            ["bash", "-e", "-x", "-c", "".join(blocks("sh"))],
            cwd=project.home,
            env=project.environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
            timeout=3000,
        )
    print(done.stdout)
    assert done.returncode == 0

    rest = done.stdout
    for shown in blocks("text"):
        assert shown in rest
        rest = rest.partition(shown)[2]
    assert done.stdout.count("torch 2.10.0 on node2") == 3
    reports = (project.home / "first-project").glob("container/*/*/bench.json")
    assert sorted(json.loads(path.read_text())["label"] for path in reports) == [
        f"{node} (env.sif)" for node in ("cpu/node1", "large/node3", "wide/node2")
    ]
    assert "large/node3 (env.sif)" in (project.home / "first-project/all.html").read_text()
    assert not cluster.leftovers()
