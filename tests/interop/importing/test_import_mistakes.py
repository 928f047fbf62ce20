"""Imports that would mislead in silence, and pip's habits typed at lockstep."""

import pytest

from tests.support import PYTHON, conda, wheel
from tests.support.imports import import_text, write_files, written
from tests.support.source_projects import write_project

ONE, TWO = "sha256:" + "1" * 64, "sha256:" + "2" * 64


def test_a_target_that_hides_the_import_is_named(project):
    old, new = wheel("app", "1"), wheel("app", "2")
    project.pypi.add(old, new)
    project.manifest(targets={"cpu": {}, "other": {"glibc": "2.17"}})
    import_text(project, f"app==1 --hash=sha256:{old.sha256}", "--target", "cpu")
    line = f"app==2 --hash=sha256:{new.sha256}"
    remarks = import_text(project, line, "--json").json["remarks"]
    assert [one["message"] for one in remarks] == [
        "target `cpu` keeps its own choice of `app`, not the import's"
    ]
    import_text(project, line, "--target", "cpu", "--lock")
    assert project.versions("cpu")["app"] == "2"
    assert import_text(project, line, "--json").json["remarks"] == []


def test_a_targets_own_setting_that_hides_the_import_is_named(project):
    project.manifest(targets={"cpu": {"python": "3.9", "index_strategy": "first"}})
    said = import_text(project, "--extra-index-url https://lab.example/simple\npython>=3.11").stderr
    assert "keeps its own choice of `python` and `index-strategy`" in said


def test_two_files_that_pin_one_package(project):
    files = {"a.txt": f"app==1 --hash={ONE}", "b.txt": f"app==1 --hash={TWO}"}
    write_files(project, {**files, "c.txt": f"app==2 --hash={TWO}"})
    assert "warning" not in project.run("import", *files).stderr
    assert written(project)["pypi-pins"]["app"]["hashes"] == [ONE, TWO]
    said = project.run("import", "a.txt", "c.txt", expect=2).stderr
    assert "c.txt: its pin of `app` at 2 replaces an earlier file's at 1" in said


def test_lists_for_two_platforms_leave_nothing_out(project):
    files = {
        f"{subdir}.txt": f"@EXPLICIT\n{project.conda_forge.url}/{subdir}/{conda('z').filename}\n"
        for subdir in ("linux-ppc64le", "osx-arm64")
    }
    write_files(project, files)
    assert project.run("import", *files, "--json").json["remarks"] == []
    assert "gets nothing" in project.run("import", "osx-arm64.txt").stderr


def test_a_marker_on_python_is_not_dropped(project):
    project.manifest(python="3.12")
    said = import_text(project, "python==3.9; sys_platform == 'win32'", expect=2).stderr
    assert ("takes no marker" in said, written(project)["python"]) == (True, "3.12")


@pytest.mark.parametrize(
    ("command", "hint"),
    [
        ("add requirements.txt", "lockstep import requirements.txt"),
        ("add --conda ./gpu.yml", "lockstep import ./gpu.yml"),
        ("init requirements-dev.txt", "lockstep import requirements-dev.txt"),
        ("add -r requirements.txt", "lockstep import FILE"),
        ("install -r requirements.txt", "lockstep import FILE"),
        ("install -e .", "lockstep add -e FOLDER"),
        ("add mine @ .", "put quotes around the whole request"),
        ("diff gpu.yml ../other.lock", "`gpu.yml` is an environment.yml"),
        ("import ../other.lock", "its own manifest or lock"),
    ],
)
def test_a_list_in_the_wrong_place_points_the_way(project, command, hint):
    project.pypi.add(wheel("requirements-txt"), wheel("requirements-dev-txt"))
    write_files(project, {"gpu.yml": "dependencies: [zlib]"})
    project.manifest()
    project.run("lock")
    project.lock_path.rename(project.root / "../other.lock")
    if command.startswith("init"):
        project.manifest_path.unlink()
    assert hint in project.run(*command.split(), expect=2).stderr


def test_a_package_may_be_named_like_a_file(project):
    project.pypi.add(wheel("ruamel.yaml"))
    project.run("init", "--python", PYTHON, "ruamel.yaml")
    assert "ruamel-yaml" in project.versions()


def test_add_says_how_the_projects_own_folder_is_installed(project):
    write_project(project.root, "mine")
    project.manifest()
    assert "`lockstep add -e .`" in project.run("add", "--no-lock", ".").stderr
    assert "note" not in project.run("add", "--no-lock", "-e", ".").stderr
    assert "`mine` is editable" in project.run("add", "--no-lock", ".").stderr


@pytest.mark.parametrize(
    "pins",
    [
        '[pypi-pins]\napp = "1"\nlib = "1"\n',
        '[pypi-pins]\napp.version = "1"\nlib.version = "1"\n',
        f'[pypi-pins.app]\nversion = "1"\nhashes = [\n  "{ONE}",\n]\n\n'
        '[pypi-pins.lib]\nversion = "1"',
    ],
)
def test_add_ends_a_pin_however_it_is_written_and_says_so(project, pins):
    project.manifest(pypi=["app"])
    project.manifest(f"{project.manifest_path.read_text()}\n# mine\n{pins}")
    assert "ends the pin of `app` at 1\n" in project.run("add", "--no-lock", "app==2").stderr
    assert list(written(project)["pypi-pins"]) == ["lib"]
    assert "# mine\n" in project.manifest_path.read_text()


def test_remove_ends_editable_and_keeps_other_build_settings(project):
    write_project(project.root / "mine", "mine")
    project.manifest(pypi=[])
    before = project.manifest_path.read_text()
    project.run("add", "--no-lock", "-e", "./mine")
    project.run("remove", "--no-lock", "mine")
    assert project.manifest_path.read_text() == before
    project.manifest(pypi=["mine @ ./mine"], build={"mine": {"editable": True, "conda": ["cmake"]}})
    project.run("remove", "--no-lock", "mine")
    assert written(project)["build"] == {"mine": {"conda": ["cmake"]}}


def test_a_new_manifest_gets_the_cuda_of_a_conda_lock(project):
    names = ("cuda-version-12.6-h0_0", "pytorch-2.10.0-cuda126_0")
    lines = "".join(f"{project.conda_forge.url}/linux-ppc64le/{name}.conda\n" for name in names)
    assert "warning" not in import_text(project, f"@EXPLICIT\n{lines}").stderr
    assert written(project)["targets"]["linux-ppc64le"]["cuda"] == "12.6"
