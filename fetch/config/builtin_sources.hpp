#pragma once

#include "base/url.hpp"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::fetch {

enum class SourceKind { index, channel, find_links };

/// A source that lockstep knows by name, other than `pypi` and the channel host's channels.
struct BuiltinSource {
    std::string name;
    SourceKind kind = SourceKind::index;
    std::vector<Url> addresses; ///< the first is asked; pages also link to the others
    /// Object storage answers 403 for a key that it lacks.
    bool forbidden_means_absent = false;
    std::string family;  ///< the name of a mirror that serves all its variants, or ""
    std::string variant; ///< its path under that mirror
};

std::optional<BuiltinSource> builtin_source(std::string_view name, SourceKind kind);
/// The built-in source under one of whose addresses `url` lies.
std::optional<BuiltinSource> builtin_source_holding(const Url& url);

/// A file that the variants of a family share, such as triton, lies above their folders.
struct SharedFile {
    std::string family;
    std::string path; ///< below the family's address
};
std::optional<SharedFile> shared_file_at(const Url& url);
/// The address above a variant's folder; nothing if the folder does not bear the variant's name.
std::optional<Url> above_variant(const Url& folder, std::string_view variant);

} // namespace lockstep::fetch
