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

} // namespace lockstep::fetch
