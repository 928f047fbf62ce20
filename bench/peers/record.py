"""Usage: python -m bench.peers.record MIRROR

Adds what the benchmark needs to the mirror, once. Delete its `.peers` file to record afresh.
"""

import subprocess
import sys
from pathlib import Path

from bench.peers import BACKTRACKING_SET, CONDA_SET, CUDA_SET, WHEEL_SET

# Solvers fetch ahead of where they stop, so the recording goes further back than the request.
FURTHER_BACK = ["boto3", "botocore==1.36.20"]


def main() -> None:
    marker = Path(sys.argv[1]) / ".peers"
    arguments = ["--conda", CONDA_SET, "--pypi", *WHEEL_SET, *CUDA_SET]
    steps = [arguments, ["--tried", *BACKTRACKING_SET], ["--tried", *FURTHER_BACK]]
    if marker.exists() and marker.read_text() == repr(steps):
        return
    print("Recording the packages: 5 GB and several minutes, once", file=sys.stderr)
    for step in steps:
        if subprocess.run(["scripts/record-mirror", *step]).returncode:
            sys.exit(2)
    marker.write_text(repr(steps))


if __name__ == "__main__":
    main()
