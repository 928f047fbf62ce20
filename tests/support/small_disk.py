"""Runs lockstep with its cache on a file system that really fills up."""

import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

import pytest

from tests.support.project import Project


def run_on_small_disk(
    project: Project,
    disk: Path,
    limit: str,
    words: Sequence[str | Path],
    env: Mapping[str, str | Path | None] | None = None,
) -> subprocess.CompletedProcess[str]:
    """For this command alone, `disk` is an empty tmpfs with the mount option `limit`."""
    disk.mkdir(exist_ok=True)
    script = f'mount -t tmpfs -o {limit} none "$0" && exec "$@"'
    mount = ["unshare", "-rm", "sh", "-c", script, str(disk)]
    if not shutil.which("unshare") or subprocess.run([*mount, "true"], check=False).returncode:
        pytest.skip("cannot mount a tmpfs")
    variables = project.environment({**(env or {}), "LOCKSTEP_CACHE_DIR": disk / "cache"})
    preload = f"LD_PRELOAD={variables.pop('LD_PRELOAD', '')}"
    return subprocess.run(
        [*mount, "env", preload, project.program, "--no-config", *words],
        env=variables,
        cwd=project.root,
        capture_output=True,
        text=True,
        check=False,
    )
