#pragma once

#include "cli/frame/console.hpp"
#include "resolver/align/align.hpp"

namespace lockstep::cli {

/// Which differences between targets to tell of. Commands that only lock in passing leave out those
/// that the lock had already.
enum class Differences { all, new_ones };

/// Notes of the versions that are held back and of those that differ, one for each cause.
void print_alignment(Console& console, const AlignmentReport& report, Differences shown);

Json differences_as_json(const AlignmentReport& report);
Json held_back_as_json(const AlignmentReport& report);

} // namespace lockstep::cli
