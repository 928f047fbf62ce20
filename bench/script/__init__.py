"""The part of the Python runner that runs the user's script. It needs Python 3.8 and torch 2.0."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from typing import Any

from . import program, results


class TraceStart:
    """Starts the trace when the script has imported torch. As a finder, it hears of that."""

    def __init__(self, script: str) -> None:
        self.script = script
        self.folder = os.getcwd()
        self.is_asking = False
        self.tracer: Any = None

    def find_spec(self, name: str, path: object = None, target: object = None) -> Any:
        if name != "torch" or self.is_asking or self.tracer:
            return None
        self.is_asking = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self.is_asking = False
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_start(module: Any) -> None:
                execute(module)
                if module.__name__ == "torch" and not self.tracer:
                    self.start()

            spec.loader.exec_module = execute_and_start
        return spec

    def start(self) -> None:
        from . import tracer, workers

        self.tracer = tracer.Tracer(self.script, self.folder).__enter__()
        workers.follow(self.tracer, self.script, self.folder)

    def finish(self) -> str:
        sys.meta_path.remove(self)
        if not self.tracer:
            return '{"left_out": 0, "places": [], "calls": ""}'
        self.tracer.stop()
        return str(self.tracer.log.as_json())


def run(reply: Any, settings: dict[str, list[str]], source: str) -> int:
    """Sends the script's results and its trace, and gives the number of results."""
    path, *argv = (os.fsdecode(bytes.fromhex(word)) for word in settings["script"])
    trace = TraceStart(path) if "trace" in settings else None
    if trace:
        sys.meta_path.insert(0, trace)
        if "torch" in sys.modules:
            trace.start()
    search_path = sys.path[:]
    top_level, in_main = program.run(path, argv, source.encode("utf-8", "surrogateescape"))
    if trace:
        reply.send("trace", trace.finish())
    count = results.send(reply, top_level, in_main)
    if "torch" not in sys.modules:
        sys.path[:] = search_path
    return count
