"""Programs and libraries of the machine's that have the names of the environment's."""

import re
import shlex
import subprocess
import sys

import pytest

from tests.support import File, conda, conda_python, wheel
from tests.support.repositories import write_files
from tests.support.shim import shared_library

PYTHON = f"#!{sys.executable}\n"
CALL = "import sys\nfrom outside import main\nif __name__ == '__main__':\n{}    sys.exit(main())\n"
BY_PIP = CALL.format("    sys.argv[0] = sys.argv[0].removesuffix('.exe')\n")
BY_UV = CALL.format(
    "    if sys.argv[0].endswith('.exe'):\n        sys.argv[0] = sys.argv[0][:-4]\n"
)
LONG_PATH = f"#!/bin/sh\n'''exec' {sys.executable} \"$0\" \"$@\"\n' '''\n"

REFUSED = {
    "tensorboard": PYTHON + BY_PIP,
    "wandb": LONG_PATH + BY_UV,
    "nosetests": PYTHON + "# EASY-INSTALL-ENTRY-SCRIPT: 'nose'\nprint('outside')\n",
    "torchrun": "#!/bin/sh\necho outside\n",
    "pip3": "#!/bin/sh\necho outside\n",
}
ALLOWED = {
    "myquota": PYTHON + "import sys\ndef main():\n    print('outside')\nsys.exit(main())\n",
    "launcher": PYTHON + "import sys\nsys.path.append('/opt/site')\n" + BY_PIP,
    "portable": "#!/usr/bin/env python\n" + BY_PIP,
    "sbatch": PYTHON + BY_PIP,
    "srun": PYTHON + BY_PIP,
    "sinfo": "#!/bin/sh\necho outside\n",
}


def test_fault_64_run_refuses_another_pythons_tool_unless_its_path_is_given(project, tmp_path):
    scripts = {name: File(text, 0o755) for name, text in (REFUSED | ALLOWED).items()}
    site = write_files(tmp_path / "site", {**scripts, "outside.py": "def main(): print('outside')"})
    project.env["PATH"] = f"{site}:{project.env['PATH']}"
    project.manifest()
    for name in ALLOWED:
        assert project.run("run", name).stdout == "outside\n"
    for name in REFUSED:
        error = project.run("run", name, expect=125).stderr
        assert f"the environment has no `{name}`" in error
        line = re.search(r"give its path: `lockstep (.*)`", error)[1]
        assert project.run(*shlex.split(line)).stdout == "outside\n"

    assert project.run("run", "srun", "-J", "wandb", "python", "torchrun").stdout == "outside\n"
    for launcher in (["srun", "-n", "2", "-u"], ["env", "A=1", "srun"]):
        error = project.run("run", *launcher, "torchrun", "my file", expect=125).stderr
        line = shlex.split(re.search(r"give its path: `lockstep (.*)`", error)[1])
        assert line == ["run", *launcher, f"{site}/torchrun", "my file"]
        project.run(*line)

    files = {"accelerate/__init__.py": "def main(): print('inside')"}
    project.pypi.add(wheel("accelerate", files=files, scripts={"accelerate": "accelerate:main"}))
    write_files(site, {"accelerate": scripts["tensorboard"]})
    assert "run `lockstep add accelerate`" in project.run("run", "accelerate", expect=125).stderr
    project.run("add", "accelerate")
    assert project.run("run", "accelerate").stdout == "inside\n"


def numbered(path, number, *flags):
    return shared_library(path, f"int number(void) {{ return {number}; }}", *flags)


def test_fault_64_the_locked_library_loads_and_the_sites_others_stay(project, tmp_path):
    site = tmp_path / "site"
    for name in ("libdnn.so.9", "libcodec.so.1", "libcuda.so.1"):
        numbered(site / name, 0)
    locked = numbered(tmp_path / "locked", 1)
    project.pypi.add(wheel("dnn", files={"dnn/lib/libdnn.so.9": locked}))
    files = {"lib/libcodec.so.1": locked, "lib/stubs/libcuda.so.1": locked}
    project.conda_forge.add(conda("codec", files=files))
    project.manifest(pypi=["dnn"], conda=["codec"])
    code = """import ctypes
print(*(ctypes.CDLL(name).number() for name in ("libdnn.so.9", "libcodec.so.1", "libcuda.so.1")))"""
    env = {"LD_LIBRARY_PATH": f"/absent:{site}"}
    assert project.python(code, env=env) == "1 1 0"
    direct = [project.prefix() / "bin/python", "-c", code]
    assert subprocess.check_output(direct, env=project.environment(env), text=True) == "1 1 0\n"

    once = project.run("run", "printenv", "LD_LIBRARY_PATH", env=env).stdout
    again = project.run("run", "printenv", "LD_LIBRARY_PATH", env={"LD_LIBRARY_PATH": once.strip()})
    assert again.stdout == once

    variables = {"LD_LIBRARY_PATH": f"{site}:${{LD_LIBRARY_PATH}}"}
    project.manifest(pypi=["dnn"], conda=["codec"], variables=variables)
    project.run("lock")
    assert project.python(code, env=env) == "0 0 0"


@pytest.mark.parametrize(("tags", "is_added"), [("disable", False), ("enable", True)])
def test_lib_goes_first_only_where_condas_search_paths_fail(project, tmp_path, tags, is_added):
    library = numbered(tmp_path / "site/libssl.so.3", 0, f"-Wl,--{tags}-new-dtags,-rpath,$ORIGIN")
    python = numbered(tmp_path / "python", 0, "-Wl,--disable-new-dtags,-rpath,$ORIGIN/../lib")
    (tmp_path / "site/libgcc_s.so").touch()
    files = {"lib/libssl.so.3": library, "lib/libgcc_s.so": "/* GNU ld script */"}
    project.conda_forge.clear().add(
        conda_python(files={**files, "bin/python": File(python, 0o755)})
    )
    project.manifest()
    env = {"LD_LIBRARY_PATH": tmp_path / "site"}
    path = project.run("run", "printenv", "LD_LIBRARY_PATH", env=env).stdout
    assert path == f"{project.prefix().resolve()}/lib:" * is_added + f"{tmp_path}/site\n"
