"""The quickstart on a machine with no network, no cache and no lockstep."""

import json
import shutil
import subprocess

import pytest

from tests.support.environments import can_unshare

pytestmark = pytest.mark.real

USE_SLIM = """
import runpy, numpy.testing, torch.testing, torch.utils.cpp_extension, torch.utils.data
runpy.run_path("train.py")
"""


@pytest.mark.skipif(not can_unshare("--net"), reason="may not make a network namespace")
def test_the_packed_quickstart_runs_without_a_network(example, make_project):
    home, elsewhere, node = example("quickstart"), make_project(), make_project()
    packed = home.run("pack", "--out", node.root / "env.pack", "--with-lockstep", "--json").json

    shutil.copy(home.lock_path, elsewhere.root)
    elsewhere.mirrors, elsewhere.env["SSL_CERT_FILE"] = home.mirrors, home.env["SSL_CERT_FILE"]
    elsewhere.run("sync", "--frozen")
    again = elsewhere.run("pack", "--frozen", "-o", "b", "--with-lockstep", "--json", umask=0o077)
    assert again.json["sha256"] == packed["sha256"]

    def far(*args):
        command = ["unshare", "--map-root-user", "--net", "lockstep/bin/lockstep", "--no-config"]
        done = subprocess.run(
            [*command, *args], cwd=node.root, env=node.environment(), capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    subprocess.run(["tar", "-xf", "env.pack", "lockstep"], cwd=node.root, check=True)
    shutil.copy(home.root / "train.py", node.root)
    far("sync", "--from", "env.pack")
    online = elsewhere.run("verify", "--json").json
    assert json.loads(far("verify", "--json"))["digest"] == online["digest"]
    assert "accuracy on 1000 new images" in far("run", "python", "train.py")

    far("sync", "--from", "env.pack", "--slim")
    assert json.loads(far("verify", "--json"))["files"] < 0.6 * online["files"]
    assert "accuracy on 1000 new images" in far("run", "python", "-c", USE_SLIM)
