#pragma once

#include "base/io/sha256.hpp"
#include "base/timestamp.hpp"
#include "packages/conda/version.hpp"

#include <map>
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
    std::map<std::string, std::vector<std::string>> extra_depends; ///< by extra (CEP 44)
    std::vector<std::string> flags;                                ///< CEP 45
    std::vector<std::string> track_features;
    std::vector<std::string> features; ///< the old mechanism that `track_features` switched on
    Noarch noarch = Noarch::none;
    std::string python_site_packages_path; ///< CEP 17
    std::string md5;
    std::optional<Sha256> sha256;
    std::optional<std::uint64_t> size;
    std::int64_t timestamp_ms = 0;         ///< of the build, by its builder's word; 0 when unknown
    std::int64_t indexed_timestamp_ms = 0; ///< when the channel first listed it (CEP 47), or 0

    std::optional<Timestamp> upload_time() const {
        const std::int64_t time = indexed_timestamp_ms != 0 ? indexed_timestamp_ms : timestamp_ms;
        return time != 0 ? std::optional(Timestamp{time / 1000}) : std::nullopt;
    }
};

/// The name of a dependency in repodata, without any channel: a quick guess, for fetching ahead.
inline std::string leading_name(std::string_view spec) {
    const std::string_view name = spec.substr(0, spec.find_first_of(" =<>!~["));
    return std::string(name.substr(name.rfind(':') + 1));
}

} // namespace lockstep::conda
