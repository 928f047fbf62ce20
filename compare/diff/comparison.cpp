#include "compare/diff/comparison.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "compare/diff/recorded_causes.hpp"
#include "packages/pypi/wheel_name.hpp"

#include <algorithm>
#include <array>
#include <functional>

namespace lockstep::diff {
namespace {

using Origin = Snapshot::Origin;

/// A WHEEL file need not repeat every tag of the name, so one shared tag counts as a match.
bool may_be_same_wheel(const std::string& a, const std::string& b) {
    const auto first = pypi::WheelName::try_parse(a);
    const auto second = pypi::WheelName::try_parse(b);
    return !first || !second ||
           (first->build == second->build &&
            std::ranges::find_first_of(first->tags, second->tags) != first->tags.end());
}

/// The hashes that a package's file may have. Empty if the side does not tell.
std::set<Sha256> possible_hashes(const Snapshot& side, const LockedPackage& package) {
    if (const auto* allowed = find_in(side.allowed, package.name.str())) {
        return *allowed;
    }
    const auto& hash = file_of(package).sha256;
    return hash ? std::set{*hash} : std::set<Sha256>();
}

bool is_other_file(const Comparison& sides, const LockedPackage& a, const LockedPackage& b) {
    if (!commit_of(a).empty() && !commit_of(b).empty()) {
        return commit_of(a) != commit_of(b) ||
               a.git()->build.subdirectory != b.git()->build.subdirectory;
    }
    if (file_of(a).sha256 && file_of(b).sha256) {
        return file_of(a).sha256 != file_of(b).sha256;
    }
    const auto before = possible_hashes(sides.old_side, a);
    const auto after = possible_hashes(sides.new_side, b);
    if (!before.empty() && !after.empty()) {
        return std::ranges::find_first_of(before, after) == before.end();
    }
    if (a.is_conda()) {
        return (!conda_of(a).build.empty() && !conda_of(b).build.empty() &&
                conda_of(a).build != conda_of(b).build) ||
               (!conda_of(a).subdir.empty() && !conda_of(b).subdir.empty() &&
                conda_of(a).subdir != conda_of(b).subdir);
    }
    const Sha256* first = find_in(sides.old_side.contents, a.name.str());
    const Sha256* second = find_in(sides.new_side.contents, b.name.str());
    if (first != nullptr && second != nullptr) {
        return *first != *second;
    }
    if (sides.old_side.origin == Origin::environment ||
        sides.new_side.origin == Origin::environment) {
        return !may_be_same_wheel(file_of(a).name, file_of(b).name);
    }
    return !file_of(a).name.empty() && !file_of(b).name.empty() &&
           file_of(a).name != file_of(b).name;
}

bool is_checkout(const LockedPackage& package) {
    return package.kind() == PackageKind::git || package.kind() == PackageKind::path;
}

bool is_listed_wheel(const LockedPackage& package) {
    return package.kind() == PackageKind::wheel && !package.source.str().empty() && !package.url;
}

std::optional<ChangeKind> kind_of_change(const Comparison& sides, const LockedPackage& a,
                                         const LockedPackage& b) {
    if (a.version.is_known() && b.version.is_known() && std::is_neq(a.version.compare(b.version))) {
        return ChangeKind::version;
    }
    const Origin before = sides.old_side.origin;
    const Origin after = sides.new_side.origin;
    if (a.is_conda() != b.is_conda()) {
        // `pip freeze` does not say who installed a project.
        return before == Origin::freeze || after == Origin::freeze
                   ? std::nullopt
                   : std::optional(ChangeKind::source);
    }
    if ((is_checkout(a) && is_listed_wheel(b)) || (is_checkout(b) && is_listed_wheel(a))) {
        return ChangeKind::source;
    }
    // Each kind of record has its own way of naming a source.
    if (before == after && !a.source.str().empty() && !b.source.str().empty() &&
        (a.source != b.source || a.url != b.url)) {
        return ChangeKind::source;
    }
    return is_other_file(sides, a, b) ? std::optional(ChangeKind::file) : std::nullopt;
}

bool has_conda(const Snapshot& side) {
    return std::ranges::any_of(side.target.packages, std::mem_fn(&LockedPackage::is_conda));
}

/// `venv` installs these unasked and `pip freeze` hides them; from Python 3.12 on, only pip.
bool is_seeded(const LockedPackage& package, const Snapshot& side) {
    const bool is_recent =
        side.target.python && Level::parse(side.target.python->str()) >= Level{3, 12};
    return package.installs("pip") ||
           (!is_recent && (package.installs("setuptools") || package.installs("wheel")));
}

/// The libm is no package, but results depend on it. Only a lock tells of it.
void note_libm(Comparison& sides) {
    const auto hash_of = [](const Snapshot& side) {
        return side.target.libm ? file_of(*side.target.libm).sha256 : std::nullopt;
    };
    const auto before = hash_of(sides.old_side);
    const auto after = hash_of(sides.new_side);
    if (sides.old_side.origin != Origin::lock || sides.new_side.origin != Origin::lock ||
        before == after) {
        return;
    }
    const std::string& holder = (before ? sides.old_side : sides.new_side).label;
    sides.notes.push_back(
        (before && after ? "their locked libms differ" : "only `" + holder + "` locks a libm") +
        ", so the last digits of results can differ");
}

class Lineup {
public:
    explicit Lineup(Comparison& sides) : sides_(sides) {}

