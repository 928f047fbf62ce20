"""The `conda-forge` half of the mirror: each subdir's repodata, shards and files."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

import zstandard

from scripts.mirror import RecordError, write_if_changed
from scripts.mirror.shards import INDEX, sharded_files

# A CPU target with lockstep's default glibc, whatever the host has. Whole repodata, not shards.
_SETTINGS = {
    "CONDA_OVERRIDE_GLIBC": "2.28",
    "CONDA_OVERRIDE_CUDA": "",
    "MAMBA_USE_SHARDED_REPODATA": "false",
}


class CondaRecorder:
    def __init__(self, folder: Path, scratch: Path) -> None:
        self.folder = folder
        self.cache = scratch / "conda"
        self.prefix = scratch / "never-made"

    def solve(self, specs: Sequence[str], subdir: str | None = None) -> list[tuple[str, str]]:
        """The subdir and name of each file that micromamba would install."""
        options = ["--dry-run", "--json", *(["--platform", subdir] if subdir else [])]
        plan = json.loads(self._create(*options, *specs))
        return [(record["subdir"], record["fn"]) for record in plan["actions"]["LINK"]]

    def files(self, wanted: Iterable[tuple[str, str]]) -> None:
        missing = sorted({(s, name) for s, name in wanted if not (self.folder / s / name).exists()})
        for subdir in sorted({subdir for subdir, _ in missing}):
            if subdir not in self._repodata():
                self.repodata(subdir)
        if missing:
            known = self._repodata()
            self._create("--download-only", *(f"{known[s][0]}/{name}" for s, name in missing))
        for subdir, filename in missing:
            (self.folder / subdir).mkdir(parents=True, exist_ok=True)
            next(self.cache.rglob(filename)).replace(self.folder / subdir / filename)

    def repodata(self, subdir: str) -> None:
        """Has micromamba read the index of this subdir, by asking for a package without needs."""
        self.solve(["tzdata"], None if subdir == "noarch" else subdir)

    def publish(self) -> None:
        for subdir, (_, cached) in self._repodata().items():
            data, plain = cached.read_bytes(), self.folder / subdir / "repodata.json"
            packed = plain.with_name("repodata.json.zst")
            if write_if_changed(plain, data) or not packed.exists():
                write_if_changed(packed, zstandard.compress(data, 9))
                (plain.parent / INDEX).unlink(missing_ok=True)
        for plain in self.folder.glob("*/repodata.json"):
            if not (plain.parent / INDEX).exists():
                for name, content in sharded_files(json.loads(plain.read_bytes())).items():
                    write_if_changed(plain.parent / name, content)

    def _repodata(self) -> dict[str, tuple[str, Path]]:
        """By subdir, its address and its repodata in micromamba's cache."""
        found = {}
        for state in self.cache.glob("cache/*.state.json"):
            address = json.loads(state.read_bytes())["url"].rpartition("/")[0]
            cached = state.with_name(state.name.replace(".state", ""))
            if cached.exists():
                found[address.rpartition("/")[2]] = (address, cached)
        return found

    def _create(self, *args: str) -> str:
        client = shutil.which("micromamba") or shutil.which("mamba")
        if not client:
            raise RecordError("recording conda packages needs micromamba or mamba on PATH")
        command = [client, "create", "--yes", "--prefix", str(self.prefix)]
        command += ["--override-channels", "--channel", "conda-forge", "--repodata-ttl", "3600"]
        variables = {**os.environ, **_SETTINGS, "CONDA_PKGS_DIRS": str(self.cache)}
        done = subprocess.run([*command, *args], env=variables, capture_output=True, text=True)
        if done.returncode:
            raise RecordError(f"micromamba failed on `{args[-1]}`\n{done.stdout}{done.stderr}")
        return done.stdout
