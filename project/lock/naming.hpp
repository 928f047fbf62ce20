#pragma once

#include "project/project.hpp"
#include "project/session.hpp"

namespace lockstep {

/// The name of the project at a URL or path, as a manifest would write that. Its code is run only
/// if its files do not tell, and then for the first of the targets that this machine can run.
std::string project_name_at(const std::string& url, const Project& project,
                            const Manifest& manifest, const Session& session);

} // namespace lockstep
