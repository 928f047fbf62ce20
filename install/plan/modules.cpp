#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "install/plan/choices.hpp"
#include "install/plan/parts.hpp"
#include "install/plan/python_files.hpp"
#include "install/store/member_path.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>
#include <map>
#include <set>

namespace lockstep {
namespace {

/// One project's folder of such a name hides another's single file, and serves the users of both.
constexpr std::array<std::string_view, 5> shadowed_on_purpose{"attr", "brotli", "multipart", "py",
                                                              "pynvml"};

/// Two packages, with the pairs of their files that cannot both be imported.
struct ModuleDispute {
    const LockedPackage* first = nullptr;
    const LockedPackage* second = nullptr;
    std::vector<std::pair<const PlannedFile*, const PlannedFile*>> files{};
    Precedence::Verdict verdict{};
};

class ModuleJudge {
public:
    ModuleJudge(FilePlan& plan, const TreeRequest& request, const Precedence& precedence,
                std::vector<std::vector<PlannedFile>>& parts)
        : plan_(plan), request_(request), precedence_(precedence), parts_(parts) {}

    std::optional<Error> run() {
        for (ModuleDispute& dispute : disputes()) {
            std::erase_if(dispute.files, [this](const auto& pair) {
                return dropped_.contains(pair.first) || dropped_.contains(pair.second);
            });
            if (!dispute.files.empty()) {
                settle(dispute);
            }
        }
        if (!undecided_.empty()) {
            return Error(ErrorCode::conflict, "two packages install different copies of one module",
                         undecided_,
                         fmt::format("choose whose copy stays. For {}, {}",
                                     list_in_words(each_in_backticks(suggested_)),
                                     preference_hint(request_, suggested_)));
        }
        for (std::size_t i = 0; !dropped_.empty() && i < parts_.size(); ++i) {
            std::erase_if(parts_[i], [this](auto& file) { return dropped_.contains(&file); });
        }
        return std::nullopt;
    }

private:
    /// The path relative to site-packages; empty if it lies elsewhere.
    std::string_view inside(const PlannedFile& file) const {
        return rest_below(file.path, plan_.layout.site_packages).value_or("");
    }

    /// The top-level modules to which several packages add files.
    std::set<std::string_view> shared_modules() const {
        std::map<std::string_view, std::size_t> owners;
        std::set<std::string_view> shared;
        for (const std::vector<PlannedFile>& part : parts_) {
            std::string_view last;
            for (const PlannedFile& file : part) {
                const std::string_view top = top_module(inside(file));
                if (top != last && !top.empty() &&
                    owners.try_emplace(top, file.package).first->second != file.package) {
                    shared.insert(top);
                }
                last = top;
            }
        }
        return shared;
    }

    /// The code of the shared modules by path, except that the forms of a top-level module, such as
    /// `eye.py` and `eye/__init__.py`, all go under its name.
    std::map<std::string_view, std::vector<const PlannedFile*>> rival_files() const {
        const std::set<std::string_view> shared = shared_modules();
        std::map<std::string_view, std::vector<const PlannedFile*>> rivals;
        for (const std::vector<PlannedFile>& part : parts_) {
            for (const PlannedFile& file : part) {
                const std::string_view path = inside(file);
                const std::string_view top = top_module(path);
                if (shared.contains(top) && is_code(path) && !is_stray(path)) {
                    const bool is_form =
                        (folder_of(path).empty() || path.substr(top.size()) == "/__init__.py") &&
                        !contains(shadowed_on_purpose, top);
                    rivals[is_form ? top : path].push_back(&file);
                }
            }
        }
        return rivals;
    }

    PackageMarker marker_of(const PlannedFile& file) {
        if (file.source == nullptr || name_of(file.path) != "__init__.py") {
            return PackageMarker::none;
        }
        const auto [entry, is_new] = markers_.try_emplace(file.source->sha256);
        return is_new ? entry->second = package_marker(plan_, file) : entry->second;
    }

    bool clash(const PlannedFile& a, const PlannedFile& b) {
        if (a.path != b.path) {
            return find_path(parts_[a.package], b.path) == nullptr &&
                   find_path(parts_[b.package], a.path) == nullptr;
        }
        return !same_bytes(a, b) && marker_of(a) == PackageMarker::none &&
               marker_of(b) == PackageMarker::none;
    }

