#pragma once

#include "packages/pypi/requirement.hpp"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

/// A project that is compiled against torch. torch_companions.toml describes the members.
struct TorchCompanion {
    struct Releases {
        pypi::SpecifierSet versions;
        pypi::SpecifierSet torch;
        std::string on_pypi;
    };

    std::string name;
    std::vector<std::string> devices;
    std::vector<Releases> releases;

    /// The variant of PyPI's wheels of a version; "" if it is that of PyPI's torch.
    std::string variant_on_pypi(const pypi::Version& version) const;
};

const std::vector<TorchCompanion>& torch_companions();
/// Null unless the project is a companion with a build for each variant of some kind.
const TorchCompanion* find_torch_companion(std::string_view project);

/// The projects that a GPU build of torch needs from its own index. A final `*` ends a prefix.
const std::vector<std::string>& torch_parts();

/// The torch that a wheel needs whatever its metadata says: by the label in its version, such as
/// `+pt29cu128`, or by the table of companions.
std::optional<pypi::Requirement> unstated_torch(const std::string& project,
                                                const pypi::Version& version);

} // namespace lockstep
