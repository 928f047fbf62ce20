#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "install/plan/choices.hpp"
#include "install/plan/parts.hpp"
#include "install/plan/python_files.hpp"
#include "install/store/member_path.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <map>
#include <set>

namespace lockstep {
namespace {

using Kind = PlannedFile::Kind;

/// Decides between claims to one path, and remembers what was lost.
class Referee {
public:
    Referee(const FilePlan& plan, const TreeRequest& request, const Precedence& precedence)
        : plan_(plan), request_(request), precedence_(precedence) {}

    /// Whether a claim gives way to one that comes later in the plan.
    bool yields(const PlannedFile& earlier, const PlannedFile& later) {
        if (plan_.owner(earlier) == nullptr || plan_.owner(later) == nullptr) {
            return true;
        }
        if (!same_bytes(earlier, later)) {
            const PackageMarker first = package_marker(plan_, earlier);
            if (const PackageMarker second = package_marker(plan_, later); first != second) {
                return first < second;
            }
            if (const LockedPackage* winner = winner_of(earlier, later)) {
                return winner == plan_.owner(later);
            }
        }
        // Conda's copy beats a wheel's, as its packages do in the solve.
        return plan_.is_condas(later) || !plan_.is_condas(earlier);
    }

    void decide(const PlannedFile& loser, const PlannedFile& winner) {
        if (loser.path.ends_with(".py")) {
            contested_sources_.insert(loser.path);
        }
        if (same_bytes(loser, winner) || !source_of_bytecode(loser.path).empty()) {
            return;
        }
        if ((loser.kind == Kind::folder) != (winner.kind == Kind::folder)) {
            throw file_and_folder(loser.kind == Kind::folder ? winner : loser,
                                  loser.kind == Kind::folder ? loser : winner);
        }
        if (loser.package == winner.package ||
            package_marker(plan_, loser) != PackageMarker::none) {
            return;
        }
        const bool are_packages = plan_.owner(loser) != nullptr && plan_.owner(winner) != nullptr;
        if (are_packages && verdict(loser, winner).reason == Precedence::Reason::chosen) {
            return;
        }
        if (are_packages && plan_.is_condas(loser) != plan_.is_condas(winner) &&
            is_library(loser.path) &&
            !precedence_.chooses_library(*plan_.owner(loser), *plan_.owner(winner))) {
            throw plan_.is_condas(winner) ? conda_against_wheel(winner, loser)
                                          : conda_against_wheel(loser, winner);
        }
        Loss& loss = lost_[{owner_in_words(plan_, loser), owner_in_words(plan_, winner)}];
        loss.paths.push_back(loser.path);
        loss.loser = are_packages ? plan_.owner(loser) : nullptr;
        loss.is_outdated = loss.is_outdated || is_outdated_library(loser, winner);
    }

    /// Bytecode that may have been made from a source that lost.
    bool is_orphan(const PlannedFile& file) const {
        return !contested_sources_.empty() &&
               contested_sources_.contains(source_of_bytecode(file.path));
    }

    Error file_and_folder(const PlannedFile& file, const PlannedFile& inside) const {
        return Error(
            ErrorCode::conflict, fmt::format("`{}` would be both a file and a folder", file.path),
            {fmt::format("{} installs the file, and {} installs `{}`", owner_in_words(plan_, file),
                         owner_in_words(plan_, inside), inside.path)},
            "these cannot share an environment: drop one, or require another version");
    }

    std::vector<Diagnostic> warnings() const {
        std::vector<Diagnostic> warnings;
        for (const auto& [owners, loss] : lost_) {
            if (std::ranges::all_of(loss.paths,
                                    [this](auto& path) { return is_stray_path(path); })) {
                continue;
            }
            warnings.push_back(
                {fmt::format("{} and {} both install {} with different contents; {} wins",
                             owners.first, owners.second,
                             list_first_in_words(each_in_backticks(loss.paths), 1, "other file"),
                             owners.second),
                 loss.loser == nullptr || loss.is_outdated
                     ? ""
                     : fmt::format("for the files of {}, {}", owners.first,
                                   preference_hint(request_, {loss.loser->name.str()}))});
        }
        return warnings;
    }

private:
    struct Loss {
        std::vector<std::string> paths;
        const LockedPackage* loser = nullptr; ///< null if no choice could make it win
        bool is_outdated = false;             ///< preferring it would break what links the library
    };

    const Precedence::Verdict& verdict(const PlannedFile& a, const PlannedFile& b) {
        const auto [entry, is_new] = verdicts_.try_emplace({a.package, b.package});
        if (is_new) {
            entry->second = precedence_.between(*plan_.owner(a), *plan_.owner(b));
        }
        return entry->second;
    }

