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

/// Where a source is, on this machine.
struct Address {
    Url url;            ///< with any credentials that were written in it
    std::string origin; ///< what said so, for messages
    std::string source; ///< the name that its credential variables have, or ""
    bool is_mirrored = false;
    bool forbidden_means_absent = false;
    /// Where it is without a mirror. Links that lie there follow the mirror.
    std::vector<Url> homes;

    /// Whether it names a tar archive, in its path or, as Graphcore's do, at the end of its query.
    bool is_tarball() const;
};

using MirrorTable = std::map<std::string, Address, std::less<>>;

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
std::optional<Address> configured_pypi(const Variables& variables);

struct CondaConfiguration {
    MirrorTable channels; ///< from `mirrored_channels` and `custom_channels`
    std::optional<Address> alias;
};

CondaConfiguration read_conda_configuration(const Variables& variables);

/// `index-url` in a pip.conf's `[install]` section, else in `[global]`, else "".
std::string pip_index_url(std::string_view text);

} // namespace lockstep::fetch
