#pragma once

#include "base/error.hpp"
#include "resolver/resolve.hpp"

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

struct TorchSolve {
    Resolution resolution;
    bool is_doubtful = false; ///< the build may not use the target's hardware
};

/// `resolve_target` without the advice that takes trial solves. Throws SourceFailure.
TorchSolve choose_torch_source(const ResolveRequest& request, Sources& sources, Reporter& reporter);

} // namespace lockstep::resolver::torch
