#include "cli/render/explanation.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "cli/render/comparison.hpp"
#include "compare/diff/snapshot.hpp"
#include "lockfiles/lock/graph.hpp"
#include "packages/pypi/wheel_name.hpp"
#include "project/project.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::cli {
namespace {

const LockedTarget& target_of(const PipColumn& column) {
    return column.prediction.result.target;
}

std::string title() {
    return fmt::format("What pip {} would install", pip::modelled_release);
}

std::string version_cell(const LockedPackage& package) {
    const auto wheel = pypi::WheelName::try_parse(diff::file_of(package).name);
    return package.version.str() +
           (!wheel         ? " (source)"
            : wheel->build ? fmt::format(" (build {}{})", wheel->build->number, wheel->build->rest)
                           : "");
}

std::string download_cell(const PipColumn& column) {
    std::uint64_t size = 0;
    bool is_partial = column.prediction.result.is_partial;
    for (const LockedPackage& package : target_of(column).packages) {
        size += diff::file_of(package).size;
        is_partial = is_partial || diff::file_of(package).size == 0;
    }
    return column.prediction.failure ? "fails"
           : size == 0               ? "?"
                                     : format_size(size) + (is_partial ? " or more" : "");
}

/// The requested packages first. Unless `in_full`, a long table leaves out the other rows.
TextRows version_table(const Explanation& explanation, bool in_full) {
    constexpr std::size_t most_rows = 12;
    std::set<std::pair<bool, std::string>> names;
    std::set<std::string> requested;
    for (const PipColumn& column : explanation.columns) {
        for (const pypi::Requirement& request : target_of(column).spec.requests.pypi) {
            requested.insert(request.name);
        }
    }
    for (const PipColumn& column : explanation.columns) {
        for (const LockedPackage& package : target_of(column).packages) {
            names.emplace(!requested.contains(package.name), package.name);
        }
    }
    if (!in_full && names.size() > most_rows && explanation.columns.size() > 1) {
        std::erase_if(names, [](const auto& name) { return name.first; });
    }
    TextRows rows{{"package"}};
    for (const auto& name : names) {
        rows.push_back({name.second});
    }
    rows.insert(rows.end(), {{"all packages"}, {"download"}});
    for (const PipColumn& column : explanation.columns) {
        const bool is_partial = column.prediction.result.is_partial;
        rows[0].push_back(column.prediction.result.label);
        for (std::size_t i = 1; i <= names.size(); ++i) {
            const LockedPackage* package = installer_of(target_of(column).packages, rows[i][0]);
            rows[i].push_back(package != nullptr ? version_cell(*package) : is_partial ? "?" : "-");
        }
        rows[names.size() + 1].push_back(std::to_string(target_of(column).packages.size()) +
                                         (is_partial ? " or more" : ""));
        rows.back().push_back(download_cell(column));
    }
    return rows;
}

std::string machine_of(const PipColumn& column) {
    const LockedTarget& target = target_of(column);
    const TargetFacts& facts = target.spec.facts;
    return fmt::format("`{}`: {}{}{}, Python {}", target.spec.name, to_string(facts.platform),
                       facts.glibc ? ", glibc " + facts.glibc->str() : "",
                       facts.macos ? ", macOS " + facts.macos->str() : "", python_or_blank(target));
}

std::string variant_in_words(const std::string& variant) {
    if (variant.starts_with("cu") && variant.size() > 3) {
        return fmt::format("is built for CUDA {}.{}", variant.substr(2, variant.size() - 3),
                           variant.back());
    }
    return variant == "cpu" ? "is built without CUDA, so it cannot use an NVIDIA GPU"
                            : "is the `" + variant + "` build";
}

/// All that there is to say of one column, a sentence each.
std::vector<std::string> remarks(const PipColumn& column) {
    const pip::Prediction& prediction = column.prediction;
    const TargetSpec& spec = target_of(column).spec;
    std::vector<std::string> lines;
    if (prediction.failure) {
        lines.push_back("pip fails: " + list_in_words(prediction.failure->demands) +
                        (prediction.failure->unmet ? ", and no file fits" : ""));
    }
    for (const LockedPackage& package : target_of(column).packages) {
        const LockedFile& file = diff::file_of(package);
        if (std::ranges::count(spec.requests.pypi, package.name.str(), &pypi::Requirement::name) >
            0) {
            lines.push_back(fmt::format("takes `{}`{}", file.name,
                                        file.size == 0 ? "" : ", " + format_size(file.size)));
        }
        if (file.yanked) {
            lines.push_back("`" + file.name + "` was yanked, and is taken because it is pinned");
        }
        if (spec.policy.exclude_newer && !file.upload_time) {
            lines.push_back("`" + file.name +
                            "` has no upload date, so it may not have existed yet");
        }
    }
    if (!column.torch_variant.empty()) {
        lines.push_back("this torch " + variant_in_words(column.torch_variant));
    }
    for (const diff::Cause& cause : column.passed_over) {
        const bool has_releases = cause.factor != diff::Factor::source;
        lines.push_back((has_releases ? "passes over " : "") + cause.detail);
    }
    std::map<std::string, std::vector<std::string>> unread;
    for (const pip::Unread& file : prediction.unread) {
        unread[file.reason].push_back(file.project);
    }
    for (const auto& [reason, projects] : unread) {
        lines.push_back(
            fmt::format("cannot read the requirements of {}: {}", list_in_words(projects), reason));
    }
    return lines;
}

Json column_json(const PipColumn& column) {
    const pip::Prediction& prediction = column.prediction;
    const LockedTarget& target = target_of(column);
    Json::Array unread;
    for (const pip::Unread& file : prediction.unread) {
        unread.emplace_back(Json::Object{{"file", file.file}, {"reason", file.reason}});
    }
    const TargetSpec& spec = target.spec;
    return Json::Object{
        {"name", spec.name},
        {"platform", to_string(spec.facts.platform)},
        {"glibc", spec.facts.glibc ? Json(spec.facts.glibc->str()) : Json()},
        {"python", python_or_blank(target)},
        {"date", spec.policy.exclude_newer ? Json(spec.policy.exclude_newer->str()) : Json()},
        {"packages", transformed(target.packages, package_record)},
        {"torch_variant", column.torch_variant.empty() ? Json() : Json(column.torch_variant)},
        {"failure", prediction.failure ? Json(prediction.failure->demands) : Json()},
        {"passed_over", causes_json(column.passed_over)},
        {"rejected", prediction.rejected},
        {"unread", unread}};
}

} // namespace

