// Follows CEP 32. No record holds the prefix, a mirror's address or a path in the cache.
#include "base/error.hpp"
#include "base/json.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/timestamp.hpp"
#include "install/plan/parts.hpp"
#include "install/store/member_path.hpp"
#include "lockfiles/lock/conda_needs.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

using Kind = PlannedFile::Kind;

std::string distribution(const LockedPackage& package) {
    std::string name =
        fmt::format("{}-{}-{}", package.name, package.version, package.conda()->build);
    if (name_of(member_path(name)) != name) {
        throw Error(ErrorCode::invalid_source, fmt::format("`{}` is not a file name", name));
    }
    return name;
}

std::string channel_of(const StoredPackage& package) {
    const std::string_view channel = folder_of(folder_of(package.url));
    return channel.empty() ? package.locked->source.str() : std::string(channel);
}

void append_string(std::string& out, std::string_view text) {
    if (std::any_of(text.begin(), text.end(), [](char c) {
            return c == '"' || c == '\\' || static_cast<signed char>(c) < 0x20;
        })) {
        out += Json(text).dump();
        return;
    }
    out += '"';
    out += text;
    out += '"';
}

void append_path_data(std::string& out, const PlannedFile& file) {
    out += "{\"_path\": ";
    append_string(out, file.path);
    out += ", \"path_type\": ";
    if (file.source == nullptr && (file.kind != Kind::generated || file.executable)) {
        out += file.kind == Kind::symlink  ? "\"softlink\"}"
               : file.kind == Kind::folder ? "\"directory\"}"
                                           : "\"unix_python_entry_point\"}";
        return;
    }
    out += R"("hardlink", "sha256": ")";
    out += (file.source != nullptr ? file.source->sha256 : Sha256::of(file.text)).hex();
    out += R"(", "size_in_bytes": )";
    out += std::to_string(file.size());
    if (file.source != nullptr && file.kind == Kind::rewritten) {
        const bool binary = file.source->use == StoredFile::Use::binary_prefix;
        out += binary ? R"(, "file_mode": "binary")" : R"(, "file_mode": "text")";
        out += ", \"prefix_placeholder\": ";
        append_string(out, file.source->detail);
    }
    out += '}';
}

Json package_fields(const StoredPackage& package) {
    const LockedConda& locked = *package.locked->conda();
    Json record = Json::Object{{"name", package.locked->name.str()},
                               {"version", package.locked->version.str()},
                               {"build", locked.build},
                               {"build_number", locked.build_number},
                               {"channel", channel_of(package)},
                               {"subdir", locked.subdir},
                               {"fn", locked.file.name},
                               {"url", package.url},
                               {"sha256", locked.file.hash().hex()},
                               {"size", locked.file.size},
                               {"depends", texts_of(locked.depends)},
                               {"constrains", texts_of(locked.constrains)},
                               {"license", package.contents->license},
                               {"timestamp", package.contents->timestamp_ms}};
    if (needs_python(package) || locked.noarch == conda::Noarch::generic) {
        record.set("noarch", needs_python(package) ? "python" : "generic");
    }
    if (!locked.track_features.empty()) {
        record.set("track_features", join(locked.track_features, " "));
    }
    if (!locked.python_site_packages_path.empty()) {
        record.set("python_site_packages_path", locked.python_site_packages_path);
    }
    add_flags_and_extras(record, locked);
    return record;
}

} // namespace

void add_conda_record(const FilePlan& plan, std::size_t package, std::vector<PlannedFile>& files) {
    const StoredPackage& stored = plan.packages[package];
    // The lists of files are too long to build as Json values, so they are appended as text.
    std::string text = package_fields(stored).dump();
    text.resize(text.find_last_not_of("\n}") + 1);
    text.reserve(text.size() + files.size() * 320);
    text += ",\n  \"files\": [";
    for (const PlannedFile& file : files) {
        text += &file == files.data() ? "\n    " : ",\n    ";
        append_string(text, file.path);
    }
    text += "\n  ],\n  \"paths_data\": {\"paths_version\": 1, \"paths\": [";
    for (const PlannedFile& file : files) {
        text += &file == files.data() ? "\n    " : ",\n    ";
        append_path_data(text, file);
    }
    text += "\n  ]}\n}\n";
    files.push_back({.path = "conda-meta/" + distribution(*stored.locked) + ".json",
                     .package = package,
                     .text = std::move(text)});
}

PlannedFile conda_history(const FilePlan& plan, const TargetSpec& spec) {
    std::string text =
        fmt::format("==> {} 00:00:00 <==\n# cmd: lockstep sync\n", Timestamp{fixed_time}.date());
    for (const StoredPackage& package : plan.packages) {
        if (package.locked->is_conda()) {
            text += fmt::format("+{}/{}::{}\n", package.locked->source,
                                package.locked->conda()->subdir, distribution(*package.locked));
        }
    }
    const auto requests = transformed(
        spec.requests.conda, [](const auto& request) { return Json(request.str()).dump(); });
    text += fmt::format("# update specs: [{}]\n", join(requests, ", "));
    return {.path = "conda-meta/history", .text = std::move(text)};
}

} // namespace lockstep
