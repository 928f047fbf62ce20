"""`modules` and `provided`, on stand-ins. tests/real/test_site.py has Lmod and a real MPI."""

import json
import re
import subprocess

import pytest

from tests.bench.support import ROUNDING, Bench
from tests.support import conda, record
from tests.support.scripted_builds import buildable, built_wheels
from tests.support.site import WAYS, Site


@pytest.fixture
def site(project):
    site = Site(project)
    site.add("gcc/12", "export SITE_CC=gcc12")
    site.add("net/1.0", f'export SITE_NET=1.0-$SITE_CC PATH="{site.root}/net/bin:$PATH"')
    return site


def variables_of(project, **options):
    printed = project.run("run", "env", "-0", **options).stdout
    return dict(entry.split("=", 1) for entry in printed.split("\0") if entry)


@pytest.mark.parametrize("way", WAYS)
def test_modules_are_loaded_in_order_and_behind_the_environment(project, site, way):
    site.offer(way)
    project.manifest(modules=["gcc/12", "net"], variables={"SEEN": "${SITE_NET}"})
    seen = variables_of(project)
    assert (seen["SEEN"], seen["LOADEDMODULES"]) == ("1.0-gcc12", "gcc/12:net/1.0")
    assert seen["PATH"].startswith(f"{seen['CONDA_PREFIX']}/bin:")
    assert seen["PATH"].endswith(f":{site.root}/net/bin:{project.env['PATH']}")
    assert not {"FROM_PROFILE", "LOCKSTEP_LOADING_MODULES"} & seen.keys()
    assert project.read_lock()["target"]["cpu"]["modules"] == ["gcc/12", "net"]


def test_loaded_modules_cost_nothing(project, site):
    site.offer()
    project.manifest(modules=["gcc/12", "net"])
    project.run("run", "true", env={"LOADEDMODULES": "gcc/12:net/0.9"})
    assert site.calls() == []
    project.run("run", "true", env={"LOADEDMODULES": "gcc/12:network/1"})
    assert "load net" in site.calls()


def test_a_missing_module_stops_the_program_and_not_the_sync(project, site):
    site.offer()
    project.manifest(modules=["gcc/12", "cuda/99"])
    project.run("sync")
    failed = project.run("run", "touch", "ran", expect=125).stderr
    assert "cannot load the module `cuda/99`" in failed and "are unknown: cuda/99" in failed
    assert "`module avail cuda`" in failed and not (project.root / "ran").exists()
    assert project.run("shell-hook", expect=2).stdout == "false;\n"

    site.command.write_text("#!/bin/sh\necho 'ModuleCmd_Load.c(213):ERROR:105' >&2")
    assert "`gcc/12`" in project.run("run", "true", expect=125).stderr
    without = project.run("run", "true", env={"LMOD_CMD": None, "MODULEPATH": None}, expect=125)
    assert "cannot load the module" in without.stderr


def test_a_shell_gets_the_modules_and_gives_them_back(project, site):
    site.offer()
    project.manifest(modules=["gcc/12"])
    script = 'eval "$("$0" --no-config shell-hook)"; echo $SITE_CC; deactivate; echo ${SITE_CC-no}'
    command = ["bash", "-c", script, project.program]
    shown = subprocess.check_output(command, env=project.environment(), cwd=project.root)
    assert shown.split() == [b"gcc12", b"no"]


def test_a_module_that_is_loaded_in_an_active_shell_hides_none_of_the_targets(project, site):
    site.offer("function")
    project.manifest(modules=["gcc/12"])
    script = """
        activate() { eval "$("$0" --no-config shell-hook)"; }
        activate; module load net; activate; echo $SITE_CC; deactivate
        echo ${SITE_CC-no} $SITE_NET $LOADEDMODULES; "$0" --no-config run printenv SITE_CC
    """
    command = ["bash", "-c", script, project.program]
    shown = subprocess.check_output(command, env=project.environment(), cwd=project.root, text=True)
    assert shown.split() == ["gcc12", "no", "1.0-gcc12", "net/1.0", "gcc12"]


