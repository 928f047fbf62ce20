#include "base/lists.hpp"
#include "base/text.hpp"
#include "fetch/config/files.hpp"
#include "fetch/config/other_tools.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <toml++/toml.h>

namespace lockstep::fetch {

namespace {

/// How specific the place of a setting is. It decides between pip's index and uv's.
enum class Reach { variable, named_file, user, system };

struct ToolFile {
    fs::path path;
    Reach reach;
};

/// What one of the two tools says.
struct IndexSettings {
    std::optional<Address> index;
    Reach index_reach = Reach::system;
    std::vector<ExtraSource> extras;
    std::string no_index;
};

bool is_yes(std::string_view text) {
    return contains(split_words("y yes t true on 1"), to_lower(text));
}

/// The most specific first.
std::vector<ToolFile> pip_files(const Variables& variables) {
    const fs::path named = variable(variables, "PIP_CONFIG_FILE");
    if (named == "/dev/null") {
        return {};
    }
    const auto in_venv = under(variables, "VIRTUAL_ENV", "pip.conf");
    std::vector<ToolFile> files{
        {named, Reach::named_file},
        {in_venv.empty() ? under(variables, "CONDA_PREFIX", "pip.conf") : in_venv, Reach::user}};
    if (!leads_to_file(named)) {
        files.push_back({user_file(variables, "pip/pip.conf"), Reach::user});
        files.push_back({under(variables, "HOME", ".pip/pip.conf"), Reach::user});
    }
    const auto system = system_files(variables, "pip/pip.conf", "/etc/pip.conf");
    for (auto path = system.rbegin(); path != system.rend(); ++path) {
        files.push_back({*path, Reach::system});
    }
    return files;
}

/// The options of `pip install`.
class PipOptions {
public:
    struct Option : ToolSetting {
        Reach reach = Reach::variable;
    };

    explicit PipOptions(const Variables& variables) : variables_(variables) {
        for (const ToolFile& file : pip_files(variables)) {
            for (const auto& [key, value] :
                 parse_pip_conf(read_configuration(file.path).value_or(""))) {
                in_files_.try_emplace(key, Option{{value, origin_of(file.path)}, file.reach});
            }
        }
    }

    /// A variable beats `[install]` in any file, and that beats `[global]`. Empty is unset.
    Option operator[](const std::string& key) const {
        const auto name = "PIP_" + in_variable_spelling(key);
        if (const auto value = variable(variables_, name); !value.empty()) {
            return {{value, origin_of(name)}};
        }
        for (const char* section : {"install.", "global."}) {
            if (const Option* found = find_in(in_files_, section + key);
                found != nullptr && !found->value.empty()) {
                return *found;
            }
        }
        return {};
    }

private:
    const Variables& variables_;
    std::map<std::string, Option> in_files_;
};

IndexSettings pip_indexes(const PipOptions& options, const Variables& variables) {
    IndexSettings settings;
    if (const auto index = options["index-url"]; !index.value.empty()) {
        settings.index = Address{url_of_location(index.value, {}, variables), index.origin};
        settings.index_reach = index.reach;
    }
    if (const auto no_index = options["no-index"]; is_yes(no_index.value)) {
        settings.no_index = no_index.origin;
    }
    for (const bool is_find_links : {false, true}) {
        const auto option = options[is_find_links ? "find-links" : "extra-index-url"];
        for (const auto location : split_words(option.value)) {
            settings.extras.push_back(
                {url_of_location(location, {}, variables), option.origin, is_find_links});
        }
    }
    return settings;
}

std::vector<ToolFile> uv_files(const Variables& variables) {
    if (is_yes(variable(variables, "UV_NO_CONFIG"))) {
        return {};
    }
    std::vector<ToolFile> files{{variable(variables, "UV_CONFIG_FILE"), Reach::named_file},
                                {user_file(variables, "uv/uv.toml"), Reach::user}};
    for (const auto& path : system_files(variables, "uv/uv.toml", "/etc/uv/uv.toml")) {
        files.push_back({path, Reach::system});
    }
    return files;
}

/// uv joins the lists of all its variables and files, and takes the first default index.
class UvIndexes {
public:
    explicit UvIndexes(const Variables& variables) : variables_(variables) {
        read_variable("UV_DEFAULT_INDEX", Role::main);
        read_variable("UV_INDEX_URL", Role::main);
        read_variable("UV_INDEX", Role::extra);
        read_variable("UV_EXTRA_INDEX_URL", Role::extra);
        read_variable("UV_FIND_LINKS", Role::find_links);
        for (const ToolFile& file : uv_files(variables)) {
            try {
                read_uv_toml(toml::parse(read_configuration(file.path).value_or("")), file);
            } catch (const toml::parse_error& error) {
                throw invalid_file(file.path, error.source().begin.line, "it is not valid TOML");
            }
        }
    }

    IndexSettings settings;

private:
    enum class Role { main, extra, find_links };

