#pragma once

#include "base/url.hpp"
#include "fetch/config/settings.hpp"

#include <mutex>
#include <set>

namespace lockstep::fetch {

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

struct OwnConfiguration {
    std::vector<MirrorTable> mirrors; ///< of `--mirror`, the variable, the user and the system
    std::set<std::string> forbidden_means_absent;
};

struct CondaConfiguration {
    MirrorTable channels; ///< from `mirrored_channels` and `custom_channels`
    std::optional<Address> alias;
};

/// What this machine's options, variables and files say about addresses, each read when it is first
/// needed. A file that cannot be understood is an Error: skipping it could send a request for a
/// private name to a public index.
class MachineAddresses {
public:
    explicit MachineAddresses(const FetchSettings& settings) : settings_(settings) {}

    const Variables& variables() const { return settings_.variables; }
    const OwnConfiguration& own();
    /// The index that pip or uv would use in place of PyPI.
    std::optional<Address> other_tools_pypi() const;
    const CondaConfiguration& other_tools_channels();

private:
    const FetchSettings& settings_;
    std::mutex mutex_;
    std::optional<OwnConfiguration> own_;
    std::optional<CondaConfiguration> conda_;
};

/// `index-url` in a pip.conf's `[install]` section, else in `[global]`, else "".
std::string pip_index_url(std::string_view text);

} // namespace lockstep::fetch
