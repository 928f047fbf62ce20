#include "fetch/pypi/link_secrets.hpp"

#include "base/secrets.hpp"
#include "base/text.hpp"

#include <fmt/format.h>

namespace lockstep::fetch {
namespace {

/// Stands on both sides of a mark. No usable link holds it.
constexpr char mark_edge = '\x01';

} // namespace

LinkSecrets::LinkSecrets(const Url& page, const Variables& variables) {
    const std::string& page_url = page.reveal();
    const auto add = [&](std::string_view secret) {
        if (const std::size_t start = page_url.find(secret); start != std::string::npos) {
            // Were the numbers written in digits, a later secret could be found among them.
            std::string mark = fmt::format("{:b} {:b}", start, secret.size());
            mark = replace_all(replace_all(mark, "0", "\x02"), "1", "\x03");
            marks_.emplace_back(secret, mark_edge + mark + mark_edge);
        }
    };
    for (const AddressSecret& secret : address_secrets(page_url)) {
        add(secret.value);
    }
    for (const auto& [name, value] : secret_variables(variables)) {
        add(value);
    }
}

Url LinkSecrets::hidden(Url link) const {
    if (marks_.empty() && link.reveal().find(mark_edge) == std::string::npos) {
        return link;
    }
    std::string text = link.reveal();
    std::erase(text, mark_edge);
    for (const auto& [secret, mark] : marks_) {
        text = replace_all(text, secret, mark);
    }
    return Url(std::move(text));
}

void LinkSecrets::restore(Url& link, const Url& page) {
    const std::string_view page_url = page.reveal();
    if (link.reveal().find(mark_edge) == std::string::npos) {
        return;
    }
    const auto number = [](std::string_view bits) {
        std::size_t value = 0;
        for (const char bit : bits) {
            value = value * 2 + (bit == '\x03' ? 1 : 0);
        }
        return value;
    };
    std::string restored;
    for (std::string_view rest = link.reveal(); !rest.empty();) {
        restored += take_field(rest, mark_edge);
        std::string_view mark = take_field(rest, mark_edge);
        const std::size_t start = std::min(number(take_field(mark, ' ')), page_url.size());
        restored += page_url.substr(start, number(mark));
    }
    link = Url(std::move(restored));
}

} // namespace lockstep::fetch
