#pragma once

#include "interop/import/import.hpp"

namespace lockstep::interop {

/// The CUDA for a file that asks for a GPU and leaves the version open.
inline constexpr Level usual_cuda{12, 8};

struct CudaNeed {
    Level level;
    Place place;              ///< of what asks for it
    bool is_essential = true; ///< false for wheels, which are the same builds on any target
};

/// What the import of `file` needs on a target that has no `cuda` and could have it. Without that
/// fact, a solve of conda packages would fail or take CPU builds.
std::optional<CudaNeed> cuda_need(const Import& import, const TargetSpec& target,
                                  const std::string& file);

/// Adds a remark for each essential need. It is a loss unless another of the targets has CUDA.
void remark_on_lacking_cuda(Import& import, const std::vector<TargetSpec>& targets,
                            const std::string& file);

/// The `cuda` for a version such as `12.1.105`, or nothing if no CUDA has that number.
std::optional<Level> cuda_of_version(std::string_view version);

} // namespace lockstep::interop
