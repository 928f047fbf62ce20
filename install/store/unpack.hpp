#pragma once

#include "base/workers.hpp"
#include "base/zip.hpp"
#include "install/store/staging.hpp"
#include "lockfiles/lock.hpp"

namespace lockstep {

class Spool;

struct UnpackJob {
    const LockedPackage& package;
    const ByteSource& archive;
    Staging& staging;
    WorkerPool& pool;
    /// The archive, if it is still arriving. A zip is then followed by its local headers, and what
    /// has been unpacked is discarded. If its central directory tells another story, unpacking
    /// throws, and must be done again without this.
    Spool* arriving = nullptr;
};

// Each fills the staging folder, and gives the package's contents apart from its files.
PackageContents unpack_wheel(const UnpackJob& job);
PackageContents unpack_conda(const UnpackJob& job);

/// Those of a zip's `listed` entries that are not among the ones `done` by their local headers.
/// Throws Error if one of those is not listed just so.
std::vector<ZipEntry> entries_left(const std::vector<ZipEntry>& listed,
                                   const std::vector<ZipEntry>& done);

} // namespace lockstep
