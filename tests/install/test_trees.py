"""One lock and one prefix give one tree, and `verify` knows it."""

import errno
import importlib.util
import marshal
import shutil
import struct
import sys

import pytest

from tests.support import PLACEHOLDER, PYTHON, File, Symlink, conda, snapshot, wheel
from tests.support.archives import MTIME
from tests.support.shim import shim

SITE = f"lib/python{PYTHON}/site-packages"
TAG = sys.implementation.cache_tag


@pytest.fixture
def mixed(project):
    """A project with every kind of file."""
    files = {
        "lib/z.so": File(f"{PLACEHOLDER}\0", 0o775, "binary"),
        "lib/link": Symlink("z.so"),
        "etc/z.cfg": File(PLACEHOLDER, 0o600, "text"),
        "var/empty/": "",
    }
    geo = conda("geo", noarch="python", depends=["python"], entry_points=["geo = geo:main"])
    project.conda_forge.add(conda("z", files=files), geo)
    modules = {
        "app/__init__.py": "def where(): return where.__code__.co_filename, 1 in {'a', 'b', 'c'}\n",
        "app/broken.py": "print 'Python 2'\n",
    }
    data = {"scripts/go": "#!python\n"}
    project.pypi.add(wheel("app", files=modules, scripts={"app": "app:main"}, data=data))
    project.manifest(conda=["z", "geo"], pypi=["app"])
    project.run("lock")
    return project


def fresh_tree(project, *args, **options):
    shutil.rmtree(project.root / ".lockstep", ignore_errors=True)
    result = project.run("sync", *args, **options)
    top = project.prefix().stat()
    return (snapshot(project.prefix(), write_bit=False), top.st_mtime_ns), result.stderr


@pytest.mark.parametrize("args", [[], ["--compile"]], ids=["plain", "compiled"])
def test_separate_caches_umasks_and_link_modes_give_one_tree(mixed, tmp_path, args):
    first, _ = fresh_tree(mixed, *args)
    for mode, umask in (("copy", 0o077), ("hardlink", 0o027), ("reflink", 0)):
        env = {"LOCKSTEP_CACHE_DIR": tmp_path / mode, "TZ": "Asia/Tokyo"}
        assert fresh_tree(mixed, *args, "--link-mode", mode, env=env, umask=umask)[0] == first


@pytest.mark.parametrize("args", [[], ["--compile"]], ids=["plain", "compiled"])
def test_the_digest_does_not_depend_on_the_prefix(mixed, tmp_path, args):
    digests = set()
    for name in ("a", "with space"):
        env = {"LOCKSTEP_CACHE_DIR": tmp_path / f"cache-{name}"}
        mixed.run("sync", *args, "--prefix", tmp_path / name, env=env)
        digests.add(mixed.run("verify", "--json", "--prefix", tmp_path / name).json["digest"])
    assert len(digests) == 1


@pytest.mark.parametrize("error", [errno.EXDEV, errno.EPERM, errno.EMLINK], ids=errno.errorcode.get)
def test_fault_24_failing_links_give_the_same_tree(mixed, error):
    linked, _ = fresh_tree(mixed)
    shutil.rmtree(mixed.cache)
    env = shim(own_device=mixed.cache) if error == errno.EXDEV else shim(fail={"link": error})
    copied, messages = fresh_tree(mixed, "--link-mode", "hardlink", env=env)
    assert copied == linked
    assert (mixed.site_packages() / "app/broken.py").stat().st_nlink == 1
    assert ("the cache is on another file system" in messages) == (error == errno.EXDEV)


def test_fault_20_two_wheels_write_one_path(project):
    project.pypi.add(
        wheel("lib-base", files={"lib/__init__.py": "", "lib/core.py": "base"}),
        wheel("lib-cu", files={"lib/__init__.py": "", "lib/core.py": "cu"}),
    )
    project.manifest(pypi=["lib-base"])
    alone, _ = fresh_tree(project)
    project.manifest(pypi=["lib-cu", "lib-base"], prefer_files_from=["lib-cu"])
    project.run("lock")
    project.run("sync")
    assert (project.site_packages() / "lib/core.py").read_text() == "cu"
    project.manifest(pypi=["lib-base"])
    project.run("lock")
    project.run("sync")
    assert snapshot(project.prefix(), write_bit=False) == alone[0]


