"""`lockstep export`. tests/real/test_exchange.py hands the files to uv and micromamba."""

import shutil
import tomllib
from urllib.request import urlopen

import pytest
import yaml

from tests.support import HOST_SUBDIR, PYTHON, conda, conda_python, faults, tar_bytes, wheel
from tests.support.mixed_project import lock_mixed
from tests.support.peers import Peers, distributions, locked_python
from tests.support.sources import Index

FORMATS = ["pylock", "requirements", "conda-explicit", "conda-lock", "environment"]


def export(project, format, *args, **options):
    return project.run("export", "--format", format, *args, **options)


def lines_of(text):
    return [line for line in text.replace(" \\\n   ", "").splitlines() if not line.startswith("#")]


def pylock_packages(project, *args, **options):
    lock = tomllib.loads(export(project, "pylock", *args, **options).stdout)
    return {package["name"]: package for package in lock["packages"]}


def lock_from_lab(project, address=None):
    """`app` comes from `lab`, which has an address of its own and no mirror."""
    lab = Index(project.server, "lab").add(wheel("app"))
    sources = {"lab": address or lab.url, "conda-forge": project.conda_forge.url}
    project.manifest(pypi=["app"], indexes=["lab"], sources=sources)
    project.run("lock")
    return lab


def test_pylock_holds_every_wheel_with_its_hash_and_place(project):
    lock_mixed(project)
    result = export(project, "pylock")
    lock = tomllib.loads(result.stdout)
    assert (lock["lock-version"], lock["requires-python"]) == ("1.0", f"=={PYTHON}.*")
    assert lock["environments"][0].startswith("sys_platform == 'linux' and platform_machine")
    packages = {package["name"]: package for package in lock["packages"]}
    assert {name: one["version"] for name, one in packages.items()} == locked_python(project)
    for name, locked in project.packages().items():
        if package := packages.get(name):
            file = package.get("archive") or package["wheels"][0]
            assert file["hashes"] == {"sha256": locked["sha256"]}
            if "url" in file:
                assert len(urlopen(file["url"]).read()) == file["size"]
    assert packages["app"]["dependencies"] == [{"name": "lib-two"}]
    assert packages["app"]["wheels"][0]["upload-time"].year == 2024
    assert packages["flame"]["index"].endswith("/accel/simple")
    assert packages["vendored"]["wheels"][0]["path"] == "./wheels/vendored-1.0-py3-none-any.whl"
    for place in (result.stdout, result.stderr):
        assert "aaa, codec, geo, python, zlib" in place.replace("\n#", "")
        assert "lockstep export --target cpu --format conda-explicit" in place


def test_relative_paths_start_at_the_exported_file(project):
    lock_mixed(project)
    export(project, "pylock", "--out", "locks/pylock.toml")
    text = (project.root / "locks/pylock.toml").read_text()
    assert 'path = "../dist/near-1.0-py3-none-any.whl"' in text
    assert str(project.root) not in text


def test_pip_installs_the_hashed_requirements(project, tmp_path):
    lock_mixed(project)
    project.server.requests.clear()
    export(project, "requirements", "--out", "requirements.txt")
    assert not project.server.requests
    install = ["install", "--no-deps", "--require-hashes", "-r", "requirements.txt"]
    Peers(project).pip(*install, "--target", tmp_path / "site")
    assert distributions(tmp_path / "site") == locked_python(project)


def test_requirements_leave_pypi_to_pip_and_hashes_out_on_request(project):
    app = wheel("app")
    project.pypi.add(app)
    project.manifest(pypi=["app"])
    project.run("lock")
    assert lines_of(export(project, "requirements").stdout) == [
        f"app==1.0 --hash=sha256:{app.sha256}"
    ]
    assert lines_of(
        export(project, "requirements", "--no-hashes", "--mirror-addresses").stdout
    ) == [
        f"--index-url {project.pypi.url}",
        "app==1.0",
    ]


def test_fault_21_an_explicit_list_has_python_before_noarch_packages(project):
    project.conda_forge.add(
        conda_python(depends=["zlib", "pip", "certs"]),
        conda("pip", noarch="python", depends=["python", "setuptools"]),
        conda("setuptools", noarch="python", depends=["python"]),
        conda("certs", noarch="python"),
        conda("aaa", noarch="python", entry_points=["aaa = aaa:main"]),
        conda("zlib", depends=["zzz"]),
        conda("zzz"),
    )
    project.manifest(conda=["aaa", "pip"])
    project.run("lock")
    text = export(project, "conda-explicit", "--mirror-addresses").stdout
    assert f"# platform: {HOST_SUBDIR}\n@EXPLICIT\n" in text
    urls = lines_of(text)[1:]
    names = [url.rpartition("/")[2].partition("-")[0] for url in urls]
    assert names == ["zzz", "zlib", "python", "aaa", "certs", "setuptools", "pip"]
    assert [url.partition("#")[2] for url in urls] == [
        project.packages()[name]["sha256"] for name in names
    ]


