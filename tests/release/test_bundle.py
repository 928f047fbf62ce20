"""What scripts/install and scripts/package make in a fresh clone, with conda-forge's tools."""

import hashlib
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.release.builds import output, run_quickstart
from tests.support import ROOT, wheel

pytestmark = pytest.mark.release

NOBODY = "65534"
GLIBC = re.compile(r"(lib(c|m|dl|rt|pthread|resolv)|ld-linux.*|ld64)\.so\.\d+")


@pytest.fixture(scope="module")
def tools():
    return Path(os.environ["LOCKSTEP_TOOLS_DIR"])


@pytest.fixture(scope="module")
def clone():
    """HEAD, through a URL. It is kept, so that the next run builds only what has changed."""
    folder = (ROOT / "build-release/clone").resolve()
    if not folder.exists():
        output("git", "clone", ROOT.as_uri(), folder)
    output("git", "fetch", ROOT.as_uri(), "HEAD", cwd=folder)
    output("git", "reset", "--hard", "FETCH_HEAD", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def outside():
    """A folder that every user may enter, unlike pytest's."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture(scope="module")
def tarball(clone):
    return Path(output(clone / "scripts/package"))


@pytest.fixture(scope="module")
def unpacked(tarball, outside):
    folder = outside / "any name"
    folder.mkdir()
    output("tar", "-xzf", tarball, "-C", folder, "--strip-components=1")
    return folder


@pytest.fixture(scope="module")
def binaries(unpacked):
    patterns = ("bin/*", "lib/lockstep/*", "libexec/lockstep/*")
    return [file for pattern in patterns for file in unpacked.glob(pattern)]


@pytest.fixture
def without_the_build(clone, tools):
    """A launcher for which the checkouts and the tools are empty folders."""
    hide = 'for n in 1 2 3; do mount -t tmpfs none "$1" || exit; shift; done; exec "$@"'
    unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    return [*unshare, "sh", "-c", hide, "sh", clone, tools, ROOT]


def test_the_tarball_runs_the_quickstart_without_root(unpacked, outside, without_the_build):
    as_nobody = ["setpriv", "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups"]
    launcher = without_the_build + ([] if os.geteuid() else as_nobody)
    run_quickstart(unpacked / "bin/lockstep", outside / "student", *launcher)


def test_an_install_can_be_repeated_moved_and_linked_to(clone, outside, without_the_build):
    for _ in range(2):
        output(clone / "scripts/install", outside / "first place")
    moved = shutil.move(outside / "first place", outside / "second place")
    (outside / "lockstep").symlink_to(moved / "bin/lockstep")
    run_quickstart(outside / "lockstep", outside / "owner", *without_the_build)


def test_the_tarballs_checksum_lies_beside_it(tarball):
    digest = hashlib.sha256(tarball.read_bytes()).hexdigest()
    assert Path(f"{tarball}.sha256").read_text().split() == [digest, tarball.name]


def test_nothing_needs_more_than_glibc_2_17(binaries):
    versions = {
        (tuple(map(int, version.split("."))), file.name)
        for file in binaries
        for version in re.findall(r"Name: GLIBC_([\d.]+)", output("readelf", "-V", file))
    }
    assert max(versions)[0] <= (2, 17), max(versions)


def test_every_library_is_glibcs_or_bundled(binaries):
    bundled = {file.name for file in binaries}
    for file in binaries:
        dynamic = output("readelf", "--dynamic", file)
        assert "(RUNPATH)" not in dynamic, file
        for path in re.findall(r"\(RPATH\).*\[(.*)\]", dynamic):
            assert all(entry.startswith("$ORIGIN") for entry in path.split(":")), file
        needed = re.findall(r"\(NEEDED\).*\[(.+)\]", dynamic)
        others = {name for name in needed if not GLIBC.fullmatch(name)}
        if file.name == "lockstep-bench-runner":
            assert not others
        elif file.name != "lockstep-bench-workloads.so":  # which uses the environment's
            assert others <= bundled, file
    assert not [name for name in bundled if re.match("lib(torch|c10|lzo|xml)", name)]


def test_no_file_names_the_prefix_of_the_libraries(binaries, tools):
    assert [file for file in binaries if bytes(tools / "build") in file.read_bytes()] == []


def test_every_bundled_library_has_its_licence(unpacked):
    folder = unpacked / "share/doc/lockstep/licenses"
    notices = re.findall(r"^(\S+)-\S+-\S+ \(.+\): (.+)$", (folder / "README").read_text(), re.M)
    covered = {name for _, files in notices for name in files.split()}
    assert {file.name for file in (unpacked / "lib/lockstep").iterdir()} <= covered
    assert {"cli11", "libarchive", "tomlplusplus"} <= {package for package, _ in notices}
    for package, _ in notices:
        assert any((folder / package).iterdir())
    assert "GNU GENERAL PUBLIC LICENSE" in (folder / "libstdcxx/COPYING3").read_text()


@pytest.fixture
def over_tls(make_project, unpacked):
    project = make_project(tls=True)
    project.program = unpacked / "bin/lockstep"
    project.pypi.add(wheel("app", "1.0"))
    project.manifest(pypi=["app"])
    return project


def test_a_clusters_library_path_changes_nothing(over_tls, binaries, tmp_path):
    for file in binaries:
        (tmp_path / file.name).write_text("not a library\n" * 100)
    over_tls.run("sync", env={"LD_LIBRARY_PATH": tmp_path})
    assert over_tls.python("import app; print(app.__version__)") == "1.0"


def test_the_hosts_certificates_are_trusted(over_tls, unpacked, tmp_path):
    del over_tls.env["SSL_CERT_FILE"]
    assert "certificate" in over_tls.run("lock", expect=2).stderr

    (tmp_path / "certs").mkdir()
    shutil.copy(over_tls.server.certificate, tmp_path / "certs/ca-certificates.crt")
    launcher = tmp_path / "launcher"
    launcher.write_text(
        "#!/bin/sh\nexec unshare --mount --map-root-user sh -c "
        """'mount --bind "$0" /etc/ssl/certs && exec "$@"' """
        f'"{tmp_path}/certs" "{unpacked}/bin/lockstep" "$@"\n'
    )
    launcher.chmod(0o755)
    over_tls.program = launcher
    over_tls.run("lock")
    assert over_tls.versions()["app"] == "1.0"


def test_libcurl_is_loaded_only_for_the_network(over_tls):
    assert "libcurl" in over_tls.run("sync", env={"LD_DEBUG": "files"}).stderr
    assert "libcurl" not in over_tls.run("run", "true", env={"LD_DEBUG": "files"}).stderr