void print_explanation(Console& console, const Explanation& explanation, bool in_full) {
    console.print(title() + "\n", Console::Style::bold);
    console.print_table(version_table(explanation, in_full));
    for (const PipColumn& column : explanation.columns) {
        console.print("\n" + machine_of(column), Console::Style::bold);
        for (const std::string& line : remarks(column)) {
            console.print("  " + line);
        }
    }
    for (const diff::Comparison& comparison : explanation.comparisons) {
        console.print("");
        print_comparison(console, comparison, in_full);
    }
}

Json explanation_json(const Explanation& explanation) {
    return comparisons_json(explanation.comparisons)
        .set("pip", pip::modelled_release)
        .set("columns", transformed(explanation.columns, column_json));
}

std::string explanation_markdown(const Explanation& explanation) {
    std::string out = "## " + title() + "\n\n" + markdown_table(version_table(explanation, true));
    for (const PipColumn& column : explanation.columns) {
        out += "### " + markdown_prose(machine_of(column)) + "\n\n";
        for (const std::string& line : remarks(column)) {
            out += "- " + markdown_prose(line) + "\n";
        }
        out += "\n";
    }
    for (const diff::Comparison& comparison : explanation.comparisons) {
        out += comparison_markdown(comparison);
    }
    return out;
}

std::string explanation_html(const Explanation& explanation) {
    Html cards;
    for (const PipColumn& column : explanation.columns) {
        Html text = Html::element("h3", Html::prose(machine_of(column)));
        for (const std::string& line : remarks(column)) {
            text += Html::element("p", Html::prose(line));
        }
        cards += Html::element(
            "div",
            {{"class",
              "card " + tone_class(column.prediction.failure ? Tone::bad : Tone::neutral)}},
            text);
    }
    std::vector<std::vector<Html>> cells;
    for (const auto& row : version_table(explanation, true)) {
        cells.emplace_back(row.begin(), row.end());
    }
    Html body = Html::element("div", {{"class", "cards"}}, cards);
    for (const diff::Comparison& comparison : explanation.comparisons) {
        body += comparison_html(comparison);
    }
    body += html_section("Every package", html_table(cells[0], {cells.begin() + 1, cells.end()}));
    return html_page(title(), "One request, on each machine and date.", body);
}

} // namespace lockstep::cli
