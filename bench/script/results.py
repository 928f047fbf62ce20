"""Finds the results among a script's variables, and what its random generators were left at."""

from __future__ import annotations

import hashlib
import math
import struct
import sys
from typing import Any, Callable, Iterator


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


def is_whole(value: Any) -> bool:
    kinds = isinstance(value, int), is_a(value, "numpy", "integer"), is_a(value, "numpy", "bool_")
    return any(kinds) and -(2**63) <= int(value) < 2**63


def all_are(test: Callable[[Any], bool], value: Any) -> bool:
    """For one number, or a list of some."""
    return (
        bool(value) and all(map(test, value)) if isinstance(value, (list, tuple)) else test(value)
    )


def is_result(value: Any, is_named: bool) -> bool:
    """Whole numbers that the script did not name are mostly counts, such as that of the cores."""
    return is_array(value) or all_are(is_float, value) or (is_named and all_are(is_whole, value))


def parts_of(name: str, value: Any, is_named: bool, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Looks into modules, dictionaries, lists and tuples. Of what the script named, it also gives
    the parts that are no results."""
    if is_a(value, "torch.nn", "Module"):
        value, is_named = value.state_dict(), False
    if is_result(value, is_named):
        yield name, value
    elif depth <= 4 and isinstance(value, (list, tuple, dict)):
        for key, member in list(value.items()) if isinstance(value, dict) else enumerate(value):
            yield from parts_of(f"{name}.{key}" if name else str(key), member, is_named, depth + 1)
    elif is_named and value is not None:
        yield name, value


def choose(top_level: dict[str, Any], in_main: dict[str, Any]) -> list[tuple[str, Any]]:
    for names in (top_level, in_main):
        if isinstance(names.get("results"), dict):
            return list(parts_of("", names["results"], True))
    names = {**top_level, **in_main}
    public = {name: value for name, value in names.items() if not name.startswith("_")}
    return list(parts_of("", public, False))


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


def send_whole_numbers(reply: Any, value: Any) -> None:
    values = [int(value)] if is_whole(value) else [int(each) for each in value]
    shape = () if is_whole(value) else (len(values),)
    send_bytes(reply, "int64", shape, struct.pack(f"<{len(values)}q", *values))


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
    parts = choose(top_level, in_main)
    found = [(name, value) for name, value in parts if is_result(value, True)]
    reply.fact("no_results", "\n".join(name for name, value in parts if not is_result(value, True)))
    for name, value in found:
        reply.send("workload", name)
        if is_a(value, "torch", "Tensor"):
            send_tensor(reply, value)
        elif is_array(value):
            send_array(reply, value)
        elif all_are(is_float, value):
            send_floats(reply, value)
        else:
            send_whole_numbers(reply, value)
    seeds = [*used_generators({**top_level, **in_main}), ("hash-order", hash("lockstep"))]
    for name, seed in seeds:
        reply.fact(f"seed.{name}", hashlib.sha256(repr(seed).encode()).hexdigest())
    return len(found)
