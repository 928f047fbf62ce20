#include "lockfiles/lock/selection.hpp"

#include "base/text.hpp"
#include "lockfiles/lock/conda_needs.hpp"
#include "lockfiles/lock/graph.hpp"
#include "lockfiles/spec/groups.hpp"
#include "platforms/acceptance.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <utility>

namespace lockstep {
namespace {

/// A package as such, with "", or one of its extras.
using Feature = std::pair<const LockedPackage*, std::string>;

/// Follows requests to all that they need. The graph of `tree` would not do: it has no extras.
class NeedWalk {
public:
    explicit NeedWalk(const LockedTarget& section)
        : section_(section), providers_(section),
          environment_(
              marker_environment(section.spec.facts, section.python.value_or(pypi::Version()))) {}

    const std::set<Feature>& reached() const { return reached_; }
    void restart_from(std::set<Feature> reached) { reached_ = std::move(reached); }

    void follow(const Requests& requests) {
        for (const conda::MatchSpec& request : requests.conda) {
            need(request);
        }
        for (const pypi::Requirement& request : requests.pypi) {
            if (request.marker.evaluate(environment_)) {
                need(providers_.of_project(request.name), request.extras);
            }
        }
        if (brings_python(section_.spec, requests)) {
            need(providers_.of_conda_name("python"), {});
        }
        finish();
    }

    void follow(const Feature& feature) {
        reach(feature);
        finish();
    }

    /// Whether a package's requirement comes with this extra, or for "" with the package itself.
    bool comes_with(const LockedPackage& package, const pypi::Requirement& requirement,
                    const std::string& extra) const {
        const auto holds = [&](const std::string& name) {
            return requirement.marker.evaluate(environment_, name);
        };
        // The lock lists only what applies, so a requirement of no extra is the package's own.
        return holds(extra) || (extra.empty() && std::ranges::none_of(package.extras, holds));
    }

private:
    void reach(const Feature& feature) {
        if (reached_.insert(feature).second) {
            waiting_.push_back(feature);
        }
    }

    void need(const Providers::Packages& packages, const std::vector<std::string>& extras) {
        for (const LockedPackage* package : packages) {
            reach({package, ""});
            for (const std::string& extra : extras) {
                reach({package, extra});
            }
        }
    }

    /// A condition is judged among all packages of the section, which can only add to a part.
    void need(const conda::MatchSpec& spec) {
        if (condition_holds(spec, section_)) {
            need(providers_.of_conda_name(spec.name), spec.extras);
        }
    }

    void finish() {
        while (!waiting_.empty()) {
            const auto [package, extra] = waiting_.back();
            waiting_.pop_back();
            for (const LockedRequirement& text : package->requirements) {
                if (const auto parsed = text.parse(); comes_with(*package, parsed, extra)) {
                    need(providers_.of_project(parsed.name), parsed.extras);
                }
            }
            const LockedConda* build = package->conda();
            const auto* depends = build == nullptr ? nullptr
                                  : extra.empty()  ? &build->depends
                                                   : find_in(build->extra_depends, extra);
            for (std::size_t i = 0; depends != nullptr && i < depends->size(); ++i) {
                need((*depends)[i].parse());
            }
        }
    }

