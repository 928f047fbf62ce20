#pragma once

#include "cli/invocation.hpp"
#include "deploy/pack/pack.hpp"

namespace lockstep::cli {

/// The fresh sections that `--target` names, with their sources. The option may be repeated or
/// hold commas; without it, these are all that can be installed.
class PackedTargets {
public:
    explicit PackedTargets(Invocation& invocation);
    PackedTargets(const PackedTargets&) = delete;
    PackedTargets& operator=(const PackedTargets&) = delete;

    /// Never empty.
    const std::vector<deploy::PackedTarget>& list() const { return list_; }
    std::vector<std::string> names() const;
    /// "target `cpu`", "targets `cpu` and `gpu`".
    std::string in_words() const;

private:
    std::vector<LockedTarget> sections_;
    std::vector<deploy::PackedTarget> list_;
};

} // namespace lockstep::cli
