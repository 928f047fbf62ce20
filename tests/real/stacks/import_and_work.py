"""Usage: import_and_work.py PROJECT...

Runs ./work.py, then imports the top-level modules of each project. One process does both, since
importing takes most of the time.
"""

import importlib
import importlib.metadata
import json
import re
import runpy
import sys
from pathlib import Path

# Wheels ship these by mistake.
STRAYS = {"benchmarks", "docs", "examples", "scripts", "tests"}


def modules_of(project):
    distribution = importlib.metadata.distribution(project)
    paths = [str(path) for path in distribution.files or []]
    # Some conda packages have no RECORD.
    for record in [] if paths else Path(sys.prefix, "conda-meta").glob(f"{project}-[0-9]*.json"):
        files = json.loads(record.read_text())["files"]
        paths += [file.partition("site-packages/")[2] for file in files]
    found = (re.fullmatch(r"([A-Za-z]\w*)(/.*\.py|\.py|\.[\w.-]*so)", path) for path in paths)
    names = {match[1] for match in found if match}
    return sorted((names or set((distribution.read_text("top_level.txt") or "").split())) - STRAYS)


if __name__ == "__main__":
    projects, sys.argv = sys.argv[1:], ["work.py"]
    runpy.run_path("work.py")
    for project in projects:
        # An editable project lists no modules.
        for module in modules_of(project) or [project.replace("-", "_")]:
            importlib.import_module(module)
