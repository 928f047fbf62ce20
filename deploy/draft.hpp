#pragma once

#include "base/io/files.hpp"

namespace lockstep::deploy {

/// A free name in a folder, for a file or a tree that is renamed when it is whole. Whatever is
/// still there is removed with this object or, after a kill, by the next draft in that folder.
class Draft {
public:
    explicit Draft(const fs::path& folder);
    Draft(const Draft&) = delete;
    Draft& operator=(const Draft&) = delete;
    ~Draft();

    const fs::path& path() const { return path_; }

private:
    fs::path path_;
};

/// Removes the drafts of this host's processes that have ended, as far as it can.
void remove_abandoned_drafts(const fs::path& folder);

} // namespace lockstep::deploy
