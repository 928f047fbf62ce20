#pragma once

#include "base/os/workers.hpp"
#include "install/environment/prefix.hpp"
#include "install/tree/directory_index.hpp"

#include <future>

namespace lockstep {

/// quick_check_generation, begun on other threads while this one reads the lock. The two take most
/// of a command that has nothing to do.
class EarlyQuickCheck {
public:
    explicit EarlyQuickCheck(LostBytecode bytecode) : bytecode_(bytecode) {}

    /// Begins on the prefix's current generation, if it has one and a daily look does not cover it.
    void begin(const Prefix& prefix, bool looks_daily);
    /// The result of `begin` if that was for this folder and is not yet taken; else checks now.
    DirectoryChanges changes_in(const fs::path& folder);

private:
    LostBytecode bytecode_;
    fs::path folder_;
    std::future<DirectoryChanges> changes_;
    WorkerPool worker_{1};
};

} // namespace lockstep
