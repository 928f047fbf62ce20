"""`kernel`, with a stand-in for ipykernel. tests/real has Jupyter itself."""

import json
import re
import shlex
import shutil
import subprocess

import pytest

from tests.support import conda, snapshot, wheel

LAUNCHER = """import importlib.util, json, os, sys
has = [name for name in ("app", "plots") if importlib.util.find_spec(name)]
print(json.dumps({"has": has, "prefix": sys.prefix, "folder": os.getcwd(), "argv": sys.argv[1:],
                  "variables": dict(os.environ)}))
"""


@pytest.fixture(autouse=True)
def packages(project):
    kernel = wheel("ipykernel", files={"ipykernel_launcher.py": LAUNCHER})
    project.pypi.add(kernel, wheel("app"), wheel("plots"))
    project.manifest(pypi=["ipykernel"])


def kernels(project):
    return project.home / ".local/share/jupyter/kernels"


def start(project, name="lockstep-project", **env):
    """As Jupyter does, for a notebook in the home folder."""
    spec = json.loads((kernels(project) / name / "kernel.json").read_text())
    command = [word.replace("{connection_file}", "k.json") for word in spec["argv"]]
    variables = project.environment({"LOCKSTEP_CACHE_DIR": None, **spec["env"], **env})
    return json.loads(subprocess.check_output(command, cwd=project.home, env=variables))


def follow(project, error):
    project.run(*shlex.split(re.search("hint: run `lockstep (.*)`", error)[1]))


def test_the_kernel_is_activated_and_current_at_each_start_even_in_a_job(project):
    project.conda_forge.add(conda("gdal", files={"etc/conda/activate.d/a.sh": "export GDAL=yes"}))
    project.manifest(pypi=["ipykernel"], conda=["gdal"], variables={"HF_TOKEN": "${MY_TOKEN}"})
    project.env["MY_TOKEN"] = "hunter2xyz"
    project.run("kernel", "--mirror", "other=https://me:hunter2xyz@mirror.example")
    assert "hunter2" not in (kernels(project) / "lockstep-project/kernel.json").read_text()
    seen = start(project, SLURM_JOB_ID="1", PYTHONPATH="/site")
    assert (seen["has"], seen["folder"], seen["argv"]) == ([], str(project.home), ["-f", "k.json"])
    variables = seen["variables"]
    assert (variables["GDAL"], variables["HF_TOKEN"]) == ("yes", "hunter2xyz")
    assert "PYTHONPATH" not in variables and shutil.which("lockstep", path=variables["PATH"])
    project.run("add", "app", "--no-sync")
    assert start(project, SLURM_JOB_ID="1")["has"] == ["app"]
    assert not (project.home / ".cache").exists()


def test_the_kernel_and_its_hint_keep_leaving_out_the_default_groups(project):
    project.manifest(groups={"dev": {"pypi": ["plots"]}, "nb": {"pypi": ["ipykernel"]}})
    follow(project, project.run("kernel", "--no-default-groups", expect=2).stderr)
    assert start(project)["has"] == []


def test_the_kernel_keeps_its_target_prefix_and_groups(project):
    groups = {"viz": {"pypi": ["plots"]}}
    project.manifest(pypi=["ipykernel"], groups=groups, targets={"a": {}, "b": {"pypi": ["app"]}})
    project.run("kernel", "--target", "b", "--prefix", "env", "--group", "viz")
    project.run("kernel", "--target", "a")
    seen = start(project, "lockstep-project-b")
    assert seen["has"] == ["app", "plots"] and seen["prefix"].startswith(f"{project.root}/env-")
    assert start(project, "lockstep-project-a")["has"] == []
    removed = project.run("kernel", "--remove", "--target", "a", "--json").json["removed"]
    assert removed == ["lockstep-project-a"]


