#pragma once

#include "base/document/toml_value.hpp"
#include "interop/import/import.hpp"
#include "platforms/target_facts.hpp"

// The parts of pixi's manifest that make up one of its environments.

namespace lockstep::interop {

/// A platform of the workspace, with the system requirements that hold on it.
struct PixiPlatform {
    std::string name; ///< the workspace's own, else the same as `subdir`
    std::string subdir;
    Place place;
    std::optional<TargetFacts> facts; ///< only what is stated; nothing if lockstep lacks the subdir
    Place cuda_place{};

    /// Whether `[target.SELECTOR]` is for this platform.
    bool is_selected_by(std::string_view selector) const;
};

/// It points into the document.
struct PixiEnvironment {
    const TomlValue* workspace = nullptr; ///< null if a pyproject.toml has no such table
    /// In the order of precedence, which ends with the default feature: the manifest itself.
    std::vector<const TomlValue*> features;
    bool has_default_feature = true;
    /// The extras and dependency groups of a pyproject.toml that count as its features.
    std::vector<std::string> extras;
    std::vector<std::string> groups;
    std::vector<PixiPlatform> platforms; ///< those that all its features support
};

/// `[tool.pixi]`, or the document if it is a pixi.toml. Else null.
const TomlValue* pixi_tables(const TomlValue& document);

/// `name` is empty for the default one. It also gets the features of the environments that `more`
/// names, and the features that it names. Throws Error.
PixiEnvironment pixi_environment(const TomlValue& document, const std::string& name,
                                 const std::vector<std::string>& more = {});

/// What can be added to an environment, by normalised name: the other environments, the features of
/// those in its solve group, and the extras and groups that no environment has. None is in use.
std::vector<OptionalPart> pixi_parts(const TomlValue& document, const std::string& name);

} // namespace lockstep::interop
