"""What `run` and `sync` ask of a shared file system, and the daily look for lost files."""

import os
import shutil
import time
from pathlib import Path

import pytest

from tests.support import PYTHON, conda, wheel
from tests.support.pyprojects import write_pyproject
from tests.support.shared_fs import SharedFileSystem

FOLDERS = 40
FILES = {f"app/part{i}/data{j}.txt": f"{i} {j}" for i in range(FOLDERS) for j in range(5)}
SCRIPTS = {f"etc/conda/activate.d/{name}.sh": f"export {name}=1\n" for name in ("ONE", "TWO")}


@pytest.fixture
def shared(project):
    """Like conda's torch, the project has two activation scripts."""
    project.pypi.add(wheel("app", files=FILES), wheel("tool"))
    project.conda_forge.add(conda("native", files=SCRIPTS))
    project.manifest(pypi=["app"], conda=["native"])
    return SharedFileSystem(project.root.parent)


def records(project):
    return sorted((project.root / ".lockstep/.cpu.lockstep/uses").glob("looked-*"))


def age(project, hours):
    then = time.time() - hours * 3600
    for record in records(project):
        os.utime(record, (then, then))


def looks(trips):
    return trips.by_path("lookup").total() > FOLDERS + 20


def lose(project):
    lost = project.site_packages() / "app/part7/data1.txt"
    lost.unlink()
    return lost


def ranks(shared, project, count):
    script = f'for _ in $(seq {count}); do "$@" & all="$all $!"; done'
    script += '; for job in $all; do wait "$job" || exit; done'
    lost = project.site_packages() / "app/part7/data1.txt"
    words = ["-c", script, "sh", project.program, "--no-config", "run", "test", "-e", lost]
    return shared.run(project, *words, program=Path("sh"))[1]


def test_run_takes_thirty_trips_after_a_sync(project, shared):
    shared.run(project, "sync")
    first, later = (shared.run(project, "run", "true")[1] for _ in range(2))
    assert len(later) <= 30, later.profile()
    assert len(first) == len(later) + 1  # the mark of this host's use
    assert shared.run(project, "run", "printenv", "TWO")[0].stdout == "1\n"


def test_run_takes_as_few_from_a_pyproject(project, shared):
    project.manifest_path.unlink()
    settings = f'python = "{PYTHON}"\nconda = ["native"]'
    groups = '[dependency-groups]\ndev = ["tool"]'
    write_pyproject(project, 'dependencies = ["app"]', groups, settings=settings)
    shared.run(project, "sync")
    shared.run(project, "run", "true")
    trips = shared.run(project, "run", "true")[1]
    assert len(trips) <= 30, trips.profile()


def test_run_mends_a_purge_at_its_daily_look(project, shared):
    shared.run(project, "sync")
    lost = lose(project)
    age(project, 23)
    assert not looks(shared.run(project, "run", "true")[1])
    assert not lost.exists()
    age(project, 25)
    assert "has gone from the environment" in shared.run(project, "run", "true")[0].stderr
    assert lost.exists()
    assert not looks(shared.run(project, "run", "true")[1])


def test_a_look_that_finds_nothing_is_recorded_and_renews_the_hook(project, shared):
    project.run("sync")
    assert not records(project)
    starter = project.site_packages() / "00-lockstep.pth"
    starter.unlink()
    assert looks(shared.run(project, "run", "true")[1])
    assert starter.exists()
    assert not looks(shared.run(project, "run", "true")[1])


def test_sync_always_looks_and_run_heeds_what_it_found(project, shared):
    shared.run(project, "sync")
    lost = lose(project)
    shutil.rmtree(project.cache)
    shared.run(project, "sync", "--offline", expect=2)
    shared.run(project, "run", "true")
    assert lost.exists()


def test_a_program_that_was_purged_is_mended_at_once(project, shared):
    shared.run(project, "sync")
    (project.prefix() / f"bin/python{PYTHON}").unlink()
    result, _ = shared.run(project, "run", "python", "-c", "import sys; print(sys.prefix)")
    assert result.stdout.startswith(str(project.prefix()))
    assert "no such program" in shared.run(project, "run", "absent", expect=127)[0].stderr


@pytest.mark.parametrize("lost", ["python3", f"python{PYTHON}"])
def test_a_script_never_gets_the_hosts_python_for_a_purged_one(project, shared, lost):
    shared.run(project, "sync")
    (project.prefix() / "bin" / lost).unlink()
    result, _ = shared.run(project, "run", "sh", "-c", "command -v python3")
    assert result.stdout.startswith(str(project.prefix()))
    (project.prefix() / "bin/mine").touch()
    assert [looks(shared.run(project, "run", "true")[1]) for _ in range(2)] == [True, False]


def test_of_programs_that_start_together_one_looks(project, shared):
    shared.run(project, "sync")
    age(project, 25)
    shared.delay = 0.002
    opened = ranks(shared, project, 6).by_path("open")
    assert [n for path, n in opened.items() if path.endswith(".lockstep-outline")] == [1]


def test_none_of_them_starts_in_what_that_look_finds_damaged(project, shared):
    shared.run(project, "sync")
    lost = lose(project)
    age(project, 25)
    ranks(shared, project, 4)
    assert lost.exists()


def test_a_user_who_cannot_record_the_look_makes_it_each_time(project, shared):
    shared.run(project, "sync")
    age(project, 25)
    records(project)[0].chmod(0o444)
    plain = ["--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    words = [*plain, project.program, "--no-config", "run", "true"]
    for _ in range(2):
        assert looks(shared.run(project, *words, program=Path("setpriv"))[1])


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_a_link_in_the_records_place_is_not_written_through(project, shared, link):
    shared.run(project, "sync")
    (record,) = records(project)
    record.unlink()
    (project.home / "thesis").write_text("mine")
    link(record, project.home / "thesis")
    shared.run(project, "sync")
    assert (project.home / "thesis").read_text() == "mine"


def test_a_record_goes_with_its_generation(project, shared):
    shared.run(project, "sync")
    (before,) = records(project)
    shared.run(project, "add", "tool")
    shared.run(project, "sync", "--clean")
    (after,) = records(project)
    assert after != before


def test_a_cold_sync_takes_seven_trips_for_each_file(project, shared):
    """A lookup, `create`, `write` and `utimes` in the cache; a lookup and `link` in the tree;
    and an `open` for the start file."""
    trips = shared.run(project, "sync")[1]
    assert sum("/data" in trip.path for trip in trips.made) == 7 * len(FILES), trips.profile()
    of_folder = [kind for kind, path in trips.made if path.endswith("files/app/part7")]
    assert of_folder == ["lookup", "mkdir"]
