#include "base/html.hpp"

#include "base/program.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"

#include <array>
#include <fmt/format.h>

namespace lockstep {
namespace embedded {
std::string_view page_style();
}

Html::Html(std::string_view text) {
    for (const char c : printable(without_address_secrets(text))) {
        switch (c) {
        case '&':
            markup_ += "&amp;";
            break;
        case '<':
            markup_ += "&lt;";
            break;
        case '>':
            markup_ += "&gt;";
            break;
        case '"':
            markup_ += "&quot;";
            break;
        case '\'':
            markup_ += "&#39;";
            break;
        default:
            markup_ += c;
        }
    }
}

Html Html::element(std::string_view tag, const Attributes& attributes, const Html& content) {
    Html html;
    html.markup_ = fmt::format("<{}", tag);
    for (const auto& [name, value] : attributes) {
        if (!value.empty()) {
            html.markup_ += fmt::format(" {}=\"{}\"", name, Html(value).markup_);
        }
    }
    html.markup_ += fmt::format(">{}</{}>", content.markup_, tag);
    return html;
}

Html Html::element(std::string_view tag, const Html& content) {
    return element(tag, {}, content);
}

Html Html::prose(std::string_view text) {
    const std::vector<std::string_view> parts = split(text, '`');
    if (parts.size() % 2 == 0) {
        return text;
    }
    Html html;
    for (std::size_t i = 0; i < parts.size(); ++i) {
        html += i % 2 == 0 ? Html(parts[i]) : element("code", parts[i]);
    }
    return html;
}

Html& Html::operator+=(const Html& more) {
    markup_ += more.markup_;
    return *this;
}

std::string tone_class(Tone tone) {
    constexpr std::array names{"neutral", "good", "fair", "bad"};
    return names.at(static_cast<std::size_t>(tone));
}

Html html_badge(std::string_view text, Tone tone) {
    return Html::element("span", {{"class", "badge " + tone_class(tone)}}, text);
}

Html html_card(const Html& heading, const Html& text, Tone tone) {
    return Html::element("div", {{"class", "card " + tone_class(tone)}},
                         Html::element("h3", heading) + Html::element("p", text));
}

Html html_table(const std::vector<Html>& headings, const std::vector<std::vector<Html>>& rows) {
    Html head;
    for (const Html& heading : headings) {
        head += Html::element("th", {{"scope", "col"}}, heading);
    }
    Html body;
    for (const std::vector<Html>& row : rows) {
        Html cells;
        for (const Html& cell : row) {
            cells += cells.empty() ? Html::element("th", {{"scope", "row"}}, cell)
                                   : Html::element("td", cell);
        }
        body += Html::element("tr", cells) + "\n";
    }
    const Html table =
        Html::element("thead", Html::element("tr", head)) + Html::element("tbody", body);
    return Html::element("div", {{"class", "scroll"}}, Html::element("table", table));
}

Html html_section(std::string_view heading, const Html& content) {
    return Html::element("section", Html::element("h2", heading) + content) + "\n";
}

std::string html_page(std::string_view title, const Html& subtitle, const Html& body) {
    return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{0}</title>
<style>
{1}</style>
</head>
<body>
<header><h1>{0}</h1><p>{2}</p></header>
<main>
{3}</main>
<footer>Written by lockstep {4}</footer>
</body>
</html>
)",
                       Html(title).markup(), embedded::page_style(), subtitle.markup(),
                       body.markup(), program_version());
}

} // namespace lockstep
