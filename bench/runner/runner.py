"""The benchmark's runner for any torch from 2.0 and any Python from 3.8.

lockstep sends this text to `python -`, followed by a call of `main`. bench/protocol.hpp describes
the request and the reply.
"""

# ruff: noqa: E402
from __future__ import annotations

import sys

# `python -` searches the current folder first, where a `random.py` or a `torch/` may lie.
sys.path[:] = [folder for folder in sys.path if folder]

import array
import ctypes
import mmap
import os
import struct
import time
import traceback
from typing import Any, Callable

TF32_CUT = 2.0**-10
# The text of each module in bench/script/, which lockstep adds if there is a script to run.
SCRIPT_MODULES: dict[str, str] = {}


class Reply:
    """Takes over stdout, and sends whatever else is printed to stderr."""

    def __init__(self) -> None:
        self.stream = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)

    def send(self, head: str, content: str | bytes = "") -> None:
        data = content.encode("utf-8", "replace") if isinstance(content, str) else content
        self.stream.write(f"\n@lockstep {head} {len(data)}\n".encode())
        self.stream.write(data)
        self.stream.flush()

    def fact(self, name: str, value: object) -> None:
        self.send(f"fact {name}", str(value))

    def tensor(self, role: str, tensor: Any) -> None:
        if not hasattr(tensor, "detach"):  # floats in one dimension, of NumPy or `array`
            self.send(f"{role} float{8 * tensor.itemsize} [{len(tensor)},]", tensor.tobytes())
            return
        values = tensor.detach().cpu().contiguous()
        size = values.numel() * values.element_size()
        data = bytes((ctypes.c_char * size).from_address(values.data_ptr())) if size else b""
        shape = "".join(f"{length}," for length in values.shape)
        self.send(f"{role} {str(values.dtype).split('.')[-1]} [{shape}]", data)


