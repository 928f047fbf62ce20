#include "project/environment/placement.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "fetch/config/folders.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

Error bad_placement(const ConfiguredText& setting, const std::string& hint) {
    return {ErrorCode::invalid_input,
            fmt::format("{} cannot be `{}`", setting.origin, printable(setting.text)),
            {},
            hint};
}

void apply_stage_setting(const ConfiguredText& setting, Placement& placement,
                         const Variables& variables) {
    const std::string word = to_lower(setting.text);
    placement.stages = !contains(split_words("0 false no off"), word);
    if (!placement.stages || contains(split_words("1 true yes on"), word)) {
        return;
    }
    const std::vector<std::string> names = referenced_variables(setting.text);
    if (!starts_with_any(word, {"/", "~", "$"}) || !std::ranges::all_of(names, is_variable_name)) {
        throw bad_placement(setting, "it is `true`, `false`, or the full path of a folder, in "
                                     "which a variable is written `${NAME}`");
    }
    // A login node lacks the variable that names a job's own folder.
    if (std::ranges::none_of(names,
                             [&](const auto& name) { return variable(variables, name).empty(); })) {
        placement.stage_folder = expanded_folder(setting.text, {}, variables);
    }
}

} // namespace

Placement placement_of(const PlacementSettings& manifests, const Session& session) {
    const Variables& variables = session.variables;
    Placement placement{.is_single_file = manifests.is_single_file};
    if (const auto layout = configured_text("LOCKSTEP_LAYOUT", "layout", variables,
                                            session.no_config || manifests.is_single_file)) {
        if (layout->text != "tree" && layout->text != "single-file") {
            throw bad_placement(*layout, "it is `tree` or `single-file`");
        }
        placement.is_single_file = layout->text != "tree";
    }
    const auto stage = configured_text("LOCKSTEP_STAGE", "stage", variables, session.no_config);
    if (stage) {
        apply_stage_setting(*stage, placement, variables);
    }
    if (manifests.stages && variable(variables, "LOCKSTEP_STAGE").empty()) {
        placement.stages = *manifests.stages;
    }
    return placement;
}

PlacementSettings placement_settings_in(const fs::path& project_dir,
                                        const std::string& target) try {
    const Manifest manifest = Project(project_dir).manifest_as_found();
    const PlacementSettings* settings = find_in(manifest.placements, target);
    return settings != nullptr ? *settings : PlacementSettings();
} catch (const Error&) {
    return {};
}

} // namespace lockstep
