#pragma once

#include "install/plan/file_plan.hpp"

namespace lockstep {

/// Takes a section's libm out of its stored packages, and gives the file that it becomes, if any.
///
/// glibc's libm is made for its own release of the C library. That file has the same code and other
/// headers, with which it can be preloaded on any glibc from 2.26 on:
///
///   - It has no soname, so the host's libm still loads behind it, for what only a newer one has.
///   - Its packed relocations (DT_RELR), which glibc reads only from 2.36 on, are written out.
///   - It finds zeros in place of the loader's private record of the CPU, whose layout differs
///     between releases. So it always takes the same variant of a function.
std::vector<PlannedFile> take_libm(std::vector<StoredPackage>& packages);

} // namespace lockstep
