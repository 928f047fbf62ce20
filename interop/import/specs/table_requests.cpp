#include "interop/import/specs/table_requests.hpp"

#include "base/document/yaml.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "interop/import/locations.hpp"

#include <fmt/format.h>

namespace lockstep::interop {

std::string without_comment_lines(std::string_view json) {
    const auto kept = [](std::string_view line) {
        return std::string(trim(line).starts_with('#') || trim(line).starts_with("//") ? "" : line);
    };
    return join(transformed(split(json, '\n'), kept), "\n");
}

TomlValue parse_json_lines(std::string_view text, std::string_view file) try {
    // JSON is YAML, but for the tabs with which it may be indented.
    return parse_yaml(replace_all(without_comment_lines(text), "\t", " "), file);
} catch (const Error& failure) {
    throw input_error(failure.place().value_or(Place{std::string(file)}), "this is not valid JSON",
                      failure.causes(), "the file may have been cut or edited; write it again");
}

bool has_key_among(const TomlValue& value, std::string_view keys) {
    return std::ranges::any_of(split_words(keys), [&](auto key) { return value.has_key(key); });
}

std::string dotted_location(const std::string& written) {
    return is_relative_location(written) && !written.starts_with('.') && written != "pypi"
               ? "./" + written
               : written;
}

std::string address_in(const TomlValue& table) {
    if (!table.is_table()) {
        return "";
    }
    std::string address = text_at(table, "url");
    const std::string path = text_at(table, table.find("file") != nullptr ? "file" : "path");
    if (const std::string git = text_at(table, "git"); !git.empty()) {
        const std::string ref = text_at(table, "rev") + text_at(table, "tag") +
                                text_at(table, "branch") + text_at(table, "ref");
        address = "git+" + git_location(std::string(without_git_prefix(git))) +
                  (ref.empty() ? "" : "@" + ref);
    } else if (!path.empty()) {
        address = as_request_location(dotted_location(without_relative_scheme(path)));
    }
    const std::string folder = text_at(table, "subdirectory");
    return address.empty() || folder.empty() ? address : address + "#subdirectory=" + folder;
}

std::string requirement_line_of(const std::string& name, const TomlValue& entry,
                                const pypi::Marker& marker) {
    const std::string address = address_in(entry);
    std::string version(trim(entry.is_table() ? text_at(entry, "version") : entry.as_text()));
    const std::string names =
        join(transformed(list_in(entry.find("extras")), &TomlValue::as_text), ",");
    const std::string extras = names.empty() ? "" : "[" + names + "]";
    if (!version.empty() && is_digit(version.front())) {
        version = "==" + version;
    }
    if (address.empty() && version.find_first_of("*<>=!~") != 0 && !version.empty()) {
        throw entry.error(fmt::format("`{}` is no condition on the version of `{}`", version, name),
                          {}, R"(write one such as "==1.2", ">=1.2" or "*")");
    }
    const std::string request = address.empty() ? name + extras + (version == "*" ? "" : version)
                                : name.empty()  ? address + extras
                                                : name + extras + " @ " + address;
    return fmt::format("{}{}{}", !address.empty() && flag_in(entry, "editable") ? "-e " : "",
                       request, marker.empty() ? "" : " ; " + marker.str());
}

} // namespace lockstep::interop
