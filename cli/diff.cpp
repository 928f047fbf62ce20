#include "cli/commands.hpp"
#include "cli/diff_output.hpp"
#include "project/comparing.hpp"

#include <algorithm>

namespace lockstep::cli {
namespace {

std::pair<DiffOperand, DiffOperand> operands(const std::vector<std::string>& words) {
    // git gives a driver the path, then file, hash and mode of each side, then two more for a
    // rename.
    if (words.size() >= 7 && words.size() <= 9) {
        return {{words[1], "a/" + words[0]}, {words[4], "b/" + words[words.size() == 9 ? 7 : 0]}};
    }
    if (words.size() > 2) {
        throw Error(ErrorCode::usage, "`lockstep diff` compares two things", {},
                    "see `lockstep diff --help`");
    }
    return {{words.empty() ? "git:HEAD" : words[0]}, {words.size() < 2 ? "" : words[1]}};
}

void show_comparisons(Invocation& invocation, const std::string& format,
                      const std::vector<diff::Comparison>& comparisons) {
    if (format == "json") {
        deliver(invocation, comparisons_json(comparisons).dump() + "\n");
    } else if (format == "markdown") {
        std::string document;
        for (const diff::Comparison& comparison : comparisons) {
            document += comparison_markdown(comparison);
        }
        deliver(invocation, document);
    } else if (format == "html") {
        Html body;
        for (const diff::Comparison& comparison : comparisons) {
            body += comparison_html(comparison);
        }
        deliver(invocation,
                html_page("What differs, and why", "Each change stands under its cause.", body));
    } else {
        for (const diff::Comparison& comparison : comparisons) {
            if (&comparison != comparisons.data()) {
                invocation.console().print("");
            }
            print_comparison(invocation.console(), comparison, invocation.has("--verbose"));
        }
    }
}

int run_diff(Invocation& invocation) {
    const std::string format = chosen_format(invocation);
    const auto [old_side, new_side] = operands(invocation.values("SIDE"));
    const interop::ImportScope parts{.extras = invocation.values("--extra"),
                                     .groups = invocation.values("--group"),
                                     .environment = invocation.value("--environment"),
                                     .all_extras = invocation.has("--all-extras"),
                                     .all_groups = invocation.has("--all-groups")};
    const auto comparisons =
        compare_operands(old_side, new_side, {invocation.target(), invocation.variables, parts},
                         [&]() -> Fetcher& { return invocation.fetcher(); });
    show_comparisons(invocation, format, comparisons);
    if (invocation.json() && invocation.has("--out")) {
        invocation.console().print_json(comparisons_json(comparisons));
    }
    const bool is_same =
        std::all_of(comparisons.begin(), comparisons.end(),
                    [](const diff::Comparison& one) { return one.changes.empty(); });
    return is_same || invocation.has("--exit-zero") ? exit_done : exit_no;
}

} // namespace

Command diff_command() {
    std::vector<Option> options = format_options();
    options.push_back({"--exit-zero", "exit 0 even if there are differences, as git expects"});
    options.insert(
        options.end(),
        {{"--extra", "of another tool's lock, also read this extra", Option::Takes::many, "NAME"},
         {"--all-extras", "also read every extra"},
         {"--group", "also read this dependency group", Option::Takes::many, "NAME"},
         {"--all-groups", "also read every dependency group"},
         {"--environment", "the environment of a pixi.lock [default]", Option::Takes::one,
          "NAME"}});
    options.push_back(
        {"SIDE", "the old side (git:HEAD), then the new one (lockstep.lock)", Option::Takes::many});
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
        .options = std::move(options),
        .run = run_diff};
}

} // namespace lockstep::cli
