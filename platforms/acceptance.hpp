#pragma once

#include "packages/conda/record.hpp"
#include "packages/pypi/marker.hpp"
#include "packages/pypi/version.hpp"
#include "platforms/target_facts.hpp"

#include <set>

namespace lockstep {

/// What decides which extension modules a CPython can load.
struct PythonAbi {
    Level version;
    bool free_threaded = false;
    auto operator<=>(const PythonAbi&) const = default;
};

/// The wheel tags that CPython accepts on a target, best first, in pip's order.
std::vector<std::string> accepted_tags(const TargetFacts& facts, const PythonAbi& python);

/// The `platform` part of those tags, for any Python.
std::set<std::string> accepted_platforms(const TargetFacts& facts);
/// Their `interpreter-abi` part, on any platform.
std::set<std::string> accepted_interpreters(const PythonAbi& python);

/// The values of PEP 508's variables for CPython on a target.
pypi::MarkerEnvironment marker_environment(const TargetFacts& facts, const pypi::Version& python);

/// conda's virtual packages (CEP 30) for a target, such as `__glibc` and `__cuda`.
std::vector<conda::Record> virtual_packages(const TargetFacts& facts);

} // namespace lockstep
