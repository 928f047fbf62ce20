"""Other resolvers' published scenarios, run through the real program."""

import csv
import gzip
import hashlib
import json
import tomllib

import pytest
import yaml

from tests.support import sdist, shared_data, wheel

WHEELS = shared_data("wheel-scenarios")
CONDA = shared_data("conda-scenarios")

with (WHEELS / "CLASSES.tsv").open() as table:
    CLASSES = {row["file"]: row["class"] for row in csv.DictReader(table, delimiter="\t")}


def publish(index, name, version, release):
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
        files.append(sdist(name, version, requires_python=requires_python))
    index.add(*files, yanked=release.get("yanked", False))


@pytest.mark.parametrize("file", [file for file, kind in CLASSES.items() if kind != "sdist"])
def test_wheel_scenario(project, file):
    scenario = tomllib.loads((WHEELS / file).read_text())
    for name, package in scenario.get("packages", {}).items():
        for version, release in package.get("versions", {}).items():
            publish(project.pypi, name, version, release)
    options = scenario.get("resolver_options", {})
    project.manifest(
        python=options.get("python") or scenario.get("environment", {}).get("python", "3.12"),
        interpreter="system",
        pypi=scenario["root"]["requires"],
        prerelease="allow" if options.get("prereleases") else None,
        targets={"cpu": {"platform": "linux-64", "glibc": "2.17"}},
    )
    expected = scenario["expected"]

    result = project.run("lock", expect=0 if expected["satisfiable"] else 1)

    if not expected["satisfiable"]:
        assert 2 <= result.stderr.count("cause:") <= 10
        assert "hint:" in result.stderr
    elif "packages" in expected:
        assert project.versions() == expected["packages"]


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


@pytest.mark.parametrize("case_id", sorted(FROM_EMPTY))
def test_conda_scenario(project, tmp_path, case_id):
    case = CASES[case_id]
    given = case["input"]
    for name in listed(given["channels"]):
        project.mirrors[name] = write_channel(name, tmp_path / name)
    target = {
        "platform": "linux-64",
        "cuda": given.get("override_cuda") or None,
        "glibc": given.get("override_glibc"),
    }
    project.manifest(
        python=None,
        channels=listed(given["channels"]),
        conda=listed(given["specs_to_add"]) + (["pip"] if given.get("add_pip") else []),
        targets={"cpu": target},
    )

    result = project.run("lock", expect=1 if "error" in case else 0)

    if "error" in case:
        assert 2 <= result.stderr.count("cause:") <= 10
        return
    found = {(one["source"], one["file"].removesuffix(".tar.bz2")) for one in project.listed("cpu")}
    expected = {
        (entry.partition("/")[0], entry.partition("::")[2])
        for entry in listed(case["output"]["final_state"])
    }
    assert found == expected
