#pragma once

#include "install/plan/layout.hpp"

#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <vector>

namespace lockstep {

/// One file or symlink of a tree, or a folder that is empty on purpose.
struct PlannedFile {
    enum class Kind : std::uint8_t {
        stored,    ///< the bytes of `source`
        rewritten, ///< those of `source` with the prefix put in
        generated, ///< `text`
        symlink,   ///< to `text`
        folder,
    };
    static constexpr std::size_t no_package = std::numeric_limits<std::size_t>::max();

    std::string path; ///< relative to the tree
    Kind kind = Kind::generated;
    bool executable = false;
    bool shareable = false; ///< may be a hard link to its source
    std::int64_t modified = fixed_time;
    std::size_t package = no_package;   ///< the owner's index in the plan
    const StoredFile* source = nullptr; ///< belongs to the owner's contents
    std::string text;

    /// Exact, except for a rewritten text file.
    std::uint64_t size() const { return source != nullptr ? source->size : text.size(); }
};

/// A script that a conda package wants run when it is installed.
struct LinkScript {
    const LockedPackage* package = nullptr;
    std::string path; ///< relative to the tree
};

/// All that a tree holds, and where each byte comes from. No path passes through a symlink.
struct FilePlan {
    TreeLayout layout;
    std::vector<StoredPackage> packages; ///< each after those that it depends on
    std::vector<PlannedFile> files;      ///< sorted by path, each path once
    std::vector<std::string> folders;    ///< sorted; every folder but the top
    std::vector<LinkScript> scripts;     ///< those that are to run, in their order
    std::vector<Diagnostic> warnings;

    /// Null for a file of the environment itself.
    const LockedPackage* owner(const PlannedFile& file) const {
        return file.package == PlannedFile::no_package ? nullptr : packages[file.package].locked;
    }
    bool is_condas(const PlannedFile& file) const {
        return owner(file) != nullptr && owner(file)->is_conda();
    }

    /// Null if there is no such file.
    const PlannedFile* find(std::string_view path) const { return find_path(files, path); }
};

/// Writes nothing, and reads of the store only wheels' `#!python` scripts and an `__init__.py` that
/// several packages have. Throws Error for packages that cannot share a tree, do not fit the prefix
/// or need a choice of the user's.
FilePlan plan_files(const TreeRequest& request, std::vector<StoredPackage> packages);

/// Hands the bytes of a stored, rewritten or generated file to `sink`, in bounded memory.
void read_planned_file(const FilePlan& plan, const PlannedFile& file, const ByteSink& sink);
std::string planned_text(const FilePlan& plan, const PlannedFile& file);
/// Hashes and counts those bytes, on their way to `copy` if that is given.
FileIdentity identify_planned_file(const FilePlan& plan, const PlannedFile& file,
                                   const ByteSink& copy = {});

/// The folders that hold these files or are among them, with their parents, sorted.
std::vector<std::string> folders_of(const std::vector<PlannedFile>& files);

} // namespace lockstep
