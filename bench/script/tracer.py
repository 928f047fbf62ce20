"""Records a digest of the inputs and of the outputs of each operator that torch runs.

bench/script/trace.hpp describes the record.
"""

from __future__ import annotations

import json
import os
import sys
from array import array
from typing import Any, Iterator
from zlib import crc32

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _get_current_dispatch_mode

from .digests import Digests, is_borrowed, is_plain, zero_from
from .places import Places

MOST_CALLS = 200_000
MOST_PLACES = 10_000

# Collectives end after they return, and the others compute nothing.
SILENT_LIBRARIES = {"c10d", "c10d_functional", "_c10d_functional", "prim", "profiler"}
UNWRITTEN = {"empty", "empty_like", "empty_permuted", "empty_strided", "new_empty"}
UNWRITTEN |= {"new_empty_strided", "_empty_affine_quantized"}
# Views that not every release of torch marks as such.
UNMARKED_VIEWS = {"_unsafe_view", "resize_", "resize_as_", "set_"}
# These do not read their first argument.
OVERWRITING = {"copy_", "fill_", "zero_", "_foreach_copy_", "_foreach_zero_", "random_", "uniform_"}
OVERWRITING |= {"normal_", "bernoulli_", "exponential_", "cauchy_", "geometric_", "log_normal_"}
# How many outputs are results. The rest is workspace for the backward pass, and partly unwritten.
RESULTS = {"mkldnn_rnn_layer": 3, "_cudnn_rnn": 3, "miopen_rnn": 3, "cudnn_batch_norm": 1}
FIRST_IS_RESULT = ("_ctc_loss", "_embedding_bag", "_scaled_dot_product_", "_batch_norm_")
PLAIN_VALUES = (int, float, complex, str, type(None), torch.dtype)


class Operator:
    """What the trace needs to know of one overload."""

    def __init__(self, function: Any) -> None:
        self.title = str(function)[:120]
        schema = getattr(function, "_schema", None)
        library, _, name = schema.name.partition("::") if schema else ("prim", "", "")
        tags = getattr(function, "tags", ())
        arguments, returns = (schema.arguments, schema.returns) if schema else ([], [])
        self.names = [each.name for each in arguments]
        self.written = {each.name for each in arguments if writes(each)}
        self.overwritten = {each.name for each in arguments if writes(each) and each.kwarg_only}
        self.overwritten |= set(self.names[:1] if name in OVERWRITING else [])
        self.unread = set(self.overwritten)
        self.unread |= set(
            self.names[:1] if name.endswith("_like") or name.startswith("new_") else []
        )
        self.is_unwritten = name in UNWRITTEN
        self.resizes = name in ("resize_", "resize_as_")
        self.copies = name in ("copy_", "_to_copy")
        self.takes_in = name == "lift_fresh"  # data from Python or NumPy
        # Attention has the tag whether or not it drops anything out.
        self.is_random = torch.Tag.nondeterministic_seeded in tags and "attention" not in name
        is_view = any(each.alias_info and not writes(each) for each in returns)
        is_view = is_view or torch.Tag.inplace_view in tags or name in UNMARKED_VIEWS
        self.is_silent = library in SILENT_LIBRARIES or (is_view and not self.takes_in)
        keeps_first = name.startswith(FIRST_IS_RESULT) and "backward" not in name
        self.results = 1 if keeps_first else RESULTS.get(name, sys.maxsize)


def writes(argument: Any) -> bool:
    return bool(argument.alias_info and argument.alias_info.is_write)


def tensors_in(value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, (list, tuple)):
        for member in value:
            yield from tensors_in(member)


class Log:
    """The calls so far, as far as the bounds allow."""

    def __init__(self) -> None:
        self.places: dict[tuple[Any, ...], int] = {}
        self.calls = array("I")  # a place's index and two digests for each
        self.left_out = 0
        self.is_full = False

    def add(self, place: tuple[Any, ...], inputs: int, outputs: int) -> None:
        self.is_full = self.is_full or len(self.calls) == 3 * MOST_CALLS
        self.is_full = self.is_full or len(self.places) == MOST_PLACES
        if self.is_full:
            self.left_out += 1
        else:
            self.calls.extend((self.places.setdefault(place, len(self.places)), inputs, outputs))

    def blank(self, indices: list[int]) -> None:
        for index in indices:
            if 3 * index < len(self.calls):
                self.calls[3 * index + 1] = self.calls[3 * index + 2] = 0

    def rows(self) -> Iterator[tuple[int, int, int]]:
        return zip(self.calls[::3], self.calls[1::3], self.calls[2::3])

    def as_json(self) -> str:
        keys = ("operator", "random", "backward", "file", "line", "within")
        return json.dumps(
            {
                "left_out": self.left_out,
                "places": [dict(zip(keys, place)) for place in self.places],
                "calls": "".join(f"{place:04x}{a:08x}{b:08x}" for place, a, b in self.rows()),
            }
        )


