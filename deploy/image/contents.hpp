#pragma once

#include "base/archive/tar_writer.hpp"
#include "install/plan/file_plan.hpp"
#include "install/tree/inventory.hpp"

namespace lockstep::deploy {

struct ImageMember {
    const FilePlan* plan = nullptr;
    const PlannedFile* file = nullptr;
    const LockedPackage* owner = nullptr; ///< null for the environment's own files
    std::uint64_t size = 0;
    Sha256 sha256;
};

/// A generation that exists only as a plan: every file of it, with the size and hash it will have.
class ImageContents {
public:
    /// Fills the cache as a sync would. Throws Error for a tree that needs more than its plan.
    ImageContents(const TreeRequest& request, const PackageSupply& supply);

    const FilePlan& plan() const { return plan_; }
    const Sha256& digest() const { return digest_; }
    /// The files and symlinks that `verify` counts.
    std::uint64_t file_count() const { return file_count_; }

    /// Adds a file of lockstep's own, which `verify` passes over.
    void add_own_file(std::string name, std::string text, bool executable);

    /// Sorted by path.
    const std::vector<ImageMember>& members() const { return members_; }

    ImageContents(const ImageContents&) = delete;
    ImageContents& operator=(const ImageContents&) = delete;
    ~ImageContents() = default;

private:
    void add_members(const FilePlan& plan);

    FilePlan plan_;
    FilePlan bytecode_;
    std::vector<std::unique_ptr<PlannedFile>> own_files_;
    std::vector<ImageMember> members_;
    Sha256 digest_;
    std::uint64_t file_count_ = 0;
};

TarEntry image_folder(std::string name, std::uint32_t mode = 0755);

/// Archives sorted members, each after its folders, with `lead` before every name. Advances the
/// reporter by their sizes. Throws Error if a cached file does not have its hash.
void archive_members(const std::vector<ImageMember>& members, const std::string& lead,
                     TarWriter& tar, Reporter& reporter);

std::uint64_t total_size(const std::vector<ImageMember>& members);

} // namespace lockstep::deploy
