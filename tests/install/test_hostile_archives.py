"""Archives that try to write elsewhere, run code or exhaust the machine are refused."""

import bz2
import hashlib
import io
import random
import struct
import tarfile

import pytest

from tests.support import Symlink, conda, wheel

BULK = random.Random(1).randbytes(1_200_000)


@pytest.fixture
def outside(tmp_path):
    """A folder that must stay as it is."""
    folder = tmp_path / "outside"
    folder.mkdir()
    (folder / "secret").write_text("secret")
    yield folder
    assert [(path.name, path.read_text()) for path in folder.iterdir()] == [("secret", "secret")]
    assert (folder / "secret").stat().st_nlink == 1


def refusal(project, *, wheels=(), packages=()):
    project.pypi.add(*wheels)
    project.conda_forge.add(*packages)
    project.manifest(
        pypi=[one.name for one in wheels], conda=[one.record["name"] for one in packages]
    )
    project.run("lock")
    result = project.run("sync", expect=2)
    assert not project.prefix().exists()
    assert "\x1b" not in result.stderr
    return result.stderr


def with_members(*members, cut=None):
    """A conda package with more tar headers, which have no contents."""
    package = conda("evil", format="tar.bz2", info={"paths.json": None, "files": None})
    buffer = io.BytesIO(bz2.decompress(package.data))
    with tarfile.open(fileobj=buffer, mode="a") as archive:
        for fields in members:
            info = tarfile.TarInfo()
            for name, value in fields.items():
                setattr(info, name, value)
            buffer.write(info.tobuf())
        archive.offset = buffer.tell()
    package.data = bz2.compress(buffer.getvalue())[:cut]
    package.record |= {
        "sha256": hashlib.sha256(package.data).hexdigest(),
        "size": len(package.data),
    }
    return package


@pytest.mark.parametrize("bulk", [b"", BULK], ids=["small", "streamed"])
@pytest.mark.parametrize("kind", ["wheel", "conda"])
@pytest.mark.parametrize(
    "name", ["{up}{outside}/x", "a/{up}{outside}/x", "{outside}/x", "\x1b[2Jx"]
)
def test_paths_that_leave_their_place(project, outside, bulk, kind, name):
    files = {name.format(up="../" * 30, outside=outside): "evil", "bulk": bulk}
    if kind == "wheel":
        message = refusal(project, wheels=[wheel("evil", files=files)])
    else:
        message = refusal(project, packages=[conda("evil", files=files)])
    assert "unsafe path" in message
    assert not list(project.cache.rglob("bulk"))


@pytest.mark.parametrize("packages", [1, 2])
@pytest.mark.parametrize("target", ["{outside}", "{up}{outside}", "hop/.."])
def test_writing_through_a_symlink(project, outside, packages, target):
    links = {"door": Symlink(target.format(up="../" * 30, outside=outside)), "hop": Symlink(".")}
    files = {"door/x": "evil"}
    if packages == 1:
        evil = [conda("evil", files=links | files)]
    else:
        evil = [conda("links", files=links), conda("evil", files=files)]
    assert "leads outside the environment" in refusal(project, packages=evil)


def test_a_wheel_behind_a_conda_packages_symlink(project, outside):
    message = refusal(
        project,
        packages=[conda("links", files={"door": Symlink(str(outside))})],
        wheels=[wheel("evil", data={"data/door/x": "evil"})],
    )
    assert "`door/x` of `evil`" in message


def test_a_loop_of_symlinks(project):
    files = {"a": Symlink("b"), "b": Symlink("a"), "a/x": ""}
    assert "never ends" in refusal(project, packages=[conda("evil", files=files)])


def test_a_symlink_in_a_wheel_is_a_plain_file(project, outside):
    project.pypi.add(wheel("odd", files={"odd/link": Symlink(str(outside))}))
    project.manifest(pypi=["odd"])
    project.run("sync")
    assert not (project.site_packages() / "odd/link").is_symlink()


@pytest.mark.parametrize("target", ["{outside}/secret", "{up}{outside}/secret", "door/secret"])
def test_a_hard_link_to_a_file_outside(project, outside, target):
    evil = with_members(
        {"name": "door", "type": tarfile.SYMTYPE, "linkname": str(outside)},
        {
            "name": "stolen",
            "type": tarfile.LNKTYPE,
            "linkname": target.format(up="../" * 30, outside=outside),
        },
    )
    message = refusal(project, packages=[evil])
    assert "unsafe path" in message or "which is not in the package" in message


def test_a_hard_link_inside_a_package_is_a_second_file(project):
    link = {"name": "bin/again", "type": tarfile.LNKTYPE, "linkname": "share/evil/version"}
    project.conda_forge.add(with_members(link))
    project.manifest(conda=["evil"])
    project.run("sync")
    assert (project.prefix() / "bin/again").read_text() == "1.0\n"


@pytest.mark.parametrize(
    ("member", "problem"),
    [
        ({"name": "pipe", "type": tarfile.FIFOTYPE}, "`pipe` is not a file, a folder or a link"),
        ({"name": "bomb", "size": 10**12}, "the limit for an archive of its size"),
        ({"name": "info/paths.json", "size": 10**9}, "larger than the limit of 64"),
        ({"name": "d/" * 70 + "x"}, "the limits are 64 levels"),
        ({"name": "share/evil/version/x"}, "clashes with another path"),
        ({"name": ".lockstep-inventory"}, "kept for the environment's own records"),
    ],
)
def test_bad_tar_members(project, member, problem):
    assert problem in refusal(project, packages=[with_members(member)])


def test_a_cut_tar_archive(project):
    assert "invalid tar archive" in refusal(project, packages=[with_members(cut=-40)])


def test_a_package_that_lacks_a_listed_file(project):
    paths = '{"paths": [{"_path": "lib/absent", "path_type": "hardlink"}]}'
    evil = conda("evil", info={"paths.json": paths})
    assert "it lists `lib/absent` and does not hold it" in refusal(project, packages=[evil])


@pytest.mark.parametrize(
    ("stated", "problem"),
    [(10**12, "the limit for an archive of its size"), (3_000_000, "holds more than its stated")],
)
def test_a_zip_bomb(project, stated, problem):
    bomb = wheel("evil", files={"zeros": bytes(7_654_321)}, zip64=True)
    bomb.data = bomb.data.replace(struct.pack("<Q", 7_654_321), struct.pack("<Q", stated))
    assert problem in refusal(project, wheels=[bomb])


def test_two_different_files_of_one_name(project):
    evil = wheel("evil", files={"a.py": "1", "./a.py": "2"})
    assert "two different files named `a.py`" in refusal(project, wheels=[evil])


@pytest.mark.parametrize("kind", ["wheel", "conda"])
@pytest.mark.parametrize(
    ("name", "target"),
    [("../../x", "a:b"), ("{outside}/x", "a:b"), ("x", "os:system('id')"), ("x", "a;import b:c")],
)
def test_entry_points_cannot_become_paths_or_code(project, outside, kind, name, target):
    name = name.format(outside=outside)
    if kind == "wheel":
        message = refusal(project, wheels=[wheel("evil", scripts={name: target})])
    else:
        evil = conda("evil", noarch="python", entry_points=[f"{name} = {target}"])
        message = refusal(project, packages=[evil])
    assert "invalid entry point" in message


def test_an_unknown_data_folder(project):
    evil = wheel("evil", data={"elsewhere/x": ""})
    assert "has no place to go" in refusal(project, wheels=[evil])
