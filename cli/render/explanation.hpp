#pragma once

#include "cli/frame/console.hpp"
#include "project/inspect/explaining.hpp"

namespace lockstep::cli {

void print_explanation(Console& console, const Explanation& explanation, bool in_full);
Json explanation_json(const Explanation& explanation);
std::string explanation_markdown(const Explanation& explanation);
std::string explanation_html(const Explanation& explanation);

} // namespace lockstep::cli
