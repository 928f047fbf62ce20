"""A library includes only the libraries that it uses, and no folder is part of a cycle."""

import graphlib
import posixpath
import re

import pytest

from tests.support import ROOT

USES = {
    "base": [],
    "packages": ["base"],
    "platforms": ["packages"],
    "platforms/probe": ["platforms"],
    "lockfiles": ["platforms"],
    "resolver": ["lockfiles"],
    "interop": ["lockfiles"],
    "compare": ["resolver", "interop"],
    "cache": ["base"],
    "fetch": ["packages", "cache"],
    "install": ["lockfiles", "fetch", "platforms/probe"],
    "bench": ["install"],
    "deploy": ["install"],
    "project": ["compare", "bench", "deploy"],
    "cli": ["project"],
}
SOURCES = {
    file.relative_to(ROOT).as_posix(): file.read_text()
    for library in USES
    for file in sorted((ROOT / library).rglob("*.[ch]pp"))
}


def library_of(path):
    return max((name for name in USES if path.startswith(name + "/")), key=len, default=None)


def visible_from(library):
    return {library}.union(*(visible_from(used) for used in USES[library]))


def includes(text):
    """Every quoted include, and those in angle brackets that name one of our libraries."""
    found = re.findall(r'^\s*#\s*include\s*(["<])([^">]+)', text, re.MULTILINE)
    return [path for bracket, path in found if bracket == '"' or library_of(path)]


def violations(library, text):
    visible = visible_from(library)
    return [path for path in includes(text) if ".." in path or library_of(path) not in visible]


def cycle_among(sources):
    """The folders of a cycle, or None. A folder is not the same as one below it."""
    folders = graphlib.TopologicalSorter()
    for path, text in sources.items():
        own = posixpath.dirname(path)
        folders.add(own, *{posixpath.dirname(other) for other in includes(text)} - {own})
    try:
        folders.prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


@pytest.mark.parametrize(
    ("line", "allowed"),
    [
        ('#include "platforms/acceptance.hpp"', True),
        ('#include "base/error.hpp"', True),
        ("#include <fmt/format.h>", True),
        ("#include <compare>", True),
        ('#include "platforms/probe/host.hpp"', False),
        ("#  include <cli/main.hpp>", False),
        ('#include "base/../cli/main.hpp"', False),
        ('#include "graph.hpp"', False),
    ],
)
def test_the_rule_as_it_applies_to_the_resolver(line, allowed):
    assert (not violations("resolver", line)) == allowed


def test_a_cycle_through_a_subfolder_is_found():
    sources = {"base/a.cpp": '#include "base/io/b.hpp"', "base/io/b.cpp": '#include "base/a.hpp"'}
    assert set(cycle_among(sources)) == {"base", "base/io"}


def test_a_library_includes_only_what_it_uses():
    found = {path: violations(library_of(path), text) for path, text in SOURCES.items()}
    assert {path: wrong for path, wrong in found.items() if wrong} == {}


def test_no_folder_is_part_of_a_cycle():
    assert cycle_among(SOURCES) is None


@pytest.mark.parametrize("library", USES)
def test_a_library_links_only_what_it_uses(library):
    declared = re.search(r"\bUSES((\s+[a-z]+)+)", (ROOT / library / "CMakeLists.txt").read_text())
    visible = {posixpath.basename(name) for name in visible_from(library)}
    assert set(declared[1].split() if declared else []) <= visible


def test_every_library_is_in_the_table():
    assert {path.parent.name for path in ROOT.glob("*/CMakeLists.txt")} - {"tests"} <= set(USES)
