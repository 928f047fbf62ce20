#include "cli/render/comparison.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "compare/diff/snapshot.hpp"
#include "lockfiles/lock/graph.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::cli {
namespace {

/// A wheel's build tag and tags, or a conda package's subdir and build.
std::string build_of(const LockedPackage& package) {
    if (const LockedConda* conda = package.conda()) {
        return conda->subdir + "/" + conda->build;
    }
    const std::string& file = diff::file_of(package).name;
    const std::size_t start = file.find('-', file.find('-') + 1);
    return file.ends_with(".whl") && start != std::string::npos
               ? file.substr(start + 1, file.size() - start - 5)
               : file;
}

std::string side_text(const diff::Change& change, const LockedPackage& package,
                      const LockedPackage& other) {
    std::vector<std::string> words{package.version.str()};
    if (change.kind == diff::ChangeKind::file) {
        if (build_of(package) != build_of(other)) {
            words.push_back(build_of(package));
        } else if (diff::file_of(package).sha256 && diff::file_of(other).sha256) {
            words.push_back("sha256:" + diff::file_of(package).hash().hex().substr(0, 12));
        } else if (change.new_package && &package == &*change.new_package) {
            words.emplace_back("with other contents");
        }
    } else if (package.kind() != other.kind()) {
        words.push_back(fmt::format("({})", to_string(package.kind())));
    }
    if (!package.source.str().empty() && !other.source.str().empty() &&
        (package.source != other.source || package.url != other.url)) {
        words.push_back("from " + package.url.value_or(package.source.str()));
    }
    return std::string(trim(join(words, " ")));
}

/// One change, with only what differs between its sides.
struct ChangeRow {
    std::string sign; ///< `+`, `-` or `~`
    std::string name;
    std::string before;
    std::string after;
    std::string size;

    explicit ChangeRow(const diff::Change& change);
    /// "1.0 -> 2.0", or the one side that there is.
    std::string transition() const;
};

/// "`cpu` to `gpu`: 18 changes, download +3.9 GB".
std::string headline(const diff::Comparison& comparison) {
    const std::string size = signed_size(comparison.size_change());
    return fmt::format("`{}` to `{}`: {}{}", comparison.old_side.label, comparison.new_side.label,
                       comparison.changes.empty() ? "the same packages"
                                                  : count_of(comparison.changes.size(), "change"),
                       size.empty() ? "" : ", download " + size);
}

/// "cuda", or "python and glibc".
std::string factor_names(const std::vector<diff::Cause>& causes) {
    return list_in_words(transformed(
        causes, [](const auto& cause) { return std::string(to_string(cause.factor)); }));
}

ChangeRow::ChangeRow(const diff::Change& change)
    : sign("~"), name(change.name), size(signed_size(change.size_change())) {
    if (change.old_package && change.new_package) {
        before = side_text(change, *change.old_package, *change.new_package);
        after = side_text(change, *change.new_package, *change.old_package);
    } else {
        sign = change.new_package ? "+" : "-";
        (change.new_package ? after : before) = change.package().version.str();
    }
}

std::string ChangeRow::transition() const {
    return sign == "~" ? before + " -> " + after : before + after;
}

/// "3 more changes follow from this (+2.1 GB)".
std::string consequences_heading(const diff::Finding& finding) {
    std::optional<std::int64_t> total = 0;
    for (const diff::Change* change : finding.consequences) {
        const auto size = change->size_change();
        total = total && size ? std::optional(*total + *size) : std::nullopt;
    }
    const std::string size = signed_size(total);
    const std::size_t count = finding.consequences.size();
    return fmt::format("{} follow{} from this{}", count_of(count, "more change"),
                       count == 1 ? "s" : "", size.empty() ? "" : " (" + size + ")");
}

using Changes = std::vector<const diff::Change*>;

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
    const auto cells =
        transformed(rows, [](const auto& row) { return transformed(row, Html::prose); });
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
    std::vector<std::string> lines = transformed(comparison.differences, &diff::Cause::detail);
    append_all(lines, comparison.notes);
    return lines;
}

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
    return transformed(rows, [&](const ChangeRow& row) {
        return std::string(trim(fmt::format("{} {:{}}  {:{}}  {}", row.sign, row.name, names,
                                            row.transition(), transitions, row.size)));
    });
}

void print_changes(Console& console, const Changes& changes, const std::string& indent,
                   bool in_full) {
    for (const std::string sign : {"~", "-", "+"}) {
        std::vector<ChangeRow> rows;
        for (const diff::Change* change : changes) {
            if (ChangeRow row(*change); row.sign == sign) {
                rows.push_back(std::move(row));
            }
        }
        if (!in_full && sign != "~" && rows.size() > longest_listed_run) {
            print_wrapped(console, indent + sign + " ",
                          count_of(rows.size(), "package") + ": " +
                              join(transformed(rows, &ChangeRow::name), ", "),
                          sign_style(sign));
            continue;
        }
        for (const std::string& line : aligned_lines(rows)) {
            console.print(indent + line, sign_style(sign));
        }
    }
}

} // namespace

std::string signed_size(const std::optional<std::int64_t>& bytes) {
    if (!bytes || *bytes == 0) {
        return "";
    }
    return (*bytes > 0 ? "+" : "-") + format_size(static_cast<std::uint64_t>(std::abs(*bytes)));
}

void print_comparison(Console& console, const diff::Comparison& comparison, bool in_full) {
    console.print(headline(comparison), Style::bold);
    for (const std::string& line : remarks(comparison)) {
        print_wrapped(console, "  ", line, Style::dim);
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

Json causes_json(const std::vector<diff::Cause>& causes) {
    return transformed(causes, [](const diff::Cause& cause) -> Json {
        return Json::Object{{"factor", to_string(cause.factor)}, {"detail", cause.detail}};
    });
}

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

} // namespace lockstep::cli
