#include "base/error.hpp"
#include "base/scanner.hpp"
#include "base/url.hpp"
#include "packages/pypi/page_fields.hpp"
#include "packages/pypi/project_page.hpp"

#include <simdjson.h>

namespace lockstep::pypi {
namespace {

using Field = simdjson::simdjson_result<simdjson::dom::element>;

/// Nothing if the field is missing or of another type.
template <typename T>
std::optional<T> value_of(const Field& field) {
    T value{};
    return field.get(value) == simdjson::SUCCESS ? std::optional(value) : std::nullopt;
}

std::string_view text_of(const Field& field) {
    return value_of<std::string_view>(field).value_or("");
}

IndexFile file_of(simdjson::dom::element entry, const Url& page_url) {
    IndexFile file;
    file.url = link_address(text_of(entry["url"]), page_url, page_url.reveal());
    file.filename = text_of(entry["filename"]);
    if (file.filename.empty()) {
        file.filename = file.url.filename();
    }
    file.sha256 = digest_field(text_of(entry["hashes"]["sha256"]));
    file.size = value_of<std::uint64_t>(entry["size"]);
    file.upload_time = time_field(text_of(entry["upload-time"]));
    file.requires_python = text_of(entry["requires-python"]);

    const Field yanked = entry["yanked"];
    if (value_of<bool>(yanked) == true || !text_of(yanked).empty()) {
        file.yanked = text_of(yanked);
    }
    const Field current = entry["core-metadata"];
    const Field metadata =
        current.error() == simdjson::SUCCESS ? current : entry["dist-info-metadata"];
    file.has_metadata = metadata.is_object() || value_of<bool>(metadata) == true;
    file.metadata_sha256 = digest_field(text_of(metadata["sha256"]));
    return file;
}

[[noreturn]] void fail(std::string_view page_url, const std::string& cause) {
    throw Error(ErrorCode::invalid_source, "cannot read the index page " + in_backticks(page_url),
                {cause}, "check that the address is that of a simple index");
}

} // namespace

std::vector<IndexFile> parse_json_page(std::string_view json, std::string_view page_url) {
    simdjson::dom::parser parser;
    const simdjson::padded_string padded(json);
    const Field page = parser.parse(padded);
    if (page.error() == simdjson::MEMALLOC) {
        throw std::bad_alloc();
    }
    if (page.error() != simdjson::SUCCESS) {
        fail(page_url, "it is not valid JSON");
    }
    check_api_version(text_of(page["meta"]["api-version"]), page_url);
    const auto entries = value_of<simdjson::dom::array>(page["files"]);
    if (!entries) {
        fail(page_url, "it has no list of `files`");
    }
    const Url base(page_url);
    std::vector<IndexFile> files;
    for (const simdjson::dom::element entry : *entries) {
        IndexFile file = file_of(entry, base);
        if (!file.url.empty() && is_plain_filename(file.filename)) {
            files.push_back(std::move(file));
        }
    }
    return files;
}

} // namespace lockstep::pypi
