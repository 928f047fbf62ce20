"""Makes an installed lockstep independent of the conda environment that built it."""

import argparse
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

OPENED_ON_USE = ["libcurl.so.4"]
GLIBC = re.compile(r"(lib(c|m|dl|rt|pthread|resolv|util)|ld-linux.*|ld64)\.so\.\d+")
# By convention this never exists, and only root could make it.
NOWHERE = b"/nonexistent"

Record = dict[str, Any]


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True, env={"LC_ALL": "C"})


def needed(readelf: str, file: Path) -> list[str]:
    return re.findall(r"\(NEEDED\).*\[(.+)\]", output(readelf, "--dynamic", file))


def libraries_of(readelf: str, program: Path, tools: Path) -> list[str]:
    """Every library that the program loads, directly or not, except glibc's."""
    found: set[str] = set()
    waiting = needed(readelf, program) + OPENED_ON_USE
    while waiting:
        name = waiting.pop()
        if name in found or GLIBC.fullmatch(name):
            continue
        if not (tools / "lib" / name).exists():
            sys.exit(f"error: the program needs `{name}`, which is not in {tools}/lib")
        found.add(name)
        waiting += needed(readelf, tools / "lib" / name)
    return sorted(found)


def forget_prefix(file: Path, tools: Path) -> None:
    """Points the paths that conda wrote into a file at nothing.

    OpenSSL and Kerberos read settings and load modules from under their prefix. On another
    machine, anybody might own that folder. The length stays, so no offset moves.
    """
    content = file.read_bytes()
    for prefix in (bytes(tools), bytes(tools.resolve())):
        if len(prefix) < len(NOWHERE):
            sys.exit(f"error: the path `{tools}` is too short; set LOCKSTEP_TOOLS_DIR to another")
        content = content.replace(prefix, NOWHERE.ljust(len(prefix), b"/"))
    file.write_bytes(content)


def licence_files(record: Record, tools: Path) -> dict[Path, Path]:
    """A package's licence texts, by the name that each gets."""
    unpacked = Path(record["extracted_package_dir"]) / "info/licenses"
    files = {path.relative_to(unpacked): path for path in unpacked.rglob("*") if path.is_file()}
    for name in record["files"]:
        if name.startswith("share/licenses/"):
            files[Path(Path(name).name)] = tools / name
    if files and "GCC-exception" in record["license"]:
        # GCC's packages hold only the exception. The linker's has the licence that it amends.
        linker = json.loads(next(tools.glob("conda-meta/ld_impl_*.json")).read_text())
        files[Path("COPYING3")] = licence_files(linker, tools)[Path("COPYING3")]
    if not files:
        sys.exit(
            f"error: the licence of `{record['name']}` is no longer in conda's package cache\n"
            f"  hint: remove {tools} and run this again"
        )
    return files


def write_notices(folder: Path, tools: Path, libraries: list[str], compiled_in: list[str]) -> None:
    lines = [
        "lockstep comes with these builds from conda-forge. Each folder here has one's licence.",
        "Their recipes, which name the sources, are at https://github.com/conda-forge and in the",
        "packages' `info/recipe`. The libraries in lib/lockstep can be replaced. lockstep changed",
        "only the build folder's path in them, and removed debugging data.",
        "",
    ]
    for path in sorted((tools / "conda-meta").glob("*.json")):
        record = json.loads(path.read_text())
        files = [name for name in libraries if f"lib/{name}" in record["files"]]
        if not files and record["name"] not in compiled_in:
            continue
        lines.append(f"{path.stem} ({record['license']}): {' '.join(files) or 'in the program'}")
        for name, source in licence_files(record, tools).items():
            copy = folder / record["name"] / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)
    (folder / "README").write_text("\n".join(lines) + "\n")


def emptied(folder: Path) -> Path:
    """Files are removed, never overwritten, as a running lockstep has them mapped."""
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--readelf", required=True)
    parser.add_argument("--strip", required=True)
    parser.add_argument("tools", type=Path, help="the conda environment")
    parser.add_argument("installed", type=Path, help="the prefix that holds bin/lockstep")
    parser.add_argument("compiled_in", nargs="*", help="packages whose code is in the program")
    args = parser.parse_args()

    program = args.installed / "bin/lockstep"
    libraries = libraries_of(args.readelf, program, args.tools)
    notices = emptied(args.installed / "share/doc/lockstep/licenses")
    write_notices(notices, args.tools, libraries, args.compiled_in)
    folder = emptied(args.installed / "lib/lockstep")
    files = [program, *args.installed.glob("libexec/lockstep/lockstep-bench-*")]
    files += [shutil.copyfile(args.tools / "lib" / name, folder / name) for name in libraries]
    for file in files:
        if ".debug_info" in output(args.readelf, "--sections", "--wide", file):
            output(args.strip, "--strip-debug", file)
        forget_prefix(file, args.tools)
        file.chmod(0o755)


if __name__ == "__main__":
    main()
