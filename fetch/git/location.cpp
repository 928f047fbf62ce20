#include "fetch/git/location.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>

namespace lockstep::fetch {
namespace {

/// Why git must not be given this URL, or "". git decodes escapes before it looks for the host,
/// and only a slash ends that.
std::string git_url_fault(std::string_view url, std::string_view prefix) {
    constexpr std::array<std::string_view, 5> schemes{"https:", "ssh:", "http:", "git:", "file:"};
    const UrlParts parts = UrlParts::of(url);
    if (!contains(schemes, parts.scheme) || parts.authority.empty()) {
        return fmt::format("it must start with `{0}https://`, `{0}ssh://`, `{0}http://`, "
                           "`{0}git://` or `{0}file://`",
                           prefix);
    }
    const std::string rest = percent_decode(url.substr(parts.scheme.size() + 2));
    const std::string authority = rest.substr(0, rest.find('/'));
    if (std::ranges::any_of(rest, is_control)) {
        return "it holds a control character";
    }
    const std::string host = authority.substr(authority.rfind('@') + 1);
    const bool is_option = authority.starts_with('-') || host.starts_with('-') ||
                           authority.starts_with("[-") || host.starts_with("[-");
    return is_option ? "its host or user starts with `-`" : "";
}

/// The rules of `git check-ref-format`, which also keep out revision expressions and refspecs.
bool is_git_ref(std::string_view ref) {
    return !ref.empty() && !ref.starts_with('-') && !ref.starts_with('+') &&
           std::ranges::none_of(ref, is_control) &&
           ref.find_first_of(" ~^:?*[\\") == std::string::npos &&
           ref.find("..") == std::string::npos && ref.find("@{") == std::string::npos;
}

std::string relative_repository(const Url& base, std::string_view url) {
    std::string parent(without_final_slashes(base.reveal()));
    const std::size_t authority = UrlParts::of(parent).scheme.size() + 2;
    for (; url.starts_with("./") || url.starts_with("../"); url.remove_prefix(url.find('/') + 1)) {
        if (const std::size_t slash = parent.rfind('/'); url[1] == '.' && slash >= authority) {
            parent.erase(slash);
        }
    }
    return parent + '/' + std::string(url);
}

} // namespace

GitLocation GitLocation::parse(std::string_view url) {
    const auto invalid = [url](const std::string& cause) {
        return Error(ErrorCode::invalid_input,
                     fmt::format("invalid git address `{}`", printable(without_credentials(url))),
                     {cause}, "write it like `git+https://host.example/team/project.git@v1.0`");
    };
    const std::string rest = without_fragment(without_git_prefix(url));
    if (const std::string fault = git_url_fault(rest, "git+"); !fault.empty()) {
        throw invalid(fault);
    }
    const auto [repository, revision] = split_revision(rest);
    std::string ref = percent_decode(revision.substr(revision.empty() ? 0 : 1));
    if (!revision.empty() && !is_git_ref(ref)) {
        throw invalid(fmt::format("`{}` cannot name a branch, a tag or a commit", printable(ref)));
    }
    return {.repository = Url(repository), .ref = std::move(ref)};
}

bool is_full_commit(std::string_view text) {
    return (text.size() == 40 || text.size() == 64) && is_lower_hex(text);
}

Url submodule_repository(const Url& parent, std::string_view url) {
    std::string repository(url);
    const std::size_t colon = url.find(':');
    if (url.starts_with("./") || url.starts_with("../")) {
        repository = relative_repository(parent, url);
    } else if (url.starts_with('/')) {
        repository = file_url(repository);
    } else if (colon < url.find('/') && !holds_url(url) &&
               url.find("::") == std::string_view::npos) {
        // The form of scp, `user@host:path`, which code hosts read like the URL.
        const std::string_view path = url.substr(colon + 1);
        repository = fmt::format("ssh://{}{}{}", url.substr(0, colon),
                                 path.starts_with('/') ? "" : "/", path);
    }
    std::string fault = git_url_fault(repository, "");
    if (fault.empty() && Url(repository).is_file() && !parent.is_file()) {
        fault = "it is a path on this machine, and the repository that names it is not";
    }
    if (!fault.empty()) {
        throw Error(
            ErrorCode::invalid_source,
            fmt::format("refusing the submodule at `{}`", printable(without_credentials(url))),
            {fault});
    }
    return Url(repository);
}

} // namespace lockstep::fetch
