#pragma once

#include "cli/invocation.hpp"
#include "project/project.hpp"

namespace lockstep::cli {

/// A request as the manifest writes it. A bare path or URL gets the name of the project that it
/// holds, and a path that starts at the current folder comes to start at the manifest.
std::string written_request(const std::string& typed, Invocation& invocation,
                            const Project& project);

/// The manifest's bytes with `editable = true` for the request's project. Throws Error unless the
/// request names a local folder.
std::string with_editable(std::string_view bytes, const std::string& file,
                          const std::string& request);

} // namespace lockstep::cli
