#include "platforms/probe/accelerators.hpp"

#include "base/io/listing.hpp"

#include <algorithm>
#include <array>
#include <dlfcn.h>
#include <fstream>

namespace lockstep {
namespace {

using Device = void*;
constexpr int success = 0;
constexpr int no_permission = 4;
constexpr int driver_not_loaded = 9;
constexpr int function_not_found = 13;
constexpr int blocked_by_system = 17;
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

/// Adds the device to the driver's GPUs, unless the job was not given it. Gives NVML's status.
int add_gpu(const Nvml& nvml, unsigned index, NvidiaDriver& driver) {
    Device device = nullptr;
    int major = 0;
    int minor = 0;
    int status = nvml.call("nvmlDeviceGetHandleByIndex_v2", index, &device);
    if (status == success) {
        status = nvml.call("nvmlDeviceGetCudaComputeCapability", device, &major, &minor);
    }
    if (status != success) {
        return status == no_permission || status == blocked_by_system ? success : status;
    }
    std::array<unsigned long long, 3> total_free_used{};
    nvml.call("nvmlDeviceGetMemoryInfo", device, total_free_used.data());
    driver.gpus.push_back({nvml.text("nvmlDeviceGetName", device),
                           Level{static_cast<unsigned>(major), static_cast<unsigned>(minor)},
                           total_free_used[0]});
    return success;
}

/// Gives the status of the last call that failed, if any did.
int describe_driver(const Nvml& nvml, NvidiaDriver& driver) {
    driver.version = nvml.text("nvmlSystemGetDriverVersion");
    int cuda = 0;
    int status = nvml.call("nvmlSystemGetCudaDriverVersion_v2", &cuda);
    if (status != success) {
        status = nvml.call("nvmlSystemGetCudaDriverVersion", &cuda);
    }
    if (status == success) {
        const auto packed = static_cast<unsigned>(cuda);
        driver.cuda = Level{packed / 1000, packed % 1000 / 10};
    }
    const auto note = [&status](int next) { status = next == success ? status : next; };
    unsigned count = 0;
    note(nvml.call("nvmlDeviceGetCount_v2", &count));
    for (unsigned index = 0; index < count; ++index) {
        note(add_gpu(nvml, index, driver));
    }
    return status;
}

} // namespace

bool has_nvidia_card(const std::filesystem::path& root) {
    const std::filesystem::path devices = root / "sys/bus/pci/devices";
    return std::ranges::any_of(names_in(devices), [&](const std::string& device) {
        const auto attribute = [&](const char* name) {
            std::string value;
            std::ifstream(devices / device / name) >> value;
            return value;
        };
        // Class 3 holds the display controllers, those without an output too.
        return attribute("vendor") == "0x10de" && attribute("class").starts_with("0x03");
    });
}

NvidiaDriver find_nvidia_driver(const std::filesystem::path& root) {
    const Nvml nvml;
    if (!nvml.is_loaded()) {
        return {};
    }
    if (const int status = nvml.call("nvmlInit_v2"); status != success) {
        // Login nodes often share the GPU nodes' system image, library included.
        const bool is_expected = status == driver_not_loaded && !has_nvidia_card(root);
        return {.problem = is_expected ? "" : nvml.explain(status)};
    }
    NvidiaDriver driver;
    if (const int status = describe_driver(nvml, driver);
        status != success && (!driver.cuda || driver.gpus.empty())) {
        driver.problem = nvml.explain(status);
    }
    nvml.call("nvmlShutdown");
    return driver;
}

} // namespace lockstep
