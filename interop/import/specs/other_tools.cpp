#include "interop/import/specs/other_tools.hpp"

#include "base/lists.hpp"
#include "base/secrets.hpp"
#include "base/url.hpp"
#include "interop/import/specs/pyproject.hpp"
#include "interop/import/table_members.hpp"
#include "packages/pypi/name.hpp"

#include <fmt/format.h>

namespace lockstep::interop {
namespace {

/// The address of one of PDM's sources, with the login that stands beside it.
std::string pdm_source_url(const TomlValue& source) {
    std::string url = text_at(source, "url");
    const std::string user = percent_encode(text_at(source, "username"), "${}");
    const std::string password = text_at(source, "password");
    const std::size_t scheme_end = url.find("://");
    if (user.empty() || scheme_end == std::string::npos || without_any_login(url) != url) {
        return url;
    }
    const std::string secret = password.starts_with("${") ? password : percent_encode(password);
    return url.insert(scheme_end + 3, user + (secret.empty() ? "" : ":") + secret + "@");
}

} // namespace

void read_pdm_sources(SpecReading& reading, const TomlValue& document) {
    ImportedSettings& into = reading.result.shared;
    for (const TomlValue* source : list_in(member_at(document, "tool.pdm.source"))) {
        const std::string url = pdm_source_url(*source);
        if (url.empty()) {
            reading.leave({reading.file, source->begin.line}, text_at(*source, "name"),
                          "only PDM's configuration has this source's address", "give it a `url`");
        } else if (text_at(*source, "type") == "find_links") {
            add_once(into.find_links, url);
        } else if (text_at(*source, "name") == "pypi") {
            into.indexes = std::vector{url};
        } else {
            add_once(into.extra_indexes, url);
            // PDM takes the best release of all its sources, unless it is told to go in order.
            const TomlValue* ordered =
                member_at(document, "tool.pdm.resolution.respect-source-order");
            if (ordered == nullptr || !ordered->as_boolean()) {
                into.index_strategy = IndexStrategy::merged;
            }
        }
        for (const TomlValue* only : list_in(source->find("include-packages"))) {
            if (pypi::is_valid_name(only->as_text()) && !url.empty()) {
                into.package_index[pypi::normalize_name(only->text)] = url;
            } else {
                reading.leave({reading.file, only->begin.line}, only->text,
                              "lockstep ties packages to an index by name only");
            }
        }
        if (const TomlValue* barred = source->find("exclude-packages")) {
            leave_setting(reading, "tool.pdm.source", *barred, "lockstep has no such setting");
        }
    }
}

void leave_other_tools(SpecReading& reading, const TomlValue& document) {
    for (const std::string_view path : {"pdm.resolution.overrides", "pdm.resolution.excludes",
                                        "rye.sources", "conda-lock.dependencies"}) {
        const std::string tool(path.substr(0, path.find('.')));
        if (const TomlValue* value = member_at(document, "tool." + std::string(path))) {
            leave_setting(reading, fmt::format("tool.{}", path.substr(0, path.rfind('.'))), *value,
                          "only " + tool + " reads it", "add what you need with `lockstep add`");
        }
    }
    if (const TomlValue* environments = member_at(document, "tool.hatch.envs")) {
        reading.note({reading.file, environments->begin.line},
                     "the file also has environments for Hatch's tasks, which are not read");
    }
}

} // namespace lockstep::interop
