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

struct VerifyOptions {
    fs::path prefix;
    bool repair = false;
    fs::path pack;
};

const char* word_for(TreeProblem::Kind kind) {
    constexpr std::array words{"changed", "missing", "extra", "edited"};
    return words.at(static_cast<std::size_t>(kind));
}

Json to_json(const std::vector<TreeProblem>& problems) {
    Json::Array list;
    for (const TreeProblem& problem : problems) {
        list.emplace_back(
            Json::Object{{"path", problem.path},
                         {"problem", word_for(problem.kind)},
                         {"package", problem.package.empty() ? Json() : Json(problem.package)}});
    }
    return list;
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

void report_repair(Console& console, const RepairOutcome& outcome,
                   const std::vector<TreeProblem>& problems) {
    console.end();
    if (!outcome.evicted.empty()) {
        console.status(fmt::format("Removed {} from the cache",
                                   count_of(outcome.evicted.size(), "damaged package")));
    }
    if (!problems.empty()) {
        console.status(fmt::format("Repaired {}", count_of(problems.size(), "file")));
    }
    for (const fs::path& other : outcome.also_damaged) {
        console.warning(fmt::format("`{}` shares a damaged file", other.string()),
                        fmt::format("mend it with `lockstep verify --repair --prefix {}`",
                                    shell_quote(other.string())));
    }
}

bool is_edit(const TreeProblem& problem) {
    return problem.kind == TreeProblem::Kind::edited;
}

void report_verdict(Invocation& invocation, const VerifyOptions& options, const Prefix& prefix,
                    const TreeReport& report) {
    Console& console = invocation.console;
    const std::string place = shown_path(prefix.path());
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
    if (!options.pack.empty() && !options.repair) {
        throw Error(ErrorCode::usage, "`--from` needs `--repair`", {},
                    "to check a pack, run `lockstep sync --dry-run --from FILE`");
    }
    const Prefix prefix = prefix_to_verify(options.prefix, invocation);
    TreeReport report = verify_environment(prefix, console);
    console.end();
    if (!console.json) {
        print_problems(invocation, report.problems);
    }
    std::vector<TreeProblem> repaired;
    if (options.repair && !invocation.dry_run) {
        repaired = report.problems;
        std::erase_if(repaired, is_edit);
        report_repair(console, repair_environment(prefix, repaired, options.pack, invocation),
                      repaired);
        if (!repaired.empty()) {
            report = verify_environment(prefix, console);
        }
    }
    const bool has_digest = report.digest != Sha256();
    if (console.json) {
        console.print_json(Json::Object{
            {"digest", has_digest ? Json(report.digest.hex()) : Json()},
            {"prefix", prefix.path().string()},
            {"files", report.files},
            {"problems", to_json(report.problems)},
            {"edited", std::vector<std::string>(report.edited.begin(), report.edited.end())},
            {"repaired", to_json(repaired)}});
    } else if (has_digest) {
        console.print(fmt::format("{:8} {}", "digest", report.digest.hex()));
    }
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
