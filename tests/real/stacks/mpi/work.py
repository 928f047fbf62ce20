"""Sums over two ranks, with an mpi4py that was compiled here against the environment's MPI."""

import importlib.metadata
import subprocess
import sys

RANK = """
import numpy, os, sys
from mpi4py import MPI
total = numpy.zeros(1)
MPI.COMM_WORLD.Allreduce(numpy.array([MPI.COMM_WORLD.rank + 1.0]), total)
assert total[0] == 3 and MPI.get_vendor()[0] == "Open MPI"
(library,) = {line.split()[-1] for line in open("/proc/self/maps") if "/libmpi.so" in line}
assert library.startswith(os.path.realpath(sys.prefix)), library
"""

assert "manylinux" not in importlib.metadata.distribution("mpi4py").read_text("WHEEL")
options = [
    "--allow-run-as-root",
    "--oversubscribe",
    "--mca",
    "pml",
    "ob1",
    "--mca",
    "btl",
    "self,sm",
]
subprocess.run(["mpiexec", *options, "-n", "2", sys.executable, "-c", RANK], check=True)
