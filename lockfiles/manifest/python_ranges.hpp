#pragma once

#include "packages/pypi/version.hpp"

namespace lockstep {

/// Every release that a `python` setting could come to mean.
std::vector<pypi::Version> pythons_within(const std::string& setting);
/// `present` if it meets the `python` setting `imported` too; else `imported`.
std::string python_after_import(const std::string& present, const std::string& imported);
/// The setting for the releases that meet both, or nothing if there are none.
std::optional<std::string> python_of_both(const std::string& one, const std::string& other);

} // namespace lockstep
