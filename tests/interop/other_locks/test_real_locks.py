"""Locks from real projects and from rattler's tests, checked against a reading in Python."""

import codecs
import re
import tomllib

import pytest
import yaml

from tests.support import record, shared_data
from tests.support.other_locks import needs_built_in_addresses, read_lock, with_built_in_hosts

pytestmark = needs_built_in_addresses

PROJECTS = shared_data("projects/locks")
FORMATS = shared_data("conda-formats")
LOCKS = sorted(
    [
        *PROJECTS.glob("*/uv.lock"),
        *PROJECTS.glob("*/pixi.lock"),
        *PROJECTS.glob("*/*conda-l*"),
        *FORMATS.glob("conda-lock/v*/*"),
        *FORMATS.glob("explicit-envs/*"),
    ]
)
FILE = r"/([^/]+)/([^/]+)-([^/]+)-([^/]+)\.(conda|tar\.bz2)$"


def short(path):
    return f"{path.parent.name[-12:]}/{path.name}"


def published(project, path):
    """A copy of a lock with the hosts that it had before they were taken out of the data."""
    copy = project.home / path.parent.name / path.name
    copy.parent.mkdir(exist_ok=True)
    copy.write_text(with_built_in_hosts(path.read_text()))
    return copy


def installed(project, side):
    """What `diff` takes a side to hold."""
    changes = project.run("diff", "/dev/null", side, "--json", "--exit-zero").json["changes"]
    records = [change["new"] for change in changes]
    return {
        (one["name"], one["version"] or "", one["file"] or "", one["sha256"]) for one in records
    }


def sha256_of(package):
    return next((one[7:] for one in package.hashes if one.startswith("sha256:")), None)


@pytest.mark.parametrize("path", LOCKS, ids=short)
def test_a_real_lock_is_read_and_each_pin_survives(project, path):
    path = published(project, path)
    expected = read_lock(path)
    if path.name == "uv.lock":
        project.manifest(targets={"cpu": {"platform": "linux-64"}})
    remarks = project.run("import", path, "--skip-unsupported", "--json").json["remarks"]
    assert all(one["imported"] or "pixi builds it" in one["message"] for one in remarks)
    manifest = tomllib.loads(project.manifest_path.read_text())
    # Where a platform has two targets, the one without CUDA comes first.
    targets = {one["platform"]: name for name, one in reversed(manifest["targets"].items())}
    assert targets.keys() >= expected.keys()
    for platform, packages in expected.items():
        for package in (one for one in packages if one.file):
            table = "conda-pins" if package.is_conda else "pypi-pins"
            pins = manifest.get(table, {}) | manifest["targets"][targets[platform]].get(table, {})
            pin = pins[package.name]
            pin = {"version": pin} if isinstance(pin, str) else pin
            assert pin["version"] == package.version
            assert set(pin.get("hashes", [])) == {*package.hashes, *package.other_hashes}
            assert not package.is_conda or f"-{pin['build']}." in package.file
    for platform, packages in list(expected.items())[:1]:
        files = {(one.name, one.version, one.file, sha256_of(one)) for one in packages}
        assert installed(project, f"{path}:{targets[platform]}") == files


def test_a_real_poetry_lock_keeps_every_hash(project):
    (path,) = PROJECTS.glob("*/poetry.lock")
    project.run("import", path)
    manifest = tomllib.loads(project.manifest_path.read_text())
    assert (manifest["python"], "torch" in manifest["pypi-pins"]) == ("3.13", True)
    for package in tomllib.loads(path.read_text())["package"]:
        hashes = sorted(file["hash"] for file in package["files"])
        pin = {"version": package["version"], "hashes": hashes}
        assert manifest["pypi-pins"][package["name"]] == pin


def test_a_uv_lock_keeps_the_pins_of_all_its_extras_or_names_their_lines(project):
    (path,) = PROJECTS.glob("*lerobot@7427f318/uv.lock")
    stderr = project.run("import", published(project, path)).stderr
    text = project.manifest_path.read_text()
    lines = path.read_text().splitlines()
    starts = [number for number, line in enumerate(lines, 1) if line == "[[package]]"]
    for start, package in zip(starts, tomllib.loads(path.read_text())["package"], strict=True):
        kept = all(wheel["hash"] in text for wheel in package.get("wheels", []))
        assert kept or f"uv.lock:{start}" in stderr, package["name"]


