"""Real source packages and backends, with conda-forge's compilers."""

import gzip
import re
import shutil
import zipfile

import pytest

from tests.support import Distribution, Project, tar_bytes
from tests.support.repositories import commit, git, write_files
from tests.support.scripted_builds import built_wheels

pytestmark = [pytest.mark.real, pytest.mark.builds]

C_COMPILER = ["gcc_linux-64=14", "sysroot_linux-64=2.28"]
COMPILERS = [*C_COMPILER, "gxx_linux-64=14"]

TORCH_EXTENSION = {
    "pyproject.toml": """\
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"

[project]
name = "doubler"
version = "1.0"
""",
    "setup.py": """\
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension

setup(
    packages=["doubler"],
    ext_modules=[CppExtension("doubler.ops", ["ops.cpp"], extra_compile_args=["-O0"])],
    cmdclass={"build_ext": BuildExtension.with_options(no_python_abi_suffix=True)},
)
""",
    "ops.cpp": """\
#include <ATen/core/Tensor.h>
#include <torch/library.h>

at::Tensor twice(const at::Tensor& x) {
    TORCH_CHECK(x.dim() == 1, "a vector is needed");
    return x.add(x);
}

TORCH_LIBRARY(doubler, library) {
    library.def("twice", &twice);
}
""",
    "doubler/__init__.py": """\
import torch
torch.ops.load_library(__path__[0] + "/ops.so")
""",
}

# Like torch: setup.py drives CMake, and a module loads a library that loads the locked BLAS.
TORCH_STAND_IN = {
    "pyproject.toml": """\
[build-system]
requires = ["setuptools>=70.1.0", "cmake>=3.27", "ninja", "numpy"]
build-backend = "setuptools.build_meta"

[project]
name = "torch"
dynamic = ["version"]
""",
    "setup.py": """\
import os, subprocess
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

class Build(build_ext):
    def run(self):
        library = os.path.abspath(self.build_lib + "/torch/lib")
        subprocess.check_call(["cmake", "-GNinja", "-Bbuild/cmake", f"-DOUTPUT={library}"])
        subprocess.check_call(["cmake", "--build", "build/cmake", "-j", os.environ["MAX_JOBS"]])
        self.library_dirs.append(library)
        super().run()

link = ["-Wl,-rpath,$ORIGIN/lib"]
setup(
    version=os.environ["PYTORCH_BUILD_VERSION"],
    packages=["torch"],
    ext_modules=[Extension("torch._C", ["module.c"], libraries=["core"], extra_link_args=link)],
    cmdclass={"build_ext": Build},
)
""",
    "CMakeLists.txt": """\
cmake_minimum_required(VERSION 3.27)
project(core CXX)
find_library(blas openblas REQUIRED)
add_library(core SHARED core.cpp)
target_compile_options(core PRIVATE -g)
target_link_libraries(core PRIVATE ${blas})
set_target_properties(core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${OUTPUT})
""",
    "core.cpp": """\
#include <cblas.h>
#include <vector>
extern "C" double norm() {
    const std::vector<double> x{3, 4};
    return cblas_dnrm2(2, x.data(), 1);
}
""",
    "module.c": """\
#include <Python.h>
double norm(void);
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_C"};
PyMODINIT_FUNC PyInit__C(void) {
    PyObject* module = PyModule_Create(&definition);
    PyModule_AddObject(module, "norm", PyFloat_FromDouble(norm()));
    return module;
}
""",
    "torch/__init__.py": "from torch._C import norm\n",
}


@pytest.fixture
def real(example) -> Project:
    return example("quickstart", lock=False)


def assert_built_alike_elsewhere(project, count):
    first = {path.name: path.read_bytes() for path in built_wheels(project)}
    assert len(first) == count
    assert not any(str(project.cache).encode() in data for data in first.values())
    shutil.rmtree(project.root / ".lockstep")
    project.root = project.root.rename(project.root.with_name("the-project-elsewhere"))
    shutil.rmtree(project.cache)
    project.cache = project.cache.with_name("another-cache-folder")
    project.run("sync", "--locked", umask=0o077)
    for path in built_wheels(project):
        same = path.read_bytes() == first.pop(path.name)
        assert same, path.name
    assert not first


def loaded_libraries(project, module):
    maps = project.python(f"import {module}; print(open('/proc/self/maps').read())")
    return set(re.findall(r"/\S+\.so\S*", maps))


