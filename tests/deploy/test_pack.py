"""`pack`, and `sync --from` on a machine that has nothing else."""

import hashlib
import io
import json
import os
import random
import shlex
import shutil
import signal
import subprocess
import tarfile

import pytest

from tests.support import PLACEHOLDER, PROGRAM, File, conda, conda_python, faults, wheel
from tests.support.environments import edit

LARGE = random.Random(1).randbytes(700_000)


@pytest.fixture
def home(project):
    """A locked project with two targets."""
    project.pypi.add(
        wheel("app", requires=["lib"]),
        wheel("lib", files={"lib/__init__.py": "", "lib/data.bin": LARGE}),
        wheel("extra"),
    )
    files = {"etc/native.conf": File(f"root={PLACEHOLDER}\n", prefix="text")}
    project.conda_forge.add(conda("native", files=files))
    targets = {"cpu": {}, "gpu": {"cuda": "12.8", "pypi": ["extra"]}}
    project.manifest(pypi=["app"], conda=["native"], targets=targets)
    project.run("lock")
    return project


@pytest.fixture
def pack(home, tmp_path):
    home.run("pack", "--out", tmp_path / "env.pack")
    return tmp_path / "env.pack"


@pytest.fixture
def node(make_project):
    """An empty folder and cache, whose server must never be asked."""
    other = make_project()
    yield other
    assert other.server.requested() == []


def members(pack):
    with tarfile.open(pack) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def digest(project, *options):
    return project.run("verify", "--json", *options).json["digest"]


def advice(result):
    line = result.stderr.splitlines()[-1]
    assert line.startswith("Use it with `")
    return shlex.split(line.split("`")[1])


def test_a_pack_installs_what_the_network_would(home, pack, node):
    home.run("sync")
    result = node.run("sync", "--from", pack)
    assert "4 packages" in result.stderr and "from the pack" in result.stderr
    assert advice(result)[1:] == ["run", "python"]
    assert digest(node) == digest(home)
    assert node.python("import app, lib; print(app.__version__)") == "1.0"
    assert f"{node.prefix()}/bin" in node.run("shell-hook").stdout
    (node.root / "below").mkdir()
    assert node.python("import app", cwd=node.root / "below") == ""
    assert node.run("sync", "--from", pack, "--json").json["action"] == "none"


def test_the_last_line_runs_what_was_installed(home, pack, node, tmp_path):
    def follow(project, *options):
        words = advice(project.run("sync", "--from", pack, *options))
        project.run(*words[1:], "-c", "import extra")
        return words[2:-1]

    assert follow(node, "--target", "gpu") == ["--target", "gpu"]
    prefix = tmp_path / "my env"
    assert follow(node, "--target", "gpu", "--prefix", prefix) == ["--prefix", str(prefix)]
    assert follow(home, "--target", "gpu") == ["--target", "gpu"]
    home.manifest(pypi=["app"])
    assert follow(home, "--target", "gpu") == ["--prefix", ".lockstep/gpu", "--no-sync"]


def test_of_several_installed_targets_the_best_fit_runs(pack, node):
    for target in ("cpu", "gpu"):
        node.run("sync", "--from", pack, "--target", target)
    node.run("run", "python", "-c", "import extra", expect=1)
    node.python("import extra", target="gpu")


def test_the_format_is_a_tar_with_an_index(home, pack):
    files = members(pack)
    assert list(files)[:3] == ["lockstep-pack.json", "lockstep-pack.json.sha256", "lockstep.lock"]
    assert files["lockstep.lock"] == home.lock_path.read_bytes()
    index = json.loads(files["lockstep-pack.json"])
    assert index["version"] == 1
    assert index["members"] == [
        {"name": name, "size": len(data), "sha256": hashlib.sha256(data).hexdigest()}
        for name, data in list(files.items())[2:]
    ]
    assert list(files)[3:] == sorted(f"files/{each['sha256']}" for each in home.listed("gpu"))


def test_the_bytes_depend_on_the_lock_alone(home, pack, make_project):
    other = make_project()
    other.mirrors = home.mirrors
    shutil.copy(home.lock_path, other.root)
    home.server.fault("*", faults.shuffle(seed=3))
    other.run("sync", "--frozen")
    options = ["--frozen", "--target", "gpu", "--target", "cpu,gpu", "--json"]
    result = other.run("pack", "-o", "new/b", *options, umask=0o077, env={"TZ": "Asia/Tokyo"}).json
    assert (other.root / "new/b").read_bytes() == pack.read_bytes()
    assert result["sha256"] == hashlib.sha256(pack.read_bytes()).hexdigest()
    assert (result["bytes"], result["targets"]) == (pack.stat().st_size, ["cpu", "gpu"])


