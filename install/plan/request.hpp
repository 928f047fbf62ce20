#pragma once

#include "install/store/supply.hpp"

namespace lockstep {

/// What decides a tree's bytes, besides the lock's section and the tree's path.
struct TreeOptions {
    bool compile = false;
    std::optional<SystemPython> system_python;
    bool slim = false; ///< leave out headers, static libraries, tests and terminfo
    std::optional<Sha256> local_sources{};                ///< see local_sources_digest
    std::map<std::string, std::string> build_variables{}; ///< see build_variable_marks
    InstallChoices choices{}; ///< the command line's, which go before the section's
    bool single_file = false; ///< see project/environment/single_file.hpp
};

struct TreeRequest {
    const LockedTarget& target;
    /// The absolute path that files embed. An image is built in one place and used in another.
    fs::path prefix;
    TreeOptions options;
    /// The symlink that leads to the tree and later to its successors; empty if there is none.
    fs::path link{};
    bool is_image = false; ///< it never lies at its prefix, so no link script can run
};

} // namespace lockstep
