#pragma once

#include "base/document/manifest_file.hpp"
#include "base/error.hpp"
#include "fetch/config/builtin_sources.hpp"
#include "fetch/config/configuration.hpp"
#include "fetch/config/settings.hpp"

#include <mutex>

namespace lockstep::fetch {

/// What this machine's options, variables and files say about addresses. Reads each only when it
/// is first needed.
class MachineAddresses {
public:
    explicit MachineAddresses(const FetchSettings& settings) : settings_(settings) {}

    const Variables& variables() const { return settings_.variables; }
    /// The command line's, the variable's, then those of lockstep's own files.
    const OwnConfiguration& mirrors();
    std::optional<Address> other_tools_pypi();
    const CondaConfiguration& other_tools_channels();

private:
    const FetchSettings& settings_;
    std::mutex mutex_;
    std::optional<OwnConfiguration> mirrors_;
    std::optional<CondaConfiguration> conda_;
};

/// Turns the source names of one target into addresses.
class Addresses {
public:
    Addresses(MachineAddresses& machine, std::map<std::string, std::string> declared,
              fs::path project_dir, ManifestFile manifest = {});

    /// Throws Error for a name that has no address.
    Address locate(const std::string& source, SourceKind kind) const;
    /// As Sources::source_of.
    std::string source_of(const Url& url) const;
    /// Where a file named by a URL or a path, as written but without a fragment, is.
    Address locate_file(const Url& location) const;
    /// The index in which a file at this location may also be listed, or "".
    std::string index_holding(const Url& location) const;
    /// A channel's URL without mirrors, configuration or credentials. Empty if it has none.
    Url public_channel_url(const std::string& source) const;
    /// The same for a URL or a path as written.
    Url public_url(const Url& location) const;
    /// A source's address as the manifest writes it. Nothing for a built-in name.
    std::optional<Url> written_location(const std::string& source, SourceKind kind) const;

private:
    struct Holder {
        std::string source;
        SourceKind kind;
        std::string path; ///< below the source's address
    };

    std::optional<Holder> holder_of(const Url& location, SourceKind likely_kind) const;
    Address locate_named(const std::string& name, SourceKind kind) const;
    Address locate_written(const Url& location, SourceKind kind) const;
    std::optional<Address> mirror_of(const std::string& name, SourceKind kind) const;
    std::optional<Address> other_tools_address(const std::string& name, SourceKind kind) const;
    std::optional<Url> declared_location(const std::string& name) const;
    Url expanded_url(const Url& location) const;
    Error no_address(const std::string& name, SourceKind kind) const;

    MachineAddresses& machine_;
    std::map<std::string, std::string> declared_;
    fs::path project_dir_;
    ManifestFile manifest_;
};

} // namespace lockstep::fetch