def test_only_the_chosen_targets_are_packed(home, node, tmp_path):
    pack = tmp_path / "cpu.pack"
    assert home.run("pack", "-o", pack, "--target", "cpu", "--json").json["packages"] == 4
    assert not home.server.requested("*extra*.whl")[1:]
    assert "`gpu`" in node.run("sync", "--from", pack, "--target", "gpu", expect=2).stderr


def test_targets_that_cannot_be_installed_are_left_out(project):
    project.conda_forge.add(conda_python(subdir="osx-arm64"))
    project.manifest(targets={"cpu": {}, "mac": {"platform": "osx-arm64"}})
    result = project.run("pack", "-o", "p", "--json")
    assert result.json["targets"] == ["cpu"] and "leaving out target `mac`" in result.stderr
    assert "only on Linux" in project.run("pack", "-o", "p", "--target", "mac", expect=2).stderr


def test_a_stale_lock_is_not_packed(home):
    home.manifest(pypi=["extra"])
    assert "does not match" in home.run("pack", "-o", "p", expect=1).stderr
    assert not (home.root / "p").exists()


def test_a_dry_run_downloads_and_writes_nothing(home, node):
    before = len(home.server.requested())
    foreseen = home.run("pack", "-o", "p", "--dry-run", "--json").json
    assert len(home.server.requested()) == before and not (home.root / "p").exists()
    assert foreseen["bytes"] == home.run("pack", "-o", "p", "--json").json["bytes"]
    node.run("sync", "--from", home.root / "p", "--dry-run")
    assert list(node.root.iterdir()) == []


def test_any_damage_is_refused_even_with_a_full_cache(pack, node, tmp_path):
    node.run("sync", "--from", pack, "--prefix", tmp_path / "first")
    whole = pack.read_bytes()
    places = {len(whole) - 1, len(whole) - 1024}
    with tarfile.open(pack) as archive:
        for member in archive:
            start, end = member.offset_data, member.offset_data + member.size
            places |= {member.offset, member.offset + 136, start - 1, start, end - 1, end}
    flipped = (whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in sorted(places))
    cut = (whole[:size] for size in (0, 100, 512, 700, len(whole) // 2, len(whole) - 512))
    for damaged in (*flipped, *cut, whole + bytes(512)):
        pack.write_bytes(damaged)
        assert "damaged" in node.run("sync", "--from", pack, expect=2).stderr
        assert list(node.root.iterdir()) == []


def repack(pack, change):
    """Rewrites a pack whose members are small, with an index that fits what `change` left."""
    files = dict(list(members(pack).items())[2:])
    index = {"version": 1}
    change(files, index)
    index["members"] = [
        {"name": name, "size": len(data), "sha256": hashlib.sha256(data).hexdigest()}
        for name, data in files.items()
    ]
    text = json.dumps(index).encode()
    check = f"{hashlib.sha256(text).hexdigest()}  lockstep-pack.json\n".encode()
    out = io.BytesIO()
    for name, data in {
        "lockstep-pack.json": text,
        "lockstep-pack.json.sha256": check,
        **files,
    }.items():
        info = tarfile.TarInfo(name)
        info.size, info.mtime = len(data), 315_619_200
        header = bytearray(info.tobuf(tarfile.USTAR_FORMAT))
        header[329:345] = bytes(16)
        header[148:156] = b" " * 8
        header[148:155] = b"%06o\0" % sum(header)
        out.write(header + data + bytes(-len(data) % 512))
    pack.write_bytes(out.getvalue() + bytes(1024))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda files, index: index.update(version=2), "has version 2"),
        (lambda files, index: files.popitem(), "it lacks"),
        (lambda files, index: files.update({max(files, key=len): b"other"}), "it lacks"),
        (lambda files, index: files.update({"../outside": b""}), "../outside"),
    ],
)
def test_a_well_formed_pack_must_also_fit_its_lock(pack, node, change, message):
    repack(pack, lambda files, index: None)
    node.run("sync", "--from", pack, "--dry-run")
    repack(pack, change)
    assert message in node.run("sync", "--from", pack, expect=2).stderr


def test_other_files_are_not_packs(home):
    for path in (home.lock_path, home.root):
        assert "is not a pack" in home.run("sync", "--from", path, expect=2).stderr
    assert "absent.pack" in home.run("sync", "--from", "absent.pack", expect=2).stderr
    assert "not a regular file" in home.run("pack", "-o", home.home, expect=2).stderr


