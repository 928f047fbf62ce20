#pragma once

#include "packages/sources.hpp"

#include <memory>
#include <set>

namespace lockstep::variance {

/// A project and one of its versions, in normal form.
using ReleaseName = std::pair<std::string, std::string>;

/// Sources as they were: without later uploads, and before some releases were yanked. Files
/// without a date stay, and deleted files cannot come back.
std::unique_ptr<Sources> past_sources(Sources& present, std::optional<Timestamp> time,
                                      std::set<ReleaseName> unyanked);

} // namespace lockstep::variance
