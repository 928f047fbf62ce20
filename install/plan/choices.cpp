#include "install/plan/choices.hpp"

#include "base/document/toml_text.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "packages/pypi/name.hpp"

#include <fmt/format.h>

namespace lockstep {
namespace {

std::vector<std::string> followed_by(std::vector<std::string> names,
                                     const std::vector<std::string>& more) {
    for (const std::string& name : more) {
        add_once(names, name);
    }
    return names;
}

} // namespace

InstallChoices overlaid(const InstallChoices& top, InstallChoices base) {
    std::erase_if(base.allow_link_scripts,
                  [&](const std::string& name) { return contains(top.skip_link_scripts, name); });
    std::erase_if(base.skip_link_scripts,
                  [&](const std::string& name) { return contains(top.allow_link_scripts, name); });
    return {sort_unique(followed_by(top.allow_link_scripts, base.allow_link_scripts)),
            sort_unique(followed_by(top.skip_link_scripts, base.skip_link_scripts)),
            followed_by(top.prefer_files_from, base.prefer_files_from)};
}

InstallChoices choices_of(const TreeRequest& request) {
    return overlaid(request.options.choices, request.target.spec.environment.choices);
}

bool is_called(const LockedPackage& package, const std::string& name) {
    const std::string normal = pypi::normalize_name(name);
    return pypi::normalize_name(package.name) == normal || package.installs(normal);
}

std::string choice_options(std::string_view key, const std::vector<std::string>& names) {
    const auto option = [key](const std::string& name) {
        return fmt::format("--{} {}", key, name);
    };
    return join(transformed(names, option), " ");
}

std::string choice_line(std::string_view key, std::vector<std::string> names,
                        const std::vector<std::string>& listed) {
    return fmt::format("{} = {}", key,
                       toml_inline(TomlValue::of(followed_by(std::move(names), listed))));
}

std::string choice_hint(const TreeRequest& request, std::string_view key,
                        std::vector<std::string> InstallChoices::* list,
                        const std::vector<std::string>& names) {
    const TargetSpec& spec = request.target.spec;
    const std::string option =
        request.is_image
            ? ""
            : fmt::format(" (for a pack, give `sync` the option `{}`)", choice_options(key, names));
    return fmt::format("{}{} and run `lockstep lock`:\n{}",
                       (spec.environment.choices.*list).empty()
                           ? "put this line " + spec.manifest.top()
                           : "replace that setting in " + spec.manifest.name,
                       option, choice_line(key, names, choices_of(request).*list));
}

} // namespace lockstep
