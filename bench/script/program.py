"""Runs the user's script as `python FILE ARG...` would, in the runner's process.

Nothing here imports torch or NumPy, because a script may set their variables before it does.
"""

from __future__ import annotations

import ast
import builtins
import os
import sys
from importlib.machinery import SourceFileLoader
from types import FrameType, ModuleType
from typing import Any


def become_main(path: str, argv: list[str]) -> ModuleType:
    """multiprocessing finds the script again through this module's `__file__`."""
    module = ModuleType("__main__")
    vars(module).update(
        __annotations__={},
        __builtins__=builtins,
        __cached__=None,
        __file__=path if sys.version_info >= (3, 9) else argv[0],
        __loader__=SourceFileLoader("__main__", path),
    )
    sys.modules["__main__"] = module
    sys.argv = argv
    if hasattr(sys, "orig_argv"):
        sys.orig_argv = [sys.orig_argv[0], *argv]
    if not getattr(sys.flags, "safe_path", False):
        sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    return module


class MainCall:
    """Keeps the variables of the script's function `main` when that returns."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.frame: FrameType | None = None

    def await_call(self) -> None:
        """A profile function slows Python down, so it is set only just before the call."""
        if sys.getprofile() is None:
            sys.setprofile(self)

    def __call__(self, frame: FrameType, event: str, argument: object) -> None:
        if frame.f_code.co_name == "main" and frame.f_code.co_filename == self.path:
            self.frame = frame
            sys.setprofile(None)

    def variables(self) -> dict[str, Any]:
        if sys.getprofile() is self:
            sys.setprofile(None)
        return dict(self.frame.f_locals) if self.frame else {}


def first_use_of_main(statements: list[ast.stmt]) -> int:
    """The place of the first statement that may call the script's `main`, or else the end."""
    is_defined = False
    for place, statement in enumerate(statements):
        nodes = list(ast.walk(statement))
        functions = (ast.FunctionDef, ast.AsyncFunctionDef)
        is_defined |= any(isinstance(node, functions) and node.name == "main" for node in nodes)
        names_it = any(isinstance(node, ast.Name) and node.id == "main" for node in nodes)
        if is_defined and names_it and not isinstance(statement, (*functions, ast.ClassDef)):
            return place
    return len(statements)


def run(path: str, argv: list[str], source: bytes) -> list[dict[str, Any]]:
    """Gives the variables of the script's top level, and those of its `main`."""
    module = become_main(path, argv)
    tree = compile(source, path, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
    assert isinstance(tree, ast.Module)
    place = first_use_of_main(tree.body)
    tree.body, ending = tree.body[:place], tree.body[place:]
    body = compile(tree, path, "exec", dont_inherit=True)
    # The flags carry the script's `from __future__` imports over.
    end = compile(ast.Module(ending, []), path, "exec", body.co_flags & ~0xFF, dont_inherit=True)
    main = MainCall(path)
    process = os.getpid()
    try:
        exec(body, vars(module))
        if ending:
            main.await_call()
        exec(end, vars(module))
    except SystemExit as stop:
        if stop.code not in (None, 0):
            raise
    if os.getpid() != process:  # the script forked, and only its first process may reply
        sys.exit(0)
    return [vars(module), main.variables()]