def test_a_failed_or_interrupted_pack_leaves_the_old_file(home):
    out = home.root / "out/env.pack"
    out.parent.mkdir()
    out.write_text("old")
    home.server.fault("*lib-1.0*.whl", faults.content(b"other bytes"))
    assert "lib-1.0" in home.run("pack", "-o", out, expect=2).stderr
    home.server.clear_faults()
    home.server.fault("*lib-1.0*.whl", stall := faults.stall())
    job = home.start("pack", "-o", out)
    assert stall.reached.wait(30)
    job.send_signal(signal.SIGINT)
    assert home.finish(job, expect=None).code != 0
    assert os.listdir(out.parent) == ["env.pack"] and out.read_text() == "old"


def test_the_next_pack_removes_the_draft_of_a_killed_one_but_not_of_a_running_one(home):
    out = home.root / "out"
    home.server.fault("*lib-1.0*.whl", stall := faults.stall(), times=1)
    job = home.start("pack", "-o", out / "a.pack")
    assert stall.reached.wait(30)
    home.run("pack", "-o", out / "b.pack")
    assert len(os.listdir(out)) == 2
    job.kill()
    home.finish(job, expect=None)
    home.run("pack", "-o", out / "b.pack")
    assert os.listdir(out) == ["b.pack"]


@pytest.mark.parametrize("command", [["pack"], ["image", "--format", "oci"]])
def test_out_never_replaces_the_manifest_or_the_lock(home, command):
    (home.root / "link").symlink_to("lockstep.lock")
    for name in ("lockstep.toml", "link"):
        assert "own file" in home.run(*command, "-o", name, expect=2).stderr
    home.run("lock", "--check")


def test_a_pack_is_not_taken_for_an_image(home, pack):
    assert "OCI" not in home.run("run", "--image", pack, "true", expect=125).stderr


def test_a_broken_connection_changes_no_byte(home, pack, tmp_path):
    whole = pack.read_bytes()
    pack.unlink()
    home.server.fault("*lib-1.0*.whl", faults.ignore_ranges())
    home.server.fault("*lib-1.0*.whl", faults.cut(), times=1)
    home.run("pack", "-o", pack)
    assert pack.read_bytes() == whole


def test_later_packs_take_files_from_earlier_ones(home, pack, tmp_path):
    whole = pack.read_bytes()
    assert not [path for path in home.cache.rglob("*") if path.stat().st_size > len(LARGE)]
    home.run("pack", "-o", pack, "--offline", env={"LOCKSTEP_CACHE_DIR": tmp_path / "empty"})
    home.run("pack", "-o", "second", "--offline")
    assert pack.read_bytes() == (home.root / "second").read_bytes() == whole

    (home.root / "second").unlink()
    pack.write_bytes(whole.replace(LARGE[1000:1016], bytes(16)))
    assert home.run("pack", "-o", pack, "--json").json["downloaded_packages"] == 1
    assert pack.read_bytes() == whole


def test_a_pack_repairs_its_environment(pack, node):
    node.run("sync", "--from", pack)
    before = digest(node)
    edit(node.site_packages() / "app/__init__.py")
    node.run("verify", expect=1)
    node.run("verify", "--repair", "--from", pack)
    assert digest(node) == before


def test_a_pack_can_carry_the_program(home, node):
    home.run("pack", "-o", node.root / "env.pack", "--with-lockstep")
    subprocess.run(["tar", "-xf", "env.pack", "lockstep"], cwd=node.root, check=True)

    def packed(*args, **variables):
        command = ["lockstep/bin/lockstep", "--no-config", *args]
        env = node.environment(variables)
        return subprocess.run(
            command, cwd=node.root, env=env, capture_output=True, text=True, check=True
        )

    assert advice(packed("sync", "--from", "env.pack"))[0] == "lockstep/bin/lockstep"
    assert packed("run", "python", "-c", "import app; print(1)").stdout == "1\n"
    loaded = packed(LD_TRACE_LOADED_OBJECTS="1").stdout.splitlines()
    outside = {
        line.split(".so")[0].strip()
        for line in loaded
        if "=>" in line and str(node.root) not in line
    }
    assert outside <= {"libc", "libm", "libdl", "librt", "libpthread", "libresolv", "libutil"}

    runner = {path.name for path in PROGRAM.parent.glob("lockstep-bench-*")}
    assert runner <= {path.name for path in node.root.glob("lockstep/libexec/lockstep/*")}

    home.run("pack", "-o", "again", "--with-lockstep")
    assert (home.root / "again").read_bytes() == (node.root / "env.pack").read_bytes()


def test_a_program_for_another_architecture_is_not_packed(project):
    project.conda_forge.add(conda_python(subdir="linux-ppc64le"))
    project.manifest(targets={"power": {"platform": "linux-ppc64le"}})
    assert "cannot run" in project.run("pack", "-o", "p", "--with-lockstep", expect=2).stderr
    project.run("pack", "-o", "p")
