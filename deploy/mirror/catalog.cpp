#include "deploy/mirror/catalog.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "packages/pypi/page_fields.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::deploy {
namespace {

constexpr std::int64_t catalog_version = 1;

Json entry_json(const CatalogEntry& entry) {
    Json json = Json::Object{{"sha256", entry.sha256.hex()}, {"size", entry.size}};
    if (!entry.project.empty()) {
        json.set("project", entry.project);
    }
    if (!entry.requires_python.empty()) {
        json.set("requires_python", entry.requires_python);
    }
    if (entry.upload_time) {
        json.set("upload_time", entry.upload_time->str());
    }
    if (entry.yanked) {
        json.set("yanked", *entry.yanked);
    }
    if (entry.metadata_sha256) {
        json.set("metadata_sha256", entry.metadata_sha256->hex());
    }
    if (!entry.record.is_null()) {
        json.set("record", entry.record);
    }
    return json;
}

CatalogEntry entry_from(const Json& json) {
    const auto text = [&](std::string_view key) {
        return json[key].is_null() ? std::nullopt : std::optional(json[key].as_string());
    };
    CatalogEntry entry{.sha256 = Sha256::parse(json.at("sha256").as_string()),
                       .size = static_cast<std::uint64_t>(json.at("size").as_integer()),
                       .project = text("project").value_or(""),
                       .requires_python = text("requires_python").value_or(""),
                       .yanked = text("yanked"),
                       .record = json["record"]};
    if (const auto time = text("upload_time")) {
        entry.upload_time = Timestamp::parse(*time);
    }
    if (const auto hash = text("metadata_sha256")) {
        entry.metadata_sha256 = Sha256::parse(*hash);
    }
    return entry;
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
    Json::Object files;
    for (const auto& [path, entry] : catalog) {
        files.emplace_back(path, entry_json(entry));
    }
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
    MirrorCatalog catalog;
    for (const auto& [path, fields] : json.at("files").as_object()) {
        CatalogEntry entry = entry_from(fields);
        if (!is_package_path(path) ||
            (!entry.project.empty() && !pypi::is_plain_filename(entry.project)) ||
            path.starts_with("conda/") != entry.record.is_object()) {
            throw Error(ErrorCode::invalid_input,
                        fmt::format("the entry of `{}` is invalid", printable(path)));
        }
        catalog.emplace(path, std::move(entry));
    }
    return catalog;
}

} // namespace lockstep::deploy
