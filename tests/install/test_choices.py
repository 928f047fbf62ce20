"""Modules that two packages have, packages that are two projects, and link scripts."""

import re

import pytest

from tests.support import PYTHON, conda, wheel
from tests.support.images import oci_files, system_layer, write_archive

SITE = f"lib/python{PYTHON}/site-packages"


def eye(name):
    own = name.replace("-", "_")
    return wheel(name, files={"eye/__init__.py": f"kind = {name!r}", f"eye/{own}.py": ""})


def eye_files(site_packages):
    return sorted(path.name for path in (site_packages / "eye").glob("*.py"))


def several(name, *projects):
    files = {f"{SITE}/eye/__init__.py": "kind = 'conda'"}
    for each in projects:
        files[f"{SITE}/{each.replace('-', '_')}-1.0.dist-info/METADATA"] = f"Name: {each}\n"
    return conda(name, depends=["python"], files=files)


def follow_hint(project, result):
    """Puts the lines that end the hint into the manifest, and locks."""
    hint = result.stderr.rsplit("`lockstep lock`:\n")[-1]
    lines = "\n".join(re.findall(r"^ *(\[.*\]|\S+ = .*)$", hint, re.MULTILINE))
    text = project.manifest_path.read_text()
    project.manifest(f"{text}\n{lines}\n" if lines.startswith("[") else f"{lines}\n{text}")
    project.run("lock")


def hinted_options(result, key):
    return re.search(rf"`(--{key} [^`]+)`", result.stderr)[1].split()


@pytest.fixture
def hooked(project):
    """Its manifest has a package whose link script makes `share/made`."""
    script = 'mkdir -p "$PREFIX/share"; echo made > "$PREFIX/share/made"'
    project.conda_forge.add(conda("hook", scripts={"post-link": script}))
    project.manifest(conda=["hook"])
    return project


def test_fault_58_the_requested_wheel_has_its_module_to_itself(project):
    project.pypi.add(
        eye("eye-contrib"), eye("eye-headless"), wheel("app", requires=["eye-headless"])
    )
    project.manifest(pypi=["app", "eye-contrib"])
    result = project.run("sync")
    assert "`eye-contrib` wins, because it is requested" in result.stderr
    assert eye_files(project.site_packages()) == ["__init__.py", "eye_contrib.py"]
    assert project.python("import eye; print(eye.kind)") == "eye-contrib"
    assert "eye/" not in (project.site_packages() / "eye_headless-1.0.dist-info/RECORD").read_text()
    project.run("verify")

    follow_hint(project, result)
    assert "wins" not in project.run("sync").stderr
    assert eye_files(project.site_packages()) == ["__init__.py", "eye_headless.py"]


def test_fault_58_one_line_settles_every_open_dispute(project):
    ears = [wheel(name, files={"ear.py": f"kind = {name!r}"}) for name in ("ear-a", "ear-b")]
    project.pypi.add(eye("eye-a"), eye("eye-b"), eye("eye-c"), *ears)
    project.manifest(pypi=["eye-a", "eye-b", "eye-c", "ear-a", "ear-b"])
    result = project.run("sync", expect=2)
    assert "`eye-a` and `eye-b` both install `eye`" in result.stderr
    assert not project.prefix().exists()
    follow_hint(project, result)
    assert project.python("import ear, eye; print(ear.kind, eye.kind)") == "ear-a eye-a"


def test_fault_58_a_pack_takes_the_choice_as_an_option_and_a_repair_keeps_it(project, tmp_path):
    project.pypi.add(eye("eye-a"), eye("eye-b"))
    project.manifest(pypi=["eye-a", "eye-b"])
    pack, prefix = tmp_path / "env.pack", tmp_path / "env"
    project.run("pack", "--out", pack)
    project.manifest_path.unlink()
    project.lock_path.unlink()
    sync = ["sync", "--from", pack, "--prefix", prefix]
    project.run(*sync, *hinted_options(project.run(*sync, expect=2), "prefer-files-from"))
    assert eye_files(prefix / SITE) == ["__init__.py", "eye_a.py"]
    project.run(*sync, "--prefer-files-from", "Eye_B")
    (prefix / SITE / "eye/eye_b.py").unlink()
    project.run("verify", "--repair", "--from", pack, "--prefix", prefix)
    assert eye_files(prefix / SITE) == ["__init__.py", "eye_b.py"]
    assert "Up-to-date" in project.run(*sync).stderr


def test_a_choice_given_to_sync_is_not_left_behind(project, tmp_path):
    project.pypi.add(eye("eye-a"), eye("eye-b"), wheel("app", requires=["eye-b"]))
    project.manifest(pypi=["app", "eye-a"])
    project.run("sync", "--prefer-files-from", "eye-b")
    pack, prefix = tmp_path / "env.pack", tmp_path / "env"
    for command in (["export", "--format", "dockerfile"], ["pack", "--out", pack]):
        result = project.run(*command, expect=2)
        assert "would stay behind" in result.stderr
    follow_hint(project, result)
    project.run("pack", "--out", pack)
    project.run("sync", "--from", pack, "--prefix", prefix)
    assert eye_files(prefix / SITE) == ["__init__.py", "eye_b.py"]


