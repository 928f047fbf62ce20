#pragma once

#include "interop/import/specs/reading.hpp"
#include "interop/import/specs/requirement_lines.hpp"

// What `pip list`, `uv pip list`, `conda list` and `micromamba list` print, as columns or as JSON.

namespace lockstep::interop {

/// `pip_list` or `conda_table`, or nothing for another kind of text. `lines` are those of `text`.
std::optional<SpecFormat> package_list_format(std::string_view text,
                                              const std::vector<RequirementLine>& lines);

void read_pip_list(SpecReading& reading, std::string_view text);
void read_conda_table(SpecReading& reading, std::string_view text);

} // namespace lockstep::interop