    void add(std::string_view location, Role role, const ToolFile& place) {
        if (location.empty()) {
            return;
        }
        const Url url = url_of_location(location, place.path.parent_path(), variables_);
        if (role != Role::main) {
            settings.extras.push_back({url, origin_of(place.path), role == Role::find_links});
        } else if (!settings.index) {
            settings.index = Address{url, origin_of(place.path)};
            settings.index_reach = place.reach;
        }
    }

    void read_variable(const char* name, Role role) {
        const auto text = variable(variables_, name);
        const char separator = role == Role::find_links ? ',' : role == Role::extra ? ' ' : '\n';
        for (std::string_view location : split(text, separator)) {
            // An index may be written as `NAME=URL`.
            if (const auto equals = location.find('='); equals < location.find_first_of(":/")) {
                location.remove_prefix(equals + 1);
            }
            add(trim(location), role, {name, Reach::variable});
        }
    }

    void read_uv_toml(const toml::table& root, const ToolFile& file) {
        using Node = toml::node_view<const toml::node>;
        const auto items = [](Node list) {
            return list.is_array() ? transformed(*list.as_array(),
                                                 [](const toml::node& item) { return Node(item); })
                                   : std::vector<Node>();
        };
        for (const Node index : items(root["index"])) {
            const bool is_flat = index["format"].value_or(std::string()) == "flat";
            const bool is_default = index["default"].value_or(false);
            if (is_default || !index["explicit"].value_or(false)) {
                const Role role = is_flat ? Role::find_links : Role::extra;
                add(index["url"].value_or(std::string()), is_default ? Role::main : role, file);
            }
        }
        for (const Node table : {Node(root), root["pip"]}) {
            add(table["index-url"].value_or(std::string()), Role::main, file);
            for (const Node url : items(table["extra-index-url"])) {
                add(url.value_or(std::string()), Role::extra, file);
            }
            for (const Node url : items(table["find-links"])) {
                add(url.value_or(std::string()), Role::find_links, file);
            }
            if (table["no-index"].value_or(false)) {
                settings.no_index = origin_of(file.path);
            }
        }
    }

    const Variables& variables_;
};

ToolNetwork pip_network(const PipOptions& options, const std::vector<Url>& addresses,
                        const Variables& variables) {
    ToolNetwork network{.certificates = as_path(options["cert"], variables),
                        .client_certificate = as_path(options["client-cert"], variables)};
    if (const ToolSetting proxy = options["proxy"]; !proxy.value.empty()) {
        network.proxies["all"] = proxy;
    }
    const auto trusted = options["trusted-host"];
    for (const auto host : split_words(trusted.value)) {
        for (const Url& url : addresses) {
            if (to_lower(host) == url.host() ||
                Url("https://" + std::string(host)).origin() == url.origin()) {
                network.unverified[url.origin()] = "`trusted-host` in " + trusted.origin;
            }
        }
    }
    return network;
}

} // namespace

std::map<std::string, std::string> parse_pip_conf(std::string_view text) {
    std::map<std::string, std::string> values;
    std::string section;
    std::string* value = nullptr;
    std::size_t key_indent = 0;
    for (const auto raw : split(text, '\n')) {
        const auto line = trim(raw);
        if (line.empty() || line.starts_with('#') || line.starts_with(';')) {
            continue;
        }
        const std::size_t indent = raw.find(line.front());
        const auto separator = line.find_first_of("=:");
        if (value != nullptr && indent > key_indent) {
            value->append(value->empty() ? "" : "\n").append(line);
        } else if (line.starts_with('[')) {
            section = line.substr(0, line.find(']')).substr(1);
            value = nullptr;
        } else if (separator != std::string_view::npos) {
            const auto key = replace_all(to_lower(trim(line.substr(0, separator))), "_", "-");
            value = &values[section + "." + key.substr(key.starts_with("--") ? 2 : 0)];
            *value = trim(line.substr(separator + 1));
            key_indent = indent;
        }
    }
    return values;
}

PipConfiguration read_pip_configuration(const Variables& variables) {
    const PipOptions options(variables);
    const IndexSettings pip = pip_indexes(options, variables);
    const IndexSettings uv = UvIndexes(variables).settings;
    PipConfiguration all;
    all.index =
        pip.index && (!uv.index || pip.index_reach <= uv.index_reach) ? pip.index : uv.index;
    all.no_index = pip.no_index.empty() ? uv.no_index : pip.no_index;
    for (const IndexSettings* tool : {&pip, &uv}) {
        if (tool->index) {
            all.addresses.push_back(tool->index->url);
        }
        for (const ExtraSource& extra : tool->extras) {
            all.addresses.push_back(extra.url);
            if (extra.is_find_links || tool->no_index.empty()) {
                all.extras.push_back(
                    {extra.url.without_login(), extra.origin, extra.is_find_links});
            }
        }
    }
    all.network = pip_network(options, all.addresses, variables);
    return all;
}

} // namespace lockstep::fetch
