#pragma once

#include "base/scanner.hpp"

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace lockstep::pypi {

/// Walks over the start tags of an HTML page, passing over text, comments and scripts. Like a
/// browser, it accepts any input. The page must outlive it.
class HtmlTags {
public:
    explicit HtmlTags(std::string_view html) : in_(html, "page") {}

    /// Moves to the next tag; false at the end of the page.
    bool next();
    /// Names are compared in any case.
    bool is(std::string_view name) const { return equals_ignoring_case(name_, name); }
    /// With character references decoded; empty for an attribute that has no value.
    std::optional<std::string> attribute(std::string_view name) const;

private:
    void skip_past(std::string_view end);
    void skip_raw_text();
    std::string_view read_value();
    /// False if the page ends inside the tag.
    bool read_attributes();

    Scanner in_;
    std::string_view name_;
    std::vector<std::pair<std::string_view, std::string_view>> attributes_;
};

} // namespace lockstep::pypi
