#include "interop/import/specs/pyproject.hpp"

#include "base/document/fields.hpp"
#include "base/document/toml_text.hpp"
#include "base/lists.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "interop/import/locations.hpp"
#include "lockfiles/spec/settings.hpp"
#include "packages/pypi/name.hpp"

#include <algorithm>

namespace lockstep::interop {
namespace {

std::string uv_text(const TomlValue& table, std::string_view key) {
    const TomlValue* value = table.find(key);
    return value == nullptr ? "" : value->as_text();
}

bool uv_flag(const TomlValue& table, std::string_view key) {
    const TomlValue* value = table.find(key);
    return value != nullptr && value->as_boolean();
}

std::string uv_location(const std::string& written) {
    return is_relative_location(written) && !written.starts_with('.') && written != "pypi"
               ? "./" + written
               : written;
}

/// uv asks its indexes in order, and the default one last.
void read_uv_indexes(SpecReading& reading, const TomlValue& table) {
    ImportedSettings& into = reading.result.shared;
    std::vector<std::string> order;
    std::string last = "pypi";
    for (const TomlValue* index : list_in(table.find("index"))) {
        const std::string url = uv_location(uv_text(*index, "url"));
        const std::string name = uv_text(*index, "name");
        if (url.empty()) {
            throw index->error("this index has no `url`");
        }
        const std::string source = name.empty() || url == "pypi" ? url : parse_source(name);
        if (source != url) {
            into.sources[source] = url;
        }
        if (uv_flag(*index, "default")) {
            last = uv_flag(*index, "explicit") ? "" : source;
        } else if (!uv_flag(*index, "explicit")) {
            add_once(uv_text(*index, "format") == "flat" ? into.find_links : order,
                     uv_text(*index, "format") == "flat" ? url : source);
        }
    }
    for (const TomlValue* url : list_in(table.find("extra-index-url"))) {
        add_once(order, uv_location(url->as_text()));
    }
    last = table.find("index-url") != nullptr ? uv_location(uv_text(table, "index-url")) : last;
    if (!last.empty()) {
        add_once(order, last);
    }
    if (uv_flag(table, "no-index") || order != std::vector<std::string>{"pypi"}) {
        into.indexes = uv_flag(table, "no-index") ? std::vector<std::string>{} : order;
    }
}

/// A setting that has uv's name and values.
TargetSpec read_like_uv(const TomlValue& value) {
    TomlValue table;
    table.add(value.key, value);
    TargetSpec spec;
    settings().read(spec, table);
    return spec;
}

/// Whether the setting has a counterpart.
bool read_uv_setting(ImportedSettings& into, const TomlValue& value) {
    const auto requests = list_of([](const auto& text) { return pypi::Requirement::parse(text); });
    if (value.has_key("constraint-dependencies")) {
        into.constraints = requests(value);
    } else if (value.has_key("override-dependencies")) {
        into.overrides = requests(value);
    } else if (value.has_key("find-links")) {
        for (const std::string& location : list_of(uv_location)(value)) {
            add_once(into.find_links, location);
        }
    } else if (value.has_key("no-binary-package")) {
        for (const pypi::Requirement& package : requests(value)) {
            into.builds[package.name].from_source = true;
        }
    } else if (value.has_key("index-strategy") && value.text != "unsafe-first-match") {
        into.index_strategy =
            value.text == "unsafe-best-match" ? IndexStrategy::merged : IndexStrategy::first;
    } else if (value.has_key("prerelease")) {
        into.prerelease = read_like_uv(value).policy.prerelease;
    } else if (value.has_key("torch-backend")) {
        into.torch_backend = read_like_uv(value).policy.torch_backend;
    } else if (value.has_key("exclude-newer") && value.text.find('-') == 4) {
        into.exclude_newer = read_like_uv(value).policy.exclude_newer;
    } else {
        return false;
    }
    return true;
}

/// Whether the key is read elsewhere, or says nothing about what is installed.
bool is_settled_uv_key(const TomlValue& value) {
    const auto keys =
        split_words("index index-url extra-index-url no-index sources package managed "
                    "dev-dependencies default-groups conflicts required-version "
                    "build-backend cache-keys cache-dir link-mode");
    return std::ranges::any_of(keys, [&](auto key) { return value.has_key(key); });
}

/// The address that an entry of `[tool.uv.sources]` stands for, or "".
std::string address_of_uv_source(const TomlValue& source) {
    std::string address = uv_text(source, "url");
    if (const std::string git = uv_text(source, "git"); !git.empty()) {
        const std::string ref =
            uv_text(source, "rev") + uv_text(source, "tag") + uv_text(source, "branch");
        address = (git.starts_with("git+") ? "" : "git+") + git + (ref.empty() ? "" : "@" + ref);
    } else if (const std::string path = uv_text(source, "path"); !path.empty()) {
        address = as_request_location(uv_location(path));
    }
    const std::string folder = uv_text(source, "subdirectory");
    return address.empty() || folder.empty() ? address : address + "#subdirectory=" + folder;
}

/// Points the shared requests for `name` at a source, in `into`.
void apply_uv_source(SpecReading& reading, ImportedSettings& into, const std::string& name,
                     const TomlValue& source) {
    if (const std::string index = uv_text(source, "index"); !index.empty()) {
        if (parse_source(index) != "pypi" &&
            !reading.result.shared.sources.contains(parse_source(index))) {
            throw source.error("there is no index `" + index + "`", {},
                               "declare it under `[[tool.uv.index]]`");
        }
        into.package_index[name] = parse_source(index);
        return;
    }
    std::vector<pypi::Requirement> requests = reading.result.shared.pypi;
    std::erase_if(requests, [&](const auto& request) { return request.name != name; });
    std::erase_if(into.pypi, [&](const auto& request) { return request.name == name; });
    for (pypi::Requirement& request : requests) {
        request.specifiers = {};
        request.url = address_of_uv_source(source);
        into.pypi.push_back(parsed_at(Place{reading.file, source.begin.line},
                                      [&] { return pypi::Requirement::parse(request.str()); }));
    }
    if (uv_flag(source, "editable") && !requests.empty()) {
        into.builds[name].editable = true;
    }
}

void read_uv_source(SpecReading& reading, const TomlValue& entry, const TomlValue& source) {
    const std::string name = pypi::normalize_name(entry.key);
    const auto leave = [&](const std::string& reason, const std::string& hint) {
        TomlValue named = source;
        named.key = entry.key;
        leave_setting(reading, "tool.uv.sources", named, reason, hint);
    };
    if (source.find("index") == nullptr && address_of_uv_source(source).empty()) {
        leave("lockstep has no workspaces, so the package would come from an index",
              "run `lockstep add \"" + name + " @ ./FOLDER\"`");
    } else if (source.find("marker") == nullptr) {
        apply_uv_source(reading, reading.result.shared, name, source);
    } else {
        const pypi::Marker marker = source.find("marker")->parsed(pypi::Marker::parse);
        bool is_used = false;
        for (const TargetSpec& target : reading.scope.targets) {
            if (reading.holds(marker, target).value_or(false)) {
                apply_uv_source(reading, reading.result.targets[target.name], name, source);
                is_used = true;
            }
        }
        if (!is_used) {
            leave("its marker fits no target", "import again once the project has such a target");
        }
    }
}

} // namespace

void leave_setting(SpecReading& reading, const std::string& table, const TomlValue& value,
                   const std::string& reason, const std::string& hint) {
    reading.leave({reading.file, value.begin.line}, table + "." + value.key, reason, hint,
                  is_secret_name(value.key) ? "" : toml_inline(value));
}

void read_uv_settings(SpecReading& reading, const TomlValue& table,
                      const std::vector<std::string>& extras,
                      const std::vector<std::string>& groups) {
    read_uv_indexes(reading, table);
    for (const TomlValue& value : table.as_table()) {
        if (!is_settled_uv_key(value) && !read_uv_setting(reading.result.shared, value)) {
            leave_setting(reading, "tool.uv", value, "lockstep has no such setting or value");
        }
    }
    const auto is_chosen = [](const std::string& name, const std::vector<std::string>& chosen) {
        return name.empty() || contains(chosen, pypi::normalize_name(name));
    };
    if (const TomlValue* sources = table.find("sources")) {
        for (const TomlValue& entry : sources->as_table()) {
            for (const TomlValue* source : entry.as_list()) {
                if (is_chosen(uv_text(*source, "extra"), extras) &&
                    is_chosen(uv_text(*source, "group"), groups)) {
                    read_uv_source(reading, entry, *source);
                }
            }
        }
    }
}

} // namespace lockstep::interop