    void run() {
        const LockedTarget& before = sides_.old_side.target;
        const LockedTarget& after = sides_.new_side.target;
        for (const LockedPackage& package : before.packages) {
            const LockedPackage* other = counterpart(after, package);
            if (other != nullptr && counterpart(before, *other) == &package) {
                add_pair(package, *other);
            } else if (counts_as_missing(package, other, sides_.old_side, sides_.new_side)) {
                sides_.changes.push_back({package.name, ChangeKind::removed, package});
            }
        }
        for (const LockedPackage& package : after.packages) {
            const LockedPackage* other = counterpart(before, package);
            if ((other == nullptr || counterpart(after, *other) != &package) &&
                counts_as_missing(package, other, sides_.new_side, sides_.old_side)) {
                sides_.changes.push_back({package.name, ChangeKind::added, std::nullopt, package});
            }
        }
        for (const auto& [reason, names] : left_out_) {
            sides_.notes.push_back(
                "left out " +
                (names.size() > 3 ? count_of(names.size(), "package") : list_in_words(names)) +
                ": " + reason);
        }
    }

private:
    void add_pair(const LockedPackage& a, const LockedPackage& b) {
        if (const auto kind = kind_of_change(sides_, a, b)) {
            sides_.changes.push_back({a.name == b.name ? a.name : *a.project(), *kind, a, b});
        } else if (a.version.is_known() != b.version.is_known()) {
            const Snapshot& side = !a.version.is_known() ? sides_.old_side : sides_.new_side;
            left_out_["`" + side.label + "` gives no version"].push_back("`" + a.name.str() + "`");
        }
    }

    /// Whether the other side lacks the package. It does not if it could not show the package even
    /// if it had it.
    bool counts_as_missing(const LockedPackage& package, const LockedPackage* twin,
                           const Snapshot& side, const Snapshot& other) {
        const bool is_empty_lock = other.origin == Origin::foreign && other.target.packages.empty();
        const bool python_only =
            other.origin != Origin::lock && !is_empty_lock && !has_conda(other);
        std::string reason;
        if (other.is_partial) {
            reason = "some requirements in `" + other.label + "` are unknown";
        } else if (python_only && package.is_conda() &&
                   (package.project() == nullptr || twin != nullptr)) {
            reason = "`" + other.label + "` lists only Python projects";
        } else if (side.origin == Origin::environment && !package.is_conda() &&
                   is_seeded(package, side)) {
            reason = "`venv` installs its own tools unasked";
        } else if (package.kind() == PackageKind::path && other.has_nameless_folder) {
            reason = "`" + other.label + "` has a folder without a name";
        } else if (other.origin == Origin::freeze && is_seeded(package, side)) {
            reason = "`pip freeze` hides its own tools";
        } else {
            return true;
        }
        left_out_[reason].push_back("`" + package.name.str() + "`");
        return false;
    }

    Comparison& sides_;
    std::map<std::string, std::vector<std::string>> left_out_;
};

} // namespace

std::string_view to_string(ChangeKind kind) {
    static constexpr std::array<std::string_view, 5> names{"added", "removed", "version", "file",
                                                           "source"};
    return names.at(static_cast<std::size_t>(kind));
}

const LockedPackage& Change::package() const {
    return new_package ? *new_package : old_package.value();
}

std::optional<std::int64_t> Change::size_change() const {
    if ((old_package && file_of(*old_package).size == 0) ||
        (new_package && file_of(*new_package).size == 0)) {
        return std::nullopt;
    }
    return static_cast<std::int64_t>(new_package ? file_of(*new_package).size : 0) -
           static_cast<std::int64_t>(old_package ? file_of(*old_package).size : 0);
}

std::optional<std::int64_t> Comparison::size_change() const {
    if (old_side.is_partial || new_side.is_partial) {
        return std::nullopt;
    }
    std::int64_t total = 0;
    for (const Change& change : changes) {
        const auto size = change.size_change();
        if (!size) {
            return std::nullopt;
        }
        total += *size;
    }
    return total;
}

Comparison compare(Snapshot old_side, Snapshot new_side) {
    Comparison comparison{std::move(old_side), std::move(new_side)};
    comparison.differences = differing_factors(comparison.old_side, comparison.new_side);
    for (const Snapshot* side : {&comparison.old_side, &comparison.new_side}) {
        for (const std::string& note : side->notes) {
            add_once(comparison.notes, note);
        }
    }
    Lineup(comparison).run();
    note_libm(comparison);
    std::ranges::stable_sort(comparison.changes,
                             [](const Change& a, const Change& b) { return a.name < b.name; });
    if (!comparison.changes.empty()) {
        find_recorded_causes(comparison);
    }
    return comparison;
}

std::vector<Finding> findings(const Comparison& comparison) {
    std::map<std::vector<Cause>, Finding> by_causes;
    for (const Change& change : comparison.changes) {
        const Change* root = &change;
        while (root->follows) {
            root = &comparison.changes[*root->follows];
        }
        Finding& finding = by_causes[root->causes];
        finding.causes = root->causes;
        (root == &change ? finding.changes : finding.consequences).push_back(&change);
    }
    std::vector<Finding> all =
        transformed(by_causes, [](const auto& entry) { return entry.second; });
    std::ranges::sort(all, [](const Finding& a, const Finding& b) {
        const auto by_factor = std::lexicographical_compare_three_way(
            a.causes.begin(), a.causes.end(), b.causes.begin(), b.causes.end(),
            [](const Cause& x, const Cause& y) { return x.factor <=> y.factor; });
        return std::is_eq(by_factor) ? a.changes[0] < b.changes[0] : std::is_lt(by_factor);
    });
    return all;
}

} // namespace lockstep::diff
