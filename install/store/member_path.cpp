#include "install/store/member_path.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

#include <algorithm>

namespace lockstep {
namespace {

constexpr std::size_t max_path_size = 1024;
constexpr std::size_t max_name_size = 255;
constexpr std::size_t max_depth = 64;

Error unsafe(std::string_view name, const std::string& cause) {
    return Error(ErrorCode::invalid_source, "unsafe path `" + printable(name) + "`", {cause});
}

} // namespace

std::string member_path(std::string_view name) {
    if (name.starts_with('/')) {
        throw unsafe(name, "it is absolute, so it would lie outside the environment");
    }
    if (std::any_of(name.begin(), name.end(),
                    [](char c) { return static_cast<unsigned char>(c) < 0x20 || c == 0x7f; })) {
        throw unsafe(name, "it holds a control character");
    }
    std::string path;
    std::size_t depth = 0;
    for (const std::string_view part : split(name, '/')) {
        if (part == "..") {
            throw unsafe(name, "its `..` could lead outside the environment");
        }
        if (part.empty() || part == ".") {
            continue;
        }
        path += path.empty() ? "" : "/";
        path += part;
        if (++depth > max_depth || path.size() > max_path_size || part.size() > max_name_size) {
            throw Error(ErrorCode::limit_exceeded,
                        "the path `" + printable(name.substr(0, 80)) + "...` is too long",
                        {"the limits are 64 levels, 255 bytes for a name and 1024 for a path"});
        }
    }
    return path;
}

std::string source_of_bytecode(std::string_view path) {
    constexpr std::string_view cache = "__pycache__";
    const std::string_view folder = folder_of(path);
    if (!path.ends_with(".pyc") || name_of(folder) != cache) {
        return {};
    }
    std::string_view stem = name_of(path);
    stem.remove_suffix(4);
    if (const std::size_t level = stem.rfind(".opt-"); level != std::string_view::npos) {
        stem = stem.substr(0, level);
    }
    stem = stem.substr(0, stem.rfind('.'));
    return std::string(folder.substr(0, folder.size() - cache.size())) + std::string(stem) + ".py";
}

} // namespace lockstep
