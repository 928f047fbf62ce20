"""Usage: python -m bench.peers.record MIRROR

Adds what the benchmark needs to the mirror, once. Delete its `.peers` file to record afresh.
"""

import json
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

from bench.peers import BACKTRACKING_SET, CONDA_SET, CUDA_SET, RECORDED_PAGE, SCIENCE_SET, WHEEL_SET

# Solvers fetch ahead of where they stop, so the recording goes further back than the request.
FURTHER_BACK = ["boto3", "botocore==1.36.20"]


def write_recorded_page(mirror: Path) -> None:
    links = []
    for page in sorted(mirror.glob("pypi/simple/*/index.json")):
        for entry in json.loads(page.read_bytes())["files"]:
            if (mirror / "pypi/files" / entry["filename"]).exists():
                url = f"files/{quote(entry['filename'])}#sha256={entry['hashes']['sha256']}"
                links.append(f'<a href="{url}">{entry["filename"]}</a>\n')
    (mirror / RECORDED_PAGE).write_text("".join(links))


def main() -> None:
    marker = Path(sys.argv[1]) / ".peers"
    arguments = ["--conda", CONDA_SET, "--pypi", *WHEEL_SET, *CUDA_SET, "boto3"]
    steps = [arguments, ["--tried", *BACKTRACKING_SET], ["--tried", *FURTHER_BACK]]
    steps.append(["--repodata", "linux-aarch64"])
    steps.append(["--pypi", "hatchling", "editables"])
    steps.append(["--pypi", *SCIENCE_SET])
    done = marker.read_text() if marker.exists() else ""
    missing = [step for step in steps if repr(step) not in done]
    if not missing:
        return
    print("Recording the packages: up to 5 GB and several minutes, once", file=sys.stderr)
    for step in missing:
        if subprocess.run(["scripts/record-mirror", *step]).returncode:
            sys.exit(2)
    write_recorded_page(marker.parent)
    marker.write_text(repr(steps))


if __name__ == "__main__":
    main()
