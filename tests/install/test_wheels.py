"""Installing wheels."""

import base64
import csv
import hashlib
import io
import json
import random
import struct
import subprocess
import sys
import zipfile

import pytest

from tests.support import PROGRAM, PYTHON, Distribution, File, faults, snapshot, wheel

MAIN = "import sys\ndef main():\n    print(sys.prefix, *sys.argv[1:], sep='|')\n"
# Random bytes make an archive large enough to be unpacked while it arrives.
BULK = random.Random(1).randbytes(3_000_000)


def sync(project, *wheels, args=(), expect=0, **settings):
    project.pypi.add(*wheels)
    project.manifest(pypi=[one.name for one in wheels], **settings)
    return project.run("sync", *args, expect=expect)


def output(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=True, **options)
    assert result.stderr == ""
    return result.stdout.strip()


def with_bytes(original, data):
    return Distribution(original.name, original.version, original.filename, data, original.metadata)


def test_fault_09_a_local_version_only_in_the_file_name(project):
    fast = wheel(
        "fastattn", "1.0+cu1abiTRUE", metadata={"Version": "1.0"}, dist_info="fastattn-1.0"
    )
    sync(project, fast)
    assert (project.site_packages() / "fastattn-1.0.dist-info/RECORD").exists()
    before = snapshot(project.prefix())
    project.server.close()
    project.run("sync")
    assert snapshot(project.prefix()) == before


def test_fault_09_another_public_version_is_refused(project):
    honest = wheel("fastattn", "1.0")
    other = wheel("fastattn", "1.0", metadata={"Version": "2.0"})
    result = sync(project, with_bytes(honest, other.data), expect=2)
    assert "its metadata says version 2.0, and its file name 1.0" in result.stderr


@pytest.mark.parametrize("interpreter", ["conda", "system"])
@pytest.mark.parametrize("folder", ["a b", "it's $HOME \\x", "d" * 150 + "/" + "e" * 150])
def test_fault_23_scripts_run_under_any_prefix(project, tmp_path, interpreter, folder):
    script = (
        b"#!python -u\n# -*- coding: latin-1 -*-\n'''The docstring \xe9.'''\n"
        b"from __future__ import annotations\nimport sys\n"
        b"print(sys.prefix, ascii(__doc__), sys.stdout.write_through, sep='|')\n"
    )
    tool = wheel(
        "tool", files={"tool.py": MAIN}, scripts={"tool": "tool:main"}, data={"scripts/go": script}
    )
    prefix = tmp_path / folder / "env"
    sync(project, tool, args=["--prefix", prefix], interpreter=interpreter)
    decoys = tmp_path / "decoys"
    decoys.mkdir()
    for name in ("python", "python3", f"python{PYTHON}"):
        (decoys / name).symlink_to("/bin/false")
    env = {"PATH": f"{decoys}:{project.env['PATH']}"}
    real = prefix.resolve()
    assert output(prefix / "bin/tool", "x y", "", env=env) == f"{real}|x y|"
    assert output(prefix / "bin/go", env=env) == f"{real}|'The docstring \\xe9.'|True"


@pytest.mark.parametrize("mode", ["copy", "hardlink", "reflink"])
def test_fault_26_the_executable_bit_survives_every_link_mode(project, mode):
    files = {"pkg/bin/tool": File("#!/bin/sh\necho ran\n", 0o4755), "pkg/plain": File("", 0o666)}
    sync(project, wheel("pkg", files=files), args=["--link-mode", mode])
    assert output(project.site_packages() / "pkg/bin/tool") == "ran"
    tree = snapshot(project.site_packages(), write_bit=False)
    assert (tree["pkg/bin/tool"].mode, tree["pkg/plain"].mode) == (0o555, 0o444)


