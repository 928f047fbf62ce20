"""Kernels under a real Jupyter server: a site's own, and one that `run` started."""

import pytest

from tests.real.jupyter import JupyterServer

pytestmark = [pytest.mark.real, pytest.mark.daily]

JOB = {"SLURM_JOB_ID": "7"}  # as under OnDemand


@pytest.fixture(scope="module")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def real(example, shared_cache):
    project = example("quickstart", lock=False)
    project.cache = shared_cache
    project.env["PYTHONDONTWRITEBYTECODE"] = None
    return project


def check_pip_is_refused(kernel, name):
    for line in (f"%pip install {name}", f"!pip install {name}", f"!python -m pip install {name}"):
        assert f"`lockstep add {name}`" in kernel.run(line).output
    assert kernel.run(f"import {name}").error == "ModuleNotFoundError"


def test_a_sites_server_starts_the_registered_kernel(real, make_project):
    site = make_project()
    site.mirrors, site.cache, site.env = real.mirrors, real.cache, real.env
    site.manifest(pypi=["jupyter-server"], interpreter="system")
    site.run("sync")
    variables = {"DATA": "${SCRATCH:-/tmp}/data"}
    real.manifest(conda=["ipykernel"], variables=variables)
    name = real.run("kernel", "--json").json["name"]
    (real.home / "notes").mkdir()
    command = [site.prefix() / "bin/jupyter-server"]
    with JupyterServer(real, command, real.home, {"SCRATCH": "/big", **JOB}) as server:
        kernel = server.start_kernel(name, "notes")
        seen = kernel.run("import os, sys; print(sys.prefix, os.getcwd(), os.environ['DATA'])")
        assert seen.output == f"{real.prefix().resolve()} {real.home}/notes /big/data\n"
        waiting = "import time; print('waiting', flush=True); time.sleep(100)"
        assert kernel.run(waiting, interrupt=True).error == "KeyboardInterrupt"
        check_pip_is_refused(kernel, "humanize")

        real.run("add", "humanize")
        real.manifest(conda=["ipykernel"], pypi=["humanize", "tabulate"], variables=variables)
        kernel.restart()
        first = kernel.run("import humanize")
        assert first.error is None and "tabulate" in first.output
        assert "run `lockstep lock`, then restart the kernel" in first.output
        assert kernel.run("pass").output == ""

        real.manifest(conda=["ipykernel"], variables={"DATA": "${LAB}/data"})
        real.run("lock")
        kernel.restart()
        refused = kernel.run("print('ran')")
        assert refused.error and "`LAB`" in refused.output and "ran\n" not in refused.output


# conda's ipykernel names the generation's Python in its kernelspec, and PyPI's says `python`.
@pytest.mark.parametrize("settings", [{"conda": ["ipykernel"]}, {"interpreter": "system"}])
def test_a_kernel_of_a_server_that_run_started_sees_an_added_package(real, settings):
    real.manifest(pypi=["jupyter-server", "ipykernel"], **settings)
    real.run("sync")
    with JupyterServer(real, [real.program, "--no-config", "run", "jupyter-server"]) as server:
        kernel = server.start_kernel()
        check_pip_is_refused(kernel, "tabulate")
        real.run("add", "tabulate")
        kernel.restart()
        assert kernel.run("import tabulate").error is None
        assert kernel.run("!python -c 'import tabulate; print(1)'").output.strip() == "1"
