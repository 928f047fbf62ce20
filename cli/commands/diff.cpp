#include "cli/commands/commands.hpp"
#include "cli/commands/option_groups.hpp"
#include "cli/render/comparison.hpp"
#include "project/inspect/comparing.hpp"

#include <algorithm>

namespace lockstep::cli {
namespace {

struct DiffArguments : DiffOptions {
    DocumentOptions document;
    bool exit_zero = false;
};

std::string diff_document(const std::string& format,
                          const std::vector<diff::Comparison>& comparisons) {
    if (format == "json") {
        return comparisons_json(comparisons).dump() + "\n";
    }
    std::string markdown;
    Html body;
    for (const diff::Comparison& comparison : comparisons) {
        if (format == "markdown") {
            markdown += comparison_markdown(comparison);
        } else {
            body += comparison_html(comparison);
        }
    }
    return format == "markdown"
               ? markdown
               : html_page("What differs, and why", "Each change stands under its cause.", body);
}

int run_diff(Invocation& invocation, const DiffArguments& options) {
    const std::string format = chosen_format(options.document, invocation);
    const auto comparisons = compare_sides(options, invocation);
    if (format == "text") {
        for (const diff::Comparison& comparison : comparisons) {
            if (&comparison != comparisons.data()) {
                invocation.console.print("");
            }
            print_comparison(invocation.console, comparison, invocation.console.verbose);
        }
    } else {
        deliver(diff_document(format, comparisons), options.document, invocation);
    }
    if (invocation.console.json && options.document.out) {
        invocation.console.print_json(comparisons_json(comparisons));
    }
    const bool is_same =
        std::ranges::all_of(comparisons, [](const auto& one) { return one.changes.empty(); });
    return is_same || options.exit_zero ? exit_done : exit_no;
}

} // namespace

Command diff_command() {
    const auto o = std::make_shared<DiffArguments>();
    return {
        .name = "diff",
        .summary = "Show how two sets of packages differ, and why",
        .details =
            R"(A side is FILE, FILE:TARGET, :TARGET, git:REV[:FILE][:TARGET] or an environment's folder.
A file is a lock of lockstep, uv, pixi or conda-lock, a pylock.toml, an explicit list, pinned
requirements, or a report from `pip install --report`. For another tool's file, TARGET may
also be a platform.
Where the records do not show a cause, lockstep solves again with one thing changed at a
time. Exits 1 if the sides differ.

Examples:
  lockstep diff                       what changed since the last commit
  lockstep diff :cpu :gpu             two targets of this project
  lockstep diff ~/venv :cpu           an environment that pip made, and a target
  lockstep diff uv.lock :cpu          what uv would install on a target, and that target
  lockstep diff git:main pixi.lock    another tool's lock, then and now
  lockstep diff git:main --out pr.md  Markdown for a pull request)",
        .options = joined(
            {document_options(o->document),
             {{"--exit-zero", &o->exit_zero,
               "exit 0 even if there are differences, as git expects"},
              {"--extra", &o->parts.extras, "of another tool's lock, also read this extra", "NAME"},
              {"--all-extras", &o->parts.all_extras, "also read every extra"},
              {"--group", &o->parts.groups, "also read this dependency group", "NAME"},
              {"--all-groups", &o->parts.all_groups, "also read every dependency group"},
              {"--environment", &o->parts.environment, "the environment of a pixi.lock [default]",
               "NAME"},
              {"SIDE", &o->sides, "the old side (git:HEAD), then the new one (lockstep.lock)"}}}),
        .run = runs(run_diff, o)};
}

} // namespace lockstep::cli
