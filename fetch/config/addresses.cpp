#include "fetch/config/addresses.hpp"

#include "base/error.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "packages/sources.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace lockstep::fetch {

namespace {

constexpr std::string_view default_pypi = LOCKSTEP_DEFAULT_PYPI;
constexpr std::string_view default_channel_host = LOCKSTEP_DEFAULT_CONDA;
/// The name of a mirror of the whole channel host.
constexpr std::string_view every_channel = "conda:*";

bool is_location(std::string_view source) {
    return is_url(source) || source.starts_with('/') || source.starts_with('.') ||
           source.starts_with('~') || source.starts_with("${");
}

/// `rocketce/label/x` is `rocketce` and `label/x`.
std::pair<std::string, std::string> split_label(const std::string& name) {
    const auto at = name.find("/label/");
    if (at == std::string::npos) {
        return {name, ""};
    }
    return {name.substr(0, at), name.substr(at + 1)};
}

std::optional<Address> find_below(const MirrorTable& table, std::string_view name,
                                  std::string_view path) {
    const auto found = table.find(name);
    if (found == table.end()) {
        return std::nullopt;
    }
    return Address{.url = found->second.url / path,
                   .origin = found->second.origin,
                   .is_mirrored = true,
                   .mirrors_parent = !path.empty()};
}

std::optional<Address> find_with_label(const MirrorTable& table, const std::string& name) {
    const auto [channel, label] = split_label(name);
    const auto exact = find_below(table, name, "");
    return exact ? exact : find_below(table, channel, label);
}

/// `defaults` is a group of channels elsewhere.
bool is_on_channel_host(const std::string& name, SourceKind kind) {
    return kind == SourceKind::channel && !builtin_source(name, kind) && name != "defaults";
}

std::vector<Url> builtin_addresses(const std::string& name, SourceKind kind) {
    if (auto builtin = builtin_source(name, kind)) {
        return std::move(builtin->addresses);
    }
    if (kind == SourceKind::index && name == "pypi" && !default_pypi.empty()) {
        return {Url(default_pypi)};
    }
    if (is_on_channel_host(name, kind) && !default_channel_host.empty()) {
        return {Url(default_channel_host) / name};
    }
    return {};
}

/// The channel that a path on the channel host starts with.
std::string channel_at(const std::string& path) {
    const auto parts = split(path, '/');
    return parts.size() >= 3 && parts[1] == "label" ? fmt::format("{}/label/{}", parts[0], parts[2])
                                                    : std::string(parts[0]);
}

} // namespace

SourceKind kind_of_file(const Url& location) {
    const std::string name = location.filename();
    return name.ends_with(".conda") || name.ends_with(".tar.bz2") ? SourceKind::channel
                                                                  : SourceKind::index;
}

Addresses::Addresses(MachineAddresses& machine, std::map<std::string, std::string> declared,
                     fs::path project_dir, ManifestFile manifest)
    : machine_(machine), declared_(std::move(declared)), project_dir_(std::move(project_dir)),
      manifest_(std::move(manifest)) {}

Address Addresses::locate(const std::string& source, SourceKind kind) const {
    if (kind != SourceKind::find_links) {
        return is_location(source) ? locate_written(Url(source), kind) : locate_named(source, kind);
    }
    const auto mirror = mirror_of(source, kind);
    return mirror ? *mirror : locate_written(Url(source.substr(find_links_prefix.size())), kind);
}

