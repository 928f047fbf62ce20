#pragma once

#include "base/workers.hpp"
#include "install/store/arrival.hpp"
#include "install/store/staging.hpp"
#include "lockfiles/lock.hpp"

namespace lockstep {

struct UnpackJob {
    const LockedPackage& package;
    const ByteSource& archive;
    Staging& staging;
    WorkerPool& pool;
    /// The archive, if it is still arriving. If a zip's central directory then tells another story,
    /// unpacking throws, and must be done again without this.
    Arrival* arrival = nullptr;
};

// Each fills the staging folder, and gives the package's contents apart from its files.
PackageContents unpack_wheel(const UnpackJob& job);
PackageContents unpack_conda(const UnpackJob& job);

} // namespace lockstep
