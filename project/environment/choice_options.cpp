#include "project/environment/choice_options.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "install/plan/choices.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {

std::vector<std::string> take_unknown_names(InstallChoices& choices, const LockedTarget& target) {
    std::vector<std::string> unknown;
    const auto sift = [&](std::vector<std::string>& names, const auto& stands_for) {
        std::erase_if(names, [&](const std::string& name) {
            const bool is_known =
                std::ranges::any_of(with_build_packages(target.packages),
                                    [&](const auto* each) { return stands_for(*each, name); });
            if (!is_known) {
                unknown.push_back(name);
            }
            return !is_known;
        });
    };
    const auto is_conda_name = [](const LockedPackage& package, const std::string& name) {
        return package.is_conda() && package.name == name;
    };
    sift(choices.allow_link_scripts, is_conda_name);
    sift(choices.skip_link_scripts, is_conda_name);
    sift(choices.prefer_files_from, is_called);
    return unknown;
}

InstallChoices renewed_choices(const InstallChoices& earlier, const InstallChoices& later) {
    InstallChoices choices = overlaid(later, earlier);
    std::vector<std::string> common = earlier.prefer_files_from;
    std::erase_if(common, [&](auto& name) { return !contains(later.prefer_files_from, name); });
    if (common == later.prefer_files_from) {
        choices.prefer_files_from = earlier.prefer_files_from;
    }
    return choices;
}

void check_choices(InstallChoices choices, const LockedTarget& target) {
    for (const std::string& name : choices.allow_link_scripts) {
        if (contains(choices.skip_link_scripts, name)) {
            throw Error(
                ErrorCode::usage,
                fmt::format("the link script of `{}` cannot be both allowed and skipped", name), {},
                "drop one of the two options");
        }
    }
    if (const auto unknown = take_unknown_names(choices, target); !unknown.empty()) {
        const auto near =
            nearest(unknown.front(),
                    transformed(target.packages, [](auto& each) { return each.name.str(); }));
        throw Error(ErrorCode::usage,
                    fmt::format("target `{}` has no package `{}` to which that option applies",
                                target.spec.name, unknown.front()),
                    {},
                    near && *near != unknown.front()
                        ? fmt::format("did you mean `{}`?", *near)
                        : "name one package of the chosen groups with each option; only conda's "
                          "have link scripts");
    }
}

} // namespace lockstep
