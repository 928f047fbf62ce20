#pragma once

#include "base/io/files.hpp"
#include "base/url.hpp"
#include "base/variables.hpp"

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace lockstep::fetch {

// What this machine's files and variables say about addresses. A file that cannot be understood
// is an Error: skipping it could send a request for a private name to a public index.

/// An address, and where it was written.
struct ConfiguredUrl {
    Url url;
    std::string origin;
};

using MirrorTable = std::map<std::string, ConfiguredUrl, std::less<>>;

/// A URL as it is; a path, which may start with `~/`, as the `file:` URL that it is from `base`.
Url url_of_location(std::string_view location, const fs::path& base, const Variables& variables);

/// Reads pairs of `NAME=URL`. The last for a name wins.
MirrorTable parse_mirrors(const std::vector<std::string>& pairs, const std::string& origin,
                          const Variables& variables);

struct OwnConfiguration {
    std::vector<MirrorTable> mirrors; ///< the user's, then the system's
    std::set<std::string> forbidden_means_absent;
};

OwnConfiguration read_own_configuration(const Variables& variables);

/// The index that pip or uv would use in place of PyPI.
std::optional<ConfiguredUrl> configured_pypi(const Variables& variables);

struct CondaConfiguration {
    MirrorTable channels; ///< from `mirrored_channels` and `custom_channels`
    std::optional<ConfiguredUrl> alias;
};

CondaConfiguration read_conda_configuration(const Variables& variables);

/// `index-url` in a pip.conf's `[install]` section, else in `[global]`, else "".
std::string pip_index_url(std::string_view text);

} // namespace lockstep::fetch
