#include "packages/pypi/metadata.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/scanner.hpp"
#include "packages/pypi/name.hpp"

#include <algorithm>

namespace lockstep::pypi {
namespace {

struct Header {
    std::string_view name;
    std::string_view value; ///< with the line ends of its folding, which count as spaces
};

/// The next header, as Python's email parser reads it: the first other line starts the body.
std::optional<Header> read_header(Scanner& in) {
    const auto name = in.take_while([](char c) { return c > ' ' && c != ':'; });
    if (name.empty() || !in.accept(":")) {
        return std::nullopt;
    }
    const std::size_t start = in.position();
    do {
        in.take_while([](char c) { return c != '\n' && c != '\r'; });
        in.accept("\r");
        in.accept("\n");
    } while (in.peek() == ' ' || in.peek() == '\t');
    return Header{name, trim(in.since(start))};
}

[[noreturn]] void fail(const std::string& problem) {
    throw Error(ErrorCode::invalid_source, problem);
}

/// A condition that cannot be read excludes no Python, as in pip.
SpecifierSet python_condition(std::string_view text) {
    try {
        return SpecifierSet::parse(text, Strictness::lenient);
    } catch (const Error&) {
        return {};
    }
}

void check_format(std::string_view metadata_version) {
    const auto major = parse_unsigned(metadata_version.substr(0, metadata_version.find('.')));
    if (major && *major > 2) {
        throw Error(ErrorCode::invalid_source,
                    "its format, " + in_backticks(metadata_version) + ", is too new", {},
                    "update lockstep");
    }
}

void set_identity(Metadata& metadata, std::string_view name, std::string_view version) {
    if (name.empty() || version.empty()) {
        fail(name.empty() ? "it has no `Name`" : "it has no `Version`");
    }
    metadata.name = normalize_name(name);
    if (!is_valid_name(metadata.name)) {
        fail(in_backticks(name) + " is not a package name");
    }
    auto parsed = Version::try_parse_lenient(version);
    if (!parsed) {
        fail(in_backticks(version) + " is not a version");
    }
    metadata.version = std::move(*parsed);
}

Metadata read_metadata(std::string_view text) {
    Scanner in(text, "metadata");
    in.accept("\xef\xbb\xbf");
    Metadata metadata;
    std::string_view name;
    std::string_view version;
    while (const auto header = read_header(in)) {
        const auto is = [&](std::string_view field) {
            return equals_ignoring_case(header->name, field) && !header->value.empty();
        };
        if (is("Requires-Dist")) {
            metadata.requires_dist.push_back(
                Requirement::parse(header->value, Strictness::lenient));
        } else if (is("Provides-Extra")) {
            metadata.provides_extra.push_back(normalize_name(header->value));
        } else if (is("Dynamic")) {
            metadata.dynamic.push_back(to_lower(header->value));
        } else if (is("Requires-Python")) {
            metadata.requires_python = python_condition(header->value);
        } else if (is("Name") && name.empty()) {
            name = header->value;
        } else if (is("Version") && version.empty()) {
            version = header->value;
        } else if (is("Metadata-Version")) {
            check_format(header->value);
            metadata.metadata_version = header->value;
        }
    }
    set_identity(metadata, name, version);
    metadata.provides_extra = sort_unique(std::move(metadata.provides_extra));
    return metadata;
}

} // namespace

Metadata Metadata::parse(std::string_view text) {
    try {
        return read_metadata(text);
    } catch (const Error& error) {
        throw error.within("invalid package metadata").with_code(ErrorCode::invalid_source);
    }
}

} // namespace lockstep::pypi
