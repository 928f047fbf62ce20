"""Imports this folder's modules from their text, since the runner's machine has no such files."""

from __future__ import annotations

import importlib
import sys
from importlib.machinery import ModuleSpec
from typing import Any

PACKAGE = "_lockstep_script"


class TextImporter:
    def __init__(self, sources: dict[str, str]) -> None:
        self.sources = sources

    def find_spec(self, name: str, path: object = None, target: object = None) -> Any:
        if name.partition(".")[0] != PACKAGE:
            return None
        loader: Any = self
        return ModuleSpec(name, loader, is_package=name == PACKAGE)

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        name = module.__name__.partition(".")[2] or "__init__"
        module.SOURCES = self.sources
        exec(compile(self.sources[name], f"<lockstep {name}>", "exec"), vars(module))


def load(sources: dict[str, str], name: str = "") -> Any:
    """Gives the package, or its module `name`."""
    sys.meta_path.insert(0, TextImporter(sources))
    return importlib.import_module(f"{PACKAGE}.{name}" if name else PACKAGE)
