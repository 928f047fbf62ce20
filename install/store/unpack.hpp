#pragma once

#include "base/workers.hpp"
#include "base/zip.hpp"
#include "install/store/staging.hpp"
#include "lockfiles/lock.hpp"

namespace lockstep {

struct UnpackJob {
    const LockedPackage& package;
    const ByteSource& archive;
    Staging& staging;
    WorkerPool& pool;
    /// The archive is still arriving, so a zip is followed by its local headers. If its central
    /// directory then tells another story, unpacking throws, and must be done again without this.
    bool arriving = false;
};

// Each fills the staging folder, and gives the package's contents apart from its files.
PackageContents unpack_wheel(const UnpackJob& job);
PackageContents unpack_conda(const UnpackJob& job);

/// Those of a zip's `listed` entries that are not among the ones `done` by their local headers.
/// Throws Error if one of those is not listed just so.
std::vector<ZipEntry> entries_left(const std::vector<ZipEntry>& listed,
                                   const std::vector<ZipEntry>& done);

} // namespace lockstep
