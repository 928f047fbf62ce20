#pragma once

#include "base/error.hpp"
#include "resolver/interface/resolution.hpp"

namespace lockstep::resolver::torch {

/// The index that was chosen for torch did not answer.
class SourceFailure : public Error {
public:
    SourceFailure(const Error& failure, std::string source)
        : Error(failure), source_(std::move(source)) {}
    const std::string& source() const { return source_; }

private:
    std::string source_;
};

/// What the remedies that trial solves find do to a conflict's own hint.
enum class Remedies { replace_hint, precede_hint, are_needless };

struct TorchSolve {
    Resolution resolution;
    bool is_doubtful = false; ///< the build may not use the target's hardware

    // What is known of a conflict.
    Remedies remedies = Remedies::replace_hint;
    std::vector<std::string> strays{}; ///< the companions that have no build for this torch
    std::string strays_variant{};      ///< the variant of torch that one of them was built for
};

/// Null for a conflict, and for a solution without torch.
inline const LockedPackage* torch_in(const Resolution& resolution) {
    const auto* solution = std::get_if<Solution>(&resolution);
    return solution != nullptr ? installer_of(solution->target.packages, "torch") : nullptr;
}

} // namespace lockstep::resolver::torch
