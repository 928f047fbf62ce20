#pragma once

#include "project/project.hpp"
#include "project/session.hpp"

namespace lockstep {

/// Throws Error for a `requirements.txt` or a lone version among packages: an index may well have a
/// stranger's package of that name.
void reject_mistaken_requests(const std::vector<std::string>& requests);

/// A request as the manifest writes it. A bare path or URL gets the name of the project that it
/// holds, and a path that starts at the current folder comes to start at the manifest.
std::string written_request(const std::string& typed, bool editable, const Project& project,
                            const Session& session);

/// The manifest's bytes with `editable = true` for the request's project. Throws Error unless the
/// request names a local folder.
std::string with_editable(std::string_view bytes, const std::string& file,
                          const std::string& request);

} // namespace lockstep
