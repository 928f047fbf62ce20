#include "cli/render/speed.hpp"

#include "base/text.hpp"
#include "cli/render/bench.hpp"

#include <fmt/format.h>

namespace lockstep::cli {
namespace {

void print_indented_paragraph(Console& console, std::string_view text) {
    constexpr std::size_t width = 100;
    std::string line = " ";
    for (const std::string_view word : split_words(text)) {
        if (line.size() + 1 + word.size() > width) {
            console.print(std::exchange(line, "   "));
        }
        line += ' ';
        line += word;
    }
    console.print(line);
}

} // namespace

void print_speed(Console& console, const speed::Comparison& comparison) {
    console.print_table(table_of(comparison));
    for (std::size_t i = 0; const auto& [name, report] : comparison.reports) {
        console.print(fmt::format("\n{} ({}):", name, report.hardware()), Console::Style::bold);
        for (const auto& [workload, text] : paragraphs_of(comparison.findings[i++])) {
            print_indented_paragraph(console, workload.empty() ? text : workload + ": " + text);
        }
    }
    for (const std::string& caution : comparison.cautions) {
        console.print("\n" + caution, Console::Style::yellow);
    }
}

void show_speed(Invocation& invocation, const speed::Comparison& comparison,
                const VerdictOptions& options, const Json::Object& more) {
    Console& console = invocation.console;
    print_speed(console, comparison);
    write_form(invocation, options.html, [&] { return comparison_page(comparison); });
    write_form(invocation, options.csv, [&] { return comparison_csv(comparison); });
    Json json = comparison_json(comparison);
    for (const auto& [key, value] : more) {
        json.set(key, value);
    }
    console.print_json(json);
}

void refuse_verdict_on_speed(const VerdictOptions& options) {
    if (!options.require.empty()) {
        throw Error(ErrorCode::usage, "`--require` does not apply to times",
                    {"it judges results, and reports of `bench speed` hold none"},
                    "leave `--require` out");
    }
}

} // namespace lockstep::cli
