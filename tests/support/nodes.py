"""What lockstep puts on a node's own disk, which here is the project's TMPDIR."""

import os
import time
from pathlib import Path

from tests.support.project import Project


def job(number: int = 1, **more: str | Path | None) -> dict[str, str | Path | None]:
    return {"SLURM_JOB_ID": str(number), **more}


def node_disk(project: Project) -> Path:
    return Path(str(project.env["TMPDIR"]))


def copies(project: Project) -> list[Path]:
    """The tree of each whole copy."""
    notes = node_disk(project).glob(f"lockstep-{os.geteuid()}/*/use")
    return sorted((note.parent / "env").resolve() for note in notes)


def wait_until_empty(folder: Path) -> None:
    """A watcher removes a copy whose last program was no Python, a moment later."""
    deadline = time.monotonic() + 60
    while list(folder.iterdir()):
        assert time.monotonic() < deadline, list(folder.rglob("*"))[:10]
        time.sleep(0.05)
