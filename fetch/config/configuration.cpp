#include "fetch/config/configuration.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "fetch/config/builtin_sources.hpp"
#include "fetch/config/files.hpp"
#include "fetch/config/other_tools.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>
#include <toml++/toml.h>

namespace lockstep::fetch {

namespace {

std::optional<toml::table> read_toml(const fs::path& path) try {
    const auto text = read_configuration(path);
    return text ? std::optional(toml::parse(*text)) : std::nullopt;
} catch (const toml::parse_error& error) {
    throw invalid_file(path, error.source().begin.line, "it is not valid TOML");
}

std::string text_of(const toml::node& node, const fs::path& path) {
    if (!node.is_string() || node.as_string()->get().empty()) {
        throw invalid_file(path, node.source().begin.line, "expected text in quotes");
    }
    return node.as_string()->get();
}

/// The user's file, then the system's.
std::vector<fs::path> own_files(const Variables& variables, bool no_config) {
    if (no_config) {
        return {};
    }
    constexpr std::string_view name = "lockstep/config.toml";
    std::vector<fs::path> paths = system_files(variables, name, fs::path("/etc") / name);
    paths.insert(paths.begin(), user_file(variables, name));
    return paths;
}

void read_own_file(const fs::path& path, const Variables& variables, OwnConfiguration& into) {
    const auto table = read_toml(path).value_or(toml::table());
    MirrorTable mirrors;
    for (const auto& [key, value] : table) {
        if (key == "mirrors" && value.is_table()) {
            for (const auto& [name, location] : *value.as_table()) {
                const auto expanded = expand_address(text_of(location, path), variables);
                mirrors[std::string(name.str())] = {
                    url_of_location(expanded, path.parent_path(), variables), origin_of(path)};
            }
        } else if (key == "forbidden-means-absent" && value.is_array()) {
            for (const auto& name : *value.as_array()) {
                into.forbidden_means_absent.insert(text_of(name, path));
            }
        } else if (key == "pip-sources") {
            const auto text = text_of(value, path);
            if (text != "check" && text != "ignore") {
                throw invalid_file(path, value.source().begin.line,
                                   R"(`pip-sources` is "check" or "ignore")");
            }
            into.ignores_pip_sources = into.ignores_pip_sources.value_or(text == "ignore");
        } else if (!contains(split_words("envs-dir shared-caches layout stage"), key.str())) {
            throw invalid_file(
                path, value.source().begin.line,
                fmt::format("found `{}`; the settings are the table `[mirrors]`, "
                            "the lists `forbidden-means-absent` and `shared-caches`, "
                            "`envs-dir`, `layout`, `stage` and `pip-sources`",
                            printable(key.str())));
        }
    }
    into.mirrors.push_back(std::move(mirrors));
}

/// Reads pairs of `NAME=URL`. The last for a name wins.
MirrorTable parse_mirrors(const std::vector<std::string>& pairs, const std::string& origin,
                          const Variables& variables) {
    MirrorTable table;
    for (const auto& pair : pairs) {
        const auto equals = pair.find('=');
        if (equals == 0 || equals == std::string::npos || equals + 1 == pair.size()) {
            throw Error(
                ErrorCode::usage, fmt::format("invalid mirror `{}` in {}", Url(pair), origin),
                {"expected `NAME=URL`"},
                "write the source's name first, as in `pypi=https://mirror.example/simple`");
        }
        table[pair.substr(0, equals)] = {url_of_location(pair.substr(equals + 1), {}, variables),
                                         origin};
    }
    return table;
}

} // namespace

bool Address::is_tarball() const {
    const std::string_view path = UrlParts::of(url.reveal()).path;
    constexpr std::array endings{".tar.gz", ".tgz", ".tar", ".tar.bz2", ".tar.xz", ".tar.zst"};
    return std::ranges::any_of(endings, [&](const char* ending) {
        return path.ends_with(ending) || url.reveal().ends_with(ending);
    });
}

bool Address::is_pytorchs() const {
    const auto is_there = [](const Url& place) {
        const auto builtin = builtin_source_holding(place);
        return builtin && builtin->name.starts_with("pytorch-");
    };
    return is_there(url) || std::ranges::any_of(homes, is_there);
}

Url url_of_location(std::string_view location, const fs::path& base, const Variables& variables) {
    if (Url(location).is_file() && !location.substr(5).starts_with('/')) {
        return url_of_location(percent_decode(location.substr(5)), base, variables);
    }
    if (is_url(location)) {
        return Url(location);
    }
    const auto in_home =
        location.starts_with("~/") ? under(variables, "HOME", location.substr(2)) : fs::path();
    return Url(
        file_url(fs::absolute(in_home.empty() ? base / location : in_home).lexically_normal()));
}

ToolSetting as_path(ToolSetting setting, const Variables& variables) {
    if (setting.value.starts_with("~/")) {
        setting.value = under(variables, "HOME", std::string_view(setting.value).substr(2));
    }
    return setting;
}

std::optional<WrittenFolders> written_folders(std::string_view key, bool is_list,
                                              const Variables& variables, bool no_config) {
    for (const auto& path : own_files(variables, no_config)) {
        const auto table = read_toml(path).value_or(toml::table());
        if (const toml::node* misplaced = table["mirrors"][key].node()) {
            throw invalid_file(path, misplaced->source().begin.line,
                               fmt::format("`{}` must stand above the line `[mirrors]`", key));
        }
        const toml::node* value = table.get(key);
        if (value == nullptr) {
            continue;
        }
        WrittenFolders written{.file = path};
        if (is_list && value->is_array()) {
            for (const auto& each : *value->as_array()) {
                written.texts.push_back(text_of(each, path));
            }
        } else if (key == "stage" && value->is_boolean()) {
            written.texts.emplace_back(value->value_or(false) ? "true" : "false");
        } else {
            written.texts.push_back(text_of(*value, path));
        }
        return written;
    }
    return std::nullopt;
}

const OwnConfiguration& MachineAddresses::own() {
    const std::lock_guard lock(mutex_);
    if (own_) {
        return *own_;
    }
    OwnConfiguration own;
    for (const auto& path : own_files(variables(), settings_.no_config)) {
        read_own_file(path, variables(), own);
    }
    const auto listed = variable(variables(), "LOCKSTEP_MIRRORS");
    const auto words = split_words(listed);
    own.mirrors.insert(
        own.mirrors.begin(),
        {parse_mirrors(settings_.mirrors, "`--mirror`", variables()),
         parse_mirrors({words.begin(), words.end()}, "`LOCKSTEP_MIRRORS`", variables())});
    return own_.emplace(std::move(own));
}

const PipConfiguration& MachineAddresses::other_tools_indexes() {
    const std::lock_guard lock(mutex_);
    if (!pip_) {
        pip_ = settings_.no_config ? PipConfiguration() : read_pip_configuration(variables());
    }
    return *pip_;
}

const CondaConfiguration& MachineAddresses::other_tools_channels() {
    const std::lock_guard lock(mutex_);
    if (!conda_) {
        conda_ = settings_.no_config ? CondaConfiguration() : read_conda_configuration(variables());
    }
    return *conda_;
}

} // namespace lockstep::fetch