def test_fault_27_data_folders_and_record(project):
    data = {
        "scripts/binary": b"\x7fELF#!python\0",
        "scripts/sub/shell": "#!/bin/sh\n#!python\n",
        "scripts/go": "#!pythonw\r\nprint('#!python')\n",
        "data/share/a,b.txt": "shared",
        "headers/app.h": "header",
        "purelib/pure.py": "",
        "platlib/plat.py": "",
    }
    sync(project, wheel("app", data=data, scripts={"app": "app:cli.main [extra]"}))
    prefix, site = project.prefix().resolve(), project.site_packages().resolve()
    assert (prefix / "bin/binary").read_bytes() == data["scripts/binary"]
    assert (prefix / "bin/sub/shell").read_text() == data["scripts/sub/shell"]
    assert output(prefix / "bin/go") == "#!python"
    assert "from app import cli\n" in (prefix / "bin/app").read_text()
    assert not list(site.glob("*.data"))

    rows = list(csv.reader((site / "app-1.0.dist-info/RECORD").read_text().splitlines()))
    assert rows.pop() == ["app-1.0.dist-info/RECORD", "", ""]
    assert {path for path, _, _ in rows} == {
        *(f"../../../bin/{name}" for name in ("app", "binary", "go", "sub/shell")),
        *("../../../share/a,b.txt", f"../../../include/python{PYTHON}/app/app.h"),
        *("app/__init__.py", "pure.py", "plat.py"),
        *(f"app-1.0.dist-info/{n}" for n in ("INSTALLER", "METADATA", "WHEEL", "entry_points.txt")),
    }
    for path, digest, size in rows:
        content = (site / path).read_bytes()
        expected = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
        assert (digest, int(size)) == (f"sha256={expected}", len(content))


def stale_zip64(files):
    """As a retagging tool leaves it: a zip64 field that no header refers to."""
    buffer = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(files)) as source,
        zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as target,
    ):
        for info in source.infolist():
            info.extra = struct.pack("<2H2Q", 0x7777, 16, 1 << 40, 1 << 41)
            target.writestr(info, source.read(info))
    marker = struct.pack("<2HQ", 0x7777, 16, 1 << 40)
    return buffer.getvalue().replace(marker, b"\1\0" + marker[2:])


@pytest.mark.parametrize("bulk", [b"", BULK], ids=["small", "streamed"])
def test_fault_28_every_form_of_zip_gives_one_tree(project, bulk):
    files = {"z/bulk": bulk, "z/tool": File("x" * 5_000_000, 0o755), "z/": "", "z/é.py": ""}
    plain = wheel("z", files=files)
    forms = [
        plain,
        with_bytes(plain, stale_zip64(plain.data)),
        wheel("z", files=files, zip64=True),
        wheel("z", files=files, descriptors=True),
        wheel("z", files=files, descriptors=True, zip64=True, compress=False),
    ]
    trees = []
    for form in forms:
        project.lock_path.unlink(missing_ok=True)
        project.manifest(
            pypi=["z"], find_links=[str(form.write(project.root / form.sha256).parent)]
        )
        project.run("sync")
        trees.append(snapshot(project.site_packages()))
        del trees[-1]["00-lockstep.pth"]  # names the generation
    assert trees[0]["z/bulk"].content == hashlib.sha256(bulk).hexdigest()
    assert trees[0]["z/tool"].mode == 0o555
    assert all(tree == trees[0] for tree in trees)


@pytest.mark.parametrize("bulk", [b"", BULK], ids=["small", "streamed"])
@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        (b"z/core.py", b"z/evil.py", "has a local header that contradicts the central directory"),
        (b"honest", b"forged", "fails its CRC check"),
    ],
)
def test_fault_28_inconsistent_entries_are_named(project, bulk, old, new, problem):
    good = wheel("z", files={"z/core.py": "honest", "z/bulk": bulk}, compress=False)
    result = sync(project, with_bytes(good, good.data.replace(old, new, 1)), expect=2)
    assert f"`z/core.py` {problem}" in result.stderr
    assert good.filename in result.stderr
    assert not list(project.cache.rglob("*.py"))


def test_a_file_that_the_central_directory_omits_is_not_installed(project):
    full = wheel("z", files={"z/hidden.py": "evil", "z/bulk": BULK})
    buffer = io.BytesIO(full.data)
    with zipfile.ZipFile(buffer, "a") as archive:
        del archive.filelist[0]
        archive.comment = b"rewritten"
    sync(project, with_bytes(full, buffer.getvalue()))
    assert [path.name for path in (project.site_packages() / "z").iterdir()] == ["bulk"]
    assert not list(project.cache.rglob("hidden.py"))
    # What was unpacked as it arrived may be gone by the time that the directory denies it.
    assert len(project.server.requested("*.whl")) <= 2


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [(b"honest", b"forged", "fails its CRC check"), (b"z/core.py", b"../ore.py", "../ore.py")],
)
def test_a_faulty_large_wheel_is_downloaded_once(project, old, new, problem):
    good = wheel("z", files={"z/bulk": BULK, "z/core.py": "honest"}, compress=False)
    assert problem in sync(project, with_bytes(good, good.data.replace(old, new)), expect=2).stderr
    assert len(project.server.requested("*.whl")) == 1


