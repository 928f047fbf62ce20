"""The one file that holds a generation's bytecode on a shared file system."""

import bisect
import errno
import json
import os
import random
import shutil
import subprocess

import pytest

from tests.support import conda, wheel
from tests.support.archives import File
from tests.support.conda_packages import PLACEHOLDER, PYTHON, conda_python
from tests.support.environments import edit
from tests.support.shared_fs import SharedFileSystem
from tests.support.shim import calls, shim
from tests.support.small_disk import run_on_small_disk

SITE = f"lib/python{PYTHON}/site-packages"
APP = {
    "app/__init__.py": "version = 1\n",
    "app/late.py": "value = 1\n",
    "app/tools.py": '"""Tools."""\ndef fail():\n    assert False, "asserted"\n',
    "app/broken.py": "def (\n",
    "app/data.txt": "data\n",
    "app/tests/test_app.py": "value = 2\n",
    "app/é.py": "value = 3\n",
    "space/one.py": "value = 4\n",
    **{f"app/many/m{i}.py": f"value = {i}\n" for i in range(40)},
}
MANY = "[__import__(f'app.many.m{i}', fromlist='value').value for i in range(40)]"
EVERYTHING = f"import app.late, app.tools, app.é, space.one, space.two, rooted; {MANY}"


@pytest.fixture
def user(project):
    project.pypi.add(wheel("app", files=APP), wheel("more"))
    project.pypi.add(wheel("two", files={"space/two.py": "value = 5\n"}))
    rooted = File(f"root = '{PLACEHOLDER}'\n", prefix="text")
    project.conda_forge.add(conda("rooted", files={f"{SITE}/rooted.py": rooted}))
    project.manifest(pypi=["app", "two"], conda=["rooted"])
    project.env["PYTHONDONTWRITEBYTECODE"] = None
    return project


def sync(project, *options, **more):
    return project.run("sync", *options, env=shim(shared=True), **more)


def bytecode_file(project):
    return project.prefix() / ".lockstep-bytecode"


def python(project, code, *options, program=None, expect=0, env=None):
    done = subprocess.run(
        [program or project.prefix() / "bin/python", *options, "-c", code],
        env=project.environment(env),
        cwd=project.root,
        capture_output=True,
        text=True,
    )
    assert done.returncode == expect, done.stderr
    return (done.stderr if expect else done.stdout).strip()


def compiled_by(project, code=EVERYTHING, **options):
    """The modules that Python had to compile, as it shows by writing their bytecode."""
    python(project, code, **options)
    written = [p for p in project.site_packages().rglob("*.pyc") if "_lockstep" not in str(p)]
    for path in written:
        path.unlink()
    return {path.name.split(".")[0] for path in written}


def parts(project):
    return {path.name: path.stat().st_ino for path in project.cache.glob("packages-v1/*-part")}


def overwrite(path, data):
    """Keeps the time, as a fault of the disk would."""
    status = path.stat()
    path.chmod(0o644)
    path.write_bytes(data)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize("link_mode", ["hardlink", "copy"])
def test_only_a_shared_file_system_gets_the_file_and_the_tree_is_the_same(user, link_mode):
    user.run("sync", "--link-mode", link_mode)
    local = user.run("verify", "--json").json
    assert not bytecode_file(user).exists() and not parts(user)
    assert {"late", "rooted"} <= compiled_by(user)

    times = user.prefix().stat().st_mtime
    assert "bytecode is not counted" in sync(user, "--dry-run").stderr
    user.run("run", "true", env=shim(shared=True))
    assert not bytecode_file(user).exists()
    assert sync(user, "--json").json["action"] == "none"
    assert compiled_by(user) == set()
    assert compiled_by(user, "import app.tests.test_app") == {"test_app"}
    assert (user.run("verify", "--json").json, user.prefix().stat().st_mtime) == (local, times)

    later = bytecode_file(user).read_bytes()
    shutil.rmtree(user.root / ".lockstep")
    shutil.rmtree(user.cache)
    sync(user, "--link-mode", link_mode)
    assert bytecode_file(user).read_bytes() == later
    assert compiled_by(user) == set()
    made = bytecode_file(user).stat().st_ino
    sync(user)
    assert bytecode_file(user).stat().st_ino == made


