#pragma once

#include "install/plan/request.hpp"

namespace lockstep {

/// `base`, with `top` in its place wherever both speak of one package.
InstallChoices overlaid(const InstallChoices& top, InstallChoices base);
/// Those of the command line over those of the section.
InstallChoices choices_of(const TreeRequest& request);

/// Whether a name in `prefer-files-from` stands for the package.
bool is_called(const LockedPackage& package, const std::string& name);

/// `--KEY a --KEY b`.
std::string choice_options(std::string_view key, const std::vector<std::string>& names);
/// `KEY = ["a", "b"]`, with `names` before those that are `listed` already.
std::string choice_line(std::string_view key, std::vector<std::string> names,
                        const std::vector<std::string>& listed);
/// Says how to add `names` to a choice, and ends in the manifest's line.
std::string choice_hint(const TreeRequest& request, std::string_view key,
                        std::vector<std::string> InstallChoices::* list,
                        const std::vector<std::string>& names);

} // namespace lockstep
