#pragma once

#include "base/os/workers.hpp"
#include "install/store/staging.hpp"
#include "install/store/streaming_zip.hpp"
#include "lockfiles/lock/lock.hpp"

namespace lockstep {

struct UnpackJob {
    const LockedPackage& package;
    const ByteSource& archive;
    Staging& staging;
    WorkerPool& pool;
    /// The archive, if it is still arriving. If a zip's central directory then tells another story,
    /// unpacking throws, and must be done again without this.
    StreamingZip* streaming_zip = nullptr;
};

// Each fills the staging folder, and gives the package's contents apart from its files.
PackageContents unpack_wheel(const UnpackJob& job);
PackageContents unpack_conda(const UnpackJob& job);

} // namespace lockstep