Address Addresses::locate_named(const std::string& name, SourceKind kind) const {
    const auto builtin = builtin_source(name, kind);
    const auto declared = declared_location(name);
    const bool is_listed = machine_.own().forbidden_means_absent.contains(name);
    Address address{.source = split_label(name).first,
                    .forbidden_means_absent =
                        is_listed || (builtin && builtin->forbidden_means_absent),
                    .trusts_forbidden = is_listed,
                    .homes = builtin_addresses(name, kind)};
    if (declared) {
        const auto holder = builtin_source_holding(*declared);
        address.forbidden_means_absent |= holder && holder->forbidden_means_absent;
        address.homes.push_back(*declared);
    }
    auto chosen = mirror_of(name, kind);
    if (!chosen && !declared) {
        chosen = other_tools_address(name, kind);
    }
    address.is_mirrored = chosen.has_value();
    address.mirrors_parent = chosen && chosen->mirrors_parent;
    if (!chosen && declared) {
        chosen = {expanded_url(*declared), "`" + manifest_.heading("sources") + "`"};
    } else if (!chosen && !address.homes.empty()) {
        chosen = {address.homes.front(), "the built-in table"};
    } else if (!chosen) {
        throw no_address(name, kind);
    }
    address.url = chosen->url;
    address.origin = chosen->origin;
    return address;
}

Address Addresses::locate_written(const Url& location, SourceKind kind) const {
    std::optional<Address> mirror;
    for (const MirrorTable& table : machine_.own().mirrors) {
        // A longer prefix sorts later.
        for (auto entry = table.rbegin(); !mirror && entry != table.rend(); ++entry) {
            const auto path = location.path_below(Url(entry->first));
            if (path && is_location(entry->first)) {
                mirror = find_below(table, entry->first, *path);
            }
        }
    }
    const auto holder = holder_of(location, kind);
    if (const auto shared = holder ? std::nullopt : shared_file_at(location)) {
        for (const MirrorTable& table : machine_.own().mirrors) {
            mirror = mirror ? mirror : find_below(table, shared->family, shared->path);
        }
    }
    Address address = holder ? locate_named(holder->source, holder->kind) : Address();
    if (mirror) {
        mirror->forbidden_means_absent = address.forbidden_means_absent;
        mirror->trusts_forbidden = address.trusts_forbidden;
        mirror->homes = {location};
        return *mirror;
    }
    const bool moves = holder && (address.is_mirrored || declared_.contains(holder->source));
    const bool has_login = location.has_login() && !address.is_mirrored;
    address.url = moves && !has_login ? address.url / holder->path : expanded_url(location);
    address.origin = moves ? address.origin : "the manifest";
    for (auto& home : address.homes) {
        home = home / holder->path;
    }
    return address;
}

Address Addresses::locate_file(const Url& location) const {
    const auto kind = kind_of_file(location);
    if (!holder_of(location, kind)) {
        if (auto mirror = mirror_of(std::string(direct_source), SourceKind::find_links)) {
            // That mirror holds files, and so stands in for no folder.
            const Url url = expanded_url(location);
            if (!url.is_file() ||
                !(location.reveal().ends_with('/') || leads_to_folder(url.file_path()))) {
                mirror->url = mirror->url / percent_encode(url.filename());
                return *mirror;
            }
        }
    }
    return locate_written(location, kind);
}

std::optional<Address> Addresses::mirror_of(const std::string& name, SourceKind kind) const {
    const auto builtin = builtin_source(name, kind);
    const bool is_declared = declared_location(name).has_value();
    for (const MirrorTable& table : machine_.own().mirrors) {
        auto found = find_with_label(table, name);
        if (!found && !is_declared && builtin && !builtin->family.empty()) {
            found = find_below(table, builtin->family, builtin->variant);
        }
        if (!found && !is_declared && is_on_channel_host(name, kind)) {
            found = find_below(table, every_channel, name);
        }
        if (found) {
            return found;
        }
    }
    return std::nullopt;
}

std::optional<Address> Addresses::other_tools_address(const std::string& name,
                                                      SourceKind kind) const {
    if (kind != SourceKind::channel) {
        return name == "pypi" ? machine_.other_tools_pypi() : std::nullopt;
    }
    const CondaConfiguration& conda = machine_.other_tools_channels();
    auto found = find_with_label(conda.channels, name);
    if (!found && conda.alias && is_on_channel_host(name, kind)) {
        found = {conda.alias->url / name, conda.alias->origin};
    }
    return found;
}

