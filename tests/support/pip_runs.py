"""Asks pip itself what it would install, for many requests in one process."""

import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from tests.support.project import Project

_RUNNER = """
import json, sys
from pip._internal.cli.main import main
for arguments in json.load(sys.stdin):
    main(arguments)
"""


def pip_choices(project: Project, runs: Sequence[Sequence[str]]) -> list[set[str] | None]:
    """The file names in each run's report, or None where pip failed. A run names its indexes."""
    reports = [project.home / f"report{number}.json" for number in range(len(runs))]
    common = ["--isolated", "--disable-pip-version-check", "--no-cache-dir", "--quiet", "install"]
    commands = [
        [*common, "--dry-run", "--ignore-installed", "--report", str(report), *arguments]
        for report, arguments in zip(reports, runs, strict=True)
    ]
    subprocess.run(
        [sys.executable, "-c", _RUNNER],
        input=json.dumps(commands),
        text=True,
        env=project.environment({"PIP_CONFIG_FILE": "/dev/null"}),
        check=True,
    )
    return [_files_in(report) if report.exists() else None for report in reports]


def _files_in(report: Path) -> set[str]:
    items = json.loads(report.read_text())["install"]
    return {item["download_info"]["url"].rpartition("/")[2].replace("%2B", "+") for item in items}


def predicted(project: Project, *arguments: str) -> tuple[set[str] | None, list[str]]:
    """The same from `lockstep explain` for this machine, and the releases that pip gives up."""
    python = ".".join(map(str, sys.version_info[:3]))
    result = project.run("explain", "--json", "--python", python, *arguments, expect=None)
    assert result.code in (0, 1), result.stderr
    (column,) = result.json["columns"]
    files = {package["file"] for package in column["packages"]}
    return None if column["failure"] else files, column["rejected"]
