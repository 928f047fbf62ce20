#include "interop/import/specs/pyproject.hpp"

#include "base/document/fields.hpp"
#include "base/document/toml_text.hpp"
#include "base/lists.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "base/time_span.hpp"
#include "interop/import/specs/table_requests.hpp"
#include "interop/import/specs/uv_builds.hpp"
#include "lockfiles/manifest/uv_table.hpp"
#include "lockfiles/spec/settings.hpp"
#include "packages/pypi/name.hpp"

#include <algorithm>

namespace lockstep::interop {
namespace {

/// uv asks its indexes in order, and the default one last.
void read_uv_indexes(SpecReading& reading, const TomlValue& table) {
    ImportedSettings& into = reading.result.shared;
    std::vector<std::string> order;
    std::string last = "pypi";
    for (const TomlValue* index : list_in(table.find("index"))) {
        const std::string url = dotted_location(text_at(*index, "url"));
        const std::string name = text_at(*index, "name");
        if (url.empty()) {
            throw index->error("this index has no `url`");
        }
        const std::string source = name.empty() || url == "pypi" ? url : parse_source(name);
        if (source != url) {
            into.sources[source] = url;
        }
        if (flag_in(*index, "default")) {
            last = flag_in(*index, "explicit") ? "" : source;
        } else if (!flag_in(*index, "explicit")) {
            add_once(text_at(*index, "format") == "flat" ? into.find_links : order,
                     text_at(*index, "format") == "flat" ? url : source);
        }
    }
    for (const TomlValue* url : list_in(table.find("extra-index-url"))) {
        add_once(order, dotted_location(url->as_text()));
    }
    last = table.find("index-url") != nullptr ? dotted_location(text_at(table, "index-url")) : last;
    if (!last.empty()) {
        add_once(order, last);
    }
    if (flag_in(table, "no-index") || order != std::vector<std::string>{"pypi"}) {
        into.indexes = flag_in(table, "no-index") ? std::vector<std::string>{} : order;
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

/// pixi also takes months and years.
bool is_exact_span(const std::string& text) try {
    TimeSpan::parse(text);
    return true;
} catch (const Error&) {
    return false;
}

/// Whether the setting has a counterpart.
bool read_uv_setting(SpecReading& reading, const TomlValue& value) {
    ImportedSettings& into = reading.result.shared;
    const auto requests = list_of([](const auto& text) { return pypi::Requirement::parse(text); });
    if (value.has_key("constraint-dependencies")) {
        append_all(into.constraints, requests(value));
    } else if (value.has_key("override-dependencies")) {
        append_all(into.overrides, requests(value));
    } else if (value.has_key("find-links")) {
        for (const std::string& location : list_of(dotted_location)(value)) {
            add_once(into.find_links, location);
        }
    } else if (value.has_key("no-binary-package")) {
        for (const pypi::Requirement& package : requests(value)) {
            into.builds[package.name].from_source = true;
        }
    } else if (value.has_key("index-strategy")) {
        const std::size_t choice =
            read_choice(value, {"first-index", "unsafe-first-match", "unsafe-best-match"});
        into.index_strategy = choice == 0 ? IndexStrategy::first : IndexStrategy::merged;
        if (choice == 1) {
            reading.warn(value.place(), "`unsafe-first-match` becomes `merged`, which takes the "
                                        "newest version that any index has");
        }
    } else if (value.has_key("prerelease")) {
        into.prerelease = read_like_uv(value).policy.prerelease;
    } else if (value.has_key("torch-backend")) {
        into.torch_backend = read_like_uv(value).policy.torch_backend;
    } else if (value.has_key("exclude-newer") && value.text.find('-') == 4) {
        into.exclude_newer = value.parsed(Timestamp::parse).str();
    } else if (value.has_key("exclude-newer") && is_exact_span(value.text)) {
        into.exclude_newer = TimeSpan::parse(value.text).str();
    } else {
        return false;
    }
    return true;
}

/// An import reads the default groups with the groups themselves.
bool is_settled_in_import(const TomlValue& value) {
    return is_settled_uv_key(value) || value.has_key("default-groups");
}

/// Points the shared requests for `name` at a source, in `into`.
void apply_uv_source(SpecReading& reading, ImportedSettings& into, const std::string& name,
                     const TomlValue& source) {
    if (const std::string index = text_at(source, "index"); !index.empty()) {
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
        request.url = address_in(source);
        into.pypi.push_back(parsed_at(Place{reading.file, source.begin.line},
                                      [&] { return pypi::Requirement::parse(request.str()); }));
    }
    for (auto& build : into.builds) {
        for (pypi::Requirement& request : build.second.pypi) {
            if (request.name == name) {
                request.specifiers = {};
                request.url = address_in(source);
            }
        }
    }
    if (flag_in(source, "editable") && !requests.empty()) {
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
    if (source.find("index") == nullptr && address_in(source).empty()) {
        leave("it names no index, repository, URL or path", "");
    } else if (source.find("marker") == nullptr) {
        apply_uv_source(reading, reading.result.shared, name, source);
    } else {
        const pypi::Marker marker = source.find("marker")->parsed(pypi::Marker::parse);
        bool is_used = false;
        for (const TargetSpec& target : reading.scope.targets) {
            const std::optional<bool> holds = reading.holds(marker, target);
            if (!holds) {
                leave("whether its marker holds depends on the Python of `" + target.name + "`",
                      "choose one with `--python`");
                return;
            }
            if (*holds) {
                apply_uv_source(reading, reading.result.targets[target.name], name, source);
                is_used = true;
            }
        }
        if (!is_used) {
            reading.warn(source.place(),
                         "the marker of this source of `" + name + "` fits no target",
                         "import again once the project has such a target", toml_inline(source));
        }
    }
}

} // namespace

void leave_setting(SpecReading& reading, const std::string& table, const TomlValue& value,
                   const std::string& reason, const std::string& hint) {
    reading.leave({reading.file, value.begin.line}, table + "." + value.key, reason, hint,
                  is_secret_name(value.key) ? "" : toml_inline(value));
}

void read_uv_options(SpecReading& reading, const std::string& heading, const TomlValue& table) {
    read_uv_indexes(reading, table);
    for (const TomlValue& value : table.as_table()) {
        if (!is_settled_in_import(value) && !read_uv_setting(reading, value) &&
            !read_uv_build_setting(reading, heading, value)) {
            leave_setting(reading, heading, value, "lockstep has no such setting or value",
                          value.has_key("exclude-newer")
                              ? "write a date such as 2026-01-31, or a span such as `30 days`"
                              : "");
        }
    }
}

void read_uv_settings(SpecReading& reading, const TomlValue& table,
                      const std::vector<std::string>& extras,
                      const std::vector<std::string>& groups) {
    read_uv_options(reading, "tool.uv", table);
    const auto is_chosen = [](const std::string& name, const std::vector<std::string>& chosen) {
        return name.empty() || contains(chosen, pypi::normalize_name(name));
    };
    if (const TomlValue* sources = table.find("sources")) {
        for (const TomlValue& entry : sources->as_table()) {
            for (const TomlValue* source : entry.as_list()) {
                if (is_chosen(text_at(*source, "extra"), extras) &&
                    is_chosen(text_at(*source, "group"), groups)) {
                    read_uv_source(reading, entry, *source);
                }
            }
        }
    }
}

} // namespace lockstep::interop
