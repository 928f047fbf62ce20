"""A project with several locks to move between, for tests of what a sync leaves behind.

releases = Releases(project)       # locks versions 1, 2 and 3 of a wheel and a conda package
releases.install(1); releases.select(2); project.run("sync", ...)
assert releases.installed() in (1, 2)
"""

import os
import random
import shutil
import subprocess
from pathlib import Path

from tests.support.archives import File, Symlink
from tests.support.conda_packages import PLACEHOLDER, conda
from tests.support.project import Project
from tests.support.trees import Entry, snapshot
from tests.support.wheels import wheel


def generations(prefix: Path) -> list[Path]:
    """Without the symlinks that stand for removed ones."""
    return sorted(path for path in prefix.parent.glob(f"{prefix.name}-*") if not path.is_symlink())


def edit(path: Path, keep_time: bool = False) -> None:
    """Changes a file in place, and so through every hard link, without changing its size."""
    status = path.stat()
    path.chmod(0o644)
    with path.open("r+b") as file:
        file.write(b"#")
    path.chmod(status.st_mode)
    if keep_time:
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def can_unshare(*flags: str) -> bool:
    command = ["unshare", "--map-root-user", *flags, "true"]
    return (
        bool(shutil.which("unshare"))
        and not subprocess.run(command, capture_output=True).returncode
    )


class Releases:
    def __init__(self, project: Project, padding: int = 0) -> None:
        self.project = project
        self._files: dict[int, tuple[bytes, bytes]] = {}
        self._trees: dict[int, dict[str, Entry]] = {}
        project.pypi.add(wheel("steady"))
        for version in (1, 2, 3):
            self._publish(version, padding)
            project.manifest(pypi=[f"app=={version}", "steady"], conda=[f"native=={version}"])
            project.run("lock")
            self._files[version] = (
                project.manifest_path.read_bytes(),
                project.lock_path.read_bytes(),
            )
        self.select(1)

    def _publish(self, version: int, padding: int) -> None:
        modules: dict[str, str | bytes] = {
            "app/__init__.py": f"version = {version}\ndef main(): print(version)\n",
            "app/late.py": f"version = {version}\n",
            "app/data.bin": random.Random(version).randbytes(padding),
            **{f"app/only{version}/part{i}.py": f"part = {i}\n" for i in range(4)},
        }
        self.project.pypi.add(
            wheel("app", str(version), files=modules, scripts={"app": "app:main"})
        )
        files: dict[str, str | File | Symlink] = {
            f"lib/libnative.so.{version}": File(f"code {version}", 0o755),
            "lib/libnative.so": Symlink(f"libnative.so.{version}"),
            "etc/native.conf": File(f"root={PLACEHOLDER}\n", prefix="text"),
        }
        self.project.conda_forge.add(conda("native", str(version), files=files))

    def select(self, version: int) -> None:
        self.project.manifest_path.write_bytes(self._files[version][0])
        self.project.lock_path.write_bytes(self._files[version][1])

    def install(self, *versions: int) -> None:
        for version in versions:
            self.select(version)
            self.project.run("sync")

    def reset(self, cache: bool = True) -> None:
        """Removes the environments, and the cache too unless `cache` is False."""
        for folder in [self.project.root / ".lockstep", *([self.project.cache] if cache else [])]:
            shutil.rmtree(folder, ignore_errors=True)

    def learn(self) -> None:
        """Records each version's undisturbed tree for `installed`, and leaves nothing behind."""
        for version in self._files:
            self.install(version)
            self._trees[version] = self._tree()
            self.reset()
        self.select(1)

    def installed(self) -> int | None:
        """The version that the prefix wholly is, or None if it is absent. Fails for a mixture."""
        if not self.project.prefix().is_symlink():
            assert not self.project.prefix().exists()
            return None
        tree = self._tree()
        matches = [version for version, known in self._trees.items() if known == tree]
        assert matches, f"the environment is none of the versions: {tree}"
        return matches[0]

    def _tree(self) -> dict[str, Entry]:
        top = self.project.prefix().stat()
        return {
            # The umask decides the rest of this one mode.
            ".": Entry("folder", "", top.st_mode & ~0o077, top.st_mtime_ns),
            **snapshot(self.project.prefix(), write_bit=False),
        }
