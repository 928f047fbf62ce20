#pragma once

#include <string>
#include <string_view>

namespace lockstep::pypi {

/// Whether PEP 508 allows this as the name of a project or an extra.
bool is_valid_name(std::string_view name);

/// The PEP 503 and PEP 685 form: lowercase, with each run of `-`, `_` and `.` as one `-`.
std::string normalize_name(std::string_view name);
/// Whether `name` normalises to `project`, which is normalised.
bool is_spelling_of(std::string_view name, std::string_view project);

} // namespace lockstep::pypi
