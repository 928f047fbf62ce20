#pragma once

#include "base/url.hpp"

#include <string>
#include <string_view>

namespace lockstep::fetch {

/// The parts of `git+SCHEME://HOST/PATH[@REF][#FRAGMENT]`.
struct GitLocation {
    Url repository;  ///< without `git+`
    std::string ref; ///< empty for the default branch

    /// Throws Error for another scheme, and for whatever git or ssh could take for an option.
    static GitLocation parse(std::string_view url);
};

/// Whether `text` is all the 40 or 64 lowercase digits of a commit.
bool is_full_commit(std::string_view text);

/// Where a submodule is, from its `url` in `.gitmodules`. Throws Error for one that is not safe to
/// fetch, such as a path on this machine named by a repository that is elsewhere.
Url submodule_repository(const Url& parent, std::string_view url);

} // namespace lockstep::fetch
