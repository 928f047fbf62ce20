#pragma once

#include "resolver/solve/search.hpp"

namespace lockstep::resolver {

/// Finds the fewest requests that conflict, says in a few lines of names and version ranges why
/// they do, and tries out what the hint advises.
///
/// `failed` has the search of each Python that the manifest allows, the best first. With wheels,
/// `other_python` is asked for a version outside those with which all requests fit, or "".
Conflict explain_conflict(const std::vector<Search*>& failed,
                          const std::function<std::string()>& other_python);

} // namespace lockstep::resolver
