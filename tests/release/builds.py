"""Runs the build scripts as a user would, and the quickstart with what they made."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from tests.support import ROOT

# These builds show that the code compiles and works there, which needs no optimiser.
UNOPTIMISED = {"LOCKSTEP_CMAKE_ARGS": "-DCMAKE_CXX_FLAGS_RELEASE=-O0"}


def output(*command: str | Path, cwd: Path = ROOT, **variables: str) -> str:
    """What a command prints, which must succeed."""
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def run_quickstart(program: Path, home: Path, *launcher: str | Path) -> None:
    """From an empty cache, with nothing in the environment but the mirror and its certificate."""
    folder = home / "quickstart"
    left_out = shutil.ignore_patterns(".lockstep")
    shutil.copytree(ROOT / "examples/quickstart", folder, ignore=left_out)
    for path in (home, folder):
        path.chmod(0o777)
    log = Path(os.environ["RECORDED_MIRROR_LOG"])
    earlier = log.stat().st_size
    variables = {
        "PATH": "/usr/bin:/bin",
        "HOME": str(home),
        "LOCKSTEP_MIRRORS": os.environ["LOCKSTEP_MIRRORS"],
        "SSL_CERT_FILE": str(shutil.copyfile(os.environ["SSL_CERT_FILE"], home / "trusted.pem")),
    }
    assert "conda-forge=https://" in variables["LOCKSTEP_MIRRORS"]
    for step in (["lock"], ["sync"], ["run", "python", "train.py"]):
        command = [*launcher, program, "--no-config", *step]
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    assert "torch 2.10.0 on Python 3.12" in done.stdout
    assert re.search(r"^20[06] .*/libtorch-2\.10\.0-", log.read_text()[earlier:], re.MULTILINE)