def test_a_build_gets_the_modules_and_is_made_again_for_others(project, site):
    site.offer()
    code = 'files["made.py"] = "by = %r" % os.environ["SITE_NET"]'
    project.pypi.add(buildable(build=code))
    project.manifest(pypi=["fast"], modules=["gcc/12", "net"])
    project.run("lock", env={"MODULEPATH": "/elsewhere"})
    assert "`gcc/12`" in project.run("sync", env={"MODULEPATH": "/elsewhere"}, expect=2).stderr
    made = "import made; print(made.by)"
    assert project.python(made) == "1.0-gcc12"
    site.calls()
    project.run("run", "true")
    assert site.calls() == ["load gcc/12", "load net"]

    site.add("net/2.0", "export SITE_NET=2.0")
    loaded = {"LOADEDMODULES": "gcc/12:net/2.0", "SITE_NET": "2.0"}
    loaded["_LMFILES_"] = ":".join(f"{site.root}/modules/{name}" for name in ("gcc/12", "net/2.0"))
    assert project.python(made, env=loaded) == "2.0"
    assert project.python(made) == "2.0"
    assert len(built_wheels(project)) == 2


def test_the_sites_copy_stands_in_at_its_version_and_bars_another_mpi(project):
    project.conda_forge.add(
        record("mpich", "4.3", depends=["heavy"]),
        record("heavy"),
        record("openmpi", "5.0"),
        record("solver", "3.0", depends=["openmpi"]),
        record("solver", "2.0", depends=["mpich >=4.2"]),
        record("solver", "1.0", depends=["mpich >=4,<5"]),
    )
    targets = {"cpu": {"provided": ["mpich=4.1"]}, "own": {"align": False}}
    project.manifest(conda=["solver", "mpich"], targets=targets)
    project.run("lock")
    assert project.versions("cpu").keys() == {"python", "solver"}
    assert (project.versions("cpu")["solver"], project.versions("own")["mpich"]) == ("1.0", "4.3")
    sections = project.read_lock()["target"]
    assert sections["cpu"]["provided"] == ["mpich 4.1"]
    assert not {"provided", "modules"} & sections["own"].keys()
    assert "site provides" in project.run("why", "mpich", "--target", "cpu", expect=2).stderr
    assert "takes mpich 4.1 from the site" in project.run("diff", ":own", ":cpu", expect=1).stdout

    for request, words in [("==2.0", "site provides mpich 4.1"), ("==3.0", "the site's mpich 4.1")]:
        project.manifest(conda=[f"solver{request}"], provided=["mpich 4.1"])
        assert words in project.run("lock", expect=1).stderr


def test_a_build_of_a_provided_package_can_be_named(project):
    project.conda_forge.add(record("reader", depends=["hdf5 1.14.* mpi_*"]))
    project.manifest(conda=["reader"], provided=["hdf5 1.14.3"])
    assert "name for its build" in project.run("lock", expect=1).stderr
    project.manifest(conda=["reader"], provided=["hdf5 1.14.3 mpi_mpich_0"])
    project.run("lock")


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ({"provided": ["mpich"]}, "it has no version"),
        ({"provided": ["mpich>=4"]}, "no plain name or version"),
        ({"provided": ["mpich 4.1", "mpich 4.2"]}, "twice"),
        ({"provided": ["python 3.12"]}, 'interpreter = "system"'),
        ({"modules": ["gcc cuda"]}, "give each module an entry"),
        ({"modules": ["$(id)"]}, "not the name of a module"),
        ({"modules": ["--force"]}, "not the name of a module"),
    ],
)
def test_a_mistake_is_refused_with_its_line(project, setting, words):
    project.manifest(**setting)
    refused = project.run("lock", expect=2).stderr
    assert words in refused and "lockstep.toml:2" in refused


def test_a_provided_library_is_found_through_its_module_or_the_program_does_not_start(
    project, site
):
    site.offer()
    project.conda_forge.add(conda("app", depends=["sitenet"]))
    project.manifest(conda=["app"], provided=["sitenet 1.0"], modules=["net"])
    failed = project.run("run", "true", expect=125).stderr
    assert "lacks sitenet 1.0" in failed and "`libsitenet.so`" in failed

    site.file("net/lib64/libwire.so.1")
    entry = re.search(r'as in "(.*)"', failed)[1].replace("NAME", "wire")
    project.manifest(conda=["app"], provided=[entry], modules=["net"])
    project.run("lock")
    seen = variables_of(project, env={"LD_LIBRARY_PATH": "/driver"})
    assert seen["LD_LIBRARY_PATH"] == f"/driver:{site.root}/net/lib64"


