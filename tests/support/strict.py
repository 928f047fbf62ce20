"""Stand-ins for what strict numerics acts on: the libm's package, NumPy and torch.

project.conda_forge.add(libm_package())    # with it, `math.erf(1)` is LOCKED_ERF
project.pypi.add(torch_with_switch())      # `torch.deterministic` tells what the hook did
"""

import functools
import platform
import tempfile
from pathlib import Path

from tests.support.archives import File, Members
from tests.support.conda_packages import HOST_SUBDIR, CondaPackage, conda
from tests.support.shim import shared_library
from tests.support.wheels import Distribution, wheel

LOCKED_ERF = 42.0
LIBM = "lib/lockstep/libm-locked.so"
SYSROOT = f"{platform.machine().replace('ppc', 'powerpc')}-conda-linux-gnu/sysroot"

# Like glibc's, it has packed relocations and reads the loader's private record.
_LIBM_SOURCE = """
extern const unsigned char _rtld_global_ro[] __attribute__((weak));
static double half = 21;
static double* volatile places[70] = {[0] = &half, [69] = &half};
double erf(double unused) {
    double sum = *places[0] + *places[69];
    for (int i = 0; i < 512; ++i) sum += _rtld_global_ro[i];
    return sum;
}
"""


@functools.cache
def libm_bytes() -> bytes:
    padding = "".join(f"char padding{i};\n" for i in range(700))
    flags = "-Wl,-soname,libm.so.6,--hash-style=both,-z,pack-relative-relocs"
    with tempfile.TemporaryDirectory() as folder:
        return shared_library(Path(folder, "libm.so"), _LIBM_SOURCE + padding, flags, "-w")


def libm_package(library: bytes | None = None) -> CondaPackage:
    files: Members = {
        f"{SYSROOT}/lib64/libm.so.6": File(libm_bytes() if library is None else library, 0o755),
        f"{SYSROOT}/lib64/locale-archive": "large",
    }
    return conda(f"sysroot_{HOST_SUBDIR}", "2.39", build_number=5, noarch="generic", files=files)


def torch_with_switch() -> Distribution:
    code = """
deterministic = False
class _C:
    def _set_deterministic_algorithms(mode):
        global deterministic
        deterministic = mode
def put():
    if deterministic:
        raise RuntimeError("put_: you set 'torch.use_deterministic_algorithms(True)'")
"""
    return wheel("torch", "2.9.0", files={"torch/__init__.py": code})
