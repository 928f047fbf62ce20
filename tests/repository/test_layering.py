"""A folder includes only itself and the folders that it uses, directly or not."""

import re

import pytest

from tests.support import ROOT

USES = {
    "base": [],
    "packages": ["base"],
    "platforms": ["packages"],
    "lockfiles": ["platforms"],
    "resolver": ["lockfiles"],
    "interop": ["lockfiles"],
    "compare": ["resolver", "interop"],
    "cache": ["base"],
    "fetch": ["packages", "cache"],
    "install": ["lockfiles", "fetch"],
    "bench": ["install"],
    "deploy": ["install"],
    "project": ["compare", "bench", "deploy"],
    "cli": ["project"],
}
PRESENT = [folder for folder in USES if (ROOT / folder).is_dir()]


def visible_from(folder):
    return {folder}.union(*(visible_from(used) for used in USES[folder]))


def violations(folder, text):
    """A quoted include must start at the root, and either kind must name a visible folder."""
    for bracket, path in re.findall(r'^\s*#\s*include\s*(["<])([^">]+)', text, re.MULTILINE):
        parts = path.split("/")
        if ".." in parts or (
            (bracket == '"' or parts[0] in USES) and parts[0] not in visible_from(folder)
        ):
            yield path


@pytest.mark.parametrize(
    ("line", "allowed"),
    [
        ('#include "fetch/http.hpp"', True),
        ('#include "base/error.hpp"', True),
        ("#include <curl/curl.h>", True),
        ('#include "platforms/probe/host.hpp"', False),
        ("#  include <cli/main.hpp>", False),
        ('#include "base/../cli/main.hpp"', False),
        ('#include "http.hpp"', False),
    ],
)
def test_the_rule_as_it_applies_to_fetch(line, allowed):
    assert (not list(violations("fetch", line))) == allowed


@pytest.mark.parametrize("folder", PRESENT)
def test_a_folder_includes_only_what_it_uses(folder):
    found = [
        f"{file.relative_to(ROOT)} includes {path}"
        for file in sorted((ROOT / folder).rglob("*.[ch]pp"))
        for path in violations(folder, file.read_text())
    ]
    assert found == []


@pytest.mark.parametrize("folder", PRESENT)
def test_a_folder_links_only_what_it_uses(folder):
    declared = re.search(r"\bUSES((\s+[a-z]+)+)", (ROOT / folder / "CMakeLists.txt").read_text())
    assert set(declared[1].split() if declared else []) - {"probe"} <= visible_from(folder)


def test_every_library_is_in_the_table():
    libraries = {path.parent.name for path in ROOT.glob("*/CMakeLists.txt")}
    assert libraries - {"tests"} == set(PRESENT)