def test_fault_59_opencv_from_conda_is_also_the_headless_project(project):
    project.conda_forge.add(several("py-opencv", "opencv-python", "opencv-python-headless"))
    project.pypi.add(
        eye("opencv-python-headless"), wheel("app", requires=["opencv-python-headless"])
    )
    project.manifest(conda=["py-opencv"], pypi=["app"])
    assert project.python("import eye; print(eye.kind)") == "conda"
    assert "opencv-python-headless" not in project.versions()
    reasons = project.run("why", "opencv-python-headless").stdout
    assert "py-opencv" in reasons
    assert "app" in reasons


def test_conda_faiss_serves_a_wheel_that_needs_faiss_cpu(project):
    project.conda_forge.add(
        several("faiss", "faiss"), conda("faiss-gpu", depends=["faiss", "python"])
    )
    project.pypi.add(eye("faiss-cpu"), wheel("app", requires=["faiss-cpu"]))
    project.manifest(conda=["faiss-gpu"], pypi=["app"])
    assert project.python("import eye; print(eye.kind)") == "conda"
    assert eye_files(project.site_packages()) == ["__init__.py"]


def test_fault_59_the_hint_lists_every_project_that_is_needed(project):
    project.conda_forge.add(several("eye", "eye", "eye-gui", "eye-headless", "eye-unused"))
    project.pypi.add(eye("eye-gui"), eye("eye-headless"))
    project.manifest(conda=["eye"], pypi=["eye-gui", "eye-headless"])
    result = project.run("sync", expect=2)
    assert 'eye = ["eye", "eye-gui", "eye-headless"]' in result.stderr
    follow_hint(project, result)
    assert project.python("import eye; print(eye.kind)") == "conda"
    project.run("lock", "--check")


def test_fault_59_only_the_projects_that_are_needed_must_be_there(project):
    project.conda_forge.add(several("py-opencv", "opencv-python"))
    project.pypi.add(eye("opencv-python-headless"))
    project.manifest(conda=["py-opencv"], pypi=["opencv-python"])
    project.run("sync")
    project.manifest(conda=["py-opencv"], pypi=["opencv-python-headless"])
    project.run("lock")
    result = project.run("sync", expect=2)
    assert 'py-opencv = "opencv-python"' in result.stderr
    follow_hint(project, result)
    project.run("sync")


def test_fault_59_a_constraint_binds_every_project_of_a_package(project):
    project.conda_forge.add(*(conda("py-opencv", each, depends=["python"]) for each in "12"))
    project.manifest(conda=["py-opencv"], constraints=["opencv-python-headless<2"])
    project.run("lock")
    assert project.versions()["py-opencv"] == "1"


def test_fault_60_a_link_script_stops_the_install_until_it_is_allowed_or_skipped(hooked):
    result = hooked.run("sync", expect=2)
    assert '`skip-link-scripts = ["hook"]`' in result.stderr
    assert not hooked.prefix().exists()
    follow_hint(hooked, result)
    hooked.run("sync")
    assert (hooked.prefix() / "share/made").exists()

    hooked.manifest(conda=["hook"], skip_link_scripts=["hook"])
    hooked.run("lock")
    assert "link script" not in hooked.run("sync").stderr
    assert not (hooked.prefix() / "share/made").exists()

    hooked.manifest(conda=["hook"], skip_link_scripts=["hook"], allow_link_scripts=["hook"])
    hooked.run("lock")
    assert "`hook` is in both" in hooked.run("sync", expect=2).stderr


def test_fault_60_an_option_lasts_until_the_manifest_chooses(hooked):
    made = hooked.prefix() / "share/made"
    hooked.run("sync", *hinted_options(hooked.run("sync", expect=2), "allow-link-scripts"))
    made.unlink()
    hooked.run("verify", "--repair")
    assert made.exists()
    hooked.pypi.add(wheel("app"))
    hooked.run("add", "app")
    assert hooked.python("import app; print(app.__version__)") == "1.0"
    assert made.exists()

    hooked.manifest(conda=["hook"], skip_link_scripts=["hook"])
    hooked.run("lock")
    hooked.run("run", "true")
    assert not made.exists()
    hooked.run("sync", "--allow-link-scripts", "hook")
    assert made.exists()


def test_fault_60_an_image_can_only_skip_a_script(hooked):
    base = write_archive(hooked.home / "base.tar", oci_files([system_layer()]))
    image = ["image", "--format", "oci", "--base", base, "--no-compile", "--out", "env.tar"]
    follow_hint(hooked, hooked.run(*image, expect=2))
    assert hooked.manifest_path.read_text().startswith('skip-link-scripts = ["hook"]')
    hooked.run(*image)


def test_options_that_choose_nothing_are_refused(hooked):
    for options, words in {
        "--skip-link-scripts hock": "did you mean `hook`?",
        "--prefer-files-from hook,python": "has no package `hook,python`",
        "--skip-link-scripts hook --allow-link-scripts hook": "both allowed and skipped",
    }.items():
        assert words in hooked.run("sync", *options.split(), expect=2).stderr
