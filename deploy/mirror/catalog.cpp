#include "deploy/mirror/catalog.hpp"

#include "base/document/json_mapping.hpp"
#include "base/text.hpp"
#include "packages/pypi/page_fields.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::deploy {
namespace {

constexpr std::int64_t catalog_version = 1;

void map_catalog_entry(JsonMapping& json, CatalogEntry& entry) {
    json.required("sha256", entry.sha256);
    json.required("size", entry.size);
    json.optional("project", entry.project);
    json.optional("requires_python", entry.requires_python);
    json.optional("upload_time", entry.upload_time);
    json.optional("yanked", entry.yanked);
    json.optional("metadata_sha256", entry.metadata_sha256);
    json.optional("record", entry.record);
}

} // namespace

bool is_package_path(std::string_view path) {
    const auto parts = split(path, '/');
    if (!std::all_of(parts.begin(), parts.end(), pypi::is_plain_filename)) {
        return false;
    }
    const std::string_view area = parts.front();
    if (area == "conda") {
        return parts.size() >= 4 && (path.ends_with(".conda") || path.ends_with(".tar.bz2"));
    }
    const bool fits = parts.size() == 4   ? area == "indexes"
                      : parts.size() == 3 ? area == "links" || area == "files"
                                          : parts.size() == 2 && area == "git";
    return fits && !parts.back().starts_with("index.") && !path.ends_with(".metadata");
}

std::string render_catalog(const MirrorCatalog& catalog) {
    Json files = JsonMapping::write(catalog, map_catalog_entry);
    return Json(Json::Object{{"version", catalog_version}, {"files", std::move(files)}}).dump() +
           "\n";
}

MirrorCatalog parse_catalog(std::string_view text) {
    const Json json = Json::parse(text);
    if (const auto version = json.at("version").as_integer(); version != catalog_version) {
        throw Error(ErrorCode::unsupported,
                    fmt::format("it has version {}, and this lockstep knows version {}", version,
                                catalog_version),
                    {}, "update lockstep");
    }
    auto catalog = JsonMapping::read<MirrorCatalog>(json.at("files"), map_catalog_entry);
    for (const auto& [path, entry] : catalog) {
        if (!is_package_path(path) ||
            (!entry.project.empty() && !pypi::is_plain_filename(entry.project)) ||
            path.starts_with("conda/") != entry.record.is_object()) {
            throw Error(ErrorCode::invalid_input,
                        fmt::format("the entry of `{}` is invalid", printable(path)));
        }
    }
    return catalog;
}

} // namespace lockstep::deploy
