#pragma once

#include "base/viewed.hpp"
#include "packages/pypi/requirement.hpp"
#include "platforms/target_facts.hpp"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// A variant is PyTorch's name for a kind of build: `cpu`, `xpu`, `cu128` or `rocm7.1`. Other
// projects may give only the major version, as in `cu12`.

namespace lockstep {

/// What a local version such as `pt29cu128`, or a conda build string, says of a build.
struct BuildLabel {
    std::string variant;        ///< empty if it names none
    std::optional<Level> torch; ///< the release series that it was compiled against
    bool or_later = false;      ///< whether it says that later releases do as well

    /// Takes any text in lowercase.
    static BuildLabel read(std::string_view text);
};

bool is_variant(std::string_view text);
/// A variant without its version: `cpu`, `cu`, `rocm` or `xpu`.
std::string_view device_of(std::string_view variant LOCKSTEP_VIEWED);
/// The version of CUDA or ROCm in a variant.
std::optional<Level> toolkit_of(std::string_view variant);
/// Whether two variants agree as far as both go, as `cu12` and `cu128` do.
bool is_same_variant(std::string_view one, std::string_view other);

/// The device that the target's GPU needs, or `cpu`.
std::string_view device_for(const TargetFacts& facts);
/// The variant for the very version of CUDA or ROCm that the target has, or `cpu`.
std::string variant_for(const TargetFacts& facts);

/// The variant that the pins among a torch wheel's requirements name, or "".
std::string variant_required_by(const std::vector<pypi::Requirement>& requirements);

/// Reads `128` or `12.8` at the start of the text, as in `cu128` and `cuda11.8_py310`.
std::optional<Level> leading_toolkit_version(std::string_view text);

} // namespace lockstep