@pytest.mark.parametrize(
    ("extra", "version", "backend"),
    [([], "2.9.1", "pypi"), (["cpu"], "2.9.1+cpu", "cpu"), (["gpu"], "2.9.1+cu128", "cu128")],
)
def test_conflicting_extras_choose_their_own_torch(project, extra, version, backend):
    (path,) = PROJECTS.glob("*nanochat*/uv.lock")
    project.manifest(targets={"cpu": {"platform": "linux-64"}})
    project.run("import", published(project, path), *(f"--extra={name}" for name in extra))
    manifest = tomllib.loads(project.manifest_path.read_text())
    assert manifest["pypi-pins"]["torch"]["version"] == version
    assert manifest["torch-backend"] == backend
    assert "torch==2.9.1" in manifest["pypi"]


@pytest.mark.parametrize("path", sorted(PROJECTS.glob("*array-api-extra*/pixi.lock")), ids=short)
def test_locking_a_real_pixi_lock_again_gives_its_files(project, path):
    """The channel has the packages of every environment, so there is much to choose wrongly."""
    project.conda_forge.clear()
    for one in yaml.load(path.read_text(), yaml.CBaseLoader)["packages"]:
        if found := re.search(FILE, one.get("conda", "")):
            subdir, name, version, build, ending = found.groups()
            fields = {key: one.get(key, []) for key in ("depends", "constrains", "sha256", "md5")}
            made = record(name, version, format=ending, build=build, subdir=subdir, **fields)
            project.conda_forge.add(made)
    project.manifest(python=None, targets={"cpu": {"platform": "linux-64"}})
    project.run("import", published(project, path), "--skip-unsupported")
    project.run("lock")
    expected = {(one.file, sha256_of(one)) for one in read_lock(path)["linux-64"] if one.file}
    assert {(one["file"], one["sha256"]) for one in project.listed("cpu")} == expected


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("duplicate_platform.yml", ":14: the key `DUPLICATE` is given twice"),
        ("duplicate_platform_use.yml", ":14: the key `DUPLICATE` is given twice"),
        ("duplicate_platform_definition.yml", ":7: the platform `DUPLICATE` is defined twice"),
        ("invalid_platform_name.yml", ":3: `linux 64 foobar` cannot be the name of a platform"),
        ("invalid_platform_subdir.yml", ":4: `linux-XX` is not a conda platform"),
        ("missing_platform.yml", ":14: the platform `UNKNOWN` is not defined"),
        ("forward-compatible-lock.yml", ":11: this is version 1000 of conda-lock.yml"),
    ],
)
def test_an_invalid_lock_is_refused_with_its_cause(project, name, cause):
    (path,) = (*FORMATS.rglob(name), *PROJECTS.rglob(name))
    assert cause in project.run("import", path, expect=2).stderr
    assert cause in project.run("diff", path, "/dev/null", expect=2).stderr
    assert not project.manifest_path.exists()


@pytest.mark.parametrize("pair", ["*lerobot*/uv.lock", "*array-api-extra*/pixi.lock"])
def test_two_real_locks_differ_in_just_what_changed(project, pair):
    project.manifest(targets={"cpu": {"platform": "linux-64"}})
    sides = [published(project, path) for path in sorted(PROJECTS.glob(pair))]
    old, new = ({one.name: one for one in read_lock(path)["linux-64"]} for path in sides)
    expected = old.keys() ^ new.keys()
    for name in old.keys() & new.keys():
        if new[name].version and (old[name].version, old[name].hashes) != (
            new[name].version,
            new[name].hashes,
        ):
            expected.add(name)
    changes = project.run("diff", *sides, "--json", expect=1).json["changes"]
    assert {change["name"] for change in changes} == expected
    assert any(change["causes"][0]["factor"] != "unknown" for change in changes)


@pytest.mark.parametrize(
    "path", [*PROJECTS.glob("*/requirements.txt"), *PROJECTS.glob("*/pylock.toml")], ids=short
)
def test_diff_reads_hashed_requirements(project, path):
    """The data's pylock.toml holds requirements, despite its name."""
    data = path.read_bytes()
    text = data.decode("utf-16" if data.startswith(codecs.BOM_UTF16_LE) else "utf-8")
    pins = re.findall(r"^([\w.-]+)(?:\[.*\])?==([^\s;]+)(.*)", text, re.MULTILINE)
    everywhere = {(re.sub(r"[_.]", "-", n).lower(), v) for n, v, rest in pins if ";" not in rest}
    found = {(name, version) for name, version, _, _ in installed(project, str(path))}
    assert {name for name, _ in everywhere - found} <= {"setuptools"}  # `pip freeze` hides it
    assert len(found) <= len(pins)
    assert not {"appnope", "pywin32"} & {name for name, _ in found} or ";" not in text