std::optional<Url> Addresses::declared_location(const std::string& name) const {
    if (const auto exact = declared_.find(name); exact != declared_.end()) {
        return Url(exact->second);
    }
    const auto [channel, label] = split_label(name);
    const auto parent = declared_.find(channel);
    return parent == declared_.end() ? std::nullopt : std::optional(Url(parent->second) / label);
}

std::optional<Addresses::Holder> Addresses::holder_of(const Url& location,
                                                      SourceKind likely_kind) const {
    const auto kind = likely_kind == SourceKind::channel ? likely_kind : SourceKind::index;
    std::optional<Holder> best;
    const auto consider = [&](const std::string& name, SourceKind of_kind, const Url& home) {
        auto path = location.path_below(home);
        if (path && (!best || path->size() < best->path.size())) {
            best = {name, of_kind, std::move(*path)};
        }
    };
    for (const auto& [name, home] : declared_) {
        consider(name, kind, Url(home));
    }
    if (const auto builtin = builtin_source_holding(location)) {
        for (const auto& home : builtin->addresses) {
            consider(builtin->name, builtin->kind, home);
        }
    }
    consider("pypi", SourceKind::index, Url(default_pypi));
    const Url channel_host(default_channel_host);
    if (const auto path = location.path_below(channel_host); path && !path->empty()) {
        const auto channel = channel_at(*path);
        consider(channel, SourceKind::channel, channel_host / channel);
    }
    return best;
}

std::string Addresses::source_of(const Url& url) const {
    const auto holder = holder_of(url.without_fragment(), SourceKind::index);
    return holder ? holder->source : std::string(direct_source);
}

std::string Addresses::index_holding(const Url& location) const {
    const auto holder = holder_of(location, SourceKind::index);
    return holder && holder->kind == SourceKind::index &&
                   kind_of_file(location) == SourceKind::index
               ? holder->source
               : "";
}

Url Addresses::expanded_url(const Url& location) const {
    return url_of_location(expand_address(location.reveal(), machine_.variables()), project_dir_,
                           machine_.variables());
}

Url Addresses::public_url(const Url& location) const {
    if (!location.scheme().empty() && !location.is_file()) {
        return Url(without_address_secrets(location.without_access().reveal()));
    }
    return location.reveal().find("${") == std::string::npos ? expanded_url(location) : Url();
}

std::optional<Url> Addresses::written_location(const std::string& source, SourceKind kind) const {
    if (kind == SourceKind::find_links) {
        return Url(source.substr(find_links_prefix.size()));
    }
    return is_location(source) ? Url(source) : declared_location(source);
}

Url Addresses::public_channel_url(const std::string& source) const {
    if (const auto written = written_location(source, SourceKind::channel)) {
        return public_url(*written);
    }
    const auto homes = builtin_addresses(source, SourceKind::channel);
    return homes.empty() ? Url() : homes.front();
}

Error Addresses::no_address(const std::string& name, SourceKind kind) const {
    const auto shown = printable(name);
    if (name == "pypi" || is_on_channel_host(name, kind)) {
        const bool is_index = kind == SourceKind::index;
        return {ErrorCode::unsupported,
                fmt::format("this build of lockstep has no address for `{}`", shown),
                {fmt::format("it was built without `{}`",
                             is_index ? "LOCKSTEP_DEFAULT_PYPI" : "LOCKSTEP_DEFAULT_CONDA")},
                fmt::format("pass `--mirror {}=URL` or set `{}`", shown,
                            is_index ? "PIP_INDEX_URL" : "CONDA_CHANNEL_ALIAS")};
    }
    std::vector<std::string> known{"pypi", "pytorch-cpu", "ibm-power"};
    for (const auto& entry : declared_) {
        known.push_back(entry.first);
    }
    const auto near = nearest(name, known);
    return {ErrorCode::invalid_input,
            fmt::format("the source `{}` has no address", shown),
            {},
            fmt::format("{}add `{} = \"URL\"` under `{}` in {}",
                        near ? fmt::format("did you mean `{}`? otherwise ", *near) : "", shown,
                        manifest_.heading("sources"), manifest_.name)};
}

} // namespace lockstep::fetch
