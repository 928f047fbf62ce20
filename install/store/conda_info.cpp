#include "install/store/conda_info.hpp"

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "install/store/member_path.hpp"

#include <algorithm>

namespace lockstep {
namespace {

/// In parts, so that conda leaves it alone if lockstep itself is packaged.
std::string default_placeholder() {
    return join({"/opt/anaconda1", "anaconda2", "anaconda3"}, "");
}

bool is_text(const Json& value, std::string_view text) {
    return value.is_string() && value.as_string() == text;
}

void set_placeholder(CondaInfo::Path& path, std::string placeholder, bool binary) {
    if (placeholder.find('\0') != std::string::npos || placeholder.size() > 4096) {
        throw Error(ErrorCode::invalid_source, "a prefix placeholder is not a path");
    }
    if (!placeholder.empty()) {
        path.use = binary ? StoredFile::Use::binary_prefix : StoredFile::Use::text_prefix;
        path.placeholder = std::move(placeholder);
    }
}

void read_paths(std::string_view text, CondaInfo& info) {
    const Json document = Json::parse(text);
    for (const Json& entry : document.at("paths").as_array()) {
        CondaInfo::Path& path = info.paths[member_path(entry.at("_path").as_string())];
        path.is_folder = is_text(entry["path_type"], "directory");
        if (entry["no_link"] == Json(true)) {
            path.use = StoredFile::Use::copy;
        }
        if (entry["prefix_placeholder"].is_string()) {
            set_placeholder(path, entry["prefix_placeholder"].as_string(),
                            is_text(entry["file_mode"], "binary"));
        }
    }
    info.lists_all = true;
}

void read_index(std::string_view text, CondaInfo& info) {
    const Json index = Json::parse(text);
    info.contents.noarch_python = is_text(index["noarch"], "python");
    if (index["license"].is_string()) {
        info.contents.license = index["license"].as_string();
    }
    if (index["timestamp"].is_number()) {
        info.contents.timestamp_ms =
            static_cast<std::uint64_t>(std::clamp(index["timestamp"].as_number(), 0.0, 1e15));
    }
}

void read_link(std::string_view text, CondaInfo& info) {
    const Json link = Json::parse(text);
    const Json& noarch = link["noarch"];
    info.contents.noarch_python |= is_text(noarch["type"], "python");
    if (noarch["entry_points"].is_array()) {
        for (const Json& line : noarch["entry_points"].as_array()) {
            info.contents.entry_points.push_back(EntryPoint::parse(line.as_string()));
        }
    }
}

std::vector<std::string_view> lines_of(std::string_view text) {
    std::vector<std::string_view> lines;
    for (const std::string_view line : split(text, '\n')) {
        if (!trim(line).empty()) {
            lines.push_back(trim(line));
        }
    }
    return lines;
}

std::string_view unquoted(std::string_view text) {
    const bool quoted =
        text.size() >= 2 && text.front() == text.back() && (text[0] == '"' || text[0] == '\'');
    return quoted ? text.substr(1, text.size() - 2) : text;
}

/// A line is `path` or `placeholder mode path`.
void read_has_prefix(std::string_view text, CondaInfo& info) {
    for (const std::string_view line : lines_of(text)) {
        const std::size_t mode = std::min(line.find(" text "), line.find(" binary "));
        if (line.starts_with('#')) {
            continue;
        }
        if (mode == std::string_view::npos) {
            set_placeholder(info.paths[member_path(unquoted(line))], default_placeholder(), false);
            continue;
        }
        const std::string_view path = trim(line.substr(line.find(' ', mode + 1)));
        set_placeholder(info.paths[member_path(unquoted(path))],
                        std::string(unquoted(trim(line.substr(0, mode)))), line[mode + 1] == 'b');
    }
}

void read_files(std::string_view text, CondaInfo& info) {
    for (const std::string_view line : lines_of(text)) {
        info.paths.try_emplace(member_path(line));
    }
    info.lists_all = true;
}

void read_no_link(std::string_view text, CondaInfo& info) {
    for (const std::string_view line : lines_of(text)) {
        info.paths[member_path(line)].use = StoredFile::Use::copy;
    }
}

} // namespace

bool CondaInfo::needs(std::string_view name) {
    return name == "index.json" || name == "link.json" || name == "paths.json" || name == "files" ||
           name == "has_prefix" || name == "no_link";
}

CondaInfo CondaInfo::parse(const Files& files) {
    CondaInfo info;
    const auto read = [&](const std::string& name, void (*reader)(std::string_view, CondaInfo&)) {
        const auto found = files.find(name);
        try {
            if (found != files.end()) {
                reader(found->second, info);
            }
        } catch (const Error& error) {
            const bool is_limit = error.code() == ErrorCode::limit_exceeded;
            throw error.within("invalid `info/" + name + "`")
                .with_code(is_limit ? error.code() : ErrorCode::invalid_source);
        }
        return found != files.end();
    };
    if (!read("index.json", read_index)) {
        throw Error(ErrorCode::invalid_source, "it has no `info/index.json`");
    }
    read("link.json", read_link);
    if (!read("paths.json", read_paths)) {
        read("files", read_files);
        read("no_link", read_no_link);
        read("has_prefix", read_has_prefix);
    }
    return info;
}

} // namespace lockstep
