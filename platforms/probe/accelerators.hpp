#pragma once

#include "base/diagnostic.hpp"
#include "base/os/process.hpp"
#include "platforms/target_facts.hpp"

#include <cstdint>

namespace lockstep {

struct NvidiaGpu {
    std::string name;
    Level capability;
    std::uint64_t memory = 0; ///< bytes; 0 if unknown
};

struct NvidiaDriver {
    std::string version; ///< empty if there is no working driver
    std::optional<Level> cuda;
    std::vector<NvidiaGpu> gpus; ///< those that this process may use
    std::string problem;         ///< why a driver that is installed does not answer
};

/// Asks NVML, which is loaded only now, so that lockstep starts on machines without it.
NvidiaDriver find_nvidia_driver(const std::filesystem::path& root);

/// Whether the PCI bus has an NVIDIA GPU, with or without a driver.
bool has_nvidia_card(const std::filesystem::path& root);

struct Rocm {
    std::optional<Level> version;
    std::vector<std::string> gpus; ///< architectures such as `gfx90a`, one per device
};

/// Reads `ROCM_PATH` or `/opt/rocm`, and the kernel driver's list of devices.
Rocm find_rocm(const Variables& variables, const std::filesystem::path& root);

struct Poplar {
    std::filesystem::path sdk; ///< empty if none was found
    std::string version;       ///< such as `3.4.0`
    bool enabled = false;      ///< whether the SDK's script was sourced in this shell
    std::string ipus;          ///< how IPUs are attached, in words; empty if none are
};

/// Reads `POPLAR_SDK_ENABLED`, `POPLAR_SDK`, a pod's variables and `/dev`.
Poplar find_poplar(const Variables& variables, const std::filesystem::path& root);

/// The version in the name of an SDK's folder or tarball, such as `3.4.0`, or "".
std::string poplar_version_in(std::string_view name);

struct Accelerators {
    NvidiaDriver nvidia;
    Rocm rocm;
    Poplar poplar;

    static Accelerators find(const Variables& variables, const std::filesystem::path& root);
    /// Adds each kind that has both its software and a device. A login node often has only one.
    TargetFacts added_to(TargetFacts facts) const;
    /// Why a GPU that is there does not count among the facts, and what to do about it. Graphics
    /// that are built into a processor are passed over.
    std::optional<Diagnostic> unusable_gpu() const;
};

} // namespace lockstep
