#include "interop/import/locations.hpp"

#include "base/text.hpp"
#include "base/url.hpp"
#include "packages/builtin_table.hpp"

namespace lockstep::interop {
namespace {

/// The host in lowercase, and the path without its outer slashes.
std::pair<std::string, std::string> host_and_path(std::string_view address) {
    const UrlParts parts = UrlParts::of(without_final_slashes(address));
    if (parts.scheme.empty() || parts.authority.empty()) {
        return {};
    }
    std::string_view path = without_final_slashes(address).substr(parts.path_start());
    path.remove_prefix(path.starts_with('/') ? 1 : 0);
    return {to_lower(parts.host_and_port()), std::string(path)};
}

/// A build may have no address for a registry, and then no host is that registry's.
bool is_host_of(std::string_view built_in, const std::string& host) {
    return !host.empty() && host == host_and_path(built_in).first;
}

/// The name in the built-in table of the source at `address`, or above it for a file.
std::string name_in_table(std::string_view address, bool is_channel, bool is_file) {
    const auto [host, path] = host_and_path(address);
    for (const BuiltinRow& row : builtin_rows) {
        for (const std::string_view home : split_words(row.addresses)) {
            const auto [home_host, home_path] = host_and_path(home);
            if (row.is_channel != is_channel || host != home_host ||
                !(path + "/").starts_with(home_path + "/")) {
                continue;
            }
            const auto below = split(std::string_view(path).substr(home_path.size()), '/');
            const std::size_t own = row.name.ends_with('*') ? 2 : 1;
            if (is_file ? below.size() > own : below.size() == own) {
                return replace_all(row.name, "*", below[own - 1]);
            }
        }
    }
    return {};
}

} // namespace

bool is_local_location(std::string_view location) {
    return location.starts_with("file:") || (!is_url(location) && !location.starts_with("${"));
}

bool is_relative_location(std::string_view location) {
    return !location.empty() && !is_url(location) && location.find_first_of("/~$") != 0;
}

std::string as_request_location(const std::string& location) {
    if (location.find(' ') == location.npos || is_url(location) || !is_local_location(location)) {
        return replace_all(location, " ", "%20");
    }
    return file_reference(location);
}

std::string without_relative_scheme(const std::string& location) {
    const bool is_relative = location.starts_with("file:") && !location.starts_with("file:/");
    return is_relative ? percent_decode(location.substr(5)) : location;
}

std::string git_location(const std::string& written) {
    const std::size_t colon = written.find(':');
    return is_url(written) || colon == std::string::npos
               ? written
               : "ssh://" + written.substr(0, colon) + "/" + written.substr(colon + 1);
}

std::string location_from(const std::filesystem::path& folder, const std::filesystem::path& path) {
    std::string way = path.lexically_normal().lexically_relative(folder).string();
    if (way.ends_with('/')) {
        way.pop_back();
    }
    return way == "." || way == ".." || way.starts_with("../") ? way : "./" + way;
}

std::string index_name(std::string_view address) {
    const auto [host, path] = host_and_path(address);
    if (path == "simple" && is_host_of(LOCKSTEP_DEFAULT_PYPI, host)) {
        return "pypi";
    }
    const std::string name = name_in_table(address, false, false);
    return name.empty() ? std::string(without_final_slashes(address)) : name;
}

std::string channel_name(std::string_view address) {
    const auto [host, path] = host_and_path(address);
    const bool is_public = is_host_of(LOCKSTEP_DEFAULT_CONDA, host);
    // pixi's makers serve these two with the same files.
    const bool is_mirror = (host == "prefix.dev" || host == "repo.prefix.dev") &&
                           (path == "conda-forge" || path == "bioconda");
    if (!path.empty() && (is_public || is_mirror)) {
        return path;
    }
    const std::string name = name_in_table(address, true, false);
    return name.empty() ? std::string(without_final_slashes(address)) : name;
}

std::string index_serving(std::string_view file_url) {
    const auto [host, path] = host_and_path(file_url);
    if (path.starts_with("packages/") && is_host_of(LOCKSTEP_DEFAULT_PYPI_FILES, host)) {
        return "pypi";
    }
    return name_in_table(file_url, false, true);
}

} // namespace lockstep::interop
