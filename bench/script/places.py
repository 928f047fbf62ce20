"""Finds the line of the user's program to which an operator belongs."""

from __future__ import annotations

import os
import threading
from types import FrameType
from typing import Tuple

import torch

# The user's file and line, and the innermost line of a package other than torch.
Line = Tuple[str, int, str]
NO_LINE: Line = ("", 0, "")
# How many of autograd's newest nodes keep their line.
NODES = 1 << 18
LONGEST_NAME = 120

next_node_number = getattr(torch.autograd, "_get_sequence_nr", lambda: 0)


class Places:
    def __init__(self, script: str, folder: str) -> None:
        """Files are named from `folder`, or else from the script's, as on any other machine."""
        self.script = script
        self.folders = [folder, os.path.dirname(script), os.path.dirname(os.path.realpath(script))]
        self.files: dict[str, tuple[str, str]] = {}
        self.thread = threading.get_ident()
        self.node_lines: dict[int, Line] = {}
        self.node_count = next_node_number()
        self.last_line = NO_LINE

    def classify(self, path: str) -> tuple[str, str]:
        """Gives the kind of a file, and its name."""
        head, _, name = path.replace("/dist-packages/", "/site-packages/").rpartition(
            "/site-packages/"
        )
        if path != self.script:
            if head and name in ("torch/autograd/__init__.py", "torch/autograd/graph.py"):
                return "autograd", name
            if head and name == "torch/utils/data/_utils/worker.py":
                return "worker", name
            if head:
                return "other" if name.startswith("torch/") else "package", name
            if path.startswith(("<", os.path.dirname(os.__file__))) or "/torchinductor_" in path:
                return "other", ""
        path = os.path.abspath(path)
        starts = (os.path.abspath(folder).rstrip("/") + "/" for folder in self.folders)
        start = next(filter(path.startswith, starts), os.path.dirname(path) + "/")
        return "user", os.fsencode(path[len(start) :]).decode("utf-8", "replace")

    def line_of(self, frame: FrameType | None) -> tuple[Line, bool]:
        """Also gives whether autograd's engine lies between that line and the operator."""
        within = ""
        from_engine = False
        while frame:
            path = frame.f_code.co_filename
            kind, name = self.files.get(path) or self.files.setdefault(path, self.classify(path))
            if kind == "user":
                return (name[-LONGEST_NAME:], frame.f_lineno or 0, within), from_engine
            if kind == "worker":  # what lies beyond is the stack of the process that forked
                break
            if kind == "package" and not within:
                within = f"{name}:{frame.f_lineno}"[-LONGEST_NAME:]
            from_engine = from_engine or kind == "autograd"
            frame = frame.f_back
        return ("", 0, within), True

    def has_new_nodes(self) -> bool:
        return bool(next_node_number() != self.node_count)

    def find(self, frame: FrameType | None) -> tuple[Line, bool]:
        """Gives the line, and whether this is the backward pass.

        An operator of that pass gets the line of the forward one whose gradient it computes.
        """
        line, from_engine = self.line_of(frame)
        if self.has_new_nodes() and threading.get_ident() == self.thread:
            # autograd makes an operator's node just before it runs, and a few others after.
            count = next_node_number()
            for number in range(max(self.node_count, count - NODES), count):
                self.node_lines[number % NODES] = line if number == count - 1 else self.last_line
            self.node_count = count
        self.last_line = line
        node = torch._C._current_autograd_node()
        if from_engine and hasattr(node, "_sequence_nr") and node._sequence_nr() < self.node_count:
            line = self.node_lines.get(node._sequence_nr() % NODES, line)
        return line, node is not None