def test_an_explicit_list_names_the_wheels_that_it_leaves_out(project):
    lock_mixed(project)
    (notice,) = export(project, "conda-explicit", "--json").json["notices"]
    assert notice["left_out"] == sorted(locked_python(project))
    assert "--format pylock" in notice["hint"]


def test_conda_lock_holds_all_platforms_and_both_kinds(project):
    project.pypi.add(wheel("app", requires=["yes>=1", "null"]), wheel("yes", "1.10"), wheel("null"))
    project.conda_forge.add(
        conda_python(subdir="osx-arm64"),
        conda("geo", "1.10", noarch="python", depends=["python >=3", "python <4"]),
    )
    targets = {"cpu": {}, "mac": {"platform": "osx-arm64"}}
    project.manifest(pypi=["app"], conda=["geo"], targets=targets)
    project.run("lock")
    result = export(project, "conda-lock", "--mirror-addresses")
    lock = yaml.safe_load(result.stdout)
    assert lock["metadata"]["platforms"] == [HOST_SUBDIR, "osx-arm64"]
    assert lock["metadata"]["channels"] == [{"url": project.conda_forge.url, "used_env_vars": []}]
    mac = {one["name"]: one for one in lock["package"] if one["platform"] == "osx-arm64"}
    assert {name: one["version"] for name, one in mac.items()} == project.versions("mac")
    assert mac["geo"]["dependencies"] in ({"python": "<4,>=3"}, {"python": ">=3,<4"})
    assert (mac["app"]["manager"], mac["app"]["dependencies"]) == (
        "pip",
        {"null": "*", "yes": ">=1"},
    )
    assert "lockstep add --conda pip" in result.stderr
    only = export(project, "conda-lock", "--mirror-addresses", "--target", "mac").stdout
    assert yaml.safe_load(only)["metadata"]["platforms"] == ["osx-arm64"]


def test_conda_lock_refuses_two_targets_of_one_platform(project):
    project.manifest(targets={"cpu": {}, "gpu": {"cuda": "12.8"}})
    project.run("lock")
    stderr = export(project, "conda-lock", expect=2).stderr
    assert "`cpu` and `gpu` are both for" in stderr
    assert "--target cpu" in stderr


def test_an_environment_file_pins_builds_and_keeps_variables(project):
    lock_mixed(project, variables={"MODE": "no", "NOTE": "a: 'b' #c"}, numerics="strict")
    result = export(project, "environment")
    file = yaml.safe_load(result.stdout)
    forge, lab = project.conda_forge.url, f"{project.server.url}/lab"
    assert file["channels"] == [forge, lab, "nodefaults"]
    *specs, pip = file["dependencies"]
    assert {f"{lab}::codec=1!2=h0_0", f"{forge}::zlib=1.10=h0_0", "pip"} <= set(specs)
    assert pip["pip"] == lines_of(export(project, "requirements").stdout)
    assert file["variables"] == {"MODE": "no", "NOTE": "a: 'b' #c"}
    assert 'numerics = "strict"' in result.stderr
    assert "the variable `MODE`" in export(project, "pylock").stderr


def test_a_built_in_channel_keeps_its_name(project):
    project.manifest()
    project.run("lock")
    file = yaml.safe_load(export(project, "environment").stdout)
    assert file["channels"] == ["conda-forge", "nodefaults"]
    assert file["dependencies"] == [f"python={PYTHON}.0=h0_0_cpython"]
    assert tomllib.loads(export(project, "pylock").stdout)["packages"] == []


def test_mirrors_change_no_byte_unless_they_are_asked_for(project, tmp_path):
    lock_mixed(project)
    plain = {format: export(project, format).stdout for format in FORMATS}
    project.mirrors |= project.run("mirror", tmp_path / "mirror", "--json").json["mirrors"]
    shutil.rmtree(project.cache)
    for format in FORMATS:
        assert export(project, format).stdout == plain[format]
        mirrored = export(project, format, "--mirror-addresses").stdout
        assert (tmp_path / "mirror").as_uri() in mirrored
        assert project.server.url not in mirrored


def test_no_address_is_guessed_when_only_the_mirror_answers(project, make_server):
    lock_from_lab(project)
    mirror = Index(make_server(), "copy").add(wheel("app"))
    project.mirrors["lab"] = mirror.url
    project.server.fault("/lab/*", faults.status(401))
    shutil.rmtree(project.cache)
    login = {"LOCKSTEP_LAB_TOKEN": "for-the-mirror"}
    stderr = export(project, "pylock", env=login, expect=2).stderr
    assert "only `lab` itself knows" in stderr
    assert "--mirror-addresses" in stderr
    assert not any("authorization" in request.headers for request in project.server.requests)
    (file,) = pylock_packages(project, "--mirror-addresses")["app"]["wheels"]
    assert file["url"] == mirror.file_url(wheel("app"))


