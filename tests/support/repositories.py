"""Folders of files, and git repositories with the same commits on every run."""

import subprocess
from collections.abc import Mapping
from pathlib import Path

from tests.support import SEARCH_PATH, File


def write_files(folder: Path, files: Mapping[str, str | File]) -> Path:
    for path, member in files.items():
        file = member if isinstance(member, File) else File(member)
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(file.data)
        (folder / path).chmod(file.mode)
    return folder


def git(folder: Path, *arguments: str) -> str:
    settings = ["user.name=A", "user.email=a@example.org", "protocol.file.allow=always"]
    variables = {
        "PATH": SEARCH_PATH,
        "HOME": str(folder),
        "GIT_CONFIG_NOSYSTEM": "1",
        **dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2024-01-01T00:00:00Z"),
    }
    command = ["git", *(word for setting in settings for word in ("-c", setting)), *arguments]
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit(folder: Path, files: Mapping[str, str | File] | None = None) -> str:
    """Makes the repository if there is none, and gives the new commit."""
    write_files(folder, files or {})
    if not (folder / ".git").exists():
        git(folder, "init", "--quiet", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message=change")
    return git(folder, "rev-parse", "HEAD")
