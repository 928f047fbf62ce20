#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace lockstep {

/// Well-formed markup. Every string that becomes one is escaped, so no text can turn into a tag,
/// and its addresses lose their secrets.
class Html {
public:
    /// Names are the program's own; values may be anything. An empty value leaves the pair out.
    using Attributes = std::vector<std::pair<std::string_view, std::string>>;

    Html() = default;
    Html(std::string_view text);
    Html(const std::string& text) : Html(std::string_view(text)) {}
    Html(const char* text) : Html(std::string_view(text)) {}

    static Html element(std::string_view tag, const Attributes& attributes, const Html& content);
    static Html element(std::string_view tag, const Html& content);
    /// A message, with what stands between backticks as code.
    static Html prose(std::string_view text);

    Html& operator+=(const Html& more);
    friend Html operator+(Html left, const Html& right) { return left += right; }
    bool empty() const { return markup_.empty(); }
    const std::string& markup() const { return markup_; }

private:
    std::string markup_;
};

/// The colour of a finding. Words always say the same, for print and for colour-blind readers.
enum class Tone { neutral, good, fair, bad };

/// The stylesheet's class for a tone.
std::string tone_class(Tone tone);
/// A word or two on a coloured ground.
Html html_badge(std::string_view text, Tone tone);
/// A box with a page's main finding. Boxes inside a `div` of class `cards` stand side by side.
Html html_card(const Html& heading, const Html& text, Tone tone);
/// Scrolls sideways on a narrow screen. The first cell of each row is that row's heading.
Html html_table(const std::vector<Html>& headings, const std::vector<std::vector<Html>>& rows);
Html html_section(std::string_view heading, const Html& content);

/// A whole page in lockstep's look. It loads nothing and runs no script, and tells the browser to
/// allow neither.
std::string html_page(std::string_view title, const Html& subtitle, const Html& body);

} // namespace lockstep
