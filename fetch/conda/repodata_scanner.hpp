#pragma once

#include "base/io/bytes.hpp"

#include <string_view>

namespace lockstep::fetch {

/// Receives the parts of a repodata.json. The views last only for the call.
class RepodataVisitor {
public:
    virtual ~RepodataVisitor() = default;
    /// `member` is the JSON text `"file name": {...}`.
    virtual void record(std::string_view name, std::string_view member) = 0;
    /// `filename` is a JSON string, with its quotes.
    virtual void removed(std::string_view name, std::string_view filename) = 0;
    virtual void info(std::string_view json) = 0;
};

/// Splits repodata into its records as it streams by, holding one piece of it at a time. Checks
/// only its outer structure: each record is parsed when it is needed. Throws Error.
void scan_repodata(ByteStream& json, RepodataVisitor& visitor);

} // namespace lockstep::fetch
