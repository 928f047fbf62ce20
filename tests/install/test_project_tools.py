"""What a build takes from the project, the machine and the user's variables."""

import json
import re
import shlex

import pytest

from tests.support import File, conda
from tests.support.repositories import write_files
from tests.support.scripted_builds import buildable
from tests.support.shim import c_compiler, shared_library

REPORT = """
tools = {name: os.popen(name).read().strip() for name in ("mpicc", "nvcc", "codec-config")}
files["fast/seen.json"] = json.dumps({**os.environ, **tools, "prefix": sys.prefix})
"""


def program(words):
    return File(f"#!/bin/sh\necho {words}\n", 0o755)


def tool(package, name, version="1.0", **fields):
    return conda(package, version, files={f"bin/{name}": program(f"{package} {version}")}, **fields)


def seen(project):
    return json.loads((project.site_packages() / "fast/seen.json").read_text())


@pytest.fixture
def site(project, tmp_path):
    """A machine with modules loaded."""
    folder = tmp_path / "site"
    write_files(folder, dict.fromkeys(("mpicc", "nvcc", "codec-config"), program("the site")))
    project.env |= {"PATH": f"{folder}:{project.env['PATH']}", "CUDA_HOME": folder, "CPATH": folder}
    project.pypi.add(buildable(build=REPORT))
    return folder


def test_fault_61_a_build_takes_the_projects_tools(project, site):
    project.conda_forge.add(tool("mpich", "mpicc"), tool("cuda-nvcc", "nvcc"))
    project.conda_forge.add(
        tool("codec-tools", "codec-config"), conda("codec", depends=["codec-tools"])
    )
    project.conda_forge.add(conda("geo", noarch="python", depends=["python", "mpich"]))
    project.manifest(pypi=["fast"], conda=["geo", "cuda-nvcc", "codec"])
    project.run("sync", env={"CC": site / "mpicc"})
    found = seen(project)
    assert (found["mpicc"], found["nvcc"]) == ("mpich 1.0", "cuda-nvcc 1.0")
    assert found["codec-config"] == "codec-tools 1.0"
    assert found["CUDA_HOME"] == found["prefix"]
    assert found["CPATH"] == f"{found['prefix']}/include:{site}"
    assert (found["CC"], found["MPICH_CC"]) == ("mpicc", "cc")

    project.conda_forge.add(tool("mpich", "mpicc", "2.0"))
    project.run("lock", "-P", "mpich")
    project.run("sync")
    assert seen(project)["mpicc"] == "mpich 2.0"


def test_a_build_keeps_its_own_mpi_and_gets_the_sites_where_none_is_locked(project, site):
    project.conda_forge.add(tool("mpich", "mpicc"), tool("openmpi", "mpicc"))
    project.manifest(pypi=["fast"], conda=["openmpi"], build={"fast": {"conda": ["mpich"]}})
    assert "both install" not in project.run("sync").stderr
    found = seen(project)
    assert (found["mpicc"], found["nvcc"], found["CUDA_HOME"]) == (
        "mpich 1.0",
        "the site",
        str(site),
    )


def test_a_build_sees_no_python_package_of_the_project_and_can_write_to_its_own(project):
    code = """
import importlib.util
assert importlib.util.find_spec("geo") is None
assert os.path.exists(sys.prefix + "/share/codec/version")
assert os.stat(sys.prefix + "/share/own/version").st_mode & 0o200
assert os.stat(sys.prefix + "/share/own/version").st_nlink == 1
"""
    project.pypi.add(buildable(build=code))
    project.conda_forge.add(conda("geo", noarch="python", depends=["python"]))
    project.conda_forge.add(conda("codec"), conda("own"))
    project.manifest(pypi=["fast"], conda=["geo", "codec"], build={"fast": {"conda": ["own"]}})
    assert project.python("import fast; print(fast.value)") == "1"


