"""The real libm, and NumPy's wheel under strict numerics."""

import json
import os

import pytest

from tests.support import HOST_SUBDIR

pytestmark = [pytest.mark.real, pytest.mark.skipif(HOST_SUBDIR != "linux-64", reason="x86 only")]

PROGRAM = """
import ctypes, hashlib, json, math, os, sys
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(sys.argv[1])])
import numpy
from numpy._core._multiarray_umath import __cpu_dispatch__, __cpu_features__

process = ctypes.CDLL(None, use_errno=True)
def home(name):
    found = (ctypes.c_char_p * 4)()
    process.dladdr(getattr(process, name), found)
    return os.path.basename(found[0].decode())

process.feclearexcept(0x3D)
process.logf(ctypes.c_float(-1))
signs = [ctypes.get_errno(), process.fetestexcept(1)]
values = numpy.random.default_rng(0).standard_normal(700 * 700)
square = values.reshape(700, 700)
results = [values @ values, square @ square, [math.sinh(each) for each in values[:9999]]]
print(json.dumps({
    "homes": sorted({home(name) for name in ("exp", "powf", "sinh", "lgamma", "cexp", "fma")}),
    "signs": signs,
    "kernels": [name for name in __cpu_dispatch__ if __cpu_features__[name]],
    "bits": [hashlib.sha256(numpy.array(each)).hexdigest() for each in results],
}))
"""


def test_the_libm_loads_and_numpy_ignores_the_cores(project, example):
    project.manifest(python="3.12", pypi=["numpy<2.6"], numerics="strict", threads=4)
    project.run("lock")

    def outcome(cores, **env):
        words = ("run", "python", "-W", "error", "-c", PROGRAM, str(cores))
        return json.loads(project.run(*words, env=env).stdout)

    first = outcome(os.cpu_count())
    assert first["homes"] == ["libm-locked.so"]
    assert first["signs"] == [33, 1]  # EDOM, and the flag of an invalid operation
    assert first["kernels"] == ["X86_V3"]
    assert outcome(1, GLIBC_TUNABLES="glibc.cpu.hwcaps=-FMA,-FMA4,-AVX2") == first
