#pragma once

#include "packages/conda/record.hpp"
#include "packages/conda/version_spec.hpp"

namespace lockstep::conda {

/// A query for conda packages (CEP 29). An empty field matches anything.
struct MatchSpec {
    std::string name; ///< lowercase; `-` and `_` differ
    VersionSpec version;
    std::string build;        ///< a glob, or a regular expression between `^` and `$`
    std::string build_number; ///< an operator and a number, such as `>=6`
    std::string channel;      ///< as written before `::`, without a subdir
    std::string subdir;
    std::string url; ///< when the spec is the address of one file
    std::string filename;
    std::string md5;
    std::optional<Sha256> sha256;
    std::vector<std::string> flags;  ///< globs, each of which some flag must match (CEP 45); sorted
    std::vector<std::string> extras; ///< the groups of optional dependencies (CEP 44); sorted
    std::string when;                ///< the Condition under which it applies, as written

    /// Throws Error.
    static MatchSpec parse(std::string_view text);

    /// Leaves out `channel` and `url`, which decide where records are looked for, and `extras` and
    /// `when`, which choose no record.
    bool matches(const Record& record) const;
    /// A normal form that parses back to the same spec, such as `pytorch ==2.10.0 cpu*`.
    std::string str() const;
};

} // namespace lockstep::conda
