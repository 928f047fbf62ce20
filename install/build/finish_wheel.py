"""Rewrites a wheel so that it neither needs nor names the folder in which it was built."""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import mmap
import os
import shutil
import struct
import sys
import sysconfig
import zipfile
from typing import IO

FIXED_TIME = (1980, 1, 2, 0, 0, 0)
PT_LOAD, PT_DYNAMIC, PT_NOTE = 1, 2, 4
DT_NEEDED, DT_STRTAB, DT_RPATH, DT_RUNPATH = 1, 5, 15, 29
NT_GNU_BUILD_ID = 3


class Elf:
    """A little-endian 64-bit ELF file, as on every platform that lockstep installs on."""

    def __init__(self, data: mmap.mmap) -> None:
        self.data = data
        (start,) = struct.unpack_from("<Q", data, 32)
        size, count = struct.unpack_from("<HH", data, 54)
        # Each is a type, an offset, an address, a size and an alignment.
        self.segments = [
            struct.unpack_from("<I4xQQ8xQ8xQ", data, start + index * size) for index in range(count)
        ]

    def dynamic_strings(self) -> list[tuple[int, int, str]]:
        """The tag, offset and text of each needed library and search path."""
        entries: list[tuple[int, int]] = []
        for kind, offset, _, size, _ in self.segments:
            if kind == PT_DYNAMIC:
                entries += struct.iter_unpack("<qQ", self.data[offset : offset + size])
        table = dict(entries).get(DT_STRTAB, -1)
        strings = []
        for kind, offset, address, size, _ in self.segments:
            for tag, value in entries if kind == PT_LOAD and 0 <= table - address < size else []:
                if tag in (DT_NEEDED, DT_RPATH, DT_RUNPATH):
                    start = offset + table - address + value
                    text = self.data[start : self.data.find(b"\0", start)]
                    strings.append((tag, start, os.fsdecode(text)))
        return strings

    def outrank_library_path(self) -> None:
        """Makes RUNPATH an RPATH, which comes before the LD_LIBRARY_PATH of a cluster's modules."""
        for kind, offset, _, size, _ in self.segments:
            for entry in range(offset, offset + size, 16) if kind == PT_DYNAMIC else []:
                if struct.unpack_from("<q", self.data, entry) == (DT_RUNPATH,):
                    struct.pack_into("<q", self.data, entry, DT_RPATH)

    def renew_build_id(self) -> None:
        for kind, offset, _, size, alignment in self.segments:
            end, step = offset + size, max(alignment, 4)
            while kind == PT_NOTE and offset + 12 <= end:
                name_size, id_size, note = struct.unpack_from("<III", self.data, offset)
                start = offset + 12 + name_size + -(12 + name_size) % step
                if note == NT_GNU_BUILD_ID and self.data[offset + 12 : offset + 16] == b"GNU\0":
                    self.data[start : start + id_size] = bytes(id_size)
                    self.data[start : start + id_size] = hashlib.shake_128(self.data).digest(
                        id_size
                    )
                offset = start + id_size + -id_size % step


