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

    /// A zip's central directory. Throws Error if it promises more than the limits allow.
    std::vector<ZipEntry> admitted_zip_directory() const {
        std::vector<ZipEntry> listed = read_zip_directory(archive);
        UnpackLimits limits(archive.size());
        for (const ZipEntry& entry : listed) {
            limits.admit(entry.size);
        }
        return listed;
    }

    /// Those of a zip's `listed` entries that were not unpacked while it arrived.
    std::vector<ZipEntry> entries_left(const std::vector<ZipEntry>& listed) const {
        return streaming_zip != nullptr ? streaming_zip->entries_left(listed) : listed;
    }
};

// Each fills the staging folder, and gives the package's contents apart from its files.
/// `project` and `version` are those of the wheel's file name, which its metadata must repeat.
PackageContents unpack_wheel(const UnpackJob& job, const std::string& project,
                             const std::string& version);
/// Unless `only_member` is empty, no other file is taken.
PackageContents unpack_conda(const UnpackJob& job, std::string_view file_name,
                             std::string_view only_member = {});
/// Reads a zip or a tar archive. Unlike a package's, a source's symlinks that stay inside it are
/// made in the store, so that it can be read there.
PackageContents unpack_source(const UnpackJob& job);
/// Makes those symlinks, once all members are staged. Throws Error if a member lies behind one.
void make_source_links(Staging& staging);

} // namespace lockstep