def test_an_import_costs_one_lookup_and_writes_nothing_the_first_time(user):
    shared = SharedFileSystem(user.root.parent)
    shared.run(user, "sync")
    _, trips = shared.run(user, "-c", MANY, program=user.prefix() / "bin/python")
    of_modules = [trip for trip in trips.made if "/many/m" in trip.path]
    assert [trip.kind for trip in of_modules] == ["lookup"] * 40, trips.profile()
    assert not [trip for trip in trips.made if "/app/" in trip.path and "__pycache__" in trip.path]


DESCRIBE = """
import importlib.machinery, importlib.resources, inspect, json, pickle, pkgutil, sys, traceback
import app.tools, rooted, space.one, space.two
seen = [rooted.root, list(space.__path__), app.tools.__doc__, app.tools.fail.__code__.co_filename]
for module in (app, app.tools, space.two):
    spec = module.__spec__
    seen += [module.__file__, module.__cached__, spec.origin, sorted(vars(module))]
    seen += [type(module.__loader__) is importlib.machinery.SourceFileLoader, vars(spec.loader)]
seen += [inspect.getsource(app.tools.fail), pkgutil.get_data("app", "data.txt").decode()]
seen += [importlib.resources.files("app").joinpath("data.txt").read_text()]
seen += [[each.name for each in pkgutil.iter_modules(app.__path__)]]
seen += [repr(sys.meta_path), len(sys.path_hooks), pickle.dumps(app.__loader__).hex()]
try:
    app.tools.fail()
except AssertionError:
    seen.append(traceback.format_exc())
try:
    import app.broken
except SyntaxError:
    seen.append(traceback.format_exc())
print(json.dumps(seen))
"""


def test_programs_cannot_tell_the_difference(user, tmp_path):
    ways = [["-B"], ["-B", "-O"], ["-B", "-OO"], ["-X", f"pycache_prefix={tmp_path}/elsewhere"]]
    user.run("sync")
    ordinary = [json.loads(python(user, DESCRIBE, *options)) for options in ways]
    assert 'assert False, "asserted"' in ordinary[0][-2] and ordinary[2][2] is None
    sync(user)
    assert [json.loads(python(user, DESCRIBE, *options)) for options in ways] == ordinary


@pytest.mark.parametrize(
    "patch",
    [
        "loader = type('Loader', (Plain,), {'source_to_code': rewrite})('app.late', path)",
        "loader = Plain('app.late', path); loader.source_to_code = rewrite",
        "loader = Plain('app.late', path); Plain.source_to_code = rewrite",
    ],
)
def test_a_loader_that_rewrites_sources_still_gets_them(user, patch):
    sync(user)
    code = (
        "from importlib.machinery import SourceFileLoader as Plain\n"
        "import importlib.util; path = importlib.util.find_spec('app.late').origin\n"
        "rewrite = lambda *words, **more: compile('print(7)', path, 'exec')\n"
        f"{patch}\nexec(loader.get_code('app.late'))"
    )
    assert python(user, code, "-B") == "7"


def test_threads_forks_and_daemons_import_from_the_file(user):
    sync(user)
    code = f"""
import concurrent.futures, os, sys
def check(_=0):
    assert {MANY} == list(range(40))
children = []
for _ in range(3):
    children.append(os.fork())
    if not children[-1]:
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            list(pool.map(check, range(4)))
        os._exit(0)
assert [os.waitpid(child, 0)[1] for child in children] == [0, 0, 0]
os.closerange(3, 1024)
import app.late
assert os.open("own", os.O_RDWR | os.O_CREAT) == 3
for number in range(100, 110):
    os.dup2(3, number)
check()
assert [os.write(number, b"x") for number in range(100, 110)] == [1] * 10
"""
    assert compiled_by(user, code) == set()


