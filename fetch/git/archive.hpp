#pragma once

#include "base/archive/tar_writer.hpp"
#include "fetch/git/repository.hpp"

namespace lockstep::fetch {

/// The name of a commit's archive, which tells whether it holds the files of Git LFS or their
/// pointers.
std::string commit_archive_name(const std::string& commit, bool with_lfs_files);
bool holds_lfs_files(std::string_view archive_name);

/// Hands over the tar archive of a commit: its files and those of its submodules, exactly as they
/// were committed, in git's order under `source/`. Locks hold its hash, so the bytes must never
/// change.
void archive_commit(const GitAccess& access, const Url& repository, const std::string& commit,
                    bool with_lfs_files, const ByteSink& sink);

} // namespace lockstep::fetch