    /// Null if nothing speaks for either. When conda-forge splits a library off a package, an old
    /// build of the whole may be locked beside it, and the others were linked against the newer.
    const LockedPackage* winner_of(const PlannedFile& a, const PlannedFile& b) {
        const Precedence::Verdict& usual = verdict(a, b);
        const LockedPackage* first = plan_.owner(a);
        const LockedPackage* second = plan_.owner(b);
        if (usual.reason == Precedence::Reason::chosen || !first->is_conda() ||
            !second->is_conda() || a.path.starts_with("bin/") ||
            rest_below(a.path, plan_.layout.site_packages)) {
            return usual.winner;
        }
        if (const bool is_on_top = precedence_.needs(first, *second);
            is_on_top != precedence_.needs(second, *first)) {
            return is_on_top ? first : second;
        }
        const auto& first_time = first->file()->upload_time;
        const auto& second_time = second->file()->upload_time;
        if (first_time == second_time) {
            return usual.winner;
        }
        return first_time > second_time ? first : second;
    }

    bool is_outdated_library(const PlannedFile& loser, const PlannedFile& winner) const {
        return plan_.is_condas(loser) && plan_.is_condas(winner) &&
               folder_of(loser.path) == "lib" &&
               plan_.owner(loser)->file()->upload_time < plan_.owner(winner)->file()->upload_time;
    }

    bool is_stray_path(std::string_view path) const {
        const auto inside = rest_below(path, plan_.layout.site_packages);
        return inside && is_stray(*inside);
    }

    /// Whether two copies of a path suggest two copies of one library. Unrelated projects too share
    /// the name of a program.
    bool is_library(std::string_view path) const {
        return path.starts_with("lib/") && !is_stray_path(path);
    }

    Error conda_against_wheel(const PlannedFile& condas, const PlannedFile& wheels) const {
        const std::string& conda = plan_.owner(condas)->name;
        const std::string& wheel = plan_.owner(wheels)->name;
        std::string hint = fmt::format("choose whose files stay. For `{}`, {}", wheel,
                                       preference_hint(request_, {wheel}));
        if (is_in_module_of(plan_, condas, wheel)) {
            hint = fmt::format(
                "if they are different projects, choose one, as with `{}` or `{}`\n"
                "if they are the same, {}",
                choice_line("prefer-files-from", {wheel}, choices_of(request_).prefer_files_from),
                choice_options("prefer-files-from", {wheel}),
                conda_names_hint(request_.target.spec.manifest, conda, {wheel}));
        }
        return Error(
            ErrorCode::conflict,
            fmt::format("the conda package `{}` collides with the wheel `{}`", conda, wheel),
            {fmt::format("both install `{}`, with different contents", condas.path)}, hint);
    }

    const FilePlan& plan_;
    const TreeRequest& request_;
    const Precedence& precedence_;
    std::set<std::string> contested_sources_;
    std::map<std::pair<std::size_t, std::size_t>, Precedence::Verdict> verdicts_;
    std::map<std::pair<std::string, std::string>, Loss> lost_;
};

void check_paths(const FilePlan& plan, const Referee& referee) {
    for (const std::string& folder : plan.folders) {
        const PlannedFile* file = plan.find(folder);
        if (file != nullptr && file->kind != Kind::folder) {
            const auto inside = std::ranges::find_if(plan.files, [&folder](const auto& other) {
                return other.path.starts_with(folder + '/');
            });
            throw referee.file_and_folder(*file, *inside);
        }
    }
    for (const PlannedFile& file : plan.files) {
        if (file.path.starts_with(".lockstep-")) {
            throw Error(
                ErrorCode::conflict,
                fmt::format("cannot install `{}` of {}", file.path, owner_in_words(plan, file)),
                {"names that start with `.lockstep-` are kept for the environment's own records"});
        }
    }
}

} // namespace

bool same_bytes(const PlannedFile& a, const PlannedFile& b) {
    if (a.kind != b.kind) {
        return false;
    }
    if (a.source == nullptr) {
        return a.text == b.text;
    }
    return a.source->sha256 == b.source->sha256 && a.source->detail == b.source->detail;
}

void settle_claims(FilePlan& plan, const TreeRequest& request, const Precedence& precedence,
                   std::vector<PlannedFile> claims) {
    std::vector<PlannedFile*> order;
    order.reserve(claims.size());
    for (PlannedFile& claim : claims) {
        order.push_back(&claim);
    }
    std::stable_sort(order.begin(), order.end(),
                     [](const PlannedFile* a, const PlannedFile* b) { return a->path < b->path; });
    Referee referee(plan, request, precedence);
    plan.files.reserve(claims.size());
    for (std::size_t first = 0, last = 0; first < order.size(); first = ++last) {
        while (last + 1 < order.size() && order[last + 1]->path == order[first]->path) {
            ++last;
        }
        std::size_t winner = first;
        for (std::size_t i = first + 1; i <= last; ++i) {
            winner = referee.yields(*order[winner], *order[i]) ? i : winner;
        }
        for (std::size_t i = first; i <= last; ++i) {
            if (i != winner) {
                referee.decide(*order[i], *order[winner]);
            }
        }
        plan.files.push_back(std::move(*order[winner]));
    }
    std::erase_if(plan.files, [&referee](const auto& file) { return referee.is_orphan(file); });
    plan.folders = folders_of(plan.files);
    check_paths(plan, referee);
    append_all(plan.warnings, referee.warnings());
}

} // namespace lockstep
