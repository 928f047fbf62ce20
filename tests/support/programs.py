"""Programs that keep running while their environment changes, as other users and on other hosts.

lab = Lab(project, interpreter="system"); lab.install(1)
program = lab.start("prefix", user=NOBODY, host="node7")    # any of WAYS
lab.install(2, 3)
assert program.versions() == {1}                            # of late imports, and of its children
"""

import contextlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from tests.support.environments import can_unshare
from tests.support.project import PROGRAM, Project, Variables
from tests.support.wheels import wheel

NOBODY = 65534
WAYS = ("run", "shell", "prefix", "script", "nohup", "daemon")
VERSION = "import app; print(app.version)"

_APP = """
import importlib, json, os, subprocess, sys
version = {version}

def main():
    print(json.dumps([version, os.getpid()]), flush=True)
    for line in sys.stdin:
        sys.modules.pop("app.late", None)
        seen = [version, importlib.import_module("app.late").version]
        for python in json.loads(line):
            command = [python or sys.executable, "-c", "import app; print(app.version)"]
            seen.append(int(subprocess.check_output(command)))
        print(json.dumps(seen), flush=True)
"""


def as_user(user: int | None) -> list[str]:
    """The words that start a command as that user. Skips the test where that cannot be done."""
    if user is None:
        return []
    words = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
    reachable = [*words, "test", "-x", str(PROGRAM), "-a", "-x", os.path.realpath(sys.executable)]
    if os.geteuid() != 0 or subprocess.run(reachable, capture_output=True).returncode:
        pytest.skip("needs root, and a checkout that another user may enter")
    return words


def on_host(host: str | None) -> list[str]:
    """The same for a host of that name."""
    if host is None:
        return []
    if not can_unshare("--uts"):
        pytest.skip("cannot give a program another host name")
    rename = "import os, socket, sys; socket.sethostname(sys.argv[1]); "
    then = "os.execvp(sys.argv[2], sys.argv[2:])"
    mapping = ["--map-root-user"] if os.geteuid() else []
    return ["unshare", *mapping, "--uts", sys.executable, "-S", "-c", rename + then, host]


@contextlib.contextmanager
def open_folder() -> Iterator[Path]:
    """A temporary folder that other users may enter, unlike pytest's."""
    with tempfile.TemporaryDirectory(prefix="lockstep-test-") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


class Program:
    """`app`, waiting for questions."""

    def __init__(self, process: subprocess.Popen[str], prefix: Path) -> None:
        assert process.stdin and process.stdout
        self._process, self._prefix = process, prefix
        self._input, self._output = process.stdin, process.stdout
        self.version, self._pid = json.loads(self._output.readline() or "[null, 0]")
        assert self.version, "the program did not start"

    def versions(self, children: bool = True) -> set[int]:
        """What it sees now; its children start by `sys.executable`, by name and by the prefix."""
        pythons = ["", "python", f"{self._prefix}/bin/python"] if children else []
        print(json.dumps(pythons), file=self._input, flush=True)
        return set(json.loads(self._output.readline() or "[null]"))

    def end(self) -> None:
        self._input.close()
        self._process.wait()
        # An orphan cannot be waited for.
        while not self._has_left():
            time.sleep(0.002)
        self._output.close()

    def _has_left(self) -> bool:
        try:
            return Path(f"/proc/{self._pid}/stat").read_text().rpartition(") ")[2][0] == "Z"
        except OSError:
            return True


class Lab:
    """A project with seven releases of the wheel `app`, whose sources all have one size."""

    def __init__(self, project: Project, **settings: Any) -> None:
        self.project, self.settings = project, settings
        self.prefix = project.prefix()
        self.python = self.prefix / "bin/python"
        self._programs: list[Program] = []
        for version in range(1, 8):
            files = {
                "app/__init__.py": _APP.format(version=version),
                "app/late.py": f"version = {version}\n",
            }
            project.pypi.add(wheel("app", str(version), files=files, scripts={"app": "app:main"}))

    def close(self) -> None:
        for program in self._programs:
            program.end()

    def install(self, *versions: int, **settings: Any) -> Path:
        """Gives the last one's generation."""
        for version in versions:
            self.project.manifest(pypi=[f"app=={version}"], **{**self.settings, **settings})
            self.project.run("lock")
            self.project.run("sync")
        return self.prefix.resolve()

    def activated(self) -> dict[str, str | None]:
        """What `shell-hook` changes, to pass as `env`."""
        return dict(self.project.run("shell-hook", "--json").json["variables"])

    def call(
        self,
        *words: str | Path,
        env: Variables | None = None,
        user: int | None = None,
        host: str | None = None,
        expect: int = 0,
    ) -> subprocess.CompletedProcess[str]:
        """Runs any command in the project. The word `lockstep` stands for the program."""
        done = subprocess.run(
            [*on_host(host), *as_user(user), *self._command(*words)],
            cwd=self.project.root,
            env=self.project.environment(env),
            capture_output=True,
            text=True,
            timeout=self.project.timeout,
        )
        assert done.returncode == expect, done.stderr
        return done

    def version(self, *python: str | Path, **options: Any) -> int:
        """Of `app`, in a Python that these words start."""
        return int(self.call(*python, "-c", VERSION, **options).stdout)

    def start(
        self,
        way: str,
        env: Variables | None = None,
        user: int | None = None,
        host: str | None = None,
    ) -> Program:
        main = ["-c", "import app; app.main()"]
        hook = f'eval "$({shlex.join(self._command("lockstep", "shell-hook"))})"'
        words: dict[str, list[str | Path]] = {
            "run": ["lockstep", "run", "python", *main],
            "shell": ["bash", "-c", f"{hook} && python {shlex.join(main)}; exit"],
            "prefix": [self.python, *main],
            "daemon": [self.python, "-c", "import app, os; os.closerange(3, 1024); app.main()"],
            "script": [self.prefix / "bin/app"],
            # The shell that activated the environment is gone at once.
            "nohup": ["bash", "-c", f"{hook}; exec 3<&0; nohup python {shlex.join(main)} <&3 &"],
        }
        process = subprocess.Popen(
            [*on_host(host), *as_user(user), *self._command(*words[way])],
            cwd=self.project.root,
            env=self.project.environment(env),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._programs.append(Program(process, self.prefix))
        return self._programs[-1]

    @staticmethod
    def _command(*words: str | Path) -> list[str]:
        first = [str(PROGRAM), "--no-config"] if words[0] == "lockstep" else [str(words[0])]
        return [*first, *map(str, words[1:])]
