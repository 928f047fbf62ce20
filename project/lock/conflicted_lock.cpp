#include "project/lock/conflicted_lock.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/os/process.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>

namespace lockstep {
namespace {

/// How far back a merge that garbled the lock is looked for, in commits that changed the lock.
constexpr int most_commits_searched = 20;

/// Git's names for the base, ours and theirs. An empty one stands for a side without a lock.
using SideObjects = std::array<std::string, 3>;

/// Whether git has stopped in a merge, rebase, cherry-pick or the like. It is told from git's
/// files, so that locking at other times starts no program.
bool is_git_merging(const fs::path& start) {
    for (fs::path folder = start;; folder = folder.parent_path()) {
        if (fs::path own = folder / ".git"; path_exists(own)) {
            if (leads_to_file(own)) { // in a linked worktree or a submodule
                const std::string link = read_file(own);
                own = folder / trim(std::string_view(link).substr(link.find(':') + 1));
            }
            return path_exists(own / "MERGE_MSG") || path_exists(own / "AUTO_MERGE");
        }
        if (!folder.has_relative_path()) {
            return false;
        }
    }
}

/// What git knows of one lock. Without git or a repository it knows nothing.
class LockHistory {
public:
    LockHistory(const fs::path& lock, const Variables& variables)
        : folder_(lock.parent_path()), name_("./" + lock.filename().string()),
          variables_(variables) {}

    /// The sides of a conflict that is not yet marked as resolved.
    std::optional<MergeSides> unmerged_sides() const { return read_sides(stages("--unmerged")); }

    /// Whether git leaves our side in the file when it conflicts, and writes no markers.
    bool merges_as_binary(std::string_view bytes) const {
        const std::string answer = git({"check-attr", "merge", "--", name_}).value_or("");
        const std::string_view driver =
            trim(std::string_view(answer).substr(answer.rfind(' ') + 1));
        return bytes.find('\0') != std::string_view::npos ||
               !contains(std::array{"", "unspecified", "set", "text"}, driver);
    }

    bool is_committed_damaged() const {
        const auto bytes = git({"cat-file", "blob", in_commit("HEAD")});
        return bytes && !whole_lock(*bytes);
    }

    /// The sides of a merge that the index no longer shows as a conflict. They count only if each
    /// of the file's `digests` is one of theirs.
    std::optional<MergeSides> earlier_sides(const std::vector<std::string>& digests) const {
        std::vector<SideObjects> merges{stages("--resolve-undo"), merge_of("HEAD", "MERGE_HEAD")};
        const std::string log =
            git({"rev-list", "--parents", fmt::format("--max-count={}", most_commits_searched),
                 "HEAD", "--", name_})
                .value_or("");
        for (const std::string_view line : split(log, '\n')) {
            const auto commits = split_words(line);
            if (commits.empty()) {
                break;
            }
            if (const std::string commit(commits[0]); read_side(in_commit(commit))) {
                merges.push_back(merge_of(commit, "ORIG_HEAD")); // A rebase may have followed.
                break;
            }
            if (commits.size() == 3) {
                merges.push_back(merge_of(std::string(commits[1]), std::string(commits[2])));
            }
        }
        for (const SideObjects& merge : merges) {
            if (auto sides = read_sides(merge); sides && accounts_for(*sides, digests)) {
                return sides;
            }
        }
        return std::nullopt;
    }

private:
    /// What git prints, or nothing if it fails.
    std::optional<std::string> git(const std::vector<std::string>& arguments) const {
        if (!find_program("git", variables_)) {
            return std::nullopt;
        }
        // A repository's settings may name a program to be run whenever its index is read.
        std::vector<std::string> command{"git", "-c", "core.fsmonitor="};
        append_all(command, arguments);
        ProcessResult result = run_process(
            {.arguments = std::move(command), .variables = variables_, .directory = folder_});
        return result.status == 0 ? std::optional(std::move(result.out)) : std::nullopt;
    }

    std::string in_commit(const std::string& commit) const { return commit + ":" + name_; }

    SideObjects stages(const std::string& kind) const {
        SideObjects objects;
        const std::string listing = git({"ls-files", kind, "--", name_}).value_or("");
        for (const std::string_view line : split(listing, '\n')) {
            const auto words = split_words(line); // mode, object, stage and path
            const auto stage = words.size() > 3 ? parse_unsigned(words[2]).value_or(0) : 0;
            if (stage >= 1 && stage <= objects.size()) {
                objects.at(stage - 1) = words[1];
            }
        }
        return objects;
    }

    SideObjects merge_of(const std::string& ours, const std::string& theirs) const {
        const std::string ancestor(trim(git({"merge-base", ours, theirs}).value_or("")));
        const bool had_lock = !ancestor.empty() && git({"cat-file", "-e", in_commit(ancestor)});
        return {had_lock ? in_commit(ancestor) : "", in_commit(ours), in_commit(theirs)};
    }

