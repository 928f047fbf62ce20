"""The table "Every file" of docs/internals/architecture.md names exactly the libraries' files."""

import re

from tests.support import ROOT


def listed():
    """Each name under its row's folder. Code such as `--slim` or `[slurm]` is no name."""
    page = (ROOT / "docs/internals/architecture.md").read_text()
    section = page.split("\n## Every file\n")[1].split("\n## ")[0]
    return {
        folder + name
        for folder, files in re.findall(r"^\| `([\w/]+/)` \|(.*)", section, re.M)
        for name in re.findall(r"`([^`]+)`", files)
        if re.fullmatch(r"[\w.]+", name)
    }


def present():
    """The same from the disk, where a header and its source are one name."""
    libraries = {path.parent for path in ROOT.glob("*/CMakeLists.txt")} - {ROOT / "tests"}
    return {
        re.sub(r"\.[ch]pp$", "", file.relative_to(ROOT).as_posix())
        for library in libraries
        for file in library.rglob("[!.]*")
        if file.is_file() and file.name != "CMakeLists.txt" and file.suffix != ".pyc"
    }


def test_every_file_is_in_the_row_of_its_folder():
    missing = sorted(present() - listed())
    assert not missing, f"add to docs/internals/architecture.md: {', '.join(missing)}"


def test_every_file_in_a_row_exists():
    gone = sorted(listed() - present())
    assert not gone, f"remove from docs/internals/architecture.md: {', '.join(gone)}"
