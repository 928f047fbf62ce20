#include "base/io/listing.hpp"
#include "base/lists.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "fetch/config/files.hpp"
#include "fetch/config/other_tools.hpp"

#include <algorithm>

#include <yaml-cpp/yaml.h>

namespace lockstep::fetch {

namespace {

struct Condarc {
    fs::path path;
    bool is_installations = false; ///< it lies in conda's own folder, or in an environment
};

/// The most specific first.
std::vector<Condarc> conda_files(const Variables& variables) {
    std::vector<Condarc> files{{variable(variables, "MAMBARC")}, {variable(variables, "CONDARC")}};
    const auto add_folder = [&](const fs::path& folder, bool is_installations) {
        if (!leads_to_folder(folder)) {
            return;
        }
        files.push_back({folder / ".mambarc", is_installations});
        const auto names = names_in(folder / "condarc.d");
        for (auto name = names.rbegin(); name != names.rend(); ++name) {
            if (name->ends_with(".yml") || name->ends_with(".yaml")) {
                files.push_back({folder / "condarc.d" / *name, is_installations});
            }
        }
        files.push_back({folder / "condarc", is_installations});
        files.push_back({folder / ".condarc", is_installations});
    };
    add_folder(variable(variables, "CONDA_PREFIX"), true);
    files.push_back({under(variables, "HOME", ".mambarc")});
    files.push_back({under(variables, "HOME", ".condarc")});
    add_folder(under(variables, "HOME", ".conda"), false);
    add_folder(user_file(variables, "conda"), false);
    add_folder(variable(variables, "MAMBA_ROOT_PREFIX"), true);
    add_folder(variable(variables, "CONDA_ROOT"), true);
    add_folder(under(variables, "CONDA_EXE", "../..").lexically_normal(), true);
    add_folder("/var/lib/conda", false);
    add_folder("/etc/conda", false);
    return files;
}

bool is_no(std::string_view text) {
    return contains(split_words("false no n off 0 none"), to_lower(text));
}

/// conda expands `$NAME` and `${NAME}` in these settings, and leaves a name that is unset.
std::string with_conda_variables(std::string_view text, const Variables& variables) {
    const auto parts = split(text, '$');
    std::string expanded(parts.front());
    for (auto part = parts.begin() + 1; part != parts.end(); ++part) {
        const bool is_braced = part->starts_with('{');
        const auto name = leading_word(part->substr(is_braced ? 1 : 0), "_");
        const std::size_t end = std::min(name.size() + (is_braced ? 2 : 0), part->size());
        const std::string* value = find_in(variables, name);
        expanded.append(value != nullptr ? *value : "$")
            .append(part->substr(value != nullptr ? end : 0));
    }
    return expanded;
}

/// Takes variables first and then files, and keeps the first value of each setting.
class CondaReader {
public:
    explicit CondaReader(const Variables& variables) : variables_(variables) {
        for (const char* key :
             {"channel_alias", "ssl_verify", "client_ssl_cert", "client_ssl_cert_key"}) {
            ToolSetting& setting = scalars_[key];
            for (const char* prefix : {"MAMBA_", "CONDA_"}) {
                const auto name = prefix + in_variable_spelling(key);
                if (const auto text = variable(variables, name); !text.empty()) {
                    setting = {text, origin_of(name)};
                }
            }
        }
        if (const ToolSetting& alias = scalars_["channel_alias"]; !alias.value.empty()) {
            all_.alias = {url_of_location(alias.value, {}, variables), alias.origin};
        }
    }

    /// parse_yaml would refuse a repeated key, which a `.condarc` that others read well may have.
    void read(const Condarc& file) try {
        const YAML::Node root = YAML::Load(read_configuration(file.path).value_or(""));
        if (root.IsMap()) {
            read_addresses(root, file);
            read_network(root, origin_of(file.path));
        }
    } catch (const YAML::Exception& error) {
        throw invalid_file(file.path, static_cast<std::size_t>(std::max(error.mark.line, 0)) + 1,
                           "it is not YAML of the form that conda reads");
    }

    CondaConfiguration finish() && {
        if (all_.alias) {
            all_.addresses.push_back(all_.alias->url);
        } else {
            all_.channels.merge(installed_mirrors_);
        }
        for (const auto& [name, address] : all_.channels) {
            all_.addresses.push_back(address.url);
        }
        ToolNetwork& network = all_.network;
        const ToolSetting& verify = scalars_["ssl_verify"];
        if (is_no(verify.value) || verify.value == "<false>") {
            for (const Url& url : all_.addresses) {
                network.unverified[url.origin()] = "`ssl_verify` in " + verify.origin;
            }
        } else if (!contains(split_words("true yes y on 1 truststore <true> <system>"),
                             to_lower(verify.value))) {
            network.certificates = as_path(verify, variables_);
        }
        network.client_certificate = as_path(scalars_["client_ssl_cert"], variables_);
        network.client_key = as_path(scalars_["client_ssl_cert_key"], variables_);
        return std::move(all_);
    }

private:
    /// Miniforge comes with `mirrored_channels` that lead to the channel's own host. Such an entry
    /// moves nothing, and no installation's entry overrules an alias or a custom channel.
    void read_addresses(const YAML::Node& root, const Condarc& file) {
        const auto address_in = [&](const YAML::Node& node, std::string_view below) {
            const auto text = (node.IsSequence() ? node[0] : node).as<std::string>();
            const auto location = expand_address(text, variables_);
            const Url url = url_of_location(location, file.path.parent_path(), variables_);
            return Address{below.empty() ? url : url / below, origin_of(file.path)};
        };
        for (const auto& entry : root["mirrored_channels"]) {
            const auto name = entry.first.as<std::string>();
            const Address mirror = address_in(entry.second, "");
            if (mirror.url.path_below(Url(LOCKSTEP_DEFAULT_CONDA) / name) != "") {
                (file.is_installations ? installed_mirrors_ : all_.channels).emplace(name, mirror);
            }
        }
        for (const auto& entry : root["custom_channels"]) {
            const auto name = entry.first.as<std::string>();
            all_.channels.emplace(name, address_in(entry.second, name));
        }
        if (const auto alias = root["channel_alias"]; !all_.alias && alias && alias.IsScalar()) {
            all_.alias = address_in(alias, "");
        }
    }

    void read_network(const YAML::Node& root, const std::string& origin) {
        const auto text_in = [&](const YAML::Node& node) {
            return node && node.IsScalar() ? with_conda_variables(node.Scalar(), variables_) : "";
        };
        for (auto& [key, setting] : scalars_) {
            if (setting.value.empty()) {
                setting = {text_in(root[key]), origin};
            }
        }
        for (const auto& entry : root["proxy_servers"]) {
            const auto proxy = text_in(entry.second);
            all_.network.proxies.try_emplace(to_lower(entry.first.as<std::string>()),
                                             ToolSetting{is_no(proxy) ? "" : proxy, origin});
        }
    }

    const Variables& variables_;
    CondaConfiguration all_;
    MirrorTable installed_mirrors_;
    std::map<std::string, ToolSetting> scalars_;
};

} // namespace

CondaConfiguration read_conda_configuration(const Variables& variables) {
    CondaReader reader(variables);
    for (const Condarc& file : conda_files(variables)) {
        reader.read(file);
    }
    return std::move(reader).finish();
}

} // namespace lockstep::fetch
