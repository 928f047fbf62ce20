#include "fetch/config/configuration.hpp"

#include "base/error.hpp"
#include "base/io/text_file.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"

#include <algorithm>
#include <array>
#include <unistd.h>
#include <utility>

#include <fmt/format.h>
#include <toml++/toml.h>
#include <yaml-cpp/yaml.h>

namespace lockstep::fetch {

namespace {

using Paths = std::vector<fs::path>;

/// A path below the folder that a variable names. It is empty, and so never found, when the
/// variable is unset.
fs::path under(const Variables& variables, std::string_view name, std::string_view rest) {
    const auto folder = variable(variables, name);
    return folder.empty() ? fs::path() : fs::path(folder) / rest;
}

fs::path user_file(const Variables& variables, std::string_view rest) {
    const auto path = under(variables, "XDG_CONFIG_HOME", rest);
    return path.is_absolute() ? path : under(variables, "HOME", fmt::format(".config/{}", rest));
}

Paths system_files(const Variables& variables, std::string_view rest, const fs::path& in_etc) {
    const auto listed = variable(variables, "XDG_CONFIG_DIRS");
    Paths paths;
    for (const auto folder : split(listed.empty() ? "/etc/xdg" : std::string_view(listed), ':')) {
        if (folder.starts_with('/')) {
            paths.push_back(fs::path(folder) / rest);
        }
    }
    paths.push_back(in_etc);
    return paths;
}

std::optional<std::string> read_text(const fs::path& path) {
    if (!leads_to_file(path) || ::access(path.c_str(), R_OK) != 0) {
        return std::nullopt;
    }
    return decode_unchecked(read_text_file(path));
}

std::string origin_of(const fs::path& path) {
    return fmt::format("`{}`", path.string());
}

/// Never quotes the line, which may hold a password.
Error invalid_file(const fs::path& path, std::size_t line, const std::string& cause) {
    return {ErrorCode::invalid_input,
            fmt::format("invalid configuration in `{}`, line {}", path.string(), line),
            {cause},
            "mend the file, or pass `--no-config` to ignore all configuration"};
}

std::optional<toml::table> read_toml(const fs::path& path) try {
    const auto text = read_text(path);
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
        } else {
            throw invalid_file(path, value.source().begin.line,
                               fmt::format("found `{}`; the settings are the table `[mirrors]` and "
                                           "the list `forbidden-means-absent`",
                                           printable(key.str())));
        }
    }
    into.mirrors.push_back(std::move(mirrors));
}

std::string uv_index_url(const toml::table& table) {
    if (const auto* indexes = table["index"].as_array()) {
        for (const auto& node : *indexes) {
            if (const auto* index = node.as_table(); index && (*index)["default"].value_or(false)) {
                return (*index)["url"].value_or(std::string());
            }
        }
    }
    return table["index-url"].value_or(table["pip"]["index-url"].value_or(std::string()));
}

struct IndexFiles {
    Paths pip;
    Paths uv;
};

/// pip's and uv's files, level by level, the most specific first.
std::vector<IndexFiles> index_files(const Variables& variables) {
    std::vector<IndexFiles> levels{
        {{variable(variables, "PIP_CONFIG_FILE")}, {variable(variables, "UV_CONFIG_FILE")}},
        {{user_file(variables, "pip/pip.conf"), under(variables, "HOME", ".pip/pip.conf")},
         {user_file(variables, "uv/uv.toml")}},
        {system_files(variables, "pip/pip.conf", "/etc/pip.conf"),
         system_files(variables, "uv/uv.toml", "/etc/uv/uv.toml")}};
    for (IndexFiles& level : levels) {
        if (variable(variables, "PIP_CONFIG_FILE") == "/dev/null") {
            level.pip.clear();
        }
        if (const auto off = variable(variables, "UV_NO_CONFIG"); off == "1" || off == "true") {
            level.uv.clear();
        }
    }
    return levels;
}

Paths conda_files(const Variables& variables) {
    return {variable(variables, "MAMBARC"),
            variable(variables, "CONDARC"),
            under(variables, "CONDA_PREFIX", ".condarc"),
            under(variables, "HOME", ".mambarc"),
            under(variables, "HOME", ".condarc"),
            under(variables, "HOME", ".conda/condarc"),
            under(variables, "HOME", ".conda/.condarc"),
            user_file(variables, "conda/condarc"),
            user_file(variables, "conda/.condarc"),
            under(variables, "MAMBA_ROOT_PREFIX", ".mambarc"),
            under(variables, "MAMBA_ROOT_PREFIX", ".condarc"),
            under(variables, "CONDA_ROOT", ".condarc"),
            under(variables, "CONDA_EXE", "../../.condarc").lexically_normal(),
            "/var/lib/conda/condarc",
            "/var/lib/conda/.condarc",
            "/etc/conda/condarc",
            "/etc/conda/.condarc"};
}

