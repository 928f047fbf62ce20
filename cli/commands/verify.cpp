#include "base/lists.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "project/environment/repair.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>

namespace lockstep::cli {
namespace {

constexpr const char* verify_details =
    R"(Hashes every installed file, names those that are changed, missing or extra, and prints a digest of
the environment. Equal digests mean equal files, wherever they are installed. Exits with 1 if
anything is damaged.

Examples:
  lockstep verify
  lockstep verify --repair                 mend the environment and the cache
  lockstep verify --prefix $SCRATCH/env    needs no project)";

constexpr std::size_t problems_shown = 40;

const char* word_for(TreeProblem::Kind kind) {
    constexpr std::array words{"changed", "missing", "extra", "edited"};
    return words.at(static_cast<std::size_t>(kind));
}

Json problem_json(const TreeProblem& problem) {
    return Json::Object{{"path", problem.path},
                        {"problem", word_for(problem.kind)},
                        {"package", problem.package.empty() ? Json() : Json(problem.package)}};
}

void print_problems(Invocation& invocation, const std::vector<TreeProblem>& problems) {
    const std::size_t shown =
        invocation.console.verbose ? problems.size() : std::min(problems.size(), problems_shown);
    for (std::size_t i = 0; i < shown; ++i) {
        const TreeProblem& problem = problems[i];
        invocation.console.print(
            fmt::format("{:8} {}{}", word_for(problem.kind), problem.path,
                        problem.package.empty() ? "" : " (" + problem.package + ")"),
            Console::Style::red);
    }
    if (shown < problems.size()) {
        invocation.console.print(
            fmt::format("and {} more; `-v` lists them all", problems.size() - shown));
    }
}

bool is_edit(const TreeProblem& problem) {
    return problem.kind == TreeProblem::Kind::edited;
}

void report_verdict(Invocation& invocation, const VerifyOptions& options, const fs::path& prefix,
                    const TreeReport& report) {
    Console& console = invocation.console;
    const std::string place = shown_path(prefix);
    const std::vector<std::string> edited(report.edited.begin(), report.edited.end());
    const std::string undo = command_for_same_environment("edit --undo " + join(edited, " "),
                                                          options.prefix, invocation);
    if (!edited.empty()) {
        console.note(fmt::format("open for editing: {}", list_in_words(edited)));
    }
    if (report.problems.empty()) {
        console.status(fmt::format("Verified {} at `{}` in {}", count_of(report.files, "file"),
                                   place, console.elapsed()));
        return;
    }
    if (std::ranges::all_of(report.problems, is_edit)) {
        console.error(Error(ErrorCode::hash_mismatch,
                            fmt::format("`{}` differs from its lock in {}", place,
                                        count_of(report.problems.size(), "edited file")),
                            {}, fmt::format("`{}` restores the locked files", undo)));
        return;
    }
    const std::string again =
        command_for_same_environment("verify --repair", options.prefix, invocation);
    const bool repaired = options.repair && !invocation.dry_run;
    console.error(Error(
        ErrorCode::hash_mismatch,
        fmt::format("`{}` is damaged in {}", place, count_of(report.problems.size(), "place")), {},
        repaired ? "something is changing it, or the disk is failing"
                 : fmt::format("mend it with `{}`", again)));
}

int verify(Invocation& invocation, const VerifyOptions& options) {
    Console& console = invocation.console;
    const auto [prefix, report, repaired] = verify_environment(
        options, invocation, [&](const auto& found) { print_problems(invocation, found); });
    if (report.digest) {
        console.print(fmt::format("{:8} {}", "digest", report.digest->hex()));
    }
    console.print_json(
        Json::Object{{"digest", report.digest ? Json(report.digest->hex()) : Json()},
                     {"prefix", prefix.string()},
                     {"files", report.files},
                     {"problems", transformed(report.problems, problem_json)},
                     {"edited", Json::Array(report.edited.begin(), report.edited.end())},
                     {"repaired", transformed(repaired, problem_json)}});
    report_verdict(invocation, options, prefix, report);
    return report.problems.empty() ? exit_done : exit_no;
}

} // namespace

Command verify_command() {
    const auto o = std::make_shared<VerifyOptions>();
    return {.name = "verify",
            .summary = "Check every installed file",
            .details = verify_details,
            .options = {{"--prefix", &o->prefix,
                         "the environment to check, instead of .lockstep/TARGET", "DIR"},
                        {"--repair", &o->repair,
                         "reinstall what is damaged, in the environment and in the cache"},
                        {"--from", &o->pack, "with --repair, take the packages from this pack",
                         "FILE"}},
            .run = runs(verify, o)};
}

} // namespace lockstep::cli
