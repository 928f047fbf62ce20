#include "cli/commands/commands.hpp"
#include "cli/commands/option_groups.hpp"
#include "cli/render/explanation.hpp"

#include <algorithm>

namespace lockstep::cli {
namespace {

struct ExplainArguments : ExplainOptions {
    DocumentOptions document;
};

int run_explain(Invocation& invocation, const ExplainArguments& options) {
    const std::string format = chosen_format(options.document, invocation);
    const Explanation explanation = explain_pip(options, invocation);
    if (format == "text") {
        print_explanation(invocation.console, explanation, invocation.console.verbose);
    } else {
        deliver(format == "json"   ? explanation_json(explanation).dump() + "\n"
                : format == "html" ? explanation_html(explanation)
                                   : explanation_markdown(explanation),
                options.document, invocation);
    }
    if (invocation.console.json && options.document.out) {
        invocation.console.print_json(explanation_json(explanation));
    }
    const bool always_fails = std::ranges::all_of(explanation.columns, [](const PipColumn& one) {
        return one.prediction.failure.has_value();
    });
    return always_fails ? exit_no : exit_done;
}

} // namespace

Command explain_command() {
    const auto o = std::make_shared<ExplainArguments>();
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
        .options = joined(
            {{{"REQ", &o->requests,
               "what you would give `pip install`; by default the manifest's `pypi`"},
              {"--on", &o->machines,
               "a machine, such as linux-aarch64 or glibc=2.17,python=3.11,name=old", "MACHINE"},
              {"--at", &o->dates, "a day, such as 2026-02-01, or `now`", "DATE"},
              {"--python", &o->python, "the Python version, where a machine names none", "VERSION"},
              {"--index", &o->indexes, "an index's name or URL; several are merged, as pip does",
               "INDEX"},
              {"--find-links", &o->find_links, "a folder or page of files", "PLACE"}},
             document_options(o->document)}),
        .run = runs(run_explain, o)};
}

} // namespace lockstep::cli
