"""The Tab key, pressed in real shells."""

import os
import pty
import select
import subprocess

import pytest

from tests.support import PROGRAM, SEARCH_PATH, wheel


@pytest.fixture
def locked(project):
    project.pypi.add(wheel("flame"))
    project.manifest(pypi=["flame"], targets={"laptop": {}, "cluster": {"glibc": "2.17"}})
    project.run("lock")
    return project


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["sy"], ["sync"]),
        (["-v", "bench", "comp"], ["compare"]),
        (["sync", "--link"], ["--link-mode"]),
        (["sync", "--link-mode", "h"], ["hardlink"]),
        (["sync", "--target", ""], ["cluster", "laptop"]),
        (["sync", "--target", "="], ["cluster", "laptop"]),
        (["why", "f"], ["flame"]),
        (["lock", "--upgrade-package", "f"], ["flame"]),
        (["sync", "--prefix", ""], []),
        (["run", "python", "--"], []),
        (["nonsense", ""], []),
    ],
)
def test_suggestions(locked, words, expected):
    assert locked.run("completions", "suggest", "--", *words).stdout.split() == expected


def test_a_broken_manifest_suggests_nothing(project):
    project.manifest_path.write_text("[")
    result = project.run("completions", "suggest", "--", "sync", "--target", "")
    assert (result.stdout, result.stderr) == ("", "")


def read_until(terminal, text):
    seen = b""
    while text not in seen:
        assert select.select([terminal], [], [], 60)[0], seen
        seen += os.read(terminal, 4096)


@pytest.mark.parametrize("shell", [["bash", "--norc"], ["zsh", "-f"]], ids=["bash", "zsh"])
def test_tab_completes_a_line(locked, shell, tmp_path):
    (tmp_path / "lockstep").symlink_to(PROGRAM)
    variables = {"PATH": f"{tmp_path}:{SEARCH_PATH}", "HOME": str(tmp_path), "TERM": "xterm"}
    terminal, inner = pty.openpty()
    streams = {"stdin": inner, "stdout": inner, "stderr": inner}
    command = ["setsid", "--ctty", "--wait", *shell, "-i"]
    with subprocess.Popen(command, cwd=locked.root, env=variables, **streams):
        try:
            setup = f'eval "$(lockstep completions {shell[0]})"; echo rea""dy\n'
            os.write(terminal, setup.encode())
            read_until(terminal, b"ready")
            os.write(terminal, b'lockstep wh\t--tar\tlap\tfl\t> found; echo fini""shed\n')
            read_until(terminal, b"finished")
        finally:
            os.close(terminal)
            os.close(inner)
    assert "flame 1.0" in (locked.root / "found").read_text()
