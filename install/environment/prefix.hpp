#pragma once

#include "base/error.hpp"
#include "base/os/file_lock.hpp"
#include "install/tree/tree.hpp"

namespace lockstep {

/// The folder that a project has among those of other projects: its name, and a digest of its path.
std::string environments_name(const fs::path& project_dir);

/// Where an environment lives. For the prefix `DIR/NAME`:
///
///     NAME               a symlink to the current generation
///     NAME-<generation>  a complete tree or, once that is removed, a symlink to `forward`
///     kept/              the user's files from generations that were removed
///     .NAME.lockstep/
///       lock             syncs take it in turn
///       previous         the name of the generation that was current before
///       groups           the group options of the last sync, if it had any
///       aside/           for other group options, the generation that is current and the options
///       made/            a note of each generation, which its programs hold a shared lock on
///       uses/            the marks of the hosts and jobs that use generations; see uses.hpp
///       forward/bin/     scripts that start the current generation's programs
///       work/            trees that are being made or deleted, and hold nothing of the user's
///       leaving/         generations that were taken out and may still hold the user's files
///
/// `run` with other group options must not change what shells and editors have at `NAME`. It gets
/// a Prefix that stands aside: it has the same generations, and another of them as its current one.
///
/// The start-up hook knows this layout too. Methods that change anything need the lock to be held.
class Prefix {
public:
    /// Resolves symlinks in all but the last part of `path`.
    explicit Prefix(const fs::path& path);
    /// The prefix that `path` is or leads to, or whose current generation it is.
    static Prefix containing(const fs::path& path);

    /// The one that stands aside for these group options.
    Prefix aside(std::string options) const;
    /// The one whose current generation is at `path()`.
    Prefix main() const;
    /// The main one if its last sync had these group options, else the one that stands aside.
    Prefix for_groups(std::string options) const;
    /// All that stand aside and have a generation.
    std::vector<Prefix> asides() const;
    const std::optional<std::string>& aside_options() const { return aside_options_; }
    /// The name of its file in `aside/`; empty for the main one.
    std::string aside_name() const;
    /// The group options for which it has its current generation.
    std::string group_options() const;
    /// Records the main one's. Its present generation stays at hand for the earlier options.
    void set_group_options(const std::string& options) const;
    /// Leaves one that stands aside without a current generation.
    void forget_aside() const;

    /// The name of a generation: the start of its digest, then `.SPARE` unless `spare` is 0.
    static std::string generation_name(const Sha256& digest, unsigned spare = 0);
    /// Whether two generations are made from the same digest.
    static bool are_twins(std::string_view one, std::string_view other);

    const fs::path& path() const { return path_; }
    const fs::path& state() const { return state_; }
    fs::path folder(const std::string& generation) const;
    fs::path note(const std::string& generation) const { return state_ / "made" / generation; }
    fs::path uses() const { return state_ / "uses"; }
    fs::path work() const { return state_ / "work"; }
    fs::path leaving() const { return state_ / "leaving"; }
    /// Nothing unless `file_name` is that of one of this prefix's generations.
    std::optional<std::string> generation_of(std::string_view file_name) const;

    /// Nothing before the first install, or if is_copy. Throws Error if the path is taken by
    /// something that lockstep did not make.
    std::optional<std::string> current() const;
    /// Its current generation if it stands aside and has one, else `path()`.
    fs::path current_tree() const;
    /// The current generations of the main one and of those that stand aside.
    std::vector<std::string> all_current() const;
    /// The prefix in another folder that `lead_to` has put in this one's place, if any.
    std::optional<fs::path> leads_to() const;
    /// Whether a generation from elsewhere lies in place of the symlink, as after `scp -r`.
    bool is_copy() const;
    /// The generation that was current before; empty if there is none.
    std::string previous() const;
    /// Whether the generation's folder exists and lockstep made it.
    bool owns(const std::string& generation) const;
    /// Whether something that lockstep did not make has the generation's name.
    bool is_taken(const std::string& generation) const;
    /// Every generation that lockstep made or began and has not removed, sorted.
    std::vector<std::string> generations() const;
    /// Whether `work` or `leaving` holds anything.
    bool has_leftovers() const;
    /// The link mode that was asked for when a generation was made.
    LinkMode link_mode(const std::string& generation) const;

    FileLock lock(Reporter& reporter) const;
    std::optional<FileLock> try_lock() const;

    /// Writes a generation's note, and gives an empty folder in `work` to build it in.
    fs::path begin(const std::string& generation, LinkMode link_mode) const;
    /// Moves that folder to the generation's own path. The note's time then tells when that was.
    void publish(const std::string& generation) const;
    /// Undoes `begin` as far as it can, and never throws. The next sync clears the rest.
    void abandon(const std::string& generation) const;
    /// Makes a generation the current one, by one `rename`. A copy in the way goes to `leaving`.
    void switch_to(const std::string& generation) const;
    /// Makes the path a symlink to a prefix of the same name in another folder. Its own generations
    /// are then all old ones.
    void lead_to(const Prefix& other) const;
    /// Moves a generation to `leaving`, and gives its place there unless it had no folder. From
    /// then on its path leads to the programs of the current one, for tools that have recorded it.
    std::optional<fs::path> take_out(const std::string& generation) const;
    /// Writes a file of the prefix or a generation in one step. A kill leaves no draft in a tree.
    void replace_file(const fs::path& file, std::string_view contents, unsigned mode) const;

private:
    fs::path aside_file() const { return state_ / "aside" / aside_name(); }
    void link_to(const std::string& target) const;
    bool forwards(const std::string& generation) const;
    void forward_programs_of(const fs::path& tree) const;
    fs::path replace_by_link(const fs::path& tree, const std::string& target) const;
    Error foreign_path_error() const;

    fs::path path_;
    fs::path state_;
    std::optional<std::string> aside_options_;
};

} // namespace lockstep
