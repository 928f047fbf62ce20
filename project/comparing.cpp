#include "project/comparing.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "lockfiles/diff/listings.hpp"
#include "lockfiles/target_choice.hpp"
#include "project/installed_files.hpp"
#include "project/project.hpp"
#include "project/target_sources.hpp"
#include "resolver/variance/experiments.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <fstream>

namespace lockstep {
namespace {

using diff::Snapshot;

/// All that one operand holds.
struct Operand {
    std::string label;
    std::vector<Snapshot> sides;
    bool is_whole_lock = false; ///< no target has been picked from it

    const Snapshot* find(const std::string& target) const {
        const auto found = std::find_if(sides.begin(), sides.end(), [&](const Snapshot& side) {
            return side.target.spec.name == target;
        });
        return found == sides.end() ? nullptr : &*found;
    }

    /// An empty name picks the best fit for this machine.
    void pick(const std::string& target, const Variables& variables) {
        if (!is_whole_lock || sides.empty()) {
            throw Error(ErrorCode::usage, fmt::format("`{}` has no targets", label), {},
                        "only a lock has; leave out the `:` and the name after it");
        }
        std::vector<const TargetSpec*> specs;
        specs.reserve(sides.size());
        for (const Snapshot& side : sides) {
            specs.push_back(&side.target.spec);
        }
        try {
            sides = std::vector{*find(choose_target(specs, target, HostProbe(variables)).name)};
        } catch (const Error& error) {
            const Error failure =
                error.within(fmt::format("cannot choose a target of `{}`", label));
            throw target.empty() ? failure.with_hint("name one, as in `FILE:TARGET`") : failure;
        }
        is_whole_lock = false;
    }
};

/// A pipe, as from `<(pip freeze)`, has no size and cannot be read at an offset.
std::string read_file_or_pipe(const fs::path& path) {
    if (fs::is_regular_file(path)) {
        return read_file(path);
    }
    std::ifstream stream(path, std::ios::binary);
    if (!stream) {
        throw system_failure(fmt::format("cannot read `{}`", path.string()), errno);
    }
    return {std::istreambuf_iterator<char>(stream), {}};
}

Operand from_bytes(const std::string& bytes, const std::string& label) {
    Operand operand{label, diff::parse_snapshots(bytes, label)};
    operand.is_whole_lock =
        operand.sides.empty() || operand.sides[0].origin == Snapshot::Origin::lock;
    return operand;
}

Operand from_path(const fs::path& path, const std::string& label) {
    if (path == "/dev/null") { // what git passes for a file that one side lacks
        return {label, {}, true};
    }
    if (!fs::is_directory(path)) {
        return from_bytes(read_file_or_pipe(path), label);
    }
    if (const fs::path lock = Project(path).lock_path(); fs::exists(lock)) {
        return from_bytes(read_file(lock), label);
    }
    return {label, {diff::parse_environment(read_installed_files(path), label)}};
}

Operand from_project(const std::string& label) {
    Operand operand{label, {}, true};
    for (LockedTarget& target : Project::find(fs::current_path()).read_lock().targets) {
        operand.sides.push_back({.label = label, .target = std::move(target)});
    }
    return operand;
}

Operand from_git(const std::string& revision, const Variables& variables,
                 const std::string& label) {
    if (revision.empty() || revision.starts_with('-')) {
        throw Error(ErrorCode::usage, fmt::format("`{}` is not a revision", revision), {},
                    "write one such as `git:HEAD~1`");
    }
    const ProcessResult shown =
        run_process({.arguments = {"git", "cat-file", "blob", revision + ":./lockstep.lock"},
                     .variables = variables,
                     .directory = Project::find(fs::current_path()).directory()});
    if (shown.status != 0) {
        throw Error(ErrorCode::not_found, fmt::format("git has no lockstep.lock at `{}`", revision),
                    {std::string(trim(shown.err))},
                    "`git log -- lockstep.lock` lists the revisions that changed it");
    }
    return from_bytes(shown.out, label);
}

Operand read_operand(const DiffOperand& given, const Variables& variables) {
    const std::string& text = given.text;
    const auto label = [&](const std::string& usual) {
        return given.label.empty() ? usual : given.label;
    };
    if (text.empty()) {
        return from_project(label("lockstep.lock"));
    }
    std::error_code absent;
    if (fs::exists(text, absent)) {
        return from_path(text, label(text));
    }
    const bool is_git = text.starts_with("git:");
    const std::size_t last = text.rfind(':');
    const std::size_t colon = is_git && last == 3 ? std::string::npos : last;
    const std::string place = text.substr(0, colon);
    if (!is_git && !place.empty() && !fs::exists(place, absent)) {
        throw Error(ErrorCode::not_found, fmt::format("there is no file or folder `{}`", place), {},
                    fmt::format("for a target of this project, write `:{}`", place));
    }
    Operand operand = place.empty() ? from_project("lockstep.lock")
                      : is_git      ? from_git(place.substr(4), variables, place)
                                    : from_path(place, place);
    if (colon != std::string::npos) {
        operand.pick(text.substr(colon + 1), variables);
        operand.sides[0].label = place.empty() ? operand.sides[0].target.spec.name : text;
    }
    return operand;
}

/// Against one set of packages, a whole lock stands for its namesake, or the target for this
/// machine.
void narrow(Operand& lock, const Operand& other, const DiffOptions& options) {
    if (lock.sides.empty()) {
        lock.sides.push_back(
            {.label = lock.label, .origin = Snapshot::Origin::listing, .knows_platform = false});
    } else if (lock.sides.size() > 1) {
        const std::string& name = other.sides[0].target.spec.name;
        lock.pick(options.target.empty() && lock.find(name) != nullptr ? name : options.target,
                  options.variables);
        lock.sides[0].label += ":" + lock.sides[0].target.spec.name;
    }
}

/// A target that only one lock has: all its packages are there for that one reason.
diff::Comparison lone_target(const Snapshot& side, const std::string& other_label, bool is_new) {
    Snapshot nothing{.label = other_label, .target = {.spec = side.target.spec}};
    diff::Comparison comparison =
        is_new ? diff::compare(std::move(nothing), side) : diff::compare(side, std::move(nothing));
    const diff::Cause cause{diff::Factor::request, fmt::format("`{}` does not exist", other_label)};
    for (diff::Change& change : comparison.changes) {
        change.causes = {cause};
        change.follows.reset();
        change.is_settled = true;
    }
    return comparison;
}

std::vector<diff::Comparison> compare_locks(Operand& before, Operand& after,
                                            const DiffOptions& options) {
    std::set<std::string> names;
    for (Operand* lock : {&before, &after}) {
        for (Snapshot& side : lock->sides) {
            names.insert(side.target.spec.name);
            if (before.sides.size() != 1 || after.sides.size() != 1) {
                side.label += ":" + side.target.spec.name;
            }
        }
    }
    if (!options.target.empty() && names.count(options.target) == 0) {
        throw Error(ErrorCode::usage, fmt::format("neither lock has a target `{}`", options.target),
                    {}, "they have " + list_in_words({names.begin(), names.end()}));
    }
    if (before.sides.size() == 1 && after.sides.size() == 1) {
        return {diff::compare(before.sides[0], after.sides[0])};
    }
    std::vector<diff::Comparison> comparisons;
    for (const std::string& name : options.target.empty() ? names : std::set{options.target}) {
        const Snapshot* old_side = before.find(name);
        const Snapshot* new_side = after.find(name);
        if (old_side != nullptr && new_side != nullptr) {
            comparisons.push_back(diff::compare(*old_side, *new_side));
        } else if (old_side != nullptr) {
            comparisons.push_back(lone_target(*old_side, after.label + ":" + name, false));
        } else if (new_side != nullptr) {
            comparisons.push_back(lone_target(*new_side, before.label + ":" + name, true));
        }
    }
    return comparisons;
}

} // namespace

std::vector<diff::Comparison> compare_operands(const DiffOperand& old_side,
                                               const DiffOperand& new_side,
                                               const DiffOptions& options,
                                               const std::function<Fetcher&()>& fetcher) {
    Operand before = read_operand(old_side, options.variables);
    Operand after = read_operand(new_side, options.variables);
    std::vector<diff::Comparison> comparisons;
    if (before.is_whole_lock && after.is_whole_lock) {
        comparisons = compare_locks(before, after, options);
    } else {
        narrow(before, after, options);
        narrow(after, before, options);
        comparisons.push_back(diff::compare(before.sides[0], after.sides[0]));
    }
    const auto project = Project::try_find(fs::current_path());
    const fs::path directory = project ? project->directory() : fs::current_path();
    for (diff::Comparison& comparison : comparisons) {
        variance::find_causes_by_experiment(comparison, [&](const TargetSpec& spec) -> Sources& {
            return target_sources(fetcher(), spec, directory);
        });
    }
    return comparisons;
}

} // namespace lockstep
