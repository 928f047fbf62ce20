"""How lockstep's time and memory grow with ten times the input, on generated sources."""

import hashlib
import json
import random
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import zstandard

from bench.peers import CONDA_SET
from bench.peers.measure import Entry
from bench.peers.tools import Lockstep, Setting, lockstep_for_wheels
from tests.support import HOST_SUBDIR, wheel

BUILDS_PER_NAME = 50


@dataclass
class Growth:
    work: str
    unit: str
    size: int  # the smaller one
    make: Callable[[Setting, int], Entry]
    most_megabytes: int | None = None


def cold(tool: Lockstep, *words: str, locked: bool = False) -> Entry:
    if locked:
        tool.command("lock").run()

    def prepare() -> None:
        tool.forget()
        tool.uninstall()
        if not locked:
            tool.unlock()

    return Entry(tool.name, tool.command(*words), prepare)


def fresh_sources(setting: Setting) -> Path:
    folder = setting.work / "sources"
    setting.remove(folder)
    folder.mkdir(parents=True)
    return folder


def record_lines(count: int) -> Iterator[str]:
    """The first 100 names depend on each other, and the rest are there to be passed over."""
    for number in range(count):
        index, version = divmod(number, BUILDS_PER_NAME)
        digest = hashlib.sha256(str(number).encode()).hexdigest()
        needs = [f"lib{(index + step) % 100} >=1.{version // 2},<2.0a0" for step in (1, 2, 3, 5, 8)]
        record = {
            "name": f"lib{index}",
            "version": f"1.{version}",
            "build": f"h{digest[:7]}_0",
            "build_number": 0,
            "depends": ["__glibc >=2.17,<3.0.a0", *needs],
            "license": "MIT",
            "md5": digest[:32],
            "sha256": digest,
            "size": number + 1,
            "subdir": HOST_SUBDIR,
            "timestamp": 1_700_000_000_000 + number,
        }
        yield f'"lib{index}-1.{version}-{record["build"]}.conda": {json.dumps(record)}'


def lock_records(setting: Setting, count: int) -> Entry:
    channel = fresh_sources(setting)
    for subdir, lines in ((HOST_SUBDIR, record_lines(count)), ("noarch", iter([]))):
        (channel / subdir).mkdir()
        with zstandard.open(channel / subdir / "repodata.json.zst", "wt") as file:
            file.write('{"packages.conda": {' + next(lines, ""))
            file.writelines(f",\n{line}" for line in lines)
            file.write("}}")
    return cold(Lockstep(setting, python="", conda=["lib0"], channels=[str(channel)]), "lock")


def with_wheels(setting: Setting, index: Path, *more_requests: str) -> Lockstep:
    tool = lockstep_for_wheels(setting, ["p0", *more_requests])
    tool.variables["LOCKSTEP_MIRRORS"] = f"pypi={index}"
    return tool


def publish(index: Path, name: str, *filenames: str) -> None:
    links = []
    for filename in filenames:
        with (index / name / filename).open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        links.append(f'<a href="{filename}#sha256={digest}">{filename}</a>')
    (index / name / "index.html").write_text("\n".join(links))


def many_packages(setting: Setting, count: int) -> Lockstep:
    index = fresh_sources(setting)
    for number in range(count):
        needs = [f"p{child}" for child in range(4 * number + 1, min(4 * number + 5, count))]
        made = wheel(f"p{number}", requires=needs)
        publish(index, made.name, made.write(index / made.name).name)
    return with_wheels(setting, index)


def many_files(setting: Setting, count: int) -> Lockstep:
    index = fresh_sources(setting)
    files = {f"p0/d{n // 50}/m{n}.py": f"value = {n}\n" * 50 for n in range(count)}
    publish(index, "p0", wheel("p0", files=files).write(index / "p0").name)
    return with_wheels(setting, index)


def one_large_file(setting: Setting, megabytes: int) -> Lockstep:
    index = fresh_sources(setting)
    path = wheel("p0").write(index / "p0")
    block = random.Random(0).randbytes(250_000).hex().encode() * 2
    with (
        zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("p0/large.bin", "w", force_zip64=True) as file,
    ):
        for _ in range(megabytes):
            file.write(block)
    publish(index, "p0", path.name)
    return with_wheels(setting, index)


def verify_files(setting: Setting, count: int) -> Entry:
    tool = many_files(setting, count)
    tool.command("sync").run()
    return Entry(tool.name, tool.command("verify"))


def lock_targets(setting: Setting, count: int) -> Entry:
    targets = {f"t{n}": {"platform": HOST_SUBDIR, "glibc": f"2.{28 + n}"} for n in range(count)}
    return cold(Lockstep(setting, conda=[CONDA_SET], targets=targets), "lock")


def syncing(source: Callable[[Setting, int], Lockstep]) -> Callable[[Setting, int], Entry]:
    return lambda setting, size: cold(source(setting, size), "sync", locked=True)


GROWTH = [
    Growth("Lock, cold", "repodata records", 100_000, lock_records, 500),
    Growth("Lock, cold", "packages", 200, lambda s, size: cold(many_packages(s, size), "lock")),
    Growth("Lock the conda torch set, cold", "targets", 2, lock_targets),
    Growth("Install, cold", "packages", 200, syncing(many_packages)),
    Growth("Install, cold", "files", 5_000, syncing(many_files)),
    Growth("Install, cold", "MB in one file", 100, syncing(one_large_file), 300),
    Growth("`verify`", "files", 5_000, verify_files),
]
