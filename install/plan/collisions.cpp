#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "install/plan/parts.hpp"
#include "install/store/member_path.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>
#include <map>
#include <set>

namespace lockstep {
namespace {

using Kind = PlannedFile::Kind;

bool same_bytes(const PlannedFile& a, const PlannedFile& b) {
    if (a.kind != b.kind) {
        return false;
    }
    if (a.source == nullptr) {
        return a.text == b.text;
    }
    return a.source->sha256 == b.source->sha256 && a.source->detail == b.source->detail;
}

/// Whether two copies of a path suggest two copies of one library. Unrelated projects too share
/// the name of a program, or ship licences, tests and examples at the top of site-packages.
bool is_library_code(std::string_view path, const std::string& site_packages) {
    if (!path.starts_with(site_packages + '/')) {
        return path.starts_with("lib/");
    }
    constexpr std::array<std::string_view, 14> strays{
        "__init__.py", "benchmarks", "conftest.py", "doc",      "docs", "example", "examples",
        "LICENSES",    "licenses",   "scripts",     "setup.py", "test", "testing", "tests"};
    path.remove_prefix(site_packages.size() + 1);
    const std::string_view top = path.substr(0, path.find('/'));
    return !contains(strays, top) && (top != path || top.ends_with(".py") || top.ends_with(".so"));
}

void refuse_conda_against_wheel(const FilePlan& plan, const PlannedFile& a, const PlannedFile& b) {
    const LockedPackage* conda = plan.owner(a);
    const LockedPackage* wheel = plan.owner(b);
    if (conda == nullptr || wheel == nullptr || plan.is_condas(a) == plan.is_condas(b) ||
        !is_library_code(a.path, plan.layout.site_packages)) {
        return;
    }
    if (wheel->is_conda()) {
        std::swap(conda, wheel);
    }
    throw Error(ErrorCode::conflict,
                fmt::format("the conda package `{}` collides with the wheel `{}`", conda->name,
                            wheel->name),
                {fmt::format("both install `{}`, with different contents", a.path)},
                "if they are different projects, drop one; if they are the same, " +
                    conda_names_hint(plan, conda->name, wheel->name));
}

/// Decides between claims to one path, and remembers what was lost.
class Referee {
public:
    explicit Referee(const FilePlan& plan) : plan_(plan) {}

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
        refuse_conda_against_wheel(plan_, loser, winner);
        if (loser.package != winner.package) {
            lost_[{owner_in_words(plan_, loser), owner_in_words(plan_, winner)}].push_back(
                loser.path);
        }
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
        for (const auto& [owners, paths] : lost_) {
            warnings.push_back(
                {fmt::format("{} and {} both install {} with different contents; {} wins",
                             owners.first, owners.second,
                             list_first_in_words(each_in_backticks(paths), 1, "other file"),
                             owners.second),
                 "if they are two builds of one library, keep only one"});
        }
        return warnings;
    }

private:
    const FilePlan& plan_;
    std::set<std::string> contested_sources_;
    std::map<std::pair<std::string, std::string>, std::vector<std::string>> lost_;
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

void settle_claims(FilePlan& plan, std::vector<PlannedFile> claims) {
    std::vector<PlannedFile*> order;
    order.reserve(claims.size());
    for (PlannedFile& claim : claims) {
        order.push_back(&claim);
    }
    std::stable_sort(order.begin(), order.end(),
                     [](const PlannedFile* a, const PlannedFile* b) { return a->path < b->path; });
    Referee referee(plan);
    plan.files.reserve(claims.size());
    for (std::size_t first = 0, last = 0; first < order.size(); first = ++last) {
        while (last + 1 < order.size() && order[last + 1]->path == order[first]->path) {
            ++last;
        }
        // Conda's copy beats a wheel's, as its packages do in the solve.
        if (first < last) {
            std::stable_partition(&order[first], &order[last] + 1,
                                  [&plan](const PlannedFile* file) {
                                      return plan.owner(*file) != nullptr && !plan.is_condas(*file);
                                  });
        }
        for (std::size_t i = first; i < last; ++i) {
            referee.decide(*order[i], *order[last]);
        }
        plan.files.push_back(std::move(*order[last]));
    }
    std::erase_if(plan.files, [&referee](const auto& file) { return referee.is_orphan(file); });
    plan.folders = folders_of(plan.files);
    check_paths(plan, referee);
    plan.warnings = referee.warnings();
}

} // namespace lockstep
