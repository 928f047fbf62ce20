#pragma once

#include "fetch/http/client.hpp"

namespace lockstep::fetch {

/// Answers a request for a `file:` URL as a server would, but without ranges.
std::unique_ptr<Response> open_local(const HttpRequest& request);

} // namespace lockstep::fetch
