#include "fetch/git/location.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>

namespace lockstep::fetch {
namespace {

bool has_control_character(std::string_view text) {
    return std::ranges::any_of(text, [](unsigned char c) { return c < ' ' || c == 0x7f; });
}

/// Why git must not be given this URL, or "". It is taken apart as git will do it, which decodes
/// escapes first, and not as UrlParts does.
std::string git_url_fault(std::string_view url, std::string_view prefix) {
    constexpr std::array<std::string_view, 5> schemes{"https", "ssh", "http", "git", "file"};
    const std::size_t end = url.find("://");
    if (end == std::string_view::npos || std::ranges::count(schemes, url.substr(0, end)) == 0) {
        return fmt::format("it must start with `{0}https://`, `{0}ssh://`, `{0}http://`, "
                           "`{0}git://` or `{0}file://`",
                           prefix);
    }
    const std::string rest = percent_decode(url.substr(end + 3));
    const std::string authority = rest.substr(0, rest.find('/'));
    if (has_control_character(rest)) {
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
           !has_control_character(ref) && ref.find_first_of(" ~^:?*[\\") == std::string::npos &&
           ref.find("..") == std::string::npos && ref.find("@{") == std::string::npos;
}

std::string relative_repository(std::string parent, std::string_view url) {
    parent.erase(parent.find_last_not_of('/') + 1);
    const std::size_t authority = parent.find("://") + 3;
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
    std::string_view rest = url.substr(0, url.find('#'));
    rest.remove_prefix(rest.starts_with("git+") ? 4 : 0);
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
    return (text.size() == 40 || text.size() == 64) &&
           text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

Url submodule_repository(const Url& parent, std::string_view url) {
    std::string repository(url);
    const std::size_t colon = url.find(':');
    if (url.starts_with("./") || url.starts_with("../")) {
        repository = relative_repository(parent.reveal(), url);
    } else if (url.starts_with('/')) {
        repository = file_url(repository);
    } else if (colon < url.find('/') && url.find("://") == std::string_view::npos &&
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