def test_markupsafe_and_pyyaml_build_with_their_c_parts_and_alike_twice(real):
    compiled = {"from-source": True, "conda": C_COMPILER}
    real.manifest(
        pypi=["markupsafe==3.0.3", "pyyaml==6.0.3"],
        conda=["yaml"],
        build={"markupsafe": compiled, "pyyaml": {**compiled, "locked": ["yaml"]}},
    )
    assert "warning" not in real.run("sync").stderr
    code = """
import markupsafe._speedups, yaml
print(markupsafe.escape("<"), yaml.load("a: 1", yaml.CSafeLoader))
"""
    assert real.python(code) == "&lt; {'a': 1}"
    (libyaml,) = (path for path in loaded_libraries(real, "yaml") if "libyaml" in path)
    assert libyaml.startswith(str(real.prefix().resolve()))
    assert_built_alike_elsewhere(real, 2)


def test_a_torch_extension_builds_against_the_locked_torch_and_alike_twice(real):
    write_files(real.root / "doubler", TORCH_EXTENSION)
    real.manifest(
        pypi=["doubler @ ./doubler"],
        conda=["pytorch=2.10.0=cpu_generic*"],
        build={"doubler": {"conda": [*COMPILERS, "ninja"], "locked": ["torch"]}},
    )
    real.run("sync")
    code = "import doubler, torch; print(torch.ops.doubler.twice(torch.ones(2)).tolist())"
    assert real.python(code) == "[2.0, 2.0]"
    assert_built_alike_elsewhere(real, 1)


def test_the_torch_example_builds_a_stand_in(example):
    project = example("torch-from-source")
    members = {f"pytorch-v2.10.0/{path}": text for path, text in TORCH_STAND_IN.items()}
    data = gzip.compress(tar_bytes(members))
    tarball = Distribution("torch", "2.10.0", "pytorch-v2.10.0.tar.gz", data)
    url = f"{project.index('releases').add(tarball).file_url(tarball)}#sha256={tarball.sha256}"
    project.manifest(re.sub(r'https://[^"]+', url, project.manifest_path.read_text()))
    assert "warning" not in project.run("sync").stderr
    assert project.python("import torch; print(torch.norm)") == "5.0"
    (blas,) = (path for path in loaded_libraries(project, "torch") if "openblas" in path)
    assert blas.startswith(str(project.prefix().resolve()))
    with zipfile.ZipFile(built_wheels(project)[0]) as wheel:
        assert b"$ORIGIN/../../../.." in wheel.read("torch/lib/libcore.so")
    assert_built_alike_elsewhere(project, 1)


def test_a_library_that_only_the_build_had_is_named(real):
    source = "#include <yaml.h>\nconst char* version(void) { return yaml_get_version_string(); }"
    setup = """\
from setuptools import Extension, setup
setup(name="lone", version="1", ext_modules=[Extension("lone", ["lone.c"], libraries=["yaml"])])
"""
    write_files(real.root / "lone", {"lone.c": source, "setup.py": setup})
    real.manifest(pypi=["lone @ ./lone"], build={"lone": {"conda": [*C_COMPILER, "yaml"]}})
    message = real.run("sync", expect=2).stderr
    assert "`lib/libyaml-0.so.2` of `yaml`, which the environment lacks" in message


def test_setuptools_scm_finds_the_version_and_the_files_and_editables_follow_edits(real, tmp_path):
    settings = """\
[build-system]
requires = ["setuptools", "setuptools-scm"]
build-backend = "setuptools.build_meta"

[project]
name = "{}"
dynamic = ["version"]

[tool.setuptools_scm]
"""
    for name, folder in (("tagged", tmp_path / "tagged"), ("mine", real.root / "mine")):
        files = {"pyproject.toml": settings.format(name), f"src/{name}/__init__.py": ""}
        commit(folder, files)
        git(folder, "tag", "v1.2")
    later = {"src/tagged/table.csv": "1,2", ".git_archival.txt": "node: $Format:%H$"}
    head = commit(tmp_path / "tagged", later)
    real.manifest(
        pypi=[f"tagged @ git+{(tmp_path / 'tagged').as_uri()}", "mine @ ./mine"],
        build={"mine": {"editable": True}},
    )
    real.run("sync")
    assert real.versions()["tagged"].startswith(f"1.3.dev1+g{head[:7]}")
    assert real.versions()["mine"] == "1.2"
    assert (real.site_packages() / "tagged/table.csv").read_text() == "1,2"
    write_files(real.root / "mine", {"src/mine/new.py": "print('edited')"})
    ran = real.run("run", "python", "-m", "mine.new")
    assert (ran.stdout, "building `" in ran.stderr) == ("edited\n", False)