    /// Those with the strongest reasons first, since each that is settled may end others.
    std::vector<ModuleDispute> disputes() {
        std::map<std::pair<std::size_t, std::size_t>, ModuleDispute> found;
        for (const auto& [name, files] : rival_files()) {
            for (auto a = files.begin(); a != files.end(); ++a) {
                for (auto b = a + 1; b != files.end(); ++b) {
                    if (clash(**a, **b)) {
                        found[{(*a)->package, (*b)->package}].files.emplace_back(*a, *b);
                    }
                }
            }
        }
        std::vector<ModuleDispute> all;
        for (auto& [packages, dispute] : found) {
            dispute.first = plan_.packages[packages.first].locked;
            dispute.second = plan_.packages[packages.second].locked;
            if (precedence_.chooses_library(*dispute.first, *dispute.second)) {
                dispute.verdict = precedence_.between(*dispute.first, *dispute.second);
            } else if (dispute.first->is_conda() != dispute.second->is_conda()) {
                // check_projects and settle_claims say more about these.
                std::erase_if(dispute.files,
                              [](auto& pair) { return pair.first->path == pair.second->path; });
            }
            all.push_back(std::move(dispute));
        }
        std::ranges::stable_sort(all, {}, [](const auto& each) { return each.verdict.reason; });
        return all;
    }

    bool has_code_directly_in(std::size_t package, std::string_view folder) const {
        return std::ranges::any_of(parts_[package], [folder](const PlannedFile& file) {
            return folder_of(file.path) == folder && is_code(file.path) &&
                   name_of(file.path) != "__init__.py";
        });
    }

    /// The outermost folder around the loser's file that is a package and no mere namespace; else
    /// that file.
    std::string_view module_around(const PlannedFile& lost, const PlannedFile& won) {
        const std::string_view path = lost.path;
        std::size_t end = path.find('/', plan_.layout.site_packages.size() + 1);
        for (; end != std::string_view::npos && path == won.path; end = path.find('/', end + 1)) {
            const std::string folder(path.substr(0, end));
            const PlannedFile* start = find_path(parts_[won.package], folder + "/__init__.py");
            if (start != nullptr && (marker_of(*start) == PackageMarker::none ||
                                     (marker_of(*start) == PackageMarker::blank &&
                                      (has_code_directly_in(won.package, folder) ||
                                       has_code_directly_in(lost.package, folder))))) {
                break;
            }
        }
        return path.substr(0, end);
    }

    /// Takes the loser's files out of the modules in dispute, and gives the names of those. Where
    /// one package needs the other they are meant to be mixed, so only the files that clash go.
    std::vector<std::string> drop_loser(const ModuleDispute& dispute, const LockedPackage* winner) {
        const bool are_mixed = precedence_.needs(dispute.first, *dispute.second) ||
                               precedence_.needs(dispute.second, *dispute.first);
        std::vector<std::string> names;
        for (auto [won, lost] : dispute.files) {
            if (winner != dispute.first) {
                std::swap(won, lost);
            }
            if (dropped_.contains(lost)) {
                continue;
            }
            const std::string_view place =
                are_mixed && lost->path == won->path ? lost->path : module_around(*lost, *won);
            for (const PlannedFile& file : parts_[lost->package]) {
                if (is_at_or_below(file.path, place) || source_of_bytecode(file.path) == place) {
                    dropped_.insert(&file);
                }
            }
            names.emplace_back(place.substr(plan_.layout.site_packages.size() + 1));
        }
        return names;
    }

    void settle(const ModuleDispute& dispute) {
        const auto [reason, decided] = dispute.verdict;
        const LockedPackage* winner = decided != nullptr ? decided
                                      : contains(suggested_, dispute.second->name.str())
                                          ? dispute.second
                                          : dispute.first;
        const LockedPackage* loser = winner == dispute.first ? dispute.second : dispute.first;
        const std::string both = fmt::format(
            "`{}` and `{}` both install {}", dispute.first->name, dispute.second->name,
            list_first_in_words(each_in_backticks(drop_loser(dispute, winner)), 1, "other module"));
        if (reason == Precedence::Reason::none) {
            add_once(suggested_, winner->name.str());
            undecided_.push_back(both);
        } else if (reason != Precedence::Reason::chosen) {
            plan_.warnings.push_back(
                {.message = fmt::format("{}; `{}` wins, because {}", both, winner->name,
                                        reason_in_words(reason)),
                 .hint = fmt::format("for the copy of `{}`, {}", loser->name,
                                     preference_hint(request_, {loser->name.str()})),
                 .severity = reason == Precedence::Reason::requested ? Diagnostic::Severity::warning
                                                                     : Diagnostic::Severity::note});
        }
    }

    FilePlan& plan_;
    const TreeRequest& request_;
    const Precedence& precedence_;
    std::vector<std::vector<PlannedFile>>& parts_;
    std::map<Sha256, PackageMarker> markers_;
    std::set<const PlannedFile*> dropped_;
    std::vector<std::string> undecided_; ///< in words
    std::vector<std::string> suggested_; ///< packages that would settle all of those
};

} // namespace

std::optional<Error> settle_modules(FilePlan& plan, const TreeRequest& request,
                                    const Precedence& precedence,
                                    std::vector<std::vector<PlannedFile>>& parts) {
    return ModuleJudge(plan, request, precedence, parts).run();
}

std::string preference_hint(const TreeRequest& request, const std::vector<std::string>& names) {
    return choice_hint(request, "prefer-files-from", &InstallChoices::prefer_files_from, names);
}

} // namespace lockstep
