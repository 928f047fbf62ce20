#pragma once

#include "interop/import/locks/foreign_lock.hpp"

namespace lockstep::interop::locks {

/// The machines that the environment of `scope` was solved for. Empty if the lock serves any, as a
/// uv.lock does.
std::vector<TargetFacts> machines_of_lock(std::string_view text, const std::string& file,
                                          const ImportScope& scope);

/// The requests, sources and Python that lead to the lock's packages, and a pin for each of them.
/// `project` is as for read_lock.
Import import_lock(std::string_view text, const std::string& file, const ImportScope& scope,
                   const std::optional<std::string>& project = {});

} // namespace lockstep::interop::locks
