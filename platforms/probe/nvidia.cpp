#include "platforms/probe/accelerators.hpp"

#include <array>
#include <dlfcn.h>

namespace lockstep {
namespace {

using Device = void*;
constexpr int success = 0;
constexpr int driver_not_loaded = 9;
constexpr int function_not_found = 13;
constexpr unsigned text_size = 96;

/// NVML's functions by name. The library is never unloaded: it may leave threads behind.
class Nvml {
public:
    bool is_loaded() const { return library_ != nullptr; }

    template <typename... Arguments>
    int call(const char* name, Arguments... arguments) const {
        auto* function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library_, name));
        return function == nullptr ? function_not_found : function(arguments...);
    }

    template <typename... Arguments>
    std::string text(const char* name, Arguments... arguments) const {
        std::array<char, text_size + 1> buffer{};
        return call(name, arguments..., buffer.data(), text_size) == success ? buffer.data() : "";
    }

    std::string explain(int status) const {
        auto* function = reinterpret_cast<const char* (*)(int)>(dlsym(library_, "nvmlErrorString"));
        const char* words = function == nullptr ? nullptr : function(status);
        return words == nullptr ? "NVML error " + std::to_string(status) : words;
    }

private:
    void* library_ = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
};

/// Nothing for a device that the job was not given.
std::optional<NvidiaGpu> describe_gpu(const Nvml& nvml, unsigned index) {
    Device device = nullptr;
    int major = 0;
    int minor = 0;
    if (nvml.call("nvmlDeviceGetHandleByIndex_v2", index, &device) != success ||
        nvml.call("nvmlDeviceGetCudaComputeCapability", device, &major, &minor) != success) {
        return std::nullopt;
    }
    std::array<unsigned long long, 3> total_free_used{};
    nvml.call("nvmlDeviceGetMemoryInfo", device, total_free_used.data());
    return NvidiaGpu{nvml.text("nvmlDeviceGetName", device),
                     {static_cast<unsigned>(major), static_cast<unsigned>(minor)},
                     total_free_used[0]};
}

} // namespace

NvidiaDriver find_nvidia_driver() {
    const Nvml nvml;
    if (!nvml.is_loaded()) {
        return {};
    }
    if (const int status = nvml.call("nvmlInit_v2"); status != success) {
        // Login nodes often share the GPU nodes' system image, library included.
        return {.problem = status == driver_not_loaded ? "" : nvml.explain(status)};
    }
    NvidiaDriver driver{.version = nvml.text("nvmlSystemGetDriverVersion")};
    int cuda = 0;
    if (nvml.call("nvmlSystemGetCudaDriverVersion_v2", &cuda) == success ||
        nvml.call("nvmlSystemGetCudaDriverVersion", &cuda) == success) {
        const auto packed = static_cast<unsigned>(cuda);
        driver.cuda = Level{packed / 1000, packed % 1000 / 10};
    }
    unsigned count = 0;
    nvml.call("nvmlDeviceGetCount_v2", &count);
    for (unsigned index = 0; index < count; ++index) {
        if (auto gpu = describe_gpu(nvml, index)) {
            driver.gpus.push_back(std::move(*gpu));
        }
    }
    nvml.call("nvmlShutdown");
    return driver;
}

} // namespace lockstep
