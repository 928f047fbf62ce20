#pragma once

#include "install/store/contents.hpp"

#include <map>
#include <optional>
#include <string>

namespace lockstep {

/// What a conda package's `info` folder says about installing it (CEP 34).
struct CondaInfo {
    struct Path {
        StoredFile::Use use = StoredFile::Use::link;
        std::string placeholder;
        bool is_folder = false;
    };
    /// File names within `info`, with their contents.
    using Files = std::map<std::string, std::string, std::less<>>;

    PackageContents contents; ///< without files
    std::map<std::string, Path, std::less<>> paths;
    /// Whether `paths` names all that is to be installed; else it holds only the exceptions.
    bool lists_all = false;

    /// Whether `parse` reads the file of this name.
    static bool needs(std::string_view name);
    /// Reads `paths.json`, else the older `files`, `has_prefix` and `no_link`. Throws Error.
    static CondaInfo parse(const Files& files);
};

} // namespace lockstep