@pytest.mark.parametrize("fault", ["stale", "stale and purged", "unreadable"])
def test_a_kernel_starts_and_tells_why_it_could_not_sync(project, fault):
    project.run("kernel")
    project.manifest(pypi=["ipykernel", "app"])
    if fault == "stale and purged":
        shutil.rmtree(project.root / ".lockstep")
    if fault == "unreadable":
        project.manifest("<<<<<<< HEAD\n")
    seen = start(project)
    advice = "lockstep sync" if fault == "unreadable" else "lockstep lock"
    assert seen["has"] == [] and f"`{advice}`" in seen["argv"][-1]


@pytest.mark.parametrize(
    ("settings", "options", "line"),
    [
        ({}, [], "add --dev ipykernel"),
        ({}, ["--no-dev"], "add ipykernel"),
        ({"groups": {"lab": {"pypi": ["ipykernel"]}}}, [], "kernel --group lab"),
    ],
)
def test_without_ipykernel_one_line_settles_it(project, settings, options, line):
    project.manifest(**settings)
    error = project.run("kernel", *options, expect=2).stderr
    assert f"`lockstep {line}`" in error and not kernels(project).exists()
    follow(project, error)
    if line.startswith("add"):
        project.run("kernel", *options)
    assert start(project)["argv"] == ["-f", "k.json"]


def test_the_folder_is_jupyters_and_a_dry_run_writes_nothing(project, tmp_path):
    before = snapshot(project.root)
    for env, folder in [
        ({}, kernels(project)),
        ({"XDG_DATA_HOME": tmp_path / "x"}, tmp_path / "x/jupyter/kernels"),
        ({"XDG_DATA_HOME": tmp_path / "x", "JUPYTER_DATA_DIR": tmp_path}, tmp_path / "kernels"),
    ]:
        planned = project.run("kernel", "--name", "My_1", "--dry-run", "--json", env=env).json
        assert planned["path"] == str(folder / "my_1") and not folder.exists()
    assert snapshot(project.root) == before
    for words in (["--name", "../x"], ["--name", ".."], ["--name", "a b"], ["thesis"]):
        assert "--name" in project.run("kernel", *words, expect=2).stderr

    project.run("kernel")
    project.run("kernel", "--name", "second")
    (kernels(project) / "second/logo-32x32.png").touch()
    names = ["lockstep-project", "second"]
    assert project.run("kernel", "--remove", "--dry-run", "--json").json["removed"] == names
    assert project.run("kernel", "--remove", "--json").json["removed"] == names
    assert [path.name for path in kernels(project).rglob("*")] == ["second", "logo-32x32.png"]
    assert project.run("kernel", "--remove", "--json").json["removed"] == []


def test_no_other_kernel_is_replaced_or_removed(project, tmp_path):
    twin = shutil.copytree(project.root, tmp_path / "copy/project")
    project.run("kernel", cwd=twin)
    project.run("kernel", "--name", "edited")
    edited = kernels(project) / "edited/kernel.json"
    edited.write_text(edited.read_text().replace('"env": {', '"env": {"MINE": "1",'))
    for name, text in (("Theirs", '{"argv": ["python"]}'), ("broken", "{")):
        (kernels(project) / name).mkdir()
        (kernels(project) / name / "kernel.json").write_text(text)
    before = snapshot(kernels(project))
    causes = {"lockstep-project": str(twin), "edited": "has been edited"}
    for name, cause in (causes | dict.fromkeys(["theirs", "broken"], "did not write")).items():
        for remove in ([], ["--remove"]):
            assert cause in project.run("kernel", "--name", name, *remove, expect=2).stderr
    assert snapshot(kernels(project)) == before

    own = project.run("kernel", "--json").json["name"]
    assert start(project, own)["prefix"].startswith(str(project.root))
    assert start(project)["prefix"].startswith(str(twin))
    assert project.run("kernel", "--remove", "--json", cwd=twin).json["removed"] != [own]
    assert project.run("kernel", "--json").json["name"] == own
    assert project.run("kernel", "--remove", "--json").json["removed"] == [own]
    assert edited.exists()
