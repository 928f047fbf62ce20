#pragma once

#include "install/plan/file_plan.hpp"

namespace lockstep {

/// Takes headers, static libraries, test suites and terminfo out of the files that each of the
/// plan's packages has placed, and out of the `RECORD`s that conda packages bring. A test suite
/// stays if the code that stays imports it.
///
/// A generation's name says only that it is slim, so what is left out must not change.
void slim_down(const FilePlan& plan, std::vector<std::vector<PlannedFile>>& parts);

} // namespace lockstep
