"""Finds the results among a script's variables, and what its random generators were left at."""

from __future__ import annotations

import hashlib
import math
import struct
import sys
from typing import Any, Iterator


def is_a(value: object, module: str, name: str) -> bool:
    """Without importing a module that the script did not."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_float(value: object) -> bool:
    return isinstance(value, float) or is_a(value, "numpy", "floating")


def is_array(value: Any) -> bool:
    """A memmap is a file, which may be far larger than memory."""
    if is_a(value, "numpy", "ndarray"):
        return value.dtype.kind in "biufc" and not is_a(value, "numpy", "memmap")
    return is_a(value, "torch", "Tensor") and not value.is_meta


def results_in(name: str, value: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Looks into modules, dictionaries, lists and tuples. A list of floats is one result."""
    if is_a(value, "torch.nn", "Module"):
        value = value.state_dict()
    sequence = isinstance(value, (list, tuple))
    if is_array(value) or is_float(value) or (sequence and value and all(map(is_float, value))):
        yield name, value
    elif depth <= 4 and (sequence or isinstance(value, dict)):
        for key, member in enumerate(value) if sequence else list(value.items()):
            yield from results_in(f"{name}.{key}" if name else str(key), member, depth + 1)


def choose(top_level: dict[str, Any], in_main: dict[str, Any]) -> list[tuple[str, Any]]:
    for names in (top_level, in_main):
        if isinstance(names.get("results"), dict):
            return list(results_in("", names["results"]))
    for names in (top_level, {**top_level, **in_main}):
        public = {name: value for name, value in names.items() if not name.startswith("_")}
        found = list(results_in("", public))
        if any(is_array(value) for _, value in found):
            break
    return found


def send_bytes(reply: Any, dtype: str, shape: tuple[int, ...], data: bytes) -> None:
    reply.send(f"output {dtype} [{''.join(f'{length},' for length in shape)}]", data)


def send_tensor(reply: Any, tensor: Any) -> None:
    torch = sys.modules["torch"]
    tensor = tensor.detach().cpu()
    tensor = tensor.dequantize() if tensor.is_quantized else tensor.to_dense()
    tensor = tensor.resolve_conj().resolve_neg()
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor)
    if tensor.dtype not in (torch.float64, torch.float16, torch.bfloat16):
        tensor = tensor.float() if tensor.is_floating_point() else tensor.long()
    reply.tensor("output", tensor)


def send_array(reply: Any, array: Any) -> None:
    numpy = sys.modules["numpy"]
    array = numpy.asarray(array)
    if array.dtype.kind == "c":
        array = numpy.stack([array.real, array.imag], axis=-1)
    array = array.astype(f"<f{min(array.itemsize, 8)}" if array.dtype.kind == "f" else "<i8")
    send_bytes(reply, array.dtype.name, array.shape, array.tobytes())


def fits_float32(value: float) -> bool:
    if abs(value) > 3e38:
        return math.isinf(value)
    return math.isnan(value) or struct.unpack("f", struct.pack("f", value)) == (value,)


def send_floats(reply: Any, value: Any) -> None:
    """What `.item()` gave of a float32 is no more precise than that."""
    values = [float(value)] if is_float(value) else [float(each) for each in value]
    dtype, code = ("float32", "f") if all(map(fits_float32, values)) else ("float64", "d")
    shape = () if is_float(value) else (len(values),)
    send_bytes(reply, dtype, shape, struct.pack(f"<{len(values)}{code}", *values))


def used_generators(variables: dict[str, Any]) -> Iterator[tuple[str, object]]:
    """Each random generator that was drawn from, with something that tells its seed."""
    torch = sys.modules.get("torch")
    if hasattr(torch, "initial_seed"):
        assert torch
        unused = torch.Generator().manual_seed(torch.initial_seed()).get_state()
        if torch.cuda.is_initialized() or not torch.equal(unused, torch.get_rng_state()):
            yield "torch", torch.initial_seed()
    # A Mersenne Twister that the system seeded starts with this word, and at its last place.
    if hasattr(sys.modules.get("random"), "getstate"):
        state = sys.modules["random"].getstate()[1]
        if state[0] != 1 << 31:
            yield "random", state
    if "numpy.random" in sys.modules:
        state = sys.modules["numpy.random"].get_state(legacy=False)["state"]
        if "key" in state and (state["key"][0], state["pos"]) != (1 << 31, 623):
            yield "numpy", list(state["key"])
    own = [value for value in variables.values() if is_a(value, "numpy.random", "Generator")]
    if own:
        yield "default_rng", [each.bit_generator.state for each in own]


def send(reply: Any, top_level: dict[str, Any], in_main: dict[str, Any]) -> int:
    """Gives the number of results."""
    found = choose(top_level, in_main)
    for name, value in found:
        reply.send("workload", name)
        if is_a(value, "torch", "Tensor"):
            send_tensor(reply, value)
        elif is_array(value):
            send_array(reply, value)
        else:
            send_floats(reply, value)
    seeds = [*used_generators({**top_level, **in_main}), ("hash-order", hash("lockstep"))]
    for name, seed in seeds:
        reply.fact(f"seed.{name}", hashlib.sha256(repr(seed).encode()).hexdigest())
    return len(found)
