#include "cli/diff_output.hpp"

#include "base/secrets.hpp"
#include "base/text.hpp"
#include "cli/diff_words.hpp"
#include "lockfiles/lock/graph.hpp"

#include <fmt/format.h>

namespace lockstep::cli {
namespace {

using Changes = std::vector<const diff::Change*>;
using TextRows = std::vector<std::vector<std::string>>;

Json causes_json(const std::vector<diff::Cause>& causes) {
    Json::Array all;
    for (const diff::Cause& cause : causes) {
        all.emplace_back(
            Json::Object{{"factor", to_string(cause.factor)}, {"detail", cause.detail}});
    }
    return all;
}

Json change_json(const diff::Change& change, const diff::Comparison& comparison,
                 std::size_t place) {
    return Json::Object{
        {"name", change.name},
        {"change", to_string(change.kind)},
        {"old", change.old_package ? package_record(*change.old_package) : Json()},
        {"new", change.new_package ? package_record(*change.new_package) : Json()},
        {"causes", causes_json(change.causes)},
        {"follows", change.follows ? Json(comparison.changes[*change.follows].name) : Json()},
        {"size_change", change.size_change()},
        {"comparison", place}};
}

/// With a heading.
TextRows change_table(const Changes& changes, bool with_reasons) {
    TextRows rows{{"package", "change", "old", "new", "download", "why"}};
    for (const diff::Change* change : changes) {
        const ChangeRow row(*change);
        rows.push_back({row.name, std::string(to_string(change->kind)), row.before, row.after,
                        row.size, change->causes[0].detail});
    }
    for (auto& row : rows) {
        row.resize(row.size() - (with_reasons ? 0 : 1));
    }
    return rows;
}

Html table_html(const TextRows& rows) {
    std::vector<std::vector<Html>> cells;
    for (const auto& row : rows) {
        cells.emplace_back();
        for (const std::string& cell : row) {
            cells.back().push_back(Html::prose(cell));
        }
    }
    return html_table(cells[0], {cells.begin() + 1, cells.end()});
}

Html finding_html(const diff::Finding& finding) {
    Html html;
    for (const diff::Cause& cause : finding.causes) {
        const Tone tone = cause.factor == diff::Factor::unknown ? Tone::bad : Tone::fair;
        html += Html::element("h3", html_badge(to_string(cause.factor), tone) + " " +
                                        Html::prose(cause.detail));
    }
    html += table_html(change_table(finding.changes, false));
    if (!finding.consequences.empty()) {
        html += Html::element("details", Html::element("summary", consequences_heading(finding)) +
                                             table_html(change_table(finding.consequences, true)));
    }
    return html;
}

std::vector<std::string> remarks(const diff::Comparison& comparison) {
    std::vector<std::string> lines;
    lines.reserve(comparison.differences.size());
    for (const diff::Cause& difference : comparison.differences) {
        lines.push_back(difference.detail);
    }
    lines.insert(lines.end(), comparison.notes.begin(), comparison.notes.end());
    return lines;
}

} // namespace

Json comparisons_json(const std::vector<diff::Comparison>& comparisons) {
    Json::Array changes;
    Json::Array summaries;
    for (const diff::Comparison& comparison : comparisons) {
        for (const diff::Change& change : comparison.changes) {
            changes.push_back(change_json(change, comparison, summaries.size()));
        }
        summaries.emplace_back(Json::Object{{"old", comparison.old_side.label},
                                            {"new", comparison.new_side.label},
                                            {"differences", causes_json(comparison.differences)},
                                            {"size_change", comparison.size_change()},
                                            {"notes", comparison.notes}});
    }
    return Json::Object{{"changes", changes}, {"comparisons", summaries}};
}

std::string markdown_prose(std::string_view text) {
    const std::string line = replace_all(printable(without_address_secrets(text)), "\n", " ");
    const auto parts = split(line, '`');
    std::string out;
    for (std::size_t i = 0; i < parts.size(); ++i) {
        // Two spans that touch would read as one with a doubled backtick.
        const bool is_span =
            i % 2 == 1 && i + 1 < parts.size() && !parts[i].empty() && !out.ends_with('`');
        if (is_span && parts[i].find('|') == std::string_view::npos) {
            out.append("`").append(parts[i]).append("`");
            continue;
        }
        for (const char c : parts[i]) {
            out.append(std::string_view("\\*_[]<>|~&#").find(c) == std::string_view::npos ? ""
                                                                                          : "\\")
                .push_back(c);
        }
    }
    return out;
}

std::string markdown_table(const TextRows& rows) {
    std::string out;
    for (const auto& row : rows) {
        for (const std::string& cell : row) {
            out += "| " + markdown_prose(cell) + " ";
        }
        out += "|\n";
        if (&row == rows.data()) {
            out += "|" + join(std::vector<std::string>(row.size(), "---"), "|") + "|\n";
        }
    }
    return out + "\n";
}

std::string comparison_markdown(const diff::Comparison& comparison) {
    std::string out = "### " + markdown_prose(headline(comparison)) + "\n\n";
    for (const std::string& line : remarks(comparison)) {
        out += "- " + markdown_prose(line) + "\n";
    }
    out += out.ends_with("\n\n") ? "" : "\n";
    for (const diff::Finding& finding : diff::findings(comparison)) {
        for (const diff::Cause& cause : finding.causes) {
            out += fmt::format("**{}**: {}\n\n", to_string(cause.factor),
                               markdown_prose(cause.detail));
        }
        out += markdown_table(change_table(finding.changes, false));
        if (!finding.consequences.empty()) {
            out += fmt::format("<details><summary>{}</summary>\n\n{}</details>\n\n",
                               consequences_heading(finding),
                               markdown_table(change_table(finding.consequences, true)));
        }
    }
    return out;
}

Html comparison_html(const diff::Comparison& comparison) {
    Html lines;
    for (const std::string& line : remarks(comparison)) {
        lines += Html::element("p", {{"class", "faint"}}, Html::prose(line));
    }
    Html html = Html::element("h2", Html::prose(headline(comparison))) + lines;
    for (const diff::Finding& finding : diff::findings(comparison)) {
        html += finding_html(finding);
    }
    return Html::element("section", html);
}

std::vector<Option> format_options() {
    return {{"--format",
             "text, markdown for a pull request, or an offline html page",
             Option::Takes::one,
             "FORMAT",
             {"text", "markdown", "html", "json"}},
            {"--out", "write to a file; .md, .html and .json choose the format", Option::Takes::one,
             "FILE"}};
}

std::string chosen_format(const Invocation& invocation) {
    const fs::path ending = fs::path(invocation.value("--out")).extension();
    std::string format = invocation.has("--format")               ? invocation.value("--format")
                         : ending == ".md"                        ? "markdown"
                         : ending == ".html"                      ? "html"
                         : ending == ".json" || invocation.json() ? "json"
                                                                  : "text";
    if (format == "text" && invocation.has("--out")) {
        throw Error(ErrorCode::usage, "`--out` needs a format", {},
                    "end the name with .md, .html or .json, or send the text to a file with `>`");
    }
    return invocation.json() && !invocation.has("--out") ? "json" : format;
}

void deliver(Invocation& invocation, const std::string& rendered) {
    const std::string document = invocation.console().safe_result(rendered);
    const std::string file = invocation.value("--out");
    if (file.empty()) {
        invocation.console().write(document);
    } else if (!invocation.dry_run) {
        write_file_atomically(file, document);
        invocation.console().status("Wrote " + file);
    }
}

} // namespace lockstep::cli
