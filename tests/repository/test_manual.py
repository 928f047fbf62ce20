"""The manual says only what the program does."""

import re

import pytest

from scripts.reference import reference, sections
from tests.repository.test_layering import USES
from tests.support import PROGRAM, ROOT

MANUAL = sorted((ROOT / "docs").glob("*/*.md"))
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *MANUAL]


def test_the_command_reference_is_the_programs_help():
    assert (ROOT / "docs/reference/commands.md").read_text() == reference(str(PROGRAM)), (
        "run: python3 -m scripts.reference build/lockstep > docs/reference/commands.md"
    )


@pytest.fixture(scope="module")
def options():
    """By command, the options of its help; the shared ones are under `lockstep`."""
    found = {}
    for section in sections(str(PROGRAM), []):
        name = section.split()[1]
        found.setdefault(name, set()).update(re.findall(r"^  (?:-\w, )?(--[\w-]+)", section, re.M))
    return found | {"install": found["sync"]}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_option_that_is_shown_exists(page, options):
    shown = re.findall(
        r"(?:^\$ |`|^  )lockstep ([a-z][a-z-]*)([^`#|;&'\"\n]*)", page.read_text(), re.M
    )
    for command, rest in shown:
        assert command in options
        # What follows these is another program's command line.
        own = "" if command in ("run", "submit") else rest.partition(" -- ")[0]
        used = set(re.findall(r" (--\w[\w-]*)", own))
        assert used <= options[command] | options["lockstep"], command


# What lockstep's own processes tell each other, and the macros of its build.
INTERNAL = """
    ACTIVATED ASIDE GIT_LOGIN INSIDE_IMAGE LOADING_MODULES NUMERICS PACK_BYTECODE
    RESTARTED_FOR_NUMERICS RESTARTED_IN STAGED STAGED_BY STAGED_IN VARIABLES
    DEFAULT_CONDA DEFAULT_PYPI DEFAULT_PYPI_FILES VERSION VIEWED
"""


def test_every_variable_is_listed_or_internal():
    def names_in(file):
        return set(re.findall(r"LOCKSTEP_([A-Z0-9_]+)", file.read_text()))

    files = {file for library in USES for file in (ROOT / library).rglob("*")}
    tools = (ROOT / "bench/peers", ROOT / "bench/strict_cost")
    product = [
        file
        for file in files
        if file.suffix in (".cpp", ".hpp", ".py", ".sh")
        and not any(map(file.is_relative_to, tools))
    ]
    used = set().union(*map(names_in, product)) - {"MY_LAB"}  # an example of a source's name
    listed = names_in(ROOT / "docs/reference/variables.md")
    assert used == listed | set(INTERNAL.split())


def anchors(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)
    headings = re.findall(r"^#+ (.*)", prose, re.M)
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def is_sound(path, anchor):
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", page.read_text())
    assert [link for link in links if not is_sound(*link)] == []


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/guides/*.md")), ids=lambda page: page.name)
def test_a_guide_is_short(page):
    assert len(page.read_text().splitlines()) <= 150


@pytest.mark.parametrize("name", ["docs/internals/architecture.md", "CONTRIBUTING.md"])
def test_the_source_paths_that_are_named_exist(name):
    paths = re.findall(r"`([a-z_]+/[\w/.-]*)`", (ROOT / name).read_text())
    ours = [path for path in paths if not path.startswith("build/")]
    missing = [p for p in ours if not any((ROOT / f"{p}{end}").exists() for end in ("", ".cpp"))]
    assert ours and missing == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in MANUAL if f"({page.relative_to(ROOT)})" not in readme] == []
