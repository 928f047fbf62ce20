// Follows the PyPA specification "Recording installed projects", and PEP 610.
#include "base/json.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "fetch/git/location.hpp"
#include "install/plan/parts.hpp"

#include <algorithm>

namespace lockstep {
namespace {

/// URL-safe base64 without padding.
void append_base64(std::string& out, const Sha256& digest) {
    constexpr std::string_view alphabet =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    std::uint32_t bits = 0;
    unsigned count = 0;
    for (const std::uint8_t byte : digest.bytes()) {
        bits = (bits << 8) | byte;
        for (count += 8; count >= 6; count -= 6) {
            out += alphabet[(bits >> (count - 6)) & 63];
        }
    }
    out += alphabet[(bits << (6 - count)) & 63];
}

/// As a CSV field, relative to site-packages.
void append_path(std::string& out, std::string_view path, const std::string& site_packages) {
    const bool quoted = path.find(',') != std::string::npos || path.find('"') != std::string::npos;
    out += quoted ? "\"" : "";
    if (const auto inside = rest_below(path, site_packages)) {
        path = *inside;
    } else {
        for (auto up = std::count(site_packages.begin(), site_packages.end(), '/'); up >= 0; --up) {
            out += "../";
        }
    }
    if (quoted) {
        out += replace_all(path, "\"", "\"\"") + '"';
    } else {
        out += path;
    }
}

void append_row(std::string& out, const FilePlan& plan, const PlannedFile& file) {
    append_path(out, file.path, plan.layout.site_packages);
    out += ",sha256=";
    const FileIdentity written = file.kind == PlannedFile::Kind::stored
                                     ? FileIdentity{file.source->sha256, file.source->size}
                                     : identify_planned_file(plan, file);
    append_base64(out, written.sha256);
    out += ',';
    out += std::to_string(written.size);
    out += '\n';
}

Json direct_url(const StoredPackage& package) {
    const LockedPackage& locked = *package.locked;
    const std::string& url = package.url.empty() ? locked.url.value() : package.url;
    Json record = Json::Object{};
    std::string address = without_fragment(url);
    if (locked.kind() == PackageKind::git && !package.editable) {
        const auto location = fetch::GitLocation::parse(url);
        Json info = Json::Object{{"commit_id", locked.git()->commit}, {"vcs", "git"}};
        record.set("vcs_info",
                   location.ref.empty() ? info : info.set("requested_revision", location.ref));
        address = location.repository.reveal();
    } else if (locked.kind() == PackageKind::path || package.editable) {
        record.set("dir_info",
                   package.editable ? Json::Object{{"editable", true}} : Json::Object{});
    } else {
        const std::string hex = locked.file()->hash().hex();
        record.set("archive_info", Json::Object{{"hash", "sha256=" + hex},
                                                {"hashes", Json::Object{{"sha256", hex}}}});
    }
    if (const SourceBuild* build = locked.source_build();
        build != nullptr && !build->subdirectory.empty()) {
        record.set("subdirectory", build->subdirectory);
    }
    return record.set("url", address);
}

} // namespace

void add_wheel_records(const FilePlan& plan, std::size_t package, std::vector<PlannedFile>& files) {
    const StoredPackage& stored = plan.packages[package];
    const std::string folder = plan.layout.site_packages + '/' + stored.contents->dist_info + '/';
    std::erase_if(files, [&folder](const PlannedFile& file) {
        if (!file.path.starts_with(folder)) {
            return false;
        }
        const std::string_view name = std::string_view(file.path).substr(folder.size());
        return name == "RECORD" || name == "INSTALLER" || name == "direct_url.json";
    });
    files.push_back({.path = folder + "INSTALLER", .package = package, .text = "lockstep\n"});
    if (stored.locked->url) {
        files.push_back({.path = folder + "direct_url.json",
                         .package = package,
                         .text = direct_url(stored).dump(Json::Layout::compact)});
    }
    std::string record;
    record.reserve(files.size() * 128);
    for (const PlannedFile& file : files) {
        append_row(record, plan, file);
    }
    append_path(record, folder + "RECORD", plan.layout.site_packages);
    record += ",,\n";
    files.push_back({.path = folder + "RECORD", .package = package, .text = std::move(record)});
}

} // namespace lockstep
