"""Other resolvers' published scenarios, run through the real program."""

import csv
import gzip
import hashlib
import json
import tomllib

import pytest
import yaml

from tests.support import sdist, shared_data, wheel
from tests.support.source_projects import project_files

WHEELS = shared_data("wheel-scenarios")
CONDA = shared_data("conda-scenarios")

with (WHEELS / "CLASSES.tsv").open() as table:
    CLASSES = {row["file"]: row["class"] for row in csv.DictReader(table, delimiter="\t")}


def publish(index, name, version, release, static):
    requires_python = release.get("requires_python", ">=3.12")
    tags = release.get("wheel_tags", ["py3-none-any"]) if release.get("wheel", True) else []
    files = [
        wheel(
            name,
            version,
            tag=tag,
            requires=release.get("requires", []),
            extras=release.get("extras"),
            requires_python=requires_python,
        )
        for tag in tags
    ]
    if release.get("sdist", True):
        files.append(
            sdist(
                name,
                version,
                requires=release.get("requires", []),
                requires_python=requires_python,
                metadata=None if static else {"Metadata-Version": "2.1"},
                files=project_files(name, version, static=False),
            )
        )
    index.add(*files, yanked=release.get("yanked", False))


@pytest.mark.parametrize("file", CLASSES)
def test_wheel_scenario(project, file):
    scenario = tomllib.loads((WHEELS / file).read_text())
    options = scenario.get("resolver_options", {})
    # `--no-build` forbids running code, so it bars only an sdist that has no static metadata.
    unbuilt = options.get("no_build", [])
    for name, package in scenario.get("packages", {}).items():
        for version, release in package.get("versions", {}).items():
            publish(project.pypi, name, version, release, static=name not in unbuilt)
    project.manifest(
        python=options.get("python") or scenario.get("environment", {}).get("python", "3.12"),
        interpreter="system",
        pypi=scenario["root"]["requires"],
        prerelease="allow" if options.get("prereleases") else None,
        build={name: {"from-source": True} for name in options.get("no_binary", [])} or None,
        targets={"cpu": {"platform": "linux-64", "glibc": "2.17"}},
    )
    expected = scenario["expected"]

    flags = ["--no-build"] if unbuilt else []
    result = project.run("lock", *flags, expect=0 if expected["satisfiable"] else 1)

    if not expected["satisfiable"]:
        assert 2 <= result.stderr.count("cause:") <= 10
        assert "hint:" in result.stderr
    elif "packages" in expected:
        assert project.versions() == expected["packages"]
    elif CLASSES[file] == "sdist":
        assert project.packages()["a"]["kind"] == "sdist"


FROM_EMPTY = {"B001", "B015", "B019", "B023", "B025", "B028", "B033", "I001"}
FROM_EMPTY |= {f"B00{n}" for n in range(3, 9)} | {f"C00{n}" for n in range(1, 7)}
CASES = {
    case["id"]: case
    for file in sorted((CONDA / "tests").glob("*.yaml"))
    for case in yaml.safe_load(file.read_text())["tests"]
    if case["id"] in FROM_EMPTY
}


def listed(value):
    return [value] if isinstance(value, str) else list(value or [])


def write_channel(name, folder):
    for subdir, suffix in (("linux-64", "non-noarch"), ("noarch", "noarch")):
        path = next((CONDA / "channels").glob(f"{name}_{suffix}.json*"))
        data = path.read_bytes()
        packages = json.loads(gzip.decompress(data) if path.suffix == ".gz" else data)
        for filename, record in packages.items():
            # The files do not exist, so their hashes cannot be worked out by downloading.
            record.setdefault("sha256", hashlib.sha256(filename.encode()).hexdigest())
            record.setdefault("size", 1)
        (folder / subdir).mkdir(parents=True)
        (folder / subdir / "repodata.json").write_text(json.dumps({"packages": packages}))
    return folder


def lock_case(project, folder, case, specs, expect):
    given = case["input"]
    for name in listed(given["channels"]):
        if name not in project.mirrors:
            project.mirrors[name] = write_channel(name, folder / name)
    target = {
        "platform": "linux-64",
        "cuda": given.get("override_cuda") or None,
        "glibc": given.get("override_glibc"),
    }
    project.manifest(
        python=None, channels=listed(given["channels"]), conda=specs, targets={"cpu": target}
    )
    return project.run("lock", expect=expect).stderr


def locked(project):
    return {(one["source"], one["file"].removesuffix(".tar.bz2")) for one in project.listed("cpu")}


def final_state(case):
    entries = listed(case["output"]["final_state"])
    return {(entry.partition("/")[0], entry.partition("::")[2]) for entry in entries}


@pytest.mark.parametrize("case_id", sorted(FROM_EMPTY - {"B019", "B033"}))
def test_conda_scenario(project, tmp_path, case_id):
    case = CASES[case_id]
    specs = listed(case["input"]["specs_to_add"]) + (
        ["pip"] if case["input"].get("add_pip") else []
    )

    message = lock_case(project, tmp_path, case, specs, expect=1 if "error" in case else 0)

    if "error" in case:
        assert 2 <= message.count("cause:") <= 10
    else:
        assert locked(project) == final_state(case)


def test_b019_keeps_channel_priority_where_conda_was_told_to_ignore_it(project, tmp_path):
    lock_case(project, tmp_path, CASES["B019"], ["conda-build"], expect=0)
    first = json.loads((tmp_path / "channel-2/linux-64/repodata.json").read_text())["packages"]
    names = {record["name"] for record in first.values()}
    sources = {one["source"] for one in project.listed("cpu") if one["name"] in names}
    assert sources == {"channel-2"}


def test_b033_needs_its_second_channel_to_be_named(project, tmp_path):
    case = CASES["B033"]
    message = lock_case(project, tmp_path, case, case["input"]["specs_to_add"], expect=1)
    assert "`channel-2` has flask 0.12, but `channel-4` hides it" in message
    lock_case(
        project, tmp_path, case, ["channel-2::flask==0.12", "channel-2::jinja2==2.8"], expect=0
    )
    assert locked(project) == final_state(case)
