#pragma once

#include "packages/conda/record.hpp"

#include <string>

namespace lockstep::fetch {

/// Reads the builds of one package from a JSON object of file name to record, in which null marks
/// a removed file. Skips a record that cannot be used. The result is as CondaChannel::records
/// describes, and takes its name, channel and subdir from `common`.
std::vector<conda::Record> parse_records(std::string json, const conda::Record& common);

/// Whether such an object, of the package `name`, marks this file as removed.
bool marks_as_removed(std::string json, std::string_view name, std::string_view filename);

} // namespace lockstep::fetch
