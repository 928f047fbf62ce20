#pragma once

#include "base/url.hpp"
#include "fetch/config/extra_source.hpp"
#include "fetch/config/settings.hpp"
#include "fetch/http/tool_network.hpp"

#include <mutex>
#include <set>

namespace lockstep::fetch {

/// Where a source is, on this machine.
struct Address {
    Url url;            ///< with any credentials that were written in it
    std::string origin; ///< what said so, for messages
    std::string source; ///< the name that its credential variables have, or ""
    bool is_mirrored = false;
    /// Whether the mirror was named for a folder above this one, as `pytorch-*` is.
    bool mirrors_parent = false;
    bool forbidden_means_absent = false;
    /// Whether the user says so, which holds for any 403, whatever its text.
    bool trusts_forbidden = false;
    /// Where it is without a mirror. Links that lie there follow the mirror.
    std::vector<Url> homes;

    /// Whether it names a tar archive, in its path or, as Graphcore's do, at the end of its query.
    bool is_tarball() const;
    /// Whether it is one of PyTorch's indexes, or a mirror of one.
    bool is_pytorchs() const;
};

using MirrorTable = std::map<std::string, Address, std::less<>>;

/// A URL as it is; a path, which may start with `~/`, as the `file:` URL that it is from `base`.
Url url_of_location(std::string_view location, const fs::path& base, const Variables& variables);
/// With the home folder in place of a leading `~/`.
ToolSetting as_path(ToolSetting setting, const Variables& variables);

/// A setting that names folders, as a configuration file spells them.
struct WrittenFolders {
    fs::path file;
    std::vector<std::string> texts{};
};

/// From the first of lockstep's own files that has `key`. Looks at no other setting.
std::optional<WrittenFolders> written_folders(std::string_view key, bool is_list,
                                              const Variables& variables, bool no_config);

struct OwnConfiguration {
    std::vector<MirrorTable> mirrors; ///< of `--mirror`, the variable, the user and the system
    std::set<std::string> forbidden_means_absent;
    std::optional<bool> ignores_pip_sources;
};

/// What pip's settings and conda's have in common.
struct ToolConfiguration {
    std::vector<Url> addresses; ///< all that they name, with their logins
    ToolNetwork network;
};

/// pip's and uv's.
struct PipConfiguration : ToolConfiguration {
    std::optional<Address> index; ///< in place of PyPI
    std::vector<ExtraSource> extras;
    std::string no_index; ///< the file or variable that turns indexes off, or ""
};

struct CondaConfiguration : ToolConfiguration {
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
    std::optional<Address> other_tools_pypi() { return other_tools_indexes().index; }
    const PipConfiguration& other_tools_indexes();
    const CondaConfiguration& other_tools_channels();

private:
    const FetchSettings& settings_;
    std::mutex mutex_;
    std::optional<OwnConfiguration> own_;
    std::optional<PipConfiguration> pip_;
    std::optional<CondaConfiguration> conda_;
};

} // namespace lockstep::fetch
