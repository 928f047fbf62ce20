#pragma once

#include "base/document/manifest_file.hpp"
#include "base/error.hpp"
#include "fetch/config/builtin_sources.hpp"
#include "fetch/config/configuration.hpp"

namespace lockstep::fetch {

/// The kind of source that a file of this name comes from.
SourceKind kind_of_file(const Url& location);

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