def test_condas_builds_need_the_library_of_their_own_name(project, site):
    project.env["LD_LIBRARY_PATH"] = site.file("lib/libnccl.so").parent
    project.conda_forge.add(conda("app", depends=["nccl"]))
    project.manifest(provided=["nccl 77.1"])
    project.run("run", "true")
    project.run("add", "--conda", "app")
    assert "do not load that name" in project.run("run", "true", expect=125).stderr
    site.file("lib/libnccl.so.77")
    project.run("run", "true")


def test_what_cannot_hold_the_sites_software_stops_until_the_target_does_without(project):
    project.manifest(modules=["net"], provided=["mpich 4.1"])
    project.run("lock")
    exported = project.run("export", "--format", "requirements")
    assert "`module load net`" in exported.stderr and "mpich 4.1" in exported.stdout
    commands = [["export", "--format", name] for name in ("environment", "dockerfile")]
    for command in [*commands, ["image", "--format", "oci", "--out", "a.tar"]]:
        refused = project.run(*command, expect=2).stderr
        assert "cannot hold the site's software" in refused
    project.manifest(project.manifest_path.read_text() + "\n".join(refused.splitlines()[-2:]))
    project.run("lock")
    for command in commands:
        project.run(*command)


def test_a_modulefile_names_the_prefix_and_holds_no_value_of_the_users(project, site):
    site.offer()
    variables = {"HF_TOKEN": "${MY_TOKEN}", "LD_LIBRARY_PATH": "${PREFIX}/x:${LD_LIBRARY_PATH}"}
    project.manifest(modules=["net"], variables=variables)
    own = {"MY_TOKEN": "hunter2xyz", "LD_LIBRARY_PATH": "/hunter2"}
    text = project.run("shell-hook", "--shell", "modulefile", env=own).stdout
    assert text.startswith("#%Module") and "hunter2" not in text and str(site.root) not in text
    assert {
        "module load net",
        f'setenv CONDA_PREFIX "{project.prefix()}"',
        f'prepend-path LD_LIBRARY_PATH "{project.prefix()}/x"',
        'setenv HF_TOKEN "$::env(MY_TOKEN)"',
    } <= set(text.splitlines())


def test_probe_suggests_a_line_that_locks(project):
    project.manifest()
    modules = ["gcc/12", "hdf5/1.14%gcc@12"]
    loaded = {"LOADEDMODULES": ":".join(modules)}
    assert project.run("probe", "--json", env=loaded).json["modules"] == modules
    line = project.run("probe", env=loaded).stderr.splitlines()[-1]
    project.manifest(project.manifest_path.read_text() + line)
    project.run("lock")
    assert project.read_lock()["target"]["cpu"]["modules"] == modules
    assert "modules" not in project.run("probe").stderr


def test_a_comparison_names_the_modules_and_libraries_that_differ(project, site):
    site.offer()
    bench = Bench(project, modules=["gcc/12", "net"], provided=["sitenet 1.0"])
    old = site.file("net/lib/libsitenet.so.1")
    bench.run("old")
    site.add("net/2.0", f"export LD_LIBRARY_PATH={site.file('new/libsitenet.so.1').parent}")
    bench.run("new", change={"gelu": ROUNDING})
    facts = bench.read("old")["modes"]["strict"]["facts"]
    assert (facts["modules"], facts["provided"]) == ("gcc/12, net/1.0", f"sitenet 1.0 as {old}")
    modules, provided = bench.compare("old new", "--json").json["strict"]["reports"][1]["causes"]
    assert (modules["factor"], provided["factor"]) == ("modules", "provided")
    assert re.findall(r"has (\S+\d)", json.dumps(modules)) == ["net/1.0", "net/2.0"]