class Tracer(TorchDispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True

    def __init__(self, script: str, folder: str) -> None:
        super().__init__()
        self.log = Log()
        self.digests = Digests()
        self.places = Places(script, folder)
        self.operators: dict[object, Operator] = {}
        self.process = os.getpid()

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """Otherwise `torch.compile` would compile nothing, and so give other bits."""
        return HIDDEN_FROM_COMPILER

    def stop(self) -> None:
        if _get_current_dispatch_mode() is self:
            self.__exit__(None, None, None)

    def __torch_dispatch__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        # `types` are tensor subclasses that define their own operators.
        if types or os.getpid() != self.process or is_capturing():
            return function(*args, **kwargs)
        operator = self.operators.get(function)
        if operator is None:
            operator = self.operators[function] = Operator(function)
        if self.log.is_full:
            self.log.left_out += not (operator.is_silent or operator.is_unwritten)
            return function(*args, **kwargs)
        frame = sys._getframe().f_back
        if operator.is_unwritten or operator.is_silent:
            if self.places.has_new_nodes():
                self.places.find(frame)
            return self.run_silently(operator, function, args, kwargs)
        # A DataLoader draws a seed for its workers even if it has none. Their draws show it.
        if frame and frame.f_code.co_filename.endswith("torch/utils/data/dataloader.py"):
            return function(*args, **kwargs)
        line, is_backward = self.places.find(frame)
        arguments = [*zip(operator.names, args), *kwargs.items()]
        inputs = [self.read(operator, name, value) for name, value in arguments]
        result = function(*args, **kwargs)
        if operator.copies and torch.cuda.is_initialized():
            torch.cuda.synchronize()
        outputs = self.outputs_of(operator, arguments, result)
        if outputs:
            digests = [self.digests.of(each, None) for each in outputs]
            place = (operator.title, operator.is_random, is_backward, *line)
            self.log.add(place, crc32(repr(inputs).encode()), crc32(repr(digests).encode()))
        return result

    def run_silently(self, operator: Operator, function: Any, args: Any, kwargs: Any) -> Any:
        resizes = operator.resizes and is_plain(args[0])
        had = args[0].untyped_storage().nbytes() if resizes else 0
        result = function(*args, **kwargs)
        if operator.is_unwritten or operator.resizes:
            zero_from(result, had)
        return result

    def read(self, operator: Operator, name: str, value: Any) -> object:
        """What stands for an argument among the inputs."""
        if isinstance(value, (list, tuple)):
            return [self.read(operator, name, member) for member in value]
        if not isinstance(value, torch.Tensor):
            return value if isinstance(value, PLAIN_VALUES) else None
        if name in operator.unread:
            return None if value.is_nested or name == "out" else (value.dtype, value.shape)
        memory = self.digests.known(value)
        if memory and name not in operator.written:
            memory.unread = []
        return self.digests.of(value, memory)

    def outputs_of(self, operator: Operator, arguments: list[Any], result: Any) -> list[Any]:
        """The tensors that the operator wrote or made. Also notes what that did to their memory.

        Random weights that a checkpoint replaces, and a NumPy buffer that torch fills, differ
        between equal runs. So their calls are blanked if they are overwritten before they are read.
        """
        index = len(self.log.calls) // 3
        outputs = {}
        for name, value in arguments:
            for tensor in tensors_in(value) if name in operator.written else ():
                outputs[id(tensor)] = tensor
                memory = self.digests.known(tensor)
                if memory:
                    memory.digests.clear()
                    memory.is_scratch = False
                    if memory.unread and name in operator.overwritten and replaces(tensor):
                        self.log.blank(memory.unread)
                        memory.unread = []
                    elif memory.unread:
                        memory.unread.append(index)
        for number, part in enumerate(result if isinstance(result, tuple) else [result]):
            for tensor in tensors_in(part):
                if number < operator.results:
                    outputs[id(tensor)] = tensor
                elif is_plain(tensor):
                    self.digests.memory(tensor).is_scratch = True
        if operator.is_random or operator.takes_in:
            for tensor in filter(is_plain, outputs.values()):
                if operator.is_random or is_borrowed(tensor):
                    self.digests.memory(tensor).unread.append(index)
        return [each for each in outputs.values() if each.numel() and not each.is_meta]


def replaces(tensor: Any) -> bool:
    """Whether writing it does away with what its storage held. NumPy's may be filled in parts."""
    size = tensor.numel() * tensor.element_size()
    return size >= tensor.untyped_storage().nbytes() or is_borrowed(tensor)


def is_capturing() -> bool:
    """Nothing can be read from a GPU while a CUDA graph is being recorded."""
    return bool(torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())


def hide_from_compiler(function: Any) -> bool:
    """As `torch.compiler.disable`, which would import the compiler and take seconds."""
    try:
        frames = torch._C._dynamo.eval_frame
        skip = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
    except AttributeError:
        return False
    return True


HIDDEN_FROM_COMPILER = hide_from_compiler(Tracer.__torch_dispatch__)