def read_text(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def cpu_brand() -> str:
    """Asks an x86 CPU itself, because under an emulator /proc/cpuinfo describes the host's."""
    if os.uname().machine != "x86_64":
        return ""
    # push rbx; mov eax, edi; cpuid; store eax, ebx, ecx and edx at rsi; pop rbx; ret
    code = bytes.fromhex("53 89f8 0fa2 8906 895e04 894e08 89560c 5b c3")
    try:
        page = mmap.mmap(-1, len(code), prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    except OSError:
        return ""
    page.write(code)
    signature = ctypes.CFUNCTYPE(None, ctypes.c_uint32, ctypes.c_void_p)
    cpuid = signature(ctypes.addressof(ctypes.c_char.from_buffer(page)))
    brand = ctypes.create_string_buffer(49)
    for part in range(3):
        cpuid(0x80000002 + part, ctypes.addressof(brand) + 16 * part)
    return brand.value.decode("ascii", "replace")


def describe_machine(reply: Reply, variables: list[str]) -> None:
    system = os.uname()
    reply.fact("host", system.nodename)
    reply.fact("system", f"{system.sysname} {system.release}")
    reply.fact("architecture", system.machine)
    reply.fact("cpu", cpu_brand())
    reply.fact("cpuinfo", read_text("/proc/cpuinfo")[:4096])
    reply.fact("cores", len(os.sched_getaffinity(0)))
    reply.fact("load", f"{os.getloadavg()[0] / (os.cpu_count() or 1):.2f}")
    reply.fact("libc", os.confstr("CS_GNU_LIBC_VERSION"))
    for name in variables:
        if name in os.environ:
            reply.send(f"variable {name}", os.environ[name])


def describe_python(reply: Reply) -> None:
    seed = os.environ.get("PYTHONHASHSEED", "") if sys.flags.hash_randomization else "0"
    # A seed of 0 that left the flag on was set too late.
    fixed = seed.isdigit() and (int(seed) > 0 or not sys.flags.hash_randomization)
    reply.fact("hash_order", f"seed {int(seed)}" if fixed else "random")
    for package in ("core", "_core"):
        module = sys.modules.get(f"numpy.{package}._multiarray_umath")
        known = vars(module) if module else {}
        if "__cpu_dispatch__" in known:
            used = [name for name in known["__cpu_dispatch__"] if known["__cpu_features__"][name]]
            reply.fact("numpy_kernels", ["baseline", *known["__cpu_baseline__"], *used][-1])


def describe_blas(reply: Reply, maps: str) -> None:
    paths = {line.split(None, 5)[-1] for line in maps.splitlines()}
    for path in sorted(path for path in paths if path.endswith("/libtorch_cpu.so")):
        library = ctypes.CDLL(path)
        if hasattr(library, "openblas_get_corename"):
            library.openblas_get_corename.restype = ctypes.c_char_p
            library.openblas_get_config.restype = ctypes.c_char_p
            reply.fact("blas_kernels", library.openblas_get_corename().decode())
            reply.fact("openblas", library.openblas_get_config().decode())
        elif hasattr(library, "MKL_Get_Version"):
            version = ctypes.create_string_buffer(256)
            library.MKL_Get_Version(version)
            processor = struct.unpack_from("4i3P", version)[-1]
            reply.fact("blas_kernels", ctypes.string_at(processor).decode())


class Device:
    """The CPU, and the base of the other devices."""

    name = "cpu"

    def __init__(self, torch: Any, suite: dict[str, Any]) -> None:
        self.torch = torch
        self.suite = suite
        self.description = ""
        self.tf32: list[str] = []

    def prepare(self, compute: str, inputs: list[Any]) -> Callable[[], Any]:
        """A call that computes the output and returns when the device has finished."""
        return lambda: self.suite[compute](inputs)


class Cuda(Device):
    name = "cuda"

    def __init__(self, torch: Any, suite: dict[str, Any]) -> None:
        super().__init__(torch, suite)
        torch.cuda.init()  # raises with the reason if there is no driver or no GPU
        capability = torch.cuda.get_device_capability()
        self.description = f"{torch.cuda.get_device_name()} ({capability[0]}.{capability[1]})"
        overridden = os.environ.get("NVIDIA_TF32_OVERRIDE") == "0"
        if torch.version.cuda and capability[0] >= 8 and not overridden:
            allowed = {"matmul": torch.backends.cuda.matmul, "conv": torch.backends.cudnn}
            self.tf32 = [kind for kind, backend in allowed.items() if backend.allow_tf32]

    def prepare(self, compute: str, inputs: list[Any]) -> Callable[[], Any]:
        moved = [each.cuda() for each in inputs]

        def call() -> Any:
            output = self.suite[compute](moved)
            self.torch.cuda.synchronize()
            if not output.is_cuda:
                raise RuntimeError("the result was computed on the CPU")
            return output

        return call


class Ipu(Device):
    """poptorch compiles whole modules, and differentiates and updates them itself."""

    name = "ipu"

    def __init__(self, torch: Any, suite: dict[str, Any]) -> None:
        super().__init__(torch, suite)
        import poptorch

        self.poptorch = poptorch
        self.attached: Any = None
        emulated = {"POPTORCH_IPU_MODEL", "POPTORCH_SMALL_IPU_MODEL"}
        if any(os.environ.get(name) == "1" for name in emulated):
            raise RuntimeError("POPTORCH_IPU_MODEL makes poptorch emulate an IPU on the CPU")
        if not poptorch.ipuHardwareIsAvailable():
            raise RuntimeError("poptorch finds no IPU")
        self.description = f"IPU {poptorch.ipuHardwareVersion()}, poptorch {poptorch.__version__}"

    def module(self, function: Callable[..., Any], weights: list[Any]) -> Any:
        def forward(module: Any, *inputs: Any) -> Any:
            return function(list(inputs), list(module.weights))

        module = type("Workload", (self.torch.nn.Module,), {"forward": forward})()
        parameters = [self.torch.nn.Parameter(each.clone()) for each in weights]
        module.weights = self.torch.nn.ParameterList(parameters)
        return module

    def prepare(self, compute: str, inputs: list[Any]) -> Callable[[], Any]:
        if self.attached is not None:
            self.attached.destroy()
            self.attached = None
        if compute == "train":
            return self.prepare_training(inputs[0], inputs[1], inputs[2:])
        module = self.module(lambda x, _: self.suite[compute](x), [])
        self.attached = self.poptorch.inferenceModel(module, self.poptorch.Options())
        return lambda: self.attached(*inputs)

    def prepare_training(self, batches: Any, labels: Any, first: list[Any]) -> Callable[[], Any]:
        def loss(x: list[Any], weights: list[Any]) -> Any:
            value = self.suite["model_loss"](x[0], x[1], weights)
            return self.poptorch.identity_loss(value, reduction="none")

        module = self.module(loss, first)
        optimizer = self.poptorch.optim.SGD(module.parameters(), lr=self.suite["learning_rate"]())
        model = self.poptorch.trainingModel(module, self.poptorch.Options(), optimizer=optimizer)
        self.attached = model

        def call() -> Any:
            for weight, value in zip(module.weights, first):
                weight.data.copy_(value)
            if model.isCompiled():
                model.copyWeightsToDevice()
            rows = []
            for batch, wanted in zip(batches, labels):
                value = model(batch, wanted)
                model.copyWeightsToHost()
                rows.append(self.suite["step_row"](value, list(module.weights)))
            return self.torch.stack(rows)

        return call


def measure(reply: Reply, call: Callable[[], Any], seconds: float) -> None:
    """The first call gives the output and warms up. The last shows whether the output repeats."""
    reply.tensor("output", call())
    times: list[float] = []
    while not times or (
        seconds > 0 and len(times) < 1000 and (len(times) < 7 or sum(times) < seconds)
    ):
        started = time.perf_counter()
        last = call()
        times.append(time.perf_counter() - started)
    reply.tensor("repeat", last)
    reply.send("seconds", " ".join(map(repr, times)))


def run_python_workload(
    reply: Reply, suite: dict[str, Any], fields: list[str], seconds: float
) -> None:
    name, dtype, inputs, compute, expect, _ = fields
    reply.send("workload", name)
    try:
        x = suite[inputs](dtype)
        measure(reply, lambda: suite[compute](x), seconds)
        for role, values in zip(("reference", "tolerance"), suite[expect](x)):
            reply.tensor(role, array.array("d", values))
    except Exception as error:
        reply.send("failure", str(error) or type(error).__name__)


def run_without_torch(reply: Reply, settings: dict[str, list[str]], source: str) -> None:
    suite: dict[str, Any] = {}
    exec(compile(source, "suite_python.py", "exec"), suite)
    for line in settings["workload"]:
        run_python_workload(reply, suite, line.split(), float(settings["seconds"][0]))
    reply.fact("device", settings["device"][0])


def run_workload(reply: Reply, device: Device, fields: list[str], seconds: float) -> None:
    name, dtype, inputs, compute, expect, place = fields
    torch, suite = device.torch, device.suite
    if place in ("python", "numpy", "hash"):
        run_python_workload(reply, suite, fields, seconds)
        return
    reply.send("workload", name)
    try:
        x = suite[inputs]()
        x = [each.to(getattr(torch, dtype)) if each.is_floating_point() else each for each in x]
        used = Device(torch, suite) if place == "host" else device
        measure(reply, used.prepare(compute, x), seconds)
        x = [each.double() if each.is_floating_point() else each for each in x]
        reference, tolerance = suite[expect](x, TF32_CUT if place in device.tf32 else 0.0)
        reply.tensor("reference", reference)
        reply.tensor("tolerance", tolerance)
    except Exception as error:
        reply.send("failure", str(error) or type(error).__name__)


def run_script(reply: Reply, settings: dict[str, list[str]], source: str) -> int:
    """Gives the number of its results."""
    bootstrap: dict[str, Any] = {}
    exec(SCRIPT_MODULES["bootstrap"], bootstrap)
    return int(bootstrap["load"](SCRIPT_MODULES).run(reply, settings, source))


def run(reply: Reply, settings: dict[str, list[str]], source: str) -> None:
    # A script comes first, because it may set torch's variables, or fork before it uses a GPU.
    results = 0
    if "script" in settings:
        reply.send("stage", "work")
        results = run_script(reply, settings, source)
    reply.send("stage", "import")
    cpus = os.sched_getaffinity(0)
    import torch

    suite: dict[str, Any] = {}
    if "script" not in settings:
        exec(compile(source, "suite.py", "exec"), suite)
    reply.send("stage", "device")
    wanted = settings["device"][0]
    if wanted == "cuda":
        device: Device = Cuda(torch, suite)
    else:
        device = Ipu(torch, suite) if wanted == "ipu" else Device(torch, suite)
    if "deterministic" in settings:
        # The public function takes seconds, to import torch's compiler.
        torch._C._set_deterministic_algorithms(True, warn_only=True)
    reply.send("stage", "work")
    if results and wanted == "cuda" and torch.cuda.max_memory_allocated() == 0:
        raise RuntimeError("the script put nothing on the GPU")
    if "drive" in suite:  # such a source does its own measuring
        os.sched_setaffinity(0, cpus)  # under OMP_PROC_BIND, torch has bound this thread to one
        suite["drive"](reply, device)
    for line in settings.get("workload", []):
        run_workload(reply, device, line.split(), float(settings["seconds"][0]))
    maps = read_text("/proc/self/maps")
    reply.fact("device", device.name)
    reply.fact("accelerator", device.description)
    reply.fact("driver", read_text("/proc/driver/nvidia/version"))
    reply.fact("tf32", " ".join(device.tf32))
    reply.fact("threads", torch.get_num_threads())
    reply.fact("config", torch.__config__.show())
    reply.fact("maps", maps)
    describe_blas(reply, maps)


def main(request: str) -> None:
    head, _, source = request.partition("\n\n")
    settings: dict[str, list[str]] = {}
    for line in head.split("\n"):
        key, _, value = line.partition(" ")
        settings.setdefault(key, []).append(value)
    reply = Reply()
    reply.send("start")
    describe_machine(reply, settings.get("variable", []))
    try:
        (run_without_torch if "without-torch" in settings else run)(reply, settings, source)
        describe_python(reply)
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename.startswith("<"):  # the runner's own
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        reply.send("abort", f"{type(error).__name__}: {error}")
        sys.exit(1)
    reply.send("end")
