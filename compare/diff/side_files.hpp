#pragma once

#include "compare/diff/snapshot.hpp"
#include "interop/import/locks/foreign_lock.hpp"

namespace lockstep::diff {

/// Reads lockstep's lock, a report of pip or pinned requirements, told apart by their contents.
/// A lock gives a snapshot for each target. Each has `file` as its label. Other tools' locks are
/// for PortableFile. Throws Error.
std::vector<Snapshot> parse_snapshots(std::string_view bytes, const std::string& file);

/// A file that names a set of packages only once a target is given: another tool's lock, or
/// pinned requirements with markers.
class PortableFile {
public:
    /// Nothing for a file of another kind. Throws Error.
    static std::optional<PortableFile> parse(std::string_view bytes, const std::string& file);

    /// Null for requirements.
    const interop::locks::ForeignLock* lock() const { return lock_ ? &*lock_ : nullptr; }

    /// Takes the extras, groups and environment from `scope`. Throws Error for a target that the
    /// file does not serve.
    Snapshot read(const TargetSpec& target, const interop::ImportScope& scope) const;

private:
    std::optional<interop::locks::ForeignLock> lock_;
    std::string text_;
    std::string file_;
};

} // namespace lockstep::diff