def test_a_file_against_a_folder_is_an_error(project):
    project.pypi.add(wheel("a", files={"x": ""}), wheel("b", files={"x/y": ""}))
    project.manifest(pypi=["a", "b"])
    assert "would be both a file and a folder" in project.run("sync", expect=2).stderr


def test_an_inherited_set_group_id_bit_is_kept(mixed):
    mixed.root.chmod(0o2775)
    mixed.run("sync", umask=0o077)
    assert snapshot(mixed.prefix())["lib"].mode == 0o2755


def test_verify_reports_changed_missing_and_extra_files(mixed):
    mixed.run("sync", "--link-mode", "copy")
    prefix = mixed.prefix()
    mixed.python("import app, geo", env={"PYTHONDONTWRITEBYTECODE": None})
    assert list(prefix.glob(f"{SITE}/app/__pycache__/*.pyc"))
    before = mixed.run("verify", "--json").json

    (prefix / "etc/z.cfg").chmod(0o644)
    (prefix / "etc/z.cfg").write_text("edited")
    (prefix / "bin/app").chmod(0o444)
    (prefix / "lib/link").unlink()
    (prefix / "lib/link").symlink_to("other")
    (prefix / "lib/z.so").unlink()
    (prefix / "var/empty").rmdir()
    (prefix / "lib/new.pyc").touch()
    after = mixed.run("verify", "--json", expect=1).json
    assert [(one["path"], one["problem"]) for one in after["problems"]] == [
        ("bin/app", "changed"),
        ("etc/z.cfg", "changed"),
        ("lib/link", "changed"),
        ("lib/new.pyc", "extra"),
        ("lib/z.so", "missing"),
        ("var/empty", "missing"),
    ]
    assert after["digest"] != before["digest"]


def test_bytecode_is_hash_checked_used_and_made_once(mixed, tmp_path):
    mixed.run("sync", "--compile")
    cached = mixed.site_packages() / f"app/__pycache__/__init__.{TAG}.pyc"
    source = (mixed.site_packages() / "app/__init__.py").resolve()
    header = importlib.util.MAGIC_NUMBER + b"\3\0\0\0"
    assert cached.read_bytes()[:16] == header + importlib.util.source_hash(source.read_bytes())
    assert [path.name for path in cached.parent.iterdir()] == [cached.name]

    before = snapshot(mixed.prefix())
    where = mixed.python(
        "import app, geo; print(app.where()[0])", env={"PYTHONDONTWRITEBYTECODE": None}
    )
    assert where == str(source)
    assert snapshot(mixed.prefix()) == before

    stored = snapshot(mixed.cache / "packages-v1")
    mixed.run("sync", "--compile", "--prefix", tmp_path / "second")
    assert snapshot(mixed.cache / "packages-v1") == stored


def test_shipped_bytecode_stays_only_if_python_would_keep_it(project):
    def bytecode(mtime):
        header = importlib.util.MAGIC_NUMBER + struct.pack("<3I", 0, mtime, 0)
        return header + marshal.dumps(compile("", "", "exec"))

    files = {
        f"{SITE}/good.py": "",
        f"{SITE}/stale.py": "",
        f"{SITE}/__pycache__/good.{TAG}.pyc": bytecode(MTIME),
        f"{SITE}/__pycache__/stale.{TAG}.pyc": bytecode(MTIME - 1),
    }
    project.conda_forge.add(conda("mods", files=files))
    project.manifest(conda=["mods"])
    project.run("sync")
    assert [path.name for path in project.site_packages().glob("*/*.pyc")] == [f"good.{TAG}.pyc"]
    project.python("import good, stale", env={"PYTHONDONTWRITEBYTECODE": None})
    project.run("verify")
