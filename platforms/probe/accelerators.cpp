#include "platforms/probe/accelerators.hpp"

#include "base/io/listing.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <fstream>

namespace lockstep {
namespace {

namespace fs = std::filesystem;

/// The kernel writes gfx90a as 90010, and 0 for a CPU.
std::optional<std::string> amd_architecture(const fs::path& node) {
    std::ifstream properties(node / "properties");
    std::string name;
    std::uint64_t value = 0;
    while (properties >> name >> value) {
        if (name == "gfx_target_version" && value != 0) {
            return fmt::format("gfx{}{:x}{:x}", value / 10000, value / 100 % 100, value % 100);
        }
    }
    return std::nullopt;
}

/// The APUs in the processor table of LLVM's AMDGPU back end, which most AMD laptops have.
bool is_integrated(const std::string& architecture) {
    return architecture.starts_with("gfx115") ||
           contains(split_words("gfx801 gfx810 gfx902 gfx909 gfx90c gfx1013 gfx1033 gfx1035 "
                                "gfx1036 gfx1103"),
                    architecture);
}

std::string sdk_version(const fs::path& sdk) {
    std::error_code ignored;
    std::vector<std::string> names = names_in(sdk);
    names.insert(names.begin(), fs::canonical(sdk, ignored).filename());
    for (const std::string& name : names) {
        if (std::string version = poplar_version_in(name); !version.empty()) {
            return version;
        }
    }
    return "";
}

std::string attached_ipus(const Variables& variables, const fs::path& root) {
    if (const auto partition = variable(variables, "IPUOF_VIPU_API_PARTITION_ID");
        !partition.empty()) {
        return "pod partition " + partition;
    }
    if (!variable(variables, "IPUOF_CONFIG_PATH").empty() ||
        !variable(variables, "IPUOF_VIPU_API_HOST").empty()) {
        return "a pod on the network";
    }
    const auto count = std::ranges::count_if(names_in(root / "dev"), [](const std::string& name) {
        return name.starts_with("ipu") && parse_unsigned(name.substr(3));
    });
    return count == 0 ? "" : count_of(count, "device");
}

} // namespace

Rocm find_rocm(const Variables& variables, const fs::path& root) {
    Rocm rocm;
    const fs::path nodes = root / "sys/class/kfd/kfd/topology/nodes";
    for (const std::string& node : names_in(nodes)) {
        if (auto architecture = amd_architecture(nodes / node)) {
            rocm.gpus.push_back(std::move(*architecture));
        }
    }
    const std::string chosen = variable(variables, "ROCM_PATH");
    std::ifstream file((chosen.empty() ? root / "opt/rocm" : fs::path(chosen)) / ".info/version");
    Level version;
    char dot = 0;
    if (file >> version.major >> dot >> version.minor && dot == '.') {
        rocm.version = version;
    }
    return rocm;
}

std::string poplar_version_in(std::string_view name) {
    if (!name.starts_with("poplar")) {
        return "";
    }
    for (const std::string_view field : split(name, '-')) {
        const auto numbers = split(field.substr(0, field.find('+')), '.');
        if (numbers.size() >= 3 && std::all_of(numbers.begin(), numbers.begin() + 3, [](auto part) {
                return parse_unsigned(part).has_value();
            })) {
            return fmt::format("{}.{}.{}", numbers[0], numbers[1], numbers[2]);
        }
    }
    return "";
}

Poplar find_poplar(const Variables& variables, const fs::path& root) {
    Poplar poplar{.ipus = attached_ipus(variables, root)};
    for (const std::string_view name : {"POPLAR_SDK_ENABLED", "POPLAR_SDK"}) {
        const fs::path sdk = variable(variables, name);
        poplar.version = sdk.empty() ? "" : sdk_version(sdk);
        if (!poplar.version.empty()) {
            poplar.sdk = sdk;
            poplar.enabled = name.ends_with("ENABLED");
            break;
        }
    }
    return poplar;
}

Accelerators Accelerators::find(const Variables& variables, const fs::path& root) {
    return {find_nvidia_driver(root), find_rocm(variables, root), find_poplar(variables, root)};
}

TargetFacts Accelerators::added_to(TargetFacts facts) const {
    if (nvidia.cuda && !nvidia.gpus.empty()) {
        facts.cuda = nvidia.cuda;
        facts.gpu = sort_unique(transformed(nvidia.gpus, &NvidiaGpu::capability));
    }
    if (!rocm.gpus.empty()) {
        facts.rocm = rocm.version;
    }
    if (!poplar.ipus.empty()) {
        facts.ipu = poplar.version.empty() ? any_poplar_sdk : poplar.version;
    }
    return facts;
}

std::optional<Diagnostic> Accelerators::unusable_gpu() const {
    if (!nvidia.problem.empty()) {
        return Diagnostic{"the NVIDIA driver does not answer: " + nvidia.problem,
                          "if `nvidia-smi` fails too, tell the machine's administrators"};
    }
    if (!rocm.version && !std::ranges::all_of(rocm.gpus, is_integrated)) {
        return Diagnostic{"there are AMD GPUs but no ROCm was found",
                          "load the `rocm` module, or set `ROCM_PATH`"};
    }
    return std::nullopt;
}

} // namespace lockstep