    /// Nothing for a damaged lock. Throws Error for one of a newer lockstep.
    std::optional<Lock> whole_lock(std::string_view bytes) const try {
        return parse_lock(bytes, name_.substr(2) + " of one side");
    } catch (const Error& error) {
        if (error.code() != ErrorCode::invalid_input) {
            throw;
        }
        return std::nullopt;
    }

    std::optional<Lock> read_side(const std::string& object) const {
        const auto bytes = object.empty() ? std::nullopt : git({"cat-file", "blob", object});
        return bytes ? whole_lock(*bytes) : std::nullopt;
    }

    /// Where two branches have merged each other, git's base is itself a merge with markers.
    std::optional<Lock> read_base(const std::string& object) const {
        if (object.empty()) {
            return Lock();
        }
        const std::string bytes = git({"cat-file", "blob", object}).value_or("");
        auto marked = sides_between_markers(decode_unchecked(bytes));
        return marked ? std::move(marked->ours) : whole_lock(bytes);
    }

    std::optional<MergeSides> read_sides(const SideObjects& objects) const {
        auto ours = read_side(objects[1]);
        auto theirs = ours ? read_side(objects[2]) : std::nullopt;
        if (!ours || !theirs) {
            return std::nullopt;
        }
        return MergeSides{read_base(objects[0]), std::move(*ours), std::move(*theirs)};
    }

    static bool accounts_for(const MergeSides& sides, const std::vector<std::string>& digests) {
        std::vector<std::string> known = digests_in(render_lock(sides.ours));
        append_all(known, digests_in(render_lock(sides.theirs)));
        if (sides.base) {
            append_all(known, digests_in(render_lock(*sides.base)));
        }
        return !digests.empty() && std::ranges::all_of(digests, [&](const auto& each) {
            return contains(known, each);
        });
    }

    fs::path folder_;
    std::string name_;
    const Variables& variables_;
};

/// A lock that can be read is still in conflict if git merges it as a binary file. Otherwise it is
/// the work of an earlier `lock`, or the side that the user has chosen.
std::optional<MergeSides> sides_of_whole_lock(const Lock& lock, const fs::path& path,
                                              const LockHistory& history) {
    auto sides = is_git_merging(path.parent_path()) ? history.unmerged_sides() : std::nullopt;
    return sides && render_lock(sides->ours) == render_lock(lock) &&
                   history.merges_as_binary(read_file(path))
               ? std::move(sides)
               : std::nullopt;
}

std::optional<MergeSides> sides_of_damaged_lock(const fs::path& path, const LockHistory& history) {
    if (auto sides = history.unmerged_sides()) {
        return sides;
    }
    // An edit by hand is no merge, although git may remember one.
    const std::string text = decode_unchecked(read_file(path));
    if (has_conflict_markers(text) || is_git_merging(path.parent_path()) ||
        history.is_committed_damaged()) {
        if (auto sides = history.earlier_sides(digests_in(text))) {
            return sides;
        }
    }
    return sides_between_markers(text);
}

} // namespace

FoundLock find_lock(const Project& project, const Variables& variables) {
    if (!leads_to_file(project.lock_path())) {
        return {project.read_lock_if_present()};
    }
    const fs::path path = fs::canonical(project.lock_path());
    const LockHistory history(path, variables);
    FoundLock found;
    try {
        found.lock = project.read_lock();
    } catch (const Error& error) {
        if (error.code() != ErrorCode::invalid_input) {
            throw;
        }
        found.sides = sides_of_damaged_lock(path, history);
        if (!found.sides && shows_conflict(project)) {
            throw error.with_hint(
                "neither git nor the markers tell what the two sides held; put one side's lock in "
                "its place and run `lockstep lock`, or choose every version anew with `lockstep "
                "lock --upgrade`");
        }
        if (!found.sides) {
            throw error.with_hint(replace_all(error.hint(), merged_lock_hint, ""));
        }
    }
    if (found.lock) {
        found.sides = sides_of_whole_lock(*found.lock, path, history);
    }
    if (found.sides) {
        found.lock.reset();
        for (Lock* side : {&found.sides->ours, &found.sides->theirs}) {
            for (LockedTarget& section : side->targets) {
                section.spec.manifest = project.manifest_file();
            }
        }
    }
    return found;
}

bool awaits_merge(const Project& project, const Lock& lock, const Variables& variables) {
    const fs::path path = fs::canonical(project.lock_path());
    return sides_of_whole_lock(lock, path, LockHistory(path, variables)).has_value();
}

bool shows_conflict(const Project& project) {
    return has_conflict_markers(
        decode_unchecked(read_file_if_present(project.lock_path()).value_or("")));
}

} // namespace lockstep