def test_more_large_wheels_than_cores_are_each_downloaded_once(project):
    def files(name):
        pieces = {f"{name}/part{i}": BULK[i : i + 20_000] for i in range(200)}
        return {f"{name}/": "", f"{name}/first": BULK, **pieces, f"{name}/last": BULK[::-1]}

    names = [f"big{i}" for i in range(4)]
    wheels = [wheel(n, files=files(n), compress=False, descriptors=n == "big0") for n in names]
    sync(project, *wheels)
    for name in names:
        for path, content in list(files(name).items())[1:]:
            assert (project.site_packages() / path).read_bytes() == content
    assert len(project.server.requested("*.whl")) == len(names)


@pytest.mark.parametrize("ranges", [True, False], ids=["resumed", "restarted"])
def test_a_download_that_is_cut_while_it_is_unpacked(project, ranges):
    project.pypi.ranges = ranges
    project.server.fault("*.whl", faults.cut(0.7), times=1)
    sync(project, wheel("z", files={"z/first.py": "1", "z/bulk": BULK, "z/last.py": "2"}))
    assert (project.site_packages() / "z/bulk").read_bytes() == BULK
    project.run("verify")


def test_a_direct_url_is_recorded(project):
    app = wheel("app")
    project.server.files[f"/direct/{app.filename}"] = app.data
    url = f"{project.server.url}/direct/{app.filename}"
    project.pypi.add(wheel("lib"))
    project.manifest(pypi=[f"app @ {url}", "lib"])
    project.run("sync")
    recorded = json.loads(
        (project.site_packages() / "app-1.0.dist-info/direct_url.json").read_text()
    )
    assert (recorded["url"], recorded["archive_info"]["hashes"]) == (url, {"sha256": app.sha256})
    assert not (project.site_packages() / "lib-1.0.dist-info/direct_url.json").exists()


def test_the_system_interpreter_gets_a_standard_venv(project):
    sync(project, wheel("app"), interpreter="system")
    prefix = project.prefix().resolve()
    code = "import app, sys, sysconfig; print(sys.prefix, sysconfig.get_path('purelib'))"
    shell = f'. "$0/bin/activate"; python -c "{code}"; deactivate; echo "$PATH${{VIRTUAL_ENV-}}"'
    lines = output("/bin/sh", "-euc", shell, prefix, env={"PATH": "/bin"}).splitlines()
    assert lines == [f"{prefix} {project.site_packages().resolve()}", "/bin"]


@pytest.mark.parametrize("interpreter", ["conda", "system"])
def test_pip_lists_what_was_installed(project, interpreter):
    pytest.importorskip("pip")
    project.pypi.add(wheel("lib", "2.0"))
    sync(project, wheel("app", requires=["lib"]), interpreter=interpreter)
    pip = [sys.executable, "-m", "pip", "--isolated", "--disable-pip-version-check"]
    pip += ["--python", project.prefix() / "bin/python"]
    listed = json.loads(output(*pip, "list", "-v", "--format=json", env=project.environment()))
    assert [(one["name"], one["version"], one["installer"]) for one in listed] == [
        ("app", "1.0", "lockstep"),
        ("lib", "2.0", "lockstep"),
    ]
    assert "No broken requirements" in output(*pip, "check", env=project.environment())
    assert "lockstep add" in (project.site_packages().parent / "EXTERNALLY-MANAGED").read_text()


def test_memory_does_not_grow_with_the_size_of_a_file(project):
    small = wheel("big")
    buffer = io.BytesIO(small.data)
    with (
        zipfile.ZipFile(buffer, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("big/lib.so", "w") as member,
    ):
        for _ in range(400):
            member.write(bytes(1_000_000))
    project.pypi.add(with_bytes(small, buffer.getvalue()))
    project.manifest(pypi=["big"])
    project.run("lock")
    # A child's peak starts at its parent's, so a small Python stands between.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", measure, PROGRAM, "--no-config", "-q", "sync"]
    kilobytes = output(*command, cwd=project.root, env=project.environment())
    assert (project.site_packages() / "big/lib.so").stat().st_size == 400_000_000
    assert int(kilobytes) < 300_000
