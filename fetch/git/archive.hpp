#pragma once

#include "base/archive/tar_writer.hpp"
#include "fetch/git/repository.hpp"

namespace lockstep::fetch {

/// Hands over the tar archive of a commit: its files and those of its submodules, exactly as they
/// were committed, in git's order under `source/`. Locks hold its hash, so the bytes must never
/// change.
void archive_commit(const GitAccess& access, const Url& repository, const std::string& commit,
                    const ByteSink& sink);

} // namespace lockstep::fetch
