#include "cli/commands.hpp"
#include "cli/diff_output.hpp"
#include "cli/explain_output.hpp"

#include <algorithm>

namespace lockstep::cli {
namespace {

int run_explain(Invocation& invocation) {
    const std::string format = chosen_format(invocation);
    const Explanation explanation = explain_pip({.requests = invocation.values("REQ"),
                                                 .machines = invocation.values("--on"),
                                                 .dates = invocation.values("--at"),
                                                 .target = invocation.target(),
                                                 .python = invocation.value("--python"),
                                                 .indexes = invocation.values("--index"),
                                                 .find_links = invocation.values("--find-links"),
                                                 .variables = invocation.variables},
                                                invocation.fetcher());
    if (format == "text") {
        print_explanation(invocation.console(), explanation, invocation.has("--verbose"));
    } else {
        deliver(invocation, format == "json"   ? explanation_json(explanation).dump() + "\n"
                            : format == "html" ? explanation_html(explanation)
                                               : explanation_markdown(explanation));
    }
    if (invocation.json() && invocation.has("--out")) {
        invocation.console().print_json(explanation_json(explanation));
    }
    const bool always_fails =
        std::all_of(explanation.columns.begin(), explanation.columns.end(),
                    [](const PipColumn& one) { return one.prediction.failure.has_value(); });
    return always_fails ? exit_no : exit_done;
}

} // namespace

Command explain_command() {
    using Takes = Option::Takes;
    std::vector<Option> options{
        {"REQ", "what you would give `pip install`; by default the manifest's `pypi`", Takes::many},
        {"--on", "a machine, such as linux-aarch64 or glibc=2.17,python=3.11,name=old", Takes::many,
         "MACHINE"},
        {"--at", "a day, such as 2026-02-01, or `now`", Takes::many, "DATE"},
        {"--python", "the Python version, where a machine names none", Takes::one, "VERSION"},
        {"--index", "an index's name or URL; several are merged, as pip does", Takes::many,
         "INDEX"},
        {"--find-links", "a folder or page of files", Takes::many, "PLACE"}};
    const std::vector<Option> formats = format_options();
    options.insert(options.end(), formats.begin(), formats.end());
    return {
        .name = "explain",
        .summary = "Show what plain pip would install on each machine and date, and why",
        .details =
            R"(The machines are those of --on, else the manifest's targets, else this one. Nothing is
installed, and pip is not run. Exits 1 if pip would fail everywhere.

Examples:
  lockstep explain torch                                  on each target of this project
  lockstep explain torch --on glibc=2.28 --on glibc=2.17  a new Linux and an old one
  lockstep explain torch==2.10.0 --at 2026-02-01 --at 2026-04-01)",
        .options = std::move(options),
        .run = run_explain};
}

} // namespace lockstep::cli
