#include "interop/import/locks/readers.hpp"

#include "base/lists.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "packages/pypi/name.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>

namespace lockstep::interop::locks {
namespace {

bool is_hex(std::string_view text) {
    return !text.empty() && std::ranges::all_of(text, is_hex_digit);
}

/// Removes the last field from `text`, and gives it.
std::string pop_field(std::string& text, char separator) {
    const std::size_t at = text.rfind(separator);
    std::string field = at == std::string::npos ? text : text.substr(at + 1);
    text.erase(at == std::string::npos ? 0 : at);
    return field;
}

} // namespace

const TomlValue& member(const TomlValue& table, std::string_view key) {
    static const TomlValue absent;
    table.as_table();
    const TomlValue* found = table.find(key);
    return found == nullptr ? absent : *found;
}

const TomlValue& required(const TomlValue& table, std::string_view key) {
    const TomlValue& value = member(table, key);
    if (is_null(value)) {
        throw table.error(fmt::format("`{}` is missing here", key), {},
                          "the file may have been cut or edited; write it again with its tool");
    }
    return value;
}

const std::vector<TomlValue>& items_at(const TomlValue& table, std::string_view key) {
    const TomlValue& value = member(table, key);
    if (!value.is_array() && !is_null(value)) {
        throw value.error(fmt::format("`{}` must be a list", key));
    }
    return value.items;
}

std::vector<std::string> texts_at(const TomlValue& table, std::string_view key) {
    return transformed(items_at(table, key), &TomlValue::as_text);
}

std::string project_name(const TomlValue& value) {
    const std::string_view name = trim(value.as_text());
    if (!pypi::is_valid_name(name)) {
        throw value.error("`" + value.text + "` is not a valid name");
    }
    return pypi::normalize_name(name);
}

std::string version_at(const TomlValue& table, std::string_view key) {
    const std::string text = text_at(table, key);
    const auto version = pypi::Version::try_parse_lenient(text);
    if (!version && !text.empty()) {
        throw member(table, key).error("`" + text + "` is not a version");
    }
    return version ? version->str() : "";
}

pypi::Marker marker_in(const TomlValue& value) {
    return is_null(value) ? pypi::Marker() : value.parsed(pypi::Marker::parse);
}

std::vector<std::string> markers_at(const TomlValue& table, std::string_view key) {
    return transformed(items_at(table, key), [](const TomlValue& item) {
        return marker_in(item).empty() ? "" : item.text;
    });
}

pypi::SpecifierSet python_range_at(const TomlValue& table, std::string_view key) {
    const auto read = [](const std::string& text) {
        return pypi::SpecifierSet::parse(text, pypi::Strictness::lenient);
    };
    return text_at(table, key).empty() ? pypi::SpecifierSet() : member(table, key).parsed(read);
}

std::optional<Timestamp> time_at(const TomlValue& table, std::string_view key) {
    if (text_at(table, key).empty()) {
        return std::nullopt;
    }
    return member(table, key).parsed(Timestamp::parse);
}

Error unknown_version(const TomlValue& version, const ForeignLock& lock, std::string_view known,
                      const std::string& hint) {
    return version
        .error(fmt::format("this is version {} of {}, and lockstep reads {}", version.text,
                           to_string(lock.format), known),
               {}, hint)
        .with_code(ErrorCode::unsupported);
}

void take_hash(PackageFile& file, std::string_view algorithm, std::string_view digest) {
    const std::string name = to_lower(algorithm);
    const std::size_t length = name == "sha256" ? 64 : name == "md5" ? 32 : digest.size();
    if (!is_hex(digest) || digest.size() != length) {
        throw Error(ErrorCode::invalid_input, fmt::format("`{}` is no {} digest", digest, name),
                    {digest.size() == length
                         ? "it is not hexadecimal"
                         : fmt::format("expected {} digits, found {}", length, digest.size())});
    }
    if (name == "sha256") {
        file.sha256 = Sha256::parse(digest);
    } else if (name == "md5") {
        file.md5 = to_lower(digest);
    } else if (file.other_hash.empty()) {
        file.other_hash = name;
    }
}

void take_hashes(PackageFile& file, const TomlValue& table) {
    for (const TomlValue& value : table.as_table()) {
        const std::string key = to_lower(value.key);
        if ((key == "md5" || key.starts_with("sha") || key.starts_with("blake2")) &&
            !is_null(value) && !value.as_text().empty()) {
            value.parsed([&](const std::string& digest) { take_hash(file, key, digest); });
        }
    }
}

void take_size_and_time(PackageFile& file, const TomlValue& table) {
    file.size = text_at(table, "size").empty() ? 0 : member(table, "size").as_count();
    file.upload_time = time_at(table, "upload-time");
}

PackageFile file_at(std::string_view location) {
    if (!is_url(location)) {
        return {{std::string(location.substr(location.find_last_of("/\\") + 1))},
                std::string(location)};
    }
    const std::string url = without_logins(without_fragment(location));
    return {{Url(url).filename()}, url};
}

bool is_conda_file(std::string_view location) {
    const std::string name = to_lower(file_at(location).name);
    return name.ends_with(".conda") || name.ends_with(".tar.bz2");
}

bool is_subdir(std::string_view name) {
    // clang-format off
    static constexpr std::array<std::string_view, 26> subdirs{
        "noarch", "linux-32", "linux-64", "linux-aarch64", "linux-armv6l", "linux-armv7l",
        "linux-loongarch64", "linux-loong64", "linux-ppc", "linux-ppc64", "linux-ppc64le",
        "linux-riscv32", "linux-riscv64", "linux-s390x", "osx-64", "osx-arm64", "win-32", "win-64",
        "win-arm64", "freebsd-32", "freebsd-64", "freebsd-arm64", "emscripten-wasm32",
        "emscripten-wasm64", "wasi-wasm32", "zos-z"};
    // clang-format on
    return contains(subdirs, name);
}

LockEntry conda_entry(std::string_view url) {
    LockEntry entry{.kind = LockEntry::Kind::conda, .files = {file_at(url)}};
    const PackageFile& file = entry.files[0];
    std::string stem = file.name.substr(0, to_lower(file.name).ends_with(".conda")
                                               ? file.name.size() - 6
                                               : to_lower(file.name).rfind(".tar.bz2"));
    entry.conda.build = pop_field(stem, '-');
    entry.version = pop_field(stem, '-');
    entry.name = to_lower(stem);
    if (!is_conda_file(url) || !is_word(entry.name, "-_.+") ||
        !is_word(entry.conda.build, "-_.+") || !conda::Version::try_parse(entry.version)) {
        throw Error(ErrorCode::invalid_input, "`" + file.url + "` is no conda package",
                    {"a package's file is called NAME-VERSION-BUILD.conda or .tar.bz2"});
    }
    std::string folder = file.url.substr(0, file.url.find('?'));
    pop_field(folder, '/');
    entry.conda.subdir = to_lower(pop_field(folder, '/'));
    if (is_subdir(entry.conda.subdir)) {
        entry.source = is_url(folder) || folder.starts_with('/') || folder.starts_with('.') ||
                               folder.starts_with('~') || folder.starts_with("${")
                           ? folder
                           : "./" + folder;
    } else {
        entry.conda.subdir.clear();
        entry.location = file.url;
    }
    return entry;
}

void take_git(LockEntry& entry, std::string_view url) {
    entry.kind = LockEntry::Kind::git;
    url = without_git_prefix(url);
    const std::size_t end = std::min(url.find_first_of("?#"), url.size());
    entry.location = without_logins(url.substr(0, end));
    const std::size_t path = entry.location.find('/', UrlParts::of(entry.location).path_start());
    if (const std::size_t at = entry.location.find('@', path); at != std::string::npos) {
        entry.commit = entry.location.substr(at + 1);
        entry.location.erase(at);
    }
    const std::string fields = replace_all(replace_all(url.substr(end), "?", "&"), "#", "&");
    for (const std::string_view field : split(fields, '&')) {
        if (field.starts_with("subdirectory=")) {
            entry.subdirectory = percent_decode(field.substr(field.find('=') + 1));
        } else if (is_hex(field)) {
            entry.commit = to_lower(field);
        }
    }
}

} // namespace lockstep::interop::locks
