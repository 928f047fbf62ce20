#include "deploy/mirror/pages.hpp"

#include "base/archive/compress.hpp"
#include "base/error.hpp"
#include "base/html.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "deploy/mirror/mirror.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <map>

namespace lockstep::deploy {
namespace {

using Listed = std::vector<const MirrorCatalog::value_type*>;

std::string name_in_mirror(const std::string& path) {
    return fs::path(path).filename().string();
}

/// An index's top page lists projects, not files.
bool lists_projects(const std::string& folder) {
    return folder == mirror_index ||
           (folder.starts_with("indexes/") && std::count(folder.begin(), folder.end(), '/') == 1);
}

std::string simple_page(const std::string& title, const std::string& links) {
    return fmt::format("<!DOCTYPE html>\n<html>\n<head>\n<meta charset=\"utf-8\">\n"
                       "<meta name=\"pypi:repository-version\" content=\"1.0\">\n"
                       "<title>{}</title>\n</head>\n<body>\n{}</body>\n</html>\n",
                       Html(title).markup(), links);
}

std::string projects_page(const Listed& files) {
    std::set<std::string> projects;
    for (const auto* file : files) {
        projects.insert(file->second.project);
    }
    std::string links;
    for (const std::string& project : projects) {
        links += Html::element("a", {{"href", percent_encode(project) + "/"}}, project).markup();
        links += "<br>\n";
    }
    return simple_page("Projects", links);
}

/// The link is relative, so that the mirror can be moved and served from any address.
std::string file_anchor(const std::string& folder, const std::string& path,
                        const CatalogEntry& entry) {
    std::string anchor =
        fmt::format(R"(<a href="{}#sha256={}" data-size="{}")",
                    percent_encode(fs::path(path).lexically_relative(folder).string(), "/"),
                    entry.sha256.hex(), entry.size);
    const auto add = [&anchor](std::string_view name, const std::string& value) {
        anchor += fmt::format(" data-{}=\"{}\"", name, Html(value).markup());
    };
    if (!entry.requires_python.empty()) {
        add("requires-python", entry.requires_python);
    }
    if (entry.upload_time) {
        add("upload-time", entry.upload_time->str());
    }
    if (entry.yanked) {
        add("yanked", *entry.yanked);
    }
    if (entry.metadata_sha256) {
        // PEP 714's name, and PEP 658's for older clients.
        add("core-metadata", "sha256=" + entry.metadata_sha256->hex());
        add("dist-info-metadata", "sha256=" + entry.metadata_sha256->hex());
    }
    return fmt::format("{}>{}</a><br>\n", anchor, Html(name_in_mirror(path)).markup());
}

std::string files_page(const std::string& folder, const Listed& files) {
    std::set<std::pair<std::string, Sha256>> seen;
    std::string links;
    for (const auto* file : files) {
        if (seen.emplace(name_in_mirror(file->first), file->second.sha256).second) {
            links += file_anchor(folder, file->first, file->second);
        }
    }
    return simple_page("Links for " + name_in_mirror(folder), links);
}

/// Whether a record uses what older clients cannot read, or would silently ignore.
bool needs_v3(const Json& record) {
    const auto is_newer = [](const Json& spec) {
        const std::string_view text = spec.as_string();
        return contains_any(text.substr(std::min(text.find('['), text.size())),
                            {"when", "extras", "flags"});
    };
    const auto has_newer = [&](const Json& specs) {
        return specs.is_array() && std::ranges::any_of(specs.as_array(), is_newer);
    };
    return !record["flags"].is_null() || !record["extra_depends"].is_null() ||
           has_newer(record["depends"]) || has_newer(record["constrains"]);
}

std::string repodata_page(const std::string& folder, const Listed& files) {
    Json::Object older;
    Json::Object newer;
    std::map<std::string, Json::Object> v3; // by format, and without its ending (CEP 48)
    for (const auto* file : files) {
        const std::string name = name_in_mirror(file->first);
        const std::string format = name.ends_with(".conda") ? "conda" : "tar.bz2";
        if (const Json& record = file->second.record; needs_v3(record)) {
            v3[format].emplace_back(name.substr(0, name.rfind("." + format)), record);
        } else {
            (format == "conda" ? newer : older).emplace_back(name, record);
        }
    }
    Json repodata = Json::Object{{"info", Json::Object{{"subdir", name_in_mirror(folder)}}},
                                 {"packages", std::move(older)},
                                 {"packages.conda", std::move(newer)},
                                 {"removed", Json::Array{}},
                                 {"repodata_version", 1}};
    if (!v3.empty()) {
        repodata.set("v3", Json::Object(v3.begin(), v3.end()));
    }
    return repodata.dump() + "\n";
}

std::string zstd_page(const std::string& text) {
    constexpr int level = 9;
    return zstd_compressed(text, level);
}

} // namespace

std::vector<std::string> folders_listing(const std::string& path, const CatalogEntry& entry) {
    const fs::path folder = fs::path(path).parent_path();
    std::vector<std::string> folders;
    if (!path.starts_with("files/") && !path.starts_with("git/")) {
        folders.push_back(folder.string());
    }
    if (!entry.project.empty()) {
        folders.emplace_back(mirror_index);
        folders.push_back(fmt::format("{}/{}", mirror_index, entry.project));
        if (path.starts_with("indexes/")) {
            folders.push_back(folder.parent_path().string());
        }
    }
    return folders;
}

std::vector<MirrorPage> render_pages(const MirrorCatalog& catalog,
                                     const std::set<std::string>& folders) {
    std::map<std::string, Listed> listings;
    for (const std::string& folder : folders) {
        listings.try_emplace(folder);
    }
    for (const auto& file : catalog) {
        for (const std::string& folder : folders_listing(file.first, file.second)) {
            listings[folder].push_back(&file);
        }
    }
    std::vector<MirrorPage> pages;
    for (const auto& [folder, files] : listings) {
        if (folder.starts_with("conda/")) {
            const std::string repodata = repodata_page(folder, files);
            pages.push_back({folder + "/repodata.json", repodata});
            pages.push_back({folder + "/repodata.json.zst", zstd_page(repodata)});
        } else {
            pages.push_back({folder + "/index.html", lists_projects(folder)
                                                         ? projects_page(files)
                                                         : files_page(folder, files)});
        }
    }
    return pages;
}

} // namespace lockstep::deploy
