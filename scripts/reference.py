"""Usage: python -m scripts.reference build/lockstep > docs/reference/commands.md

Writes the command reference from the program's own help.
"""

import re
import subprocess
import sys
from collections.abc import Iterator

INTRODUCTION = """# Commands

This page is the program's own help. Results go to stdout; progress and errors go to stderr. With
`--json`, a failure prints `{"error": {"code", "message", "hint"}}`.

| Exit status | Meaning |
|---|---|
| 0 | done |
| 1 | the answer is no: no solution, a stale lock, damage or differences found |
| 2 | anything else went wrong |

`run` passes on its command's status, and exits 125 for its own failures.
"""


def sections(program: str, path: list[str]) -> Iterator[str]:
    done = subprocess.run([program, *path, "--help"], capture_output=True, text=True, check=True)
    text = re.sub(r"\nShared options:\n(  .*\n)+", "", done.stdout) if path else done.stdout
    yield f"## {' '.join(path) or 'lockstep'}\n\n```text\n{text}```\n"
    listing = text.partition("\nCommands:\n")[2].partition("\n\n")[0]
    for name in re.findall(r"^  ([a-z-]+)", listing, re.MULTILINE):
        yield from sections(program, [*path, name])


def reference(program: str) -> str:
    return "\n".join([INTRODUCTION, *sections(program, [])])


if __name__ == "__main__":
    print(reference(sys.argv[1]), end="")
