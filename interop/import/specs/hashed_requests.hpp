#pragma once

#include "interop/import/specs/reading.hpp"

namespace lockstep::interop {

/// A request or a constraint, with its `--hash` values if it has any.
struct HashedRequest {
    pypi::Requirement request;
    Place place;
    bool is_constraint = false;
    std::vector<std::string> hashes{}; ///< `ALGORITHM:HEX`
};

/// The lowercase form of a `--hash` value. Throws Error.
std::string parse_pip_hash(std::string_view text);

/// Adds the requests to `into`, and a pin for each that has hashes: there too, or in each of
/// `targets` where markers choose between pins.
void add_hashed_requests(SpecReading& reading, std::vector<HashedRequest> requests,
                         ImportedSettings& into, const std::vector<TargetSpec>& targets);

} // namespace lockstep::interop