class Relocator:
    def __init__(self, root: str, neutral_root: str) -> None:
        self.root = root
        # The same length, so that no offset in a binary file changes.
        self.neutral = (neutral_root + "/").ljust(len(root), "_").encode()
        self.prefix = os.path.realpath(sys.prefix)
        self.site_packages = os.path.realpath(sysconfig.get_path("platlib"))
        self.libraries: set[str] = set()

    def installed_folder(self, member: str) -> str:
        top, *rest = member.split("/")
        folder = self.site_packages
        if top.endswith(".data") and "-" in top and rest:
            folder = {"scripts": self.prefix + "/bin", "data": self.prefix}.get(rest[0], folder)
            member = "/".join(rest[1:])
        return os.path.dirname(os.path.join(folder, member))

    def search_path(self, text: str, origin: str) -> str:
        """Paths into the build environment come to mean the same place in the final one."""
        kept = []
        for path in text.split(":"):
            if (path + "/").startswith(self.prefix + "/"):
                kept.append("$ORIGIN/" + os.path.relpath(path, origin))
            elif not path.startswith(self.root):
                kept.append(path)
        return ":".join(dict.fromkeys(kept)) or "$ORIGIN"

    def relocate(self, data: mmap.mmap, member: str) -> None:
        elf, strings = None, []
        if data[:6] == b"\x7fELF\x02\x01":
            try:
                elf = Elf(data)
                strings = elf.dynamic_strings()
            except struct.error:  # It only looks like one, as test data may.
                elf = None
        for tag, _, text in strings:
            if tag == DT_NEEDED and os.path.exists(f"{self.prefix}/lib/{os.path.basename(text)}"):
                self.libraries.add(f"lib/{os.path.basename(text)}")
        root = self.root.encode()
        first = position = data.find(root, 0)
        while position >= 0:
            data[position : position + len(root)] = self.neutral
            position = data.find(root, position)
        for _, start, text in strings:
            if self.root in text:
                # The end of the old string stays, since the linker may have shared it.
                new = os.fsencode(self.search_path(text, self.installed_folder(member))) + b"\0"
                if len(new) > len(os.fsencode(text)):
                    sys.exit(f"{member} lies too deep to find its libraries")
                data[start : start + len(new)] = new
        if elf and any(self.root in text for _, _, text in strings):
            elf.outrank_library_path()
        if elf and first >= 0:
            elf.renew_build_id()

    def copy(self, source: IO[bytes], member: str, scratch: IO[bytes]) -> None:
        if ".data/scripts/" in member:
            line = source.readline(4096)
            python = f"#!{self.prefix}/bin/python".encode()
            scratch.write(b"#!python\n" if line.startswith(python) else line)
        shutil.copyfileobj(source, scratch)
        scratch.flush()
        if scratch.tell():
            with mmap.mmap(scratch.fileno(), 0) as data:
                self.relocate(data, member)


def add_member(wheel: zipfile.ZipFile, name: str, file: IO[bytes], runs: bool) -> list[str]:
    """Gives its row of RECORD. It is not compressed, so no zlib has a say in the bytes."""
    info = zipfile.ZipInfo(name, FIXED_TIME)
    info.external_attr = (0o100755 if runs else 0o100644) << 16
    info.file_size = file.seek(0, os.SEEK_END)
    file.seek(0)
    digest = hashlib.sha256()
    with wheel.open(info, "w") as member:
        for piece in iter(lambda: file.read(1 << 20), b""):
            digest.update(piece)
            member.write(piece)
    encoded = base64.urlsafe_b64encode(digest.digest()).rstrip(b"=").decode()
    return [name, f"sha256={encoded}", str(info.file_size)]


def finish_wheel(path: str, root: str, neutral_root: str) -> set[str]:
    """Gives the libraries of the build environment that the wheel's binaries load."""
    relocator = Relocator(root, neutral_root)
    rows, records = [], []
    with zipfile.ZipFile(path) as built, zipfile.ZipFile(path + ".new", "w") as wheel:
        for name in sorted(set(built.namelist()), key=lambda name: (".dist-info/" in name, name)):
            if name.endswith(".dist-info/RECORD") and name.count("/") == 1:
                records.append(name)
            elif not name.endswith("/") and "/__pycache__/" not in "/" + name:
                runs = bool(built.getinfo(name).external_attr >> 16 & 0o111)
                with built.open(name) as source, open(path + ".member", "w+b") as scratch:
                    relocator.copy(source, name, scratch)
                    rows.append(add_member(wheel, name, scratch, runs))
        for name in records:
            text = io.StringIO()
            csv.writer(text, lineterminator="\n").writerows([*rows, [name, "", ""]])
            add_member(wheel, name, io.BytesIO(text.getvalue().encode()), False)
    os.replace(path + ".new", path)
    return relocator.libraries
