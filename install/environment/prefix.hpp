#pragma once

#include "base/error.hpp"
#include "base/file_lock.hpp"
#include "install/tree.hpp"

namespace lockstep {

/// A running program's claim on a generation.
struct Lease {
    std::string generation;
    std::string holder; ///< a process mark
    bool local = false; ///< seen to be alive; otherwise it is another host's, and presumed so
};

/// Where an environment lives. For the prefix `DIR/NAME`:
///
///     NAME               a symlink to the current generation
///     NAME-<generation>  a tree that is never changed once it is complete
///     .NAME.lockstep/    the lock, the leases, and a note of each folder that lockstep made
///
/// The methods that change anything, except those for leases, need the lock to be held.
class Prefix {
public:
    /// Resolves symlinks in all but the last part of `path`.
    explicit Prefix(const fs::path& path);
    /// The prefix that `path` is, or whose current generation it is.
    static Prefix containing(const fs::path& path);

    /// The name of a generation: the start of its digest, then `.SPARE` unless `spare` is 0.
    static std::string generation_name(const Sha256& digest, unsigned spare = 0);
    /// Whether two generations are made from the same digest.
    static bool are_twins(std::string_view one, std::string_view other);

    const fs::path& path() const { return path_; }
    fs::path folder(const std::string& generation) const;

    /// Nothing before the first install. Throws Error if the path is taken by something that
    /// lockstep did not make.
    std::optional<std::string> current() const;
    /// The generation that was current before; empty if there is none.
    std::string previous() const;
    /// Whether the generation's folder exists and lockstep made it.
    bool owns(const std::string& generation) const;
    /// Every generation that lockstep made or began, sorted.
    std::vector<std::string> generations() const;
    /// The link mode that was asked for when a generation was made.
    LinkMode link_mode(const std::string& generation) const;

    FileLock lock(Reporter& reporter) const;
    std::optional<FileLock> try_lock() const;

    /// Makes a generation's empty folder.
    void create(const std::string& generation, LinkMode link_mode) const;
    /// Makes a generation the current one, by one `rename`.
    void switch_to(const std::string& generation) const;
    void remove(const std::string& generation) const;

    /// Keeps the current generation for as long as `holder` lives. False if a switch came first,
    /// so that it may be too late. Where nothing can be written, it only checks for that.
    bool lease(const std::string& generation, const std::string& holder) const;
    /// The leases that may be live. Deletes those of processes that have ended.
    std::vector<Lease> leases() const;
    bool is_leased(const std::string& generation) const;
    void forget(const Lease& lease) const;

private:
    std::optional<std::string> generation_of(std::string_view file_name) const;
    void replace_link(const fs::path& link, const std::string& target) const;
    Error foreign_path_error() const;

    fs::path path_;
    fs::path state_;
};

/// `auto`, `reflink`, `hardlink` or `copy`.
std::string_view link_mode_name(LinkMode mode);
/// Any other name reads as `automatic`.
LinkMode link_mode_named(std::string_view name);

} // namespace lockstep
