#include "base/text.hpp"
#include "cli/diff_output.hpp"
#include "cli/diff_words.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::cli {
namespace {

using Changes = std::vector<const diff::Change*>;
using Style = Console::Style;

constexpr std::size_t diff_width = 100;
constexpr std::size_t longest_listed_run = 6;
constexpr std::size_t short_diff_lines = 20;

Style sign_style(const std::string& sign) {
    return sign == "+" ? Style::green : sign == "-" ? Style::red : Style::yellow;
}

void print_wrapped(Console& console, const std::string& start, const std::string& text,
                   Style style) {
    const std::string indent(std::min(start.find_first_not_of(' '), start.size()) + 2, ' ');
    std::string line = start;
    for (const std::string_view word : split_words(text)) {
        if (line.size() + word.size() > diff_width && line.size() > indent.size()) {
            console.print(line.substr(0, line.size() - 1), style);
            line = indent;
        }
        line.append(word).push_back(' ');
    }
    console.print(line.substr(0, line.size() - 1), style);
}

/// Name, transition and a last column, aligned.
std::vector<std::string> aligned_lines(const std::vector<ChangeRow>& rows) {
    std::size_t names = 0;
    std::size_t transitions = 0;
    for (const ChangeRow& row : rows) {
        names = std::max(names, row.name.size());
        transitions = std::max(transitions, std::min(row.transition().size(), diff_width / 2));
    }
    std::vector<std::string> lines;
    lines.reserve(rows.size());
    for (const ChangeRow& row : rows) {
        lines.emplace_back(trim(fmt::format("{} {:{}}  {:{}}  {}", row.sign, row.name, names,
                                            row.transition(), transitions, row.size)));
    }
    return lines;
}

void print_changes(Console& console, const Changes& changes, const std::string& indent,
                   bool in_full) {
    for (const std::string sign : {"~", "-", "+"}) {
        std::vector<ChangeRow> rows;
        std::vector<std::string> names;
        for (const diff::Change* change : changes) {
            if (ChangeRow row(*change); row.sign == sign) {
                names.push_back(row.name);
                rows.push_back(std::move(row));
            }
        }
        if (!in_full && sign != "~" && rows.size() > longest_listed_run) {
            print_wrapped(console, indent + sign + " ",
                          count_of(rows.size(), "package") + ": " + join(names, ", "),
                          sign_style(sign));
            continue;
        }
        for (const std::string& line : aligned_lines(rows)) {
            console.print(indent + line, sign_style(sign));
        }
    }
}

} // namespace

void print_comparison(Console& console, const diff::Comparison& comparison, bool in_full) {
    console.print(headline(comparison), Style::bold);
    for (const diff::Cause& difference : comparison.differences) {
        print_wrapped(console, "  ", difference.detail, Style::dim);
    }
    for (const std::string& note : comparison.notes) {
        print_wrapped(console, "  ", note, Style::dim);
    }
    for (const diff::Finding& finding : diff::findings(comparison)) {
        console.print("");
        for (const diff::Cause& cause : finding.causes) {
            print_wrapped(console, fmt::format("{}: ", to_string(cause.factor)), cause.detail,
                          Style::cyan);
        }
        print_changes(console, finding.changes, "  ", in_full);
        if (!finding.consequences.empty()) {
            console.print("  " + consequences_heading(finding) + ":");
            print_changes(console, finding.consequences, "    ", in_full);
        }
    }
}

void print_short_comparison(Console& console, const diff::Comparison& comparison) {
    std::vector<ChangeRow> rows;
    const std::vector<diff::Finding> findings = diff::findings(comparison);
    // Consequences come last, so that they are what a long list loses.
    for (const bool consequences : {false, true}) {
        for (const diff::Finding& finding : findings) {
            for (const diff::Change* change :
                 consequences ? finding.consequences : finding.changes) {
                rows.emplace_back(*change).size =
                    change->follows ? "follows " + comparison.changes[*change->follows].name
                    : change->causes[0].factor == diff::Factor::unknown
                        ? ""
                        : "cause: " + factor_names(change->causes);
            }
        }
    }
    const std::size_t hidden = rows.size() - std::min(rows.size(), short_diff_lines);
    rows.erase(rows.end() - static_cast<std::ptrdiff_t>(hidden), rows.end());
    for (const std::string& line : aligned_lines(rows)) {
        console.status_line(line, sign_style(line.substr(0, 1)));
    }
    if (hidden > 0) {
        console.status_line(
            fmt::format("and {} more; `lockstep diff` compares with the last commit", hidden),
            Style::dim);
    }
}

} // namespace lockstep::cli