def test_fault_61_a_changed_variable_rebuilds_and_an_unset_one_does_not(project):
    project.pypi.add(buildable(build='files["fast/flag.py"] = "flag = " + os.environ["MODE"]'))
    variables = {"MODE": "${FLAG}", "HF_TOKEN": "${HF_TOKEN}"}
    project.manifest(pypi=["fast"], build={"fast": {"variables": variables}})
    code = "from fast.flag import flag; print(flag)"
    project.env["HF_TOKEN"] = "first-secret"
    assert project.python(code, env={"FLAG": "1"}) == "1"
    project.run("sync", env={"FLAG": "2"})
    assert project.python(code) == "2"
    assert project.python(code, env={"FLAG": "3"}) == "3"
    again = project.run("sync", "--json", env={"FLAG": "3", "HF_TOKEN": "second-secret"})
    assert again.json["action"] == "none"

    (project.site_packages() / "fast/flag.py").unlink()
    refused = project.run("verify", "--repair", env={"FLAG": "2"}, expect=2).stderr
    assert "another value of `FLAG`" in refused
    assert project.python(code, env={"FLAG": "2"}) == "2"


def test_no_password_search_path_or_activation_rebuilds(project):
    project.pypi.add(buildable())
    variables = {name: f"${{{name}}}" for name in ("INDEX", "LD_LIBRARY_PATH", "SDK")}
    project.manifest(pypi=["fast"], build={"fast": {"variables": variables}})
    env = {"INDEX": "https://me:first@lab.example/", "LD_LIBRARY_PATH": "/a", "SDK": "/opt/sdk"}
    project.run("sync", env=env)
    env = {"INDEX": "https://me:second@lab.example/", "LD_LIBRARY_PATH": "/b"}
    env |= {"LOCKSTEP_ENVIRONMENT": project.prefix(), "SDK": project.prefix()}
    assert project.run("sync", "--json", env=env).json["action"] == "none"


def test_a_flag_that_the_projects_compiler_hides_is_named(project):
    activation = {"etc/conda/activate.d/gcc.sh": "export CMAKE_ARGS=-DCONDA"}
    project.conda_forge.add(conda("gcc_linux-64", files=activation))
    project.pypi.add(buildable(build=REPORT))

    def sync(cmake_args, cxxflags):
        variables = {"CMAKE_ARGS": cmake_args, "CXXFLAGS": "${CXXFLAGS}"}
        build = {"fast": {"variables": variables}}
        project.manifest(pypi=["fast"], conda=["gcc_linux-64"], build=build)
        env = {"CMAKE_ARGS": "-DCUDA=on", "CXXFLAGS": cxxflags}
        project.run("lock", env=env)
        return project.run("sync", env=env).stderr

    hinted = re.search(r'CMAKE_ARGS = "(.*)"', sync("${CMAKE_ARGS}", "-O1"))[1]
    assert "does not see" not in sync(hinted, "-O1")
    assert seen(project)["CMAKE_ARGS"] == "-DCONDA -DCUDA=on"
    sync(hinted, "-O2")
    assert seen(project)["CXXFLAGS"].startswith("-O2")


def test_a_library_that_only_the_build_had_stops_sync_and_the_hint_mends_it(project, tmp_path):
    locked = shared_library(tmp_path / "libcodec.so", "int codec(void) { return 1; }")
    shared_library(tmp_path / "site/libcodec.so", "int codec(void) { return 2; }")
    project.conda_forge.add(conda("codec", files={"lib/libcodec.so": locked}))
    code = f"""
open("use.c", "w").write("int codec(void); int use(void) {{ return codec(); }}")
flags = f"-L{{sys.prefix}}/lib -lcodec -Wl,--enable-new-dtags,-rpath,{{sys.prefix}}/lib"
assert os.system("{c_compiler()} -x c use.c -shared -fPIC -o use.so " + flags) == 0
files["fast/use.so"] = open("use.so", "rb").read()
"""
    project.pypi.add(buildable(build=code))
    project.manifest(pypi=["fast"], build={"fast": {"conda": ["codec"]}})
    error = project.run("sync", expect=2).stderr
    assert "`lib/libcodec.so` of `codec`, which the environment lacks" in error
    project.run(*shlex.split(re.search(r"hint: run `lockstep (.*)`", error)[1]))
    use = "import ctypes, fast; print(ctypes.CDLL(fast.__path__[0] + '/use.so').use())"
    shadowed = ["env", f"LD_LIBRARY_PATH={tmp_path}/site", "python", "-c", use]
    assert project.run("run", *shadowed).stdout == "1\n"
