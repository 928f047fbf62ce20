"""A launcher that answers in a runner's place, so that the benchmark can be tested without torch.

Its first argument is JSON that says how to behave; see `Bench.run` in support.py.
"""

import ast
import json
import math
import os
import struct
import sys
from pathlib import Path
from typing import Any

SHAPE = (6, 500)
CONFIG = "  - Math Kernel Library Version 2025.3-Product\n  - CPU capability usage: AVX2\n"


def send(head: str, content: str | bytes = "") -> None:
    data = content.encode() if isinstance(content, str) else content
    sys.stdout.buffer.write(f"\n@lockstep {head} {len(data)}\n".encode() + data)


def send_tensor(role: str, code: str, values: list[float], shape: Any = SHAPE) -> None:
    dtype = {"f": "float32", "d": "float64", "e": "float16"}[code]
    lengths = "".join(f"{length}," for length in shape)
    send(f"{role} {dtype} [{lengths}]", struct.pack(f"{len(values)}{code}", *values))


def changed(values: list[float], change: dict[str, Any]) -> list[float]:
    chosen = range(change.get("first", 0), change.get("first", 0) + change.get("count", 10**9))
    factor = float(change.get("factor", 1))
    return [value * factor if i in chosen else value for i, value in enumerate(values)]


def send_workload(name: str, change: dict[str, Any], strict: bool) -> None:
    exact = name.startswith("exact")
    reference = [i + 1.0 if exact else 2 + math.sin(i) for i in range(math.prod(SHAPE))]
    send("workload", name)
    if "failure" in change:
        send("failure", change["failure"])
        return
    send_tensor("output", "f", changed(reference, change))
    send_tensor("repeat", "f", reference if change.get("once") else changed(reference, change))
    send("seconds", "0.006 0.002 0.004 0.003 0.005" if strict else "0.002")
    send_tensor("reference", "d", reference)
    send_tensor("tolerance", "d", [0 if exact else value * 1e-6 for value in reference])


def main() -> None:
    how = json.loads(sys.argv[1])
    call = sys.stdin.read().rpartition("\nmain(")[2].rpartition(".decode(")[0]
    lines = [line.split() for line in ast.literal_eval(call).decode().split("\n\n")[0].split("\n")]
    strict = os.environ.get("MKL_CBWR") == "COMPATIBLE"
    how |= how.get("strict" if strict else "native", {})
    print("a greeting from the cluster's login scripts", flush=True)
    for _ in range(how.get("copies", 1)):
        send("start")
    for key, *words in lines:
        if key == "variable" and words[0] in os.environ and words[0] != how.get("lose"):
            send(f"variable {words[0]}", os.environ[words[0]])
        change = how.get("change", {}).get(words[0], how.get("change", {}).get("*", {}))
        if key == "workload" and not change.get("drop"):
            send_workload(words[0], change, strict)
    for name, (code, size, change) in how.get("tensors", {}).items():
        send("workload", name)
        send_tensor("output", code, changed([2 + math.sin(i) for i in range(size)], change), [size])
    if "trace" in how:
        send("trace", json.dumps(how["trace"]))
    library = Path(sys.argv[-2]).parents[1] / "lib/libtorch_cpu.so"
    facts = {"host": "node1", "cpu": "Xeon", "device": lines[0][1], "threads": "1"}
    loaded = [library, *os.environ.get("LD_PRELOAD", "").split()]
    maps = "\n".join(f"0-1 r-xp 0 0:0 1  {path}" for path in loaded)
    facts |= {"maps": maps, "config": CONFIG, **how.get("facts", {})}
    for name, value in facts.items():
        send(f"fact {name}", value)
    if "signal" in how:
        sys.stdout.flush()
        os.kill(os.getpid(), how["signal"])
    send("end")


if __name__ == "__main__":
    main()
