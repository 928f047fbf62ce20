#pragma once

#include "base/document/toml_editor.hpp"
#include "packages/pypi/requirement.hpp"

#include <functional>
#include <map>

namespace lockstep {

/// A list of requirements that a pyproject.toml holds for all tools: `[project] dependencies`, an
/// extra (PEP 621) or a dependency group (PEP 735).
struct StandardList {
    enum class Kind { dependencies, group, extra };

    Kind kind = Kind::dependencies;
    std::string name; ///< normalised; empty for the dependencies
    TomlPath path;    ///< as the file spells it
};

/// Those that the document has, in the order of their kinds. Throws a located Error.
std::vector<StandardList> standard_lists(const TomlValue& document);

/// The normalised name that the document gives its project, or "".
std::string declared_project_name(const TomlValue& document);
/// Whether `[project] dynamic` leaves this field to the build backend.
bool is_dynamic_field(const TomlValue& document, std::string_view field);
/// Where the file leaves its dependencies to the build backend, or null.
const TomlValue* unlisted_dependencies(const TomlValue& document);

/// What a requirement of a list comes to.
using RequestsFor =
    std::function<std::vector<pypi::Requirement>(const pypi::Requirement&, const StandardList&)>;

/// The requests of each list, by its name, with those of the groups that it includes and of the
/// project's own extras that it names. An extra and a group of one name are one. Each request has
/// the place of its entry. Throws a located Error for a cycle of groups or an unknown name.
std::map<std::string, TomlValue> flattened_lists(const TomlValue& document,
                                                 const RequestsFor& requests_for);

} // namespace lockstep
