#pragma once

#include "packages/pypi/requirement.hpp"
#include "platforms/torch_builds.hpp"

namespace lockstep {

/// The built-in variant table with a manifest's additions.
class TorchTable {
public:
    /// An addition replaces the row of its release, variant and platform.
    explicit TorchTable(const std::vector<TorchBuild>& additions = {});

    /// Every release series that has a row, oldest first.
    const std::vector<Level>& releases() const { return releases_; }
    bool knows(Level release) const;
    /// Ordered by their version of CUDA or ROCm, oldest first.
    std::vector<const TorchBuild*> builds(Level release, Platform platform) const;
    /// The variant's row for this release, else for the nearest one; null if it has none at all.
    const TorchBuild* nearest(std::string_view variant, Level release, Platform platform) const;
    /// The row of PyPI's wheel, or null.
    const TorchBuild* on_pypi(Level release, Platform platform) const;

    /// The variants for a kind of device that one release has, or else all releases, oldest first.
    std::vector<std::string> variants(std::string_view device, Platform platform,
                                      std::optional<Level> release = std::nullopt) const;
    /// A row for a build that the table lacks, with the capabilities of the build most like it.
    TorchBuild likely_build(Level release, const std::string& variant, Platform platform) const;

    void add(const TorchBuild& added);
    /// Drops a release's rows for this variant, and for the newer ones of its kind.
    void drop_from(Level release, std::string_view variant);

private:
    std::vector<TorchBuild> builds_;
    std::vector<Level> releases_;
};

/// The `source` of a choice that leaves torch to the channels.
inline constexpr std::string_view torch_from_conda = "conda";

/// Where one release series of torch comes from on a target.
struct TorchChoice {
    std::string source;  ///< an index, `torch_from_conda`, or empty if no build suits the target
    std::string backend; ///< what the lock calls it: `cpu`, `cu128`, `pypi`, `ibm-power`, `conda`
    std::string reason;  ///< why this build, or why none
    std::string demand;  ///< `reason` as a solve that fails words it: "torch has to come from ..."
    std::string warning; ///< what is doubtful about a build that the manifest asks for
};

/// `backend` is the manifest's `torch-backend`. If it names a build, `asker` is what the reason
/// says asked for that build.
TorchChoice choose_torch(const TorchTable& table, const TargetFacts& facts, Level release,
                         std::string_view backend, std::string_view asker = "`torch-backend`");

/// Why a build for this version of CUDA cannot run on a target with CUDA, going by the version
/// alone; "" if nothing speaks against it.
std::string cuda_objection(Level built_for, const TargetFacts& facts);

/// The variant of PyPI's wheel of a release: by the table, else by the requirements of that wheel
/// which apply on the platform. "" if neither tells.
std::string pypi_variant(const TorchTable& table, Level release, Platform platform,
                         const std::vector<pypi::Requirement>& requirements);

/// The releases of ROCm that AMD's support matrix lists, oldest first.
std::vector<Level> rocm_releases();

bool has_gpu(const TargetFacts& facts);

} // namespace lockstep
