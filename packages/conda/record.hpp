#pragma once

#include "base/io/sha256.hpp"
#include "base/timestamp.hpp"
#include "packages/conda/version.hpp"

#include <vector>

namespace lockstep::conda {

enum class Noarch { none, generic, python };

/// One build of a package, as repodata describes it.
struct Record {
    std::string name;
    Version version;
    std::string build;
    std::uint64_t build_number = 0;
    std::string channel; ///< the source's name, never its address
    std::string subdir;
    std::string filename; ///< never holds a slash or a control character
    std::vector<std::string> depends;
    std::vector<std::string> constrains;
    std::vector<std::string> track_features;
    std::vector<std::string> features; ///< the old mechanism that `track_features` switched on
    Noarch noarch = Noarch::none;
    std::string python_site_packages_path; ///< CEP 17
    std::string md5;
    std::optional<Sha256> sha256;
    std::optional<std::uint64_t> size;
    std::int64_t timestamp_ms = 0; ///< 0 when unknown

    std::optional<Timestamp> upload_time() const {
        return timestamp_ms != 0 ? std::optional(Timestamp{timestamp_ms / 1000}) : std::nullopt;
    }
};

/// The name with which a dependency in repodata starts: a quick guess, for fetching ahead.
inline std::string leading_name(std::string_view spec) {
    return std::string(spec.substr(0, spec.find_first_of(" =<>!~[")));
}

} // namespace lockstep::conda
