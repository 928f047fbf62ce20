#pragma once

#include "platforms/target_facts.hpp"

namespace lockstep {

/// The archspec name of a level such as `x86-64-v3`, `avx2` or `power9`; empty for a baseline.
/// Throws Error for an unknown one.
std::string parse_cpu_level(std::string_view text);

/// Whether machines of this platform can have the level. The baseline suits all.
bool is_cpu_level_of(Platform platform, std::string_view level);

/// A CPU runs the programs of every level of its platform with no higher a rank. The baseline is 0.
unsigned cpu_rank(std::string_view level);

} // namespace lockstep
