"""The manual says only what the program does."""

import re

import pytest

from scripts.reference import reference, sections
from tests.support import PROGRAM, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_command_reference_is_the_programs_help():
    assert (ROOT / "docs/commands.md").read_text() == reference(str(PROGRAM)), (
        "run: python3 -m scripts.reference build/lockstep > docs/commands.md"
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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^):#]+)(?:#[^)]*)?\)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("name", ["architecture.md", "development.md"])
def test_the_source_paths_that_are_named_exist(name):
    paths = re.findall(r"`([a-z_]+/[\w/.-]*)`", (ROOT / "docs" / name).read_text())
    ours = [path for path in paths if not path.startswith("build/")]
    missing = [p for p in ours if not any((ROOT / f"{p}{end}").exists() for end in ("", ".cpp"))]
    assert ours and missing == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
