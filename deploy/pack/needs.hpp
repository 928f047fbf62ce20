#pragma once

#include "deploy/pack/pack.hpp"

namespace lockstep::deploy {

/// A file or a local folder, with a target that needs it.
struct Need {
    const LockedPackage* package = nullptr;
    const PackedTarget* owner = nullptr;

    /// Only for one of `Needs::files`.
    const LockedFile& file() const { return *package->file(); }
};

struct Needs {
    std::vector<Need> files;   ///< each hash once, sorted by it
    std::vector<Need> folders; ///< each `url` once, sorted by it
};

Needs needs_of(const std::vector<PackedTarget>& targets);

/// A local folder's `url` without its fragment.
std::string folder_key(const std::string& url);
std::string folder_key(const LockedPackage& folder);

/// Throws one Error that lists all of `files` that are to be fetched offline and lie on no disk of
/// this machine.
void require_reachable(const std::vector<Need>& files, const std::string& hint);

} // namespace lockstep::deploy
