"""Base images to build on, and a reader of OCI archives that checks what it reads.

base = write_archive(path, oci_files([system_layer()]))   # a stand-in that cannot run
base = debian_base(folder)                                # a real one; skips without the tools
image = OciArchive(path); image.config; image.unpack(folder)
"""

import gzip
import hashlib
import io
import json
import os
import shutil
import subprocess
import tarfile
from pathlib import Path
from typing import Any

import pytest

from tests.support.conda_packages import HOST_SUBDIR

ARCHITECTURES = {"linux-64": "amd64", "linux-aarch64": "arm64", "linux-ppc64le": "ppc64le"}
ARCHITECTURE = ARCHITECTURES[HOST_SUBDIR]
_MACHINES = {"amd64": 62, "arm64": 183, "ppc64le": 21}
_TYPE = "application/vnd.oci.image."

# Bytes make a file, a string a symlink, and a number a folder with that mode.
Layer = dict[str, bytes | str | int]


def tar_of(members: Layer) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            if isinstance(content, bytes):
                info.size = len(content)
            elif isinstance(content, str):
                info.type, info.linkname = tarfile.SYMTYPE, content
            else:
                info.type, info.mode = tarfile.DIRTYPE, content
            archive.addfile(info, io.BytesIO(content) if isinstance(content, bytes) else None)
    return buffer.getvalue()


def write_archive(path: Path, members: Layer) -> Path:
    path.write_bytes(tar_of(members))
    return path


def libc(version: str = "2.36", architecture: str = ARCHITECTURE) -> bytes:
    header = b"\x7fELF\x02\x01".ljust(18, b"\0") + bytes([_MACHINES[architecture], 0])
    return header + f"GNU C Library (GNU libc) stable release version {version}.\n".encode()


def system_layer(glibc: str = "2.36", architecture: str = ARCHITECTURE) -> Layer:
    return {"usr/lib64/libc.so.6": libc(glibc, architecture), "usr/bin/sh": b"a shell"}


def digest(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()


def add_blob(files: Layer, kind: str, content: Any) -> dict[str, Any]:
    data = content if isinstance(content, bytes) else json.dumps(content).encode()
    files["blobs/" + digest(data).replace(":", "/")] = data
    return {"mediaType": _TYPE + kind, "digest": digest(data), "size": len(data)}


def oci_files(layers: list[Layer | bytes], **config: Any) -> Layer:
    """The files of an OCI layout. `config` adds to the image's configuration."""
    files: Layer = {"blobs": 0o755, "blobs/sha256": 0o755}
    files["oci-layout"] = b'{"imageLayoutVersion": "1.0.0"}'
    tars = [layer if isinstance(layer, bytes) else tar_of(layer) for layer in layers]
    rootfs = {"type": "layers", "diff_ids": [digest(tar) for tar in tars]}
    settings = {"architecture": ARCHITECTURE, "os": "linux", "rootfs": rootfs, **config}
    manifest = {
        "schemaVersion": 2,
        "config": add_blob(files, "config.v1+json", settings),
        "layers": [
            add_blob(files, "layer.v1.tar+gzip", gzip.compress(tar, 1, mtime=0)) for tar in tars
        ],
    }
    index = {"schemaVersion": 2, "manifests": [add_blob(files, "manifest.v1+json", manifest)]}
    return {**files, "index.json": json.dumps(index).encode()}


def require(*programs: str) -> None:
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"needs {program}, which `scripts/test-real --images` installs")


def debian_base(folder: Path) -> Path:
    """An OCI archive of the few Debian packages that a shell and the recipes need."""
    require("mmdebstrap")
    sources = [Path("/etc/apt/sources.list"), *Path("/etc/apt/sources.list.d").glob("debian.*")]
    sources = [path for path in sources if path.is_file() and path.stat().st_size]
    packages = "base-files,bash,coreutils,dash,grep,gzip,libc-bin,sed,tar"
    root = folder / "root.tar"
    command = ["mmdebstrap", "--quiet", "--variant=extract", f"--include={packages}"]
    command += ["--skip=output/dev", "", str(root), *map(str, sources)]
    if not sources or (made := subprocess.run(command, capture_output=True, text=True)).returncode:
        pytest.skip(f"mmdebstrap cannot make a base here: {made.stderr if sources else 'no apt'}")
    accounts: Layer = {"etc/passwd": b"root:x:0:0::/:/bin/sh\n", "etc/group": b"root:x:0:\n"}
    folders = dict.fromkeys(("dev", "proc", "sys", "usr/local"), 0o755)
    layers: list[Layer | bytes] = [root.read_bytes(), {**accounts, **folders}]
    root.unlink()
    path = "PATH=/usr/local/bin:/usr/bin:/bin"
    return write_archive(folder / "base.tar", oci_files(layers, config={"Env": [path]}))


class OciArchive:
    def __init__(self, path: Path) -> None:
        with tarfile.open(path) as archive:
            names = archive.getnames()
            streams = {name: archive.extractfile(name) for name in names}
            self.files = {name: stream.read() for name, stream in streams.items() if stream}
        assert len(set(names)) == len(names)
        (self.descriptor,) = json.loads(self.files["index.json"])["manifests"]
        self.manifest = json.loads(self._blob(self.descriptor))
        self.config = json.loads(self._blob(self.manifest["config"]))
        self.variables = dict(entry.split("=", 1) for entry in self.config["config"]["Env"])
        self.layers = [
            gzip.decompress(self._blob(layer))
            if layer["mediaType"].endswith("+gzip")
            else self._blob(layer)
            for layer in self.manifest["layers"]
        ]
        assert [digest(layer) for layer in self.layers] == self.config["rootfs"]["diff_ids"]
        history = [
            entry for entry in self.config.get("history", []) if not entry.get("empty_layer")
        ]
        assert len(history) == len(self.layers) or "history" not in self.config

    def _blob(self, descriptor: dict[str, Any]) -> bytes:
        data = self.files["blobs/" + descriptor["digest"].replace(":", "/")]
        assert (digest(data), len(data)) == (descriptor["digest"], descriptor["size"])
        return data

    def members(self, layer: int) -> dict[str, tarfile.TarInfo]:
        with tarfile.open(fileobj=io.BytesIO(self.layers[layer])) as archive:
            return {member.name: member for member in archive}

    def unpack(self, folder: Path) -> Path:
        folder.mkdir(exist_ok=True)
        for layer in self.layers:
            command = ["tar", "-xpf", "-", "--no-same-owner", "-C", os.fspath(folder)]
            subprocess.run(command, input=layer, check=True)
        return folder