def test_a_direct_url_is_found_on_the_page_of_its_indexs_mirror(project, make_server):
    app = wheel("app")
    mirror = Index(make_server(), "copy").add(app)
    project.mirrors["lab"] = mirror.url
    own = f"{project.server.url}/lab/{app.filename}"
    project.manifest(pypi=[f"app @ {own}"], sources={"lab": f"{project.server.url}/lab"})
    project.run("lock")
    assert pylock_packages(project)["app"]["archive"]["url"] == own
    mirrored = pylock_packages(project, "--mirror-addresses")["app"]["archive"]
    assert mirrored["url"] == mirror.file_url(app)


def test_a_mirrored_pytorch_variant_gets_pytorchs_address(project):
    project.index("pytorch-cpu").add(wheel("flame", "2.0+cpu"))
    project.manifest(pypi=["flame"], indexes=["pytorch-cpu"])
    project.run("lock")
    (file,) = pylock_packages(project, "--offline")["flame"]["wheels"]
    assert file["url"] == "https://download.pytorch.org/whl/cpu/flame-2.0%2Bcpu-py3-none-any.whl"


def test_a_mirrored_pypi_gets_the_address_that_pypi_redirects(project):
    project.pypi.add(wheel("my-app", tag="py2.py3-none-any"))
    project.manifest(pypi=["my-app"])
    project.run("lock")
    result = export(project, "pylock", "--offline", expect=None)
    if "LOCKSTEP_DEFAULT_PYPI" in result.stderr:
        assert "--mirror-addresses" in result.stderr
        pytest.skip("this build has no address for PyPI")
    (package,) = tomllib.loads(result.stdout)["packages"]
    path = "packages/py2.py3/m/my-app/my_app-1.0-py2.py3-none-any.whl"
    assert package["wheels"][0]["url"] == package["index"].rstrip("/").removesuffix("simple") + path
    assert project.server.url not in result.stdout


@pytest.mark.parametrize("login", ["labuser:secret", "labuser:${KEY}"])
def test_no_format_holds_credentials(project, login):
    project.env["KEY"] = "secret"
    project.server.fault("/lab/*", faults.auth("labuser", "secret"))
    with_login = project.server.url.replace("//", f"//{login}@")
    lab = lock_from_lab(project, f"{with_login}/lab/simple")
    lab.add(wheel("app"), url=lab.file_url(wheel("app")) + "?signature=secret")
    shutil.rmtree(project.cache)
    project.mirrors["conda-forge"] = (
        project.server.url.replace("//", "//labuser:secret@") + "/t/secret/c"
    )
    for format in FORMATS:
        for args in ([], ["--mirror-addresses"]):
            result = export(project, format, *args)
            assert "secret" not in (result.stdout + result.stderr).replace("a secret", "")
            assert "labuser" not in result.stdout


def test_a_variable_inside_an_address_stays_a_variable(project):
    project.env["KEY"] = "lab"
    lock_from_lab(project, project.server.url + "/${KEY}/simple")
    for format in ("pylock", "requirements"):
        for args in ([], ["--mirror-addresses"]):
            text = export(project, format, *args).stdout
            assert "/${KEY}/" in text
            assert "/lab/" not in text
    assert "envsubst" in export(project, "pylock").stderr


def test_a_wheel_inside_a_tarball_has_no_address(project):
    app = wheel("app")
    (project.root / "sdk.tar").write_bytes(tar_bytes({f"sdk/{app.filename}": app.data}))
    project.manifest(pypi=["app"], find_links=["./sdk.tar"])
    project.run("lock")
    assert "inside a tarball" in export(project, "pylock", expect=2).stderr


@pytest.mark.parametrize(
    ("other", "cause"),
    [(wheel("app", files={"app.py": ""}), "has changed"), (wheel("app", "2.0"), "does not list")],
)
def test_a_file_that_its_index_no_longer_has_is_an_error(project, other, cause):
    lab = lock_from_lab(project)
    lab.remove(wheel("app"))
    lab.add(other)
    assert cause in export(project, "pylock", "--refresh", "-o", "pylock.toml", expect=2).stderr
    assert not (project.root / "pylock.toml").exists()


def test_a_stale_lock_is_exported_only_with_frozen(project):
    lock_from_lab(project)
    project.manifest(pypi=["other"])
    assert "lockstep lock" in export(project, "requirements", expect=1).stderr
    assert "app==1.0" in export(project, "requirements", "--frozen").stdout


def test_out_is_checked_and_a_dry_run_writes_nothing(project):
    lock_from_lab(project)
    result = export(project, "pylock", "--out", "deps.toml", "--dry-run")
    assert "call it `pylock.toml`" in result.stderr
    assert not (project.root / "deps.toml").exists()
    assert "own file" in export(project, "pylock", "-o", "lockstep.lock", expect=2).stderr
    assert "does not apply" in export(project, "pylock", "--base", "debian", expect=2).stderr


@pytest.mark.parametrize(("format", "line"), [("dockerfile", "FROM"), ("apptainer", "From:")])
def test_a_recipe_starts_from_the_given_image(project, format, line):
    lock_from_lab(project)
    assert f"{line} debian:12" in export(project, format, "--base", "debian:12").stdout