@pytest.mark.parametrize("error", ["RuntimeError", "TimeoutError"])
def test_what_a_signal_handler_raises_during_an_import_reaches_the_program(user, error):
    sync(user)
    code = f"""
import app, signal, sys
def handler(*_):
    signal.signal(signal.SIGALRM, signal.SIG_IGN)
    raise {error}("time is up")
signal.signal(signal.SIGALRM, handler)
sys.addaudithook(lambda event, _: event == "marshal.loads" and signal.raise_signal(signal.SIGALRM))
import app.late
"""
    assert python(user, code, "-B", expect=1).endswith(f"{error}: time is up")


def test_a_system_interpreter_and_a_venv_on_top_use_the_file(user, tmp_path):
    user.manifest(pypi=["app"], interpreter="system")
    sync(user)
    assert compiled_by(user, MANY) == set()
    python(user, f"import venv; venv.create({str(tmp_path / 'top')!r})")
    borrowing = f"import site; site.addsitedir({str(user.site_packages())!r})\n"
    (tmp_path / "top" / SITE / "borrow.pth").write_text(borrowing)
    assert compiled_by(user, MANY, program=tmp_path / "top/bin/python") == set()


LATE = "import app.late; print(app.late.value)"


def test_a_source_that_is_edited_or_gone_is_never_served(user):
    sync(user, "--link-mode", "hardlink")
    package = user.site_packages() / "app"
    edit(package / "tools.py")
    (package / "é.py").unlink()
    # The same size and time, as `cp -p` from another release gives.
    before = (package / "late.py").stat()
    (package / "new").write_text("value = 9\n")
    os.utime(package / "new", ns=(before.st_atime_ns, before.st_mtime_ns))
    (package / "new").replace(package / "late.py")
    assert "`lockstep edit app`" in python(user, "import app.tools", "-B", expect=1)
    assert "ModuleNotFoundError" in python(user, "import app.é", "-B", expect=1)
    assert python(user, LATE, "-B") == "9"


@pytest.mark.parametrize("keep_time", [False, True])
def test_an_edited_package_runs_as_edited_in_this_generation_and_the_next(user, keep_time):
    sync(user)
    user.run("edit", "app")
    late = user.site_packages() / "app/late.py"
    if keep_time:
        overwrite(late, b"value = 8\n")
    else:
        late.write_text("value = 8\n")
    assert (compiled_by(user), python(user, LATE, "-B")) == ({"late"}, "8")
    bytecode_file(user).unlink()
    sync(user)
    assert (compiled_by(user), python(user, LATE, "-B")) == ({"late"}, "8")
    user.run("add", "more", env=shim(shared=True))
    assert (compiled_by(user), python(user, LATE, "-B")) == ({"late"}, "8")
    user.run("edit", "--undo", "app", env=shim(shared=True))
    assert (compiled_by(user), python(user, LATE, "-B")) == (set(), "1")


def test_touching_every_file_compiles_nothing(user):
    sync(user)
    for path in user.prefix().resolve().rglob("*"):
        os.utime(path, follow_symlinks=False)
    assert compiled_by(user) == set()


def test_a_change_compiles_only_what_is_new_and_old_files_go(user):
    sync(user)
    first, before = user.prefix().resolve(), parts(user)
    assert len(before) == 2
    user.run("add", "more", env=shim(shared=True))
    assert before.items() < parts(user).items() and len(parts(user)) == 3
    assert compiled_by(user, EVERYTHING + "; import more") == set()

    user.pypi.add(wheel("app", "2.0", files={**APP, "app/late.py": "value = 2\n"}))
    user.run("add", "app==2.0", env=shim(shared=True))
    assert (compiled_by(user), python(user, LATE)) == (set(), "2")
    assert not (first / ".lockstep-bytecode").exists()
    sync(user, "--clean")
    user.run("cache", "prune")
    assert len(parts(user)) == 3 and not (user.root / ".lockstep/kept").exists()


