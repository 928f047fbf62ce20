"""Traces a DataLoader's workers.

A worker's calls travel with their batch, and join the trace when the program takes that batch. So
their order does not depend on which worker was quicker.
"""

from __future__ import annotations

import marshal
import sys
from typing import Any

from torch.utils.data import dataloader
from torch.utils.data._utils import worker

from .tracer import Log, Tracer

CALLS = "lockstep's trace"
worker_loop = worker._worker_loop


class TracingQueue:
    """Stands for the queue into which a worker puts its batches."""

    def __init__(self, queue: Any, tracer: Tracer) -> None:
        self.queue = queue
        self.tracer = tracer

    def __getattr__(self, name: str) -> Any:
        return getattr(self.queue, name)

    def put(self, item: Any) -> None:
        index, batch = item
        log, self.tracer.log = self.tracer.log, Log()
        self.tracer.log.is_full = log.is_full
        for memory in self.tracer.digests.memories.values():
            memory.unread = []
        signals = (worker.ExceptionWrapper, worker._IterableDatasetStopIteration)
        if isinstance(index, int) and not isinstance(batch, signals):
            # The thread that pins memory looks into dictionaries, and leaves bytes alone.
            calls = marshal.dumps((list(log.places), list(log.rows()), log.left_out))
            batch = {CALLS: calls, "batch": batch}
        self.queue.put((index, batch))


class TracedLoop:
    """Stands for the function that a worker runs."""

    def __init__(self, script: str, folder: str, parent: Tracer | None = None) -> None:
        self.script = script
        self.folder = folder
        self.parent = parent

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker that is not forked has none of these modules, so they are sent along."""
        code = "exec(texts['bootstrap'], globals()) or load(texts, 'workers').TracedLoop(*where)"
        return eval, (code, {"texts": globals()["SOURCES"], "where": (self.script, self.folder)})

    def __call__(self, kind: Any, dataset: Any, indices: Any, batches: Any, *more: Any) -> None:
        tracer = Tracer(self.script, self.folder)
        if self.parent:
            self.parent.stop()
            tracer.log.is_full = self.parent.log.is_full
        with tracer:
            worker_loop(kind, dataset, indices, TracingQueue(batches, tracer), *more)


def follow(tracer: Tracer, script: str, folder: str) -> None:
    iterator = dataloader._MultiProcessingDataLoaderIter
    process_data = iterator._process_data

    def take_batch(self: Any, batch: Any, *more: Any, **options: Any) -> Any:
        if type(batch) is dict and CALLS in batch:
            places, rows, left_out = marshal.loads(batch[CALLS])
            # Collating runs none of the user's code, and belongs to the line that takes the batch.
            (file, line, _), _ = tracer.places.line_of(sys._getframe())
            places = [each if each[3] else (*each[:3], file, line, each[5]) for each in places]
            for place, inputs, outputs in rows:
                tracer.log.add(places[place], inputs, outputs)
            tracer.log.left_out += left_out
            batch = batch["batch"]
        return process_data(self, batch, *more, **options)

    iterator._process_data = take_batch
    worker._worker_loop = TracedLoop(script, folder, tracer)