    const LockedTarget& section_;
    Providers providers_;
    pypi::MarkerEnvironment environment_;
    std::set<Feature> reached_;
    std::vector<Feature> waiting_;
};

std::vector<std::string> features_of(const LockedPackage& package) {
    std::vector<std::string> names{""};
    append_all(names, package.extras);
    if (package.is_conda()) {
        append_all(names, package.conda()->extras);
    }
    return names;
}

/// Leaves the walk with what these requests need, and with what the solve added on its own.
void walk_part(NeedWalk& walk, const LockedTarget& section, const Requests& requests) {
    walk.follow(requests);
    std::set<Feature> part = walk.reached();
    walk.follow(section.spec.requests);
    const std::set<Feature> whole = walk.reached();
    walk.restart_from(std::move(part));
    for (const LockedPackage& package : section.packages) {
        for (const std::string& name : features_of(package)) {
            if (!whole.contains({&package, name}) &&
                (name.empty() || walk.reached().contains({&package, ""}))) {
                walk.follow(Feature{&package, name});
            }
        }
    }
}

/// A package without the extras that the walk has not reached, and their requirements.
LockedPackage without_unused_extras(const LockedPackage& whole, const NeedWalk& walk) {
    const auto is_unused = [&](const std::string& extra) {
        return !walk.reached().contains({&whole, extra});
    };
    LockedPackage package = whole;
    if (package.is_conda()) {
        std::erase_if(package.conda()->extras, is_unused);
    }
    if (std::erase_if(package.extras, is_unused) > 0) {
        std::erase_if(package.requirements, [&](const LockedRequirement& text) {
            return std::ranges::none_of(features_of(package), [&](const std::string& extra) {
                return walk.comes_with(whole, text.parse(), extra);
            });
        });
    }
    return package;
}

/// Cuts the section's packages and their facts down to what these requests need.
void keep_needed(LockedTarget& section, const Requests& requests) {
    NeedWalk walk(section);
    walk_part(walk, section, requests);
    std::vector<LockedPackage> kept;
    for (const LockedPackage& package : section.packages) {
        if (walk.reached().contains({&package, ""})) {
            kept.push_back(without_unused_extras(package, walk));
        } else if (package.is_conda() && package.name == "python") {
            section.python.reset();
        }
    }
    section.packages = std::move(kept);
    if (installer_of(section.packages, "torch") == nullptr) {
        section.torch_backend.clear();
        section.torch_backend_reason.clear();
    }
}

std::vector<std::string> named_groups(const GroupChoice& choice) {
    std::vector<std::string> names;
    for (const std::string& typed : choice.named) {
        for (const std::string_view name : split(typed, ',')) {
            names.push_back(parse_group_name(std::string(name)));
        }
    }
    if (choice.dev) {
        names.emplace_back(dev_group);
    }
    return sort_unique(std::move(names));
}

} // namespace

std::string GroupChoice::options() const {
    std::string text = all ? " --all-groups" : "";
    for (const std::string& name : named_groups(*this)) {
        text += " --group " + name;
    }
    text += no_defaults ? " --no-default-groups" : "";
    return std::string(trim(text + (no_dev ? " --no-dev" : "")));
}

GroupChoice GroupChoice::of_options(std::string_view options) {
    const auto words = split_words(options);
    GroupChoice choice{.all = contains(words, "--all-groups"),
                       .no_dev = contains(words, "--no-dev"),
                       .no_defaults = contains(words, "--no-default-groups")};
    for (const std::string_view word : words) {
        if (!word.starts_with('-')) {
            choice.named.emplace_back(word);
        }
    }
    return choice;
}

std::vector<std::string> chosen_groups(const TargetSpec& spec, const GroupChoice& choice) {
    std::vector<std::string> names = named_groups(choice);
    for (const std::string& name : names) {
        if (!spec.groups.contains(name)) {
            throw unknown_group(spec, name);
        }
    }
    if (choice.no_dev && contains(names, dev_group)) {
        throw Error(ErrorCode::usage, "the group `dev` cannot be both taken and left out", {},
                    "drop one of the two options");
    }
    for (const auto& [name, group] : spec.groups) {
        if (choice.all ||
            (choice.with_defaults && !choice.no_defaults && contains(spec.default_groups, name))) {
            names.push_back(name);
        }
    }
    std::erase(names, choice.no_dev ? dev_group : "");
    return sort_unique(std::move(names));
}

LockedTarget with_groups(LockedTarget section, const GroupChoice& choice) {
    TargetSpec part{.requests = ungrouped_requests(section.spec)};
    section.spec.default_groups = chosen_groups(section.spec, choice);
    for (const std::string& name : section.spec.default_groups) {
        part.groups[name] = section.spec.groups.at(name);
    }
    if (part.groups.size() == section.spec.groups.size()) {
        return section;
    }
    fold_groups(part);
    keep_needed(section, part.requests);
    section.spec.requests = std::move(part.requests);
    section.spec.groups = std::move(part.groups);
    return section;
}

LockedTarget with_groups_of(LockedTarget section, const TargetSpec& installed) {
    GroupChoice choice{.named = installed.default_groups, .with_defaults = false};
    std::erase_if(choice.named, [&](auto& name) { return !section.spec.groups.contains(name); });
    return with_groups(std::move(section), choice);
}

std::optional<std::string> group_with(const LockedTarget& section, std::string_view name) {
    for (const auto& [group, requests] : section.spec.groups) {
        const LockedTarget part = with_groups(section, {.named = {group}, .with_defaults = false});
        if (!find_packages(part, name).empty()) {
            return group;
        }
    }
    return std::nullopt;
}

std::vector<std::string> groups_asking_for(const LockedTarget& section,
                                           const LockedPackage& package) {
    const auto asks = [&package](const Requests& requests) {
        return std::ranges::any_of(requests.pypi,
                                   [&](auto& r) { return package.installs(r.name); }) ||
               (package.is_conda() && std::ranges::any_of(requests.conda, [&](auto& r) {
                    return package.name == r.name;
                }));
    };
    std::vector<std::string> names;
    for (const auto& [name, group] : section.spec.groups) {
        if (asks(group) && !asks(ungrouped_requests(section.spec))) {
            names.push_back(name);
        }
    }
    return names;
}

std::string groups_in_words(const std::vector<std::string>& names) {
    return fmt::format("the group{} {}", names.size() == 1 ? "" : "s",
                       list_in_words(each_in_backticks(names)));
}

std::string part_in_words(const TargetSpec& part) {
    return fmt::format(
        "target `{}`{}", part.name,
        part.default_groups.empty() ? "" : " with " + groups_in_words(part.default_groups));
}

} // namespace lockstep