def test_another_generations_file_is_not_used(user):
    sync(user)
    old = bytecode_file(user).read_bytes()
    user.pypi.add(wheel("app", "2.0", files={**APP, "app/late.py": "value = 2\n"}))
    user.run("add", "app==2.0", env=shim(shared=True))
    overwrite(bytecode_file(user), old)
    assert python(user, LATE, "-B") == "2"
    assert ".lockstep-bytecode" in user.run("verify", expect=1).stdout


def test_no_damage_changes_what_runs_and_all_is_found_and_mended(user):
    sync(user)
    file, chance = bytecode_file(user), random.Random(19)
    whole = file.read_bytes()
    damaged = [b"", whole[: len(whole) // 2], whole[:-1], whole + b"x", bytes(len(whole))]
    for _ in range(12):
        data = bytearray(whole)
        for place in chance.sample(range(len(whole) - 52), 40):
            data[place] = chance.choice([0, 255, data[place] ^ 1])
        damaged.append(bytes(data))
    damaged.append(whole.replace(b"value", b"vague"))
    for data in damaged:
        overwrite(file, data)
        assert python(user, f"print({MANY})", "-B") == str(list(range(40)))
        (problem,) = user.run("verify", "--json", expect=1).json["problems"]
        assert (problem["path"], problem["problem"]) == (file.name, "changed")
    generation = user.prefix().resolve()
    user.run("verify", "--repair", env=shim(shared=True))
    assert (file.read_bytes(), user.prefix().resolve()) == (whole, generation)

    for part in user.cache.glob("packages-v1/*-part/files/bytecode"):
        overwrite(part, part.read_bytes().replace(b"value", b"vague"))
    for harm in (lambda: overwrite(file, whole[:-9]), file.unlink):
        harm()
        sync(user)
        assert file.read_bytes() == whole
    user.run("cache", "check")


def test_a_kill_or_a_full_disk_leaves_no_half_file(user, tmp_path):
    sync(user)
    file, log = bytecode_file(user), tmp_path / "log"
    whole = file.read_bytes()
    file.unlink()
    user.run("sync", env=shim(shared=True, log=log))
    steps = [i + 1 for i, (_, path) in enumerate(calls(log)) if path.endswith("bytecode")]
    assert len(steps) >= 4
    for step in steps:
        file.unlink()
        user.run("sync", env=shim(shared=True, signal_at=step), expect=-9)
        assert not file.exists() or file.read_bytes() == whole
        sync(user)
        assert file.read_bytes() == whole
    assert not list(user.root.glob(".lockstep/.cpu.lockstep/work/*"))

    file.unlink()
    told = user.run("sync", env=shim(shared=True, fail={"fsync": errno.EDQUOT})).stderr
    assert "got no bytecode file" in told and "`lockstep sync` tries again" in told
    assert python(user, LATE, "-B") == "1"
    sync(user)
    assert file.read_bytes() == whole


@pytest.mark.parametrize(("limit", "unit"), [("nr_inodes", 1), ("size", 4096)])
def test_an_install_that_fits_without_bytecode_succeeds(user, tmp_path, limit, unit):
    user.run("lock")

    def install(room, shared):
        disk = tmp_path / "disk"
        words = ["sync", "--prefix", disk / "env"]
        return run_on_small_disk(user, disk, f"{limit}={room * unit}", words, shim(shared=shared))

    least = bisect.bisect(range(512), False, lo=1, key=lambda n: install(n, False).returncode == 0)
    results = [install(room, True) for room in range(least + 1, least + 12)]
    assert [result.stderr for result in results if result.returncode] == []
    assert "got no bytecode file" in results[0].stderr


def test_a_python_that_does_not_run_here_does_without(user):
    foreign = {f"bin/python{PYTHON}": File(b"\x7fELF for another machine", 0o755)}
    user.conda_forge.add(conda_python(f"{PYTHON}.9", files=foreign))
    assert "warning" not in sync(user).stderr
    assert not bytecode_file(user).exists()
    user.run("verify")
