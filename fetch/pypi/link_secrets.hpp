#pragma once

#include "base/url.hpp"
#include "base/variables.hpp"

namespace lockstep::fetch {

/// Keeps the secrets of a page's address out of the cache, where its links would repeat them. A
/// hidden secret is a mark that says where the address has it, so only who knows the address can
/// restore a link.
class LinkSecrets {
public:
    LinkSecrets(const Url& page, const Variables& variables);

    Url hidden(Url link) const;
    /// The inverse of `hidden`, for the page at the same address.
    static void restore(Url& link, const Url& page);

private:
    std::vector<std::pair<std::string, std::string>> marks_; ///< a secret, and what stands for it
};

} // namespace lockstep::fetch
