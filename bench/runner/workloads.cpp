// The half of the LibTorch runner that uses LibTorch. runner.py does the same in Python.

#include "bench/runner/channel.hpp"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/Version.h>
#include <algorithm>
#include <array>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <chrono>
#include <cstdlib>
#include <dlfcn.h>
#include <sstream>
#include <torch/csrc/jit/api/compilation_unit.h>
#include <torch/csrc/jit/frontend/resolver.h>
#include <torch/csrc/jit/python/update_graph_executor_opt.h>

namespace lockstep::runner {
namespace {

constexpr double tf32_cut = 1.0 / 1024;

/// Gives the suite's `F` the meaning that `torch` has in TorchScript: ATen's operators.
struct SuiteNames : torch::jit::NativeResolver {
    std::shared_ptr<torch::jit::SugaredValue>
    resolveValue(const std::string& name, torch::jit::GraphFunction& function,
                 const torch::jit::SourceRange& place) override {
        return NativeResolver::resolveValue(name == "F" ? "torch" : name, function, place);
    }
};

/// TorchScript has no `import`. The lines stay, empty, so that errors give the right numbers.
std::string without_imports(const std::string& source) {
    std::istringstream lines(source);
    std::string kept;
    for (std::string line; std::getline(lines, line);) {
        kept += line.starts_with("import ") || line.starts_with("from ") ? "\n" : line + "\n";
    }
    return kept;
}

struct Device {
    at::Device place = at::kCPU;
    std::string description;
    bool tf32_matmul = false;
    bool tf32_conv = false;
};

/// Asks the driver, which torch has loaded, so that the build needs no CUDA toolkit.
Device open_gpu() {
    Device device{.place = at::Device(at::kCUDA, 0)};
    at::globalContext().lazyInitDevice(at::kCUDA); // throws with the reason if there is no GPU
    void* driver = dlopen("libcuda.so.1", RTLD_NOW);
    TORCH_CHECK(driver != nullptr, "the NVIDIA driver's library cannot be loaded");
    const auto get_name =
        reinterpret_cast<int (*)(char*, int, int)>(dlsym(driver, "cuDeviceGetName"));
    const auto get_capability =
        reinterpret_cast<int (*)(int*, int*, int)>(dlsym(driver, "cuDeviceComputeCapability"));
    std::array<char, 256> name{};
    int major = 0;
    int minor = 0;
    TORCH_CHECK(get_name != nullptr && get_name(name.data(), name.size() - 1, 0) == 0 &&
                    get_capability != nullptr && get_capability(&major, &minor, 0) == 0,
                "the NVIDIA driver does not describe its first GPU");
    device.description = c10::str(name.data(), " (", major, ".", minor, ")");
    const char* override = std::getenv("NVIDIA_TF32_OVERRIDE");
    if (major >= 8 && (override == nullptr || std::string_view(override) != "0")) {
        device.tf32_matmul = at::globalContext().allowTF32CuBLAS();
        device.tf32_conv = at::globalContext().allowTF32CuDNN();
    }
    return device;
}

constexpr std::array<std::pair<std::string_view, at::ScalarType>, 3> types{
    {{"float32", at::kFloat}, {"float64", at::kDouble}, {"bfloat16", at::kBFloat16}}};

at::ScalarType type_named(std::string_view name) {
    const auto* found = std::ranges::find(types, name, &decltype(types)::value_type::first);
    TORCH_CHECK(found != types.end(), "unknown number type ", name);
    return found->second;
}

void send_tensor(const Reply& reply, const std::string& role, const at::Tensor& tensor) {
    const at::Tensor values = tensor.detach().cpu().contiguous();
    const auto* type =
        std::ranges::find(types, values.scalar_type(), &decltype(types)::value_type::second);
    TORCH_CHECK(type != types.end(), "the ", role, " has the type ", values.scalar_type());
    std::string shape;
    for (const std::int64_t length : values.sizes()) {
        shape += std::to_string(length) + ",";
    }
    reply.send(c10::str(role, " ", type->first, " [", shape, "]"),
               {static_cast<const char*>(values.const_data_ptr()), values.nbytes()});
}

std::vector<at::Tensor> converted(std::vector<at::Tensor> tensors, at::ScalarType type,
                                  at::Device place) {
    for (at::Tensor& tensor : tensors) {
        tensor = (tensor.is_floating_point() ? tensor.to(type) : tensor).to(place);
    }
    return tensors;
}

/// The first call gives the output and warms up. The last shows whether the output repeats.
void measure(const Reply& reply, torch::jit::Function& compute,
             const std::vector<at::Tensor>& inputs, double seconds) {
    const at::Device place = inputs.front().device();
    const auto call = [&] {
        at::Tensor output = compute({inputs}).toTensor();
        TORCH_CHECK(output.device() == place, "the result was computed on the CPU");
        if (!place.is_cpu()) {
            c10::impl::VirtualGuardImpl(place.type()).synchronizeDevice(place.index());
        }
        return output;
    };
    send_tensor(reply, "output", call());
    at::Tensor last;
    std::ostringstream times;
    double total = 0;
    for (int runs = 0; runs == 0 || (seconds > 0 && runs < 1000 && (runs < 7 || total < seconds));
         ++runs) {
        const auto started = std::chrono::steady_clock::now();
        last = call();
        const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - started;
        times << taken.count() << ' ';
        total += taken.count();
    }
    send_tensor(reply, "repeat", last);
    reply.send("seconds", times.str());
}

std::string message_of(const std::exception& error) {
    const auto* from_torch = dynamic_cast<const c10::Error*>(&error);
    return from_torch != nullptr ? from_torch->what_without_backtrace() : error.what();
}

void run_workload(const Reply& reply, const torch::jit::CompilationUnit& suite,
                  const Device& device, const std::string& line, double seconds) {
    std::string name, dtype, inputs, compute, expect, place;
    std::istringstream(line) >> name >> dtype >> inputs >> compute >> expect >> place;
    reply.send("workload", name);
    try {
        const at::ScalarType type = type_named(dtype);
        const auto x = converted(suite.get_function(inputs)({}).toTensorVector(), type, at::kCPU);
        measure(reply, suite.get_function(compute),
                converted(x, type, place == "host" ? at::Device(at::kCPU) : device.place), seconds);
        const bool lossy =
            (place == "matmul" && device.tf32_matmul) || (place == "conv" && device.tf32_conv);
        const auto expected =
            suite
                .get_function(expect)({converted(x, at::kDouble, at::kCPU), lossy ? tf32_cut : 0.0})
                .toTensorVector();
        send_tensor(reply, "reference", expected.at(0));
        send_tensor(reply, "tolerance", expected.at(1));
    } catch (const std::exception& error) {
        reply.send("failure", message_of(error));
    }
}

void run(const ParsedRequest& request, const Reply& reply) {
    // The optimiser would fuse operators, and so compute something else than Python does.
    torch::jit::setGraphExecutorOptimize(false);
    torch::jit::CompilationUnit suite;
    suite.define(std::nullopt, without_imports(request.source), std::make_shared<SuiteNames>(),
                 nullptr);
    reply.send("stage", "device");
    const bool on_gpu = request.all("device").at(0) == "cuda";
    const Device device = on_gpu ? open_gpu() : Device{};
    if (!request.all("deterministic").empty()) {
        at::globalContext().setDeterministicAlgorithms(true, /*warn_only=*/true);
    }
    reply.send("stage", "work");
    at::init_num_threads();
    const double seconds = std::stod(request.all("seconds").at(0));
    for (const std::string& line : request.all("workload")) {
        run_workload(reply, suite, device, line, seconds);
    }
    reply.fact("device", on_gpu ? "cuda" : "cpu");
    reply.fact("accelerator", device.description);
    reply.fact("tf32",
               c10::str(device.tf32_matmul ? "matmul " : "", device.tf32_conv ? "conv" : ""));
    reply.fact("threads", std::to_string(at::get_num_threads()));
    reply.fact("config", at::show_config());
}

} // namespace
} // namespace lockstep::runner

bool lockstep_run_workloads(const lockstep::runner::ParsedRequest& request,
                            const lockstep::runner::Reply& reply) {
    try {
        lockstep::runner::run(request, reply);
        return true;
    } catch (const std::exception& error) {
        reply.send("abort", lockstep::runner::message_of(error));
        return false;
    }
}
