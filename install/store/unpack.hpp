#pragma once

#include "base/os/workers.hpp"
#include "install/store/staging.hpp"
#include "install/store/streaming_zip.hpp"

namespace lockstep {

struct UnpackJob {

    const ByteSource& archive;
    Staging& staging;
    WorkerPool& pool;
    /// The archive, if it is still arriving. If a zip's central directory then tells another story,
    /// unpacking throws, and must be done again without this.
    StreamingZip* streaming_zip = nullptr;

    /// Those of a zip's `listed` entries that were not unpacked while it arrived.
    std::vector<ZipEntry> entries_left(const std::vector<ZipEntry>& listed) const {
        return streaming_zip != nullptr ? streaming_zip->entries_left(listed) : listed;
    }
};

// Each fills the staging folder, and gives the package's contents apart from its files.
/// `project` and `version` are those of the wheel's file name, which its metadata must repeat.
PackageContents unpack_wheel(const UnpackJob& job, const std::string& project,
                             const std::string& version);
PackageContents unpack_conda(const UnpackJob& job, std::string_view file_name);
/// Reads a zip or a tar archive. Unlike a package's, a source's symlinks that stay inside it are
/// made in the store, so that it can be read there.
PackageContents unpack_source(const UnpackJob& job);

} // namespace lockstep
