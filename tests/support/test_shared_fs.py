"""The stand-in for a shared file system carries what installers do, and counts as it says."""

import fcntl
import subprocess
import sys

import pytest

from tests.support.shared_fs import SharedFileSystem, Trips


@pytest.fixture
def shared(tmp_path):
    (tmp_path / "shared").mkdir()
    return SharedFileSystem(tmp_path / "shared")


def on_a_node(shared, code):
    log = shared.folder.with_name("log")
    python = [sys.executable, "-I", "-c", f"import fcntl, mmap, os\n{code}"]
    subprocess.run([*shared.command(log), *python], cwd=shared.folder, check=True, timeout=60)
    return Trips.read(log)


def test_a_node_asks_once_for_what_it_can_cache(shared):
    (shared.folder / "a").mkdir()
    (shared.folder / "a/big").write_bytes(bytes(3 << 20))
    (shared.folder / "a/far").write_bytes(bytes(3 << 20))
    code = """
for _ in 1, 2:
    open("a/big", "rb").read()
    os.path.exists("a/absent")
os.pread(os.open("a/far", os.O_RDONLY), 1, 2 << 20)
"""
    for _ in "first node", "second node":
        trips = on_a_node(shared, code)
        assert trips.by_kind() == {"lookup": 4, "open": 3, "read": 1}
        assert trips.by_path("lookup") == {"a": 1, "a/big": 1, "a/absent": 1, "a/far": 1}
        assert trips.bytes_by_path["a/big"] == 3 << 20 < trips.bytes_read


def test_links_renames_and_mappings_reach_the_files_beneath(shared):
    trips = on_a_node(
        shared,
        """
os.mkdir("draft")
with open("draft/one", "w+b") as file:
    file.write(b"before")
    file.flush()
    with mmap.mmap(file.fileno(), 0) as mapped:
        mapped[:] = b"mapped"
        mapped.flush()
os.link("draft/one", "two")
os.symlink("done/one", "three")
os.rename("draft", "done")
assert os.path.samefile("two", "three") and os.stat("two").st_nlink == 2
with open("gone", "w+") as file:
    os.unlink("gone")
    os.chmod(file.fileno(), 0o600)
    assert os.fstat(file.fileno()).st_nlink == 0
for number in range(300):
    os.mkdir(f"done/{number}")
assert len(os.listdir("done")) == 301
""",
    )
    assert (shared.folder / "three").read_bytes() == b"mapped"
    assert (shared.folder / "two").samefile(shared.folder / "done/one")
    assert {"link": 1, "symlink": 1, "rename": 1, "list": 1}.items() <= trips.by_kind().items()


def test_a_lock_holds_across_nodes_and_a_waiter_stops_no_other_request(shared):
    with (shared.folder / "held").open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        trips = on_a_node(
            shared,
            """
import threading
try:
    fcntl.flock(open("held"), fcntl.LOCK_SH | fcntl.LOCK_NB)
    raise SystemExit("the lock was not seen")
except BlockingIOError:
    pass
first, second = open("own", "w"), open("own")
fcntl.flock(first, fcntl.LOCK_EX)
waiter = threading.Thread(target=fcntl.flock, args=(second, fcntl.LOCK_EX))
waiter.start()
waiter.join(0.1)
os.mkdir("meanwhile")
assert waiter.is_alive()
first.close()
waiter.join()
""",
        )
    assert trips.others["flock"] == 3
