#pragma once

#include "fetch/http/transport.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace lockstep::fetch {

// What a reply's headers mean (RFC 9110 and 9111). Times are seconds since 1970.

struct ContentRange {
    std::uint64_t first = 0;
    std::uint64_t end = 0; ///< one past the last byte
    std::uint64_t total = 0;
};

/// Nothing unless this is a partial reply that states its place in a file of known size.
std::optional<ContentRange> content_range(const ReplyHead& head);
std::optional<std::uint64_t> content_length(const ReplyHead& head);
/// Whether a body that was cut on its way would be noticed, by its length or its compression.
bool has_sure_end(const ReplyHead& head);
/// For how many more seconds the reply may be used without asking again; at most a day.
std::int64_t seconds_fresh(const ReplyHead& head);
/// How many seconds the server asks to be left alone.
std::optional<std::int64_t> retry_after(const ReplyHead& head, std::int64_t now);
/// The header that asks whether this reply has changed, or "" if it offers no sure way.
std::string revalidation_header(const ReplyHead& head);
/// The value for `If-Range`, or "".
std::string strong_validator(const ReplyHead& head);

/// Whether a body that starts like this is HTML.
bool looks_like_web_page(std::string_view start);
/// Whether the body of a 403 is one with which storage answers for a file that it lacks: an error
/// in XML or JSON, or nothing. A firewall's is written for people.
bool looks_like_storage_denial(std::string_view start);
/// Whether an HTML page asks for a password or sends the browser elsewhere.
bool looks_like_login_page(std::string_view html);

} // namespace lockstep::fetch