/// parse_yaml would refuse a repeated key, which a `.condarc` that others read well may have.
void read_condarc(const fs::path& path, const Variables& variables, CondaConfiguration& into) try {
    const YAML::Node root = YAML::Load(read_text(path).value_or(""));
    if (!root.IsMap()) {
        return;
    }
    const auto url_in = [&](const YAML::Node& node) {
        const auto text = (node.IsSequence() ? node[0] : node).as<std::string>();
        return url_of_location(expand_address(text, variables), path.parent_path(), variables);
    };
    for (const auto& entry : root["mirrored_channels"]) {
        into.channels.try_emplace(entry.first.as<std::string>(),
                                  Address{url_in(entry.second), origin_of(path)});
    }
    for (const auto& entry : root["custom_channels"]) {
        const auto name = entry.first.as<std::string>();
        into.channels.try_emplace(name, Address{url_in(entry.second) / name, origin_of(path)});
    }
    if (const auto alias = root["channel_alias"]; !into.alias && alias && alias.IsScalar()) {
        into.alias = {url_in(alias), origin_of(path)};
    }
} catch (const YAML::Exception& error) {
    throw invalid_file(path, static_cast<std::size_t>(std::max(error.mark.line, 0)) + 1,
                       "it is not YAML of the form that conda reads");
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

const OwnConfiguration& MachineAddresses::own() {
    const std::lock_guard lock(mutex_);
    if (own_) {
        return *own_;
    }
    OwnConfiguration own;
    if (constexpr std::string_view name = "lockstep/config.toml"; !settings_.no_config) {
        read_own_file(user_file(variables(), name), variables(), own);
        for (const auto& path : system_files(variables(), name, fs::path("/etc") / name)) {
            read_own_file(path, variables(), own);
        }
    }
    const auto listed = variable(variables(), "LOCKSTEP_MIRRORS");
    const auto words = split_words(listed);
    own.mirrors.insert(
        own.mirrors.begin(),
        {parse_mirrors(settings_.mirrors, "`--mirror`", variables()),
         parse_mirrors({words.begin(), words.end()}, "`LOCKSTEP_MIRRORS`", variables())});
    return own_.emplace(std::move(own));
}

std::string pip_index_url(std::string_view text) {
    std::map<std::string, std::string> by_section;
    std::string section;
    bool value_follows = false;
    for (const auto raw : split(text, '\n')) {
        const auto line = trim(raw);
        if (line.empty() || line.starts_with('#') || line.starts_with(';')) {
            continue;
        }
        const auto separator = line.find_first_of("=:");
        if (std::exchange(value_follows, false) && is_space(raw.front())) {
            by_section[section] = line;
        } else if (line.starts_with('[')) {
            section = line.substr(0, line.find(']')).substr(1);
        } else if (separator != std::string_view::npos &&
                   replace_all(to_lower(trim(line.substr(0, separator))), "_", "-") ==
                       "index-url") {
            by_section[section] = trim(line.substr(separator + 1));
            value_follows = by_section[section].empty();
        }
    }
    return by_section["install"].empty() ? by_section["global"] : by_section["install"];
}

std::optional<Address> MachineAddresses::other_tools_pypi() const {
    if (settings_.no_config) {
        return std::nullopt;
    }
    const Variables& variables = settings_.variables;
    for (const std::string_view name : {"PIP_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL"}) {
        if (auto text = variable(variables, name); !text.empty()) {
            // uv allows `NAME=URL`.
            if (const auto equals = text.find('='); equals < text.find_first_of(":/")) {
                text.erase(0, equals + 1);
            }
            return Address{url_of_location(text, {}, variables), fmt::format("`{}`", name)};
        }
    }
    for (const IndexFiles& level : index_files(variables)) {
        for (const auto& path : level.pip) {
            if (const auto url = pip_index_url(read_text(path).value_or("")); !url.empty()) {
                return Address{url_of_location(url, {}, variables), origin_of(path)};
            }
        }
        for (const auto& path : level.uv) {
            if (const auto url = uv_index_url(read_toml(path).value_or(toml::table()));
                !url.empty()) {
                return Address{url_of_location(url, path.parent_path(), variables),
                               origin_of(path)};
            }
        }
    }
    return std::nullopt;
}

const CondaConfiguration& MachineAddresses::other_tools_channels() {
    const std::lock_guard lock(mutex_);
    if (conda_ || settings_.no_config) {
        return conda_ ? *conda_ : conda_.emplace();
    }
    const Variables& variables = settings_.variables;
    CondaConfiguration configuration;
    for (const std::string_view name : {"MAMBA_CHANNEL_ALIAS", "CONDA_CHANNEL_ALIAS"}) {
        if (const auto text = variable(variables, name); !text.empty()) {
            configuration.alias = {url_of_location(text, {}, variables), fmt::format("`{}`", name)};
        }
    }
    for (const auto& path : conda_files(variables)) {
        read_condarc(path, variables, configuration);
    }
    return conda_.emplace(std::move(configuration));
}

} // namespace lockstep::fetch
